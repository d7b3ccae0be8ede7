"""The suite file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from evalsmith.agent.rules import AgentOptions
from evalsmith.base import Id, Input
from evalsmith.files.sources import DataFile, FileReference, Folder
from evalsmith.prompts.options import PromptOptions
from evalsmith.retrieval.options import CompareSection, RetrievalSection
from evalsmith.suite.gates import Gates


class AgentSection(AgentOptions):
    trace: FileReference | None = Field(None, description="One recorded run of the agent.")
    expected: FileReference | None = Field(None, description="The calls that run should make.")
    cases: FileReference | None = Field(None, description="A set of {id, expected} cases.")
    traces: FileReference | None = Field(
        None, description="JSON Lines of {id, trace}, or a folder of files named by id."
    )
    baseline: FileReference | None = Field(None, description="Main's traces for the same cases.")

    @model_validator(mode="after")
    def _whole_pairs(self) -> Self:
        paired = bool(self.trace) == bool(self.expected) and bool(self.cases) == bool(self.traces)
        if not paired or not (self.trace or self.cases):
            raise ValueError("give `trace` with `expected`, or `cases` with `traces`.")
        if (self.baseline or self.max_drop) and not self.cases:
            raise ValueError("`baseline` and `maxDrop` need `cases` and `traces`.")
        return self


class PromptsSection(PromptOptions):
    golden: FileReference = Field(description="The cases and their checks.")
    baseline: FileReference | None = Field(None, description="Outputs before the change.")
    candidate: FileReference = Field(description="Outputs after the change.")


class Suite(Input):
    """An evalsmith suite. Paths are relative to this file."""

    name: Id = Field("evalsmith", description="The title of reports.")
    retrieval: RetrievalSection | None = Field(None, description="Is retrieval good enough?")
    compare: CompareSection | None = Field(None, description="Which config is better?")
    agent: AgentSection | None = Field(None, description="Did the agent call the right tools?")
    prompts: PromptsSection | None = Field(None, description="Did the change break anything?")
    gates: Gates | None = Field(None, description="Minimum scores, as in {recall@5: 0.8}.")
    max_drop: Gates | None = Field(None, description="Drop limits, on the scores of any section.")

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        sections = type(self).model_fields.keys() - {"name", "gates", "max_drop"}
        for name in self.model_fields_set.intersection(sections):
            if getattr(self, name) is None:
                raise ValueError(f"`{name}` is empty. Fill it in (indented), or remove it.")
        if not self.model_fields_set.intersection(sections):
            raise ValueError("checks nothing. Add `retrieval`, `compare`, `agent` or `prompts`.")
        if self.compare and self.retrieval:
            for name in ("qrels", "queries", "metrics", "min_grade", "empty_queries", "chunks"):
                if name not in self.compare.model_fields_set:
                    setattr(self.compare, name, getattr(self.retrieval, name))
        if self.compare and not self.compare.qrels:
            raise ValueError("`compare` needs `qrels`, or a `retrieval` section to take them from.")
        return self

    def files(self) -> Iterator[DataFile]:
        """Every file that the suite names."""
        return _files_in(self)

    def paths(self, folder: Folder) -> list[Path]:
        return [folder.file(reference).path for reference in self.files()]


def _files_in(value: object) -> Iterator[DataFile]:
    if isinstance(value, DataFile):
        yield value
    elif isinstance(value, Input | list):
        for child in vars(value).values() if isinstance(value, Input) else value:
            yield from _files_in(child)
