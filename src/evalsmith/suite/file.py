"""The suite file. Its fields are the one table of sections."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from evalsmith.base import ON_FIRST_USE, Id, Input
from evalsmith.base.inputs import fields_of_type
from evalsmith.base.tags import Limits, ScoreName, split_tag
from evalsmith.cases.options import JudgeConnection
from evalsmith.errors import InputError
from evalsmith.files.documents import load
from evalsmith.files.sources import DataFile, File, Folder
from evalsmith.retrieval.metric_names import parse_metric
from evalsmith.store.git import valid_revision
from evalsmith.suite.comparison import CompareSection
from evalsmith.suite.protocol import Scores, SectionOptions
from evalsmith.suite.sections import AgentSection, AnswersSection, PromptsSection, RetrievalSection
from evalsmith.text import quote

_PROMPTFOO_KEYS = {"providers", "targets", "defaultTest"}


def parse_gate(name: str) -> str:
    """The one spelling of a gate's name. Raises ValueError."""
    metric, tag = split_tag(name)
    if metric == "tool_calls" and tag:
        raise ValueError("tool_calls checks one trace and has no tags. Use agent_pass_rate[TAG].")
    if all(scores.result == "retrieval" for scores in owners_of(metric)):
        others = ("tool_calls", "prompt_pass_rate", "agent_pass_rate", "pass^2", "macro_f1")
        metric = str(parse_metric(metric, others))
    return str(ScoreName(metric, tag))


Gates = Limits[Annotated[str, AfterValidator(parse_gate)]]
Revision = Annotated[str, AfterValidator(valid_revision)]


class Suite(Input):
    """An evalsmith suite. Paths are relative to this file."""

    name: Id = Field("evalsmith", description="The title of reports.")
    against: Revision | None = Field(
        None, description="Take each baseline from git, at the merge base with this revision."
    )
    retrieval: Annotated[RetrievalSection, ON_FIRST_USE] | None = Field(
        None, description="Is retrieval good enough?"
    )
    answers: Annotated[AnswersSection, ON_FIRST_USE] | None = Field(
        None, description="Are the answers in the run of `retrieval` right?"
    )
    compare: Annotated[CompareSection, ON_FIRST_USE] | None = Field(
        None, description="Which config is better?"
    )
    agent: Annotated[AgentSection, ON_FIRST_USE] | None = Field(
        None, description="Did the agent call the right tools?"
    )
    prompts: Annotated[PromptsSection, ON_FIRST_USE] | None = Field(
        None, description="Did the change break anything?"
    )
    judge: Annotated[JudgeConnection, ON_FIRST_USE] | None = Field(
        None, description="The model that `record` asks for grades. Default: `prompts.judge`."
    )
    gates: Gates | None = Field(None, description="Minimum scores, as in {recall@5: 0.8}.")
    max_drop: Gates | None = Field(None, description="Drop limits, on the scores of any section.")

    _file: File | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        for name in self.model_fields_set.intersection(SECTIONS):
            if getattr(self, name) is None:
                raise ValueError(f"`{name}` is empty. Fill it in (indented), or remove it.")
        if not self.sections():
            raise ValueError("checks nothing. Add `retrieval`, `compare`, `agent` or `prompts`.")
        for section in self.sections().values():
            section.complete(self)
        return self

    @classmethod
    def read(cls, file: File) -> Self:
        document = load(replace(file, format="yaml"))
        if isinstance(document.value, dict) and document.value.keys() & _PROMPTFOO_KEYS:
            raise InputError(
                f"{file.label}: is a promptfoo config, which evalsmith does not run. "
                "docs/migrating.md#from-promptfoo shows how to write it as a suite."
            )
        suite = document.parse(cls)
        suite._file = file
        return suite

    @property
    def file(self) -> File | None:
        """None for a suite that a quick command built."""
        return self._file

    def sections(self) -> dict[str, SectionOptions]:
        return {name: value for name, value in self if isinstance(value, SectionOptions)}

    def judge_options(self) -> JudgeConnection | None:
        return self.judge or (self.prompts.judge if self.prompts else None)

    def files(self) -> Iterator[DataFile]:
        """Every file that the suite names."""
        return (part for part in _parts_of(self) if isinstance(part, DataFile))

    def grader_modules(self) -> Iterator[str]:
        """The files of the functions that the suite's own checks name."""
        for part in _parts_of(self):
            if function := getattr(part, "function", None):
                yield function.partition(":")[0].replace(".", "/") + ".py"

    def paths(self, folder: Folder) -> list[Path]:
        return [folder.file(reference).path for reference in self.files()]


SECTIONS: dict[str, type[SectionOptions]] = fields_of_type(Suite, SectionOptions)


def owners_of(score_name: str) -> list[Scores]:
    """Each result that may have this score."""
    metric = split_tag(score_name).metric
    return [scores for kind in SECTIONS.values() for scores in kind.scores if scores.owns(metric)]


def parse_assignments(lines: Iterable[str], option: str) -> dict[str, float]:
    """`metric=value` texts, as `option` gives them. Blank and # lines are passed over."""
    values = {}
    for line in filter(None, map(str.strip, lines)):
        if line.startswith("#"):
            continue
        name, _, number = line.rpartition("=")
        if not name or not re.fullmatch(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)([eE]-?[0-9]+)?", number):
            raise InputError(f"{option}: {quote(line)} should be METRIC=VALUE, as in recall@5=0.8.")
        if float(number) > 1:
            raise InputError(f"{option}: {quote(line)} should have a value from 0 to 1.")
        try:
            values[parse_gate(name)] = float(number)
        except ValueError as error:
            raise InputError(f"{option}: {error}") from None
    return values


def _parts_of(value: object) -> Iterator[object]:
    yield value
    if isinstance(value, Input | list):
        for child in vars(value).values() if isinstance(value, Input) else value:
            yield from _parts_of(child)
