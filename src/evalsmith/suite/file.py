"""The suite file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from evalsmith.base import ON_FIRST_USE, Id, Input
from evalsmith.calls.rules import AgentOptions
from evalsmith.files.documents import load
from evalsmith.files.sources import DataFile, File, FileReference, Folder
from evalsmith.prompts.options import PromptOptions
from evalsmith.retrieval import options as retrieval
from evalsmith.store.git import valid_revision
from evalsmith.store.options import RecordOptions
from evalsmith.suite.gates import Gates

Revision = Annotated[str, AfterValidator(valid_revision)]
_Record = Annotated[RecordOptions, ON_FIRST_USE] | None

# What a comparison takes from `retrieval`, unless it has its own.
_INHERITED = (
    *("qrels", "queries", "metrics", "min_grade", "empty_queries", "chunks"),
    *("order_by", "drop_self_hits", "judged_only"),
)


def _record(key: str) -> Any:
    return Field(None, description=f"What `evalsmith record` calls in order to write `{key}`.")


def _check_record(record: RecordOptions | None, key: str, file: DataFile | None) -> None:
    if record is None:
        return
    if not record.has_target:
        raise ValueError("`record` needs a target: `python`, `command` or `http`.")
    if file is None:
        raise ValueError("`record` needs `cases` and `traces`.")
    if not file.path.lower().endswith((".jsonl", ".ndjson")) or file.format in ("json", "yaml"):
        raise ValueError(
            f"`record` writes JSON Lines, so the name in `{key}` should end in .jsonl."
        )
    if key == "run" and record.trials > 1:
        raise ValueError("a run has one ranking for each query. Remove `record.trials`.")


class RetrievalSection(retrieval.RetrievalSection):
    record: _Record = _record("run")

    @model_validator(mode="after")
    def _can_be_recorded(self) -> Self:
        _check_record(self.record, "run", self.run)
        return self


class ConfigEntry(retrieval.ConfigEntry):
    record: _Record = Field(
        None, description="How `run` is recorded. Without a target, it adds to retrieval.record."
    )

    def complete_record(self, shared: RecordOptions | None) -> None:
        if shared and (own := self.record) and not own.has_target:
            merged = shared.model_dump(exclude_unset=True) | own.model_dump(exclude_unset=True)
            if isinstance(shared.args, dict) and isinstance(own.args, dict):
                merged["args"] = shared.args | own.args
            if not shared.python and (own.args is not None or own.interpreter):
                raise ValueError("a config's `args` and `interpreter` go only with `python`.")
            self.record = RecordOptions.model_validate(merged)
        _check_record(self.record, "run", self.run)


class CompareSection(retrieval.CompareSection):
    configs: list[ConfigEntry] = Field(description="Two or more named runs.")  # type: ignore[assignment]


class AgentSection(AgentOptions):
    trace: FileReference | None = Field(None, description="One recorded run of the agent.")
    expected: FileReference | None = Field(None, description="The calls that run should make.")
    cases: FileReference | None = Field(None, description="A set of {id, expected} cases.")
    traces: FileReference | None = Field(
        None, description="JSON Lines of {id, trace}, or a folder of files named by id."
    )
    baseline: FileReference | None = Field(None, description="Main's traces for the same cases.")
    record: _Record = _record("traces")

    @model_validator(mode="after")
    def _whole_pairs(self) -> Self:
        paired = (self.trace or not self.expected) and bool(self.cases) == bool(self.traces)
        if not paired or not (self.trace or self.cases):
            raise ValueError("give `trace` with `expected`, or `cases` with `traces`.")
        if (self.baseline or self.max_drop) and not self.cases:
            raise ValueError("`baseline` and `maxDrop` need `cases` and `traces`.")
        _check_record(self.record, "traces", self.traces)
        return self


class PromptsSection(PromptOptions):
    golden: FileReference = Field(description="The cases and their checks.")
    baseline: FileReference | None = Field(None, description="Outputs before the change.")
    candidate: FileReference = Field(description="Outputs after the change.")
    record: _Record = _record("candidate")

    @model_validator(mode="after")
    def _can_be_recorded(self) -> Self:
        _check_record(self.record, "candidate", self.candidate)
        return self


class Suite(Input):
    """An evalsmith suite. Paths are relative to this file."""

    name: Id = Field("evalsmith", description="The title of reports.")
    against: Revision | None = Field(
        None, description="Take each baseline from git, at the merge base with this revision."
    )
    retrieval: Annotated[RetrievalSection, ON_FIRST_USE] | None = Field(
        None, description="Is retrieval good enough?"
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
    gates: Gates | None = Field(None, description="Minimum scores, as in {recall@5: 0.8}.")
    max_drop: Gates | None = Field(None, description="Drop limits, on the scores of any section.")

    _file: File | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        for name in self.section_names():
            if getattr(self, name) is None:
                raise ValueError(f"`{name}` is empty. Fill it in (indented), or remove it.")
        if not self.section_names():
            raise ValueError("checks nothing. Add `retrieval`, `compare`, `agent` or `prompts`.")
        if self.compare and self.retrieval:
            for name in _INHERITED:
                if name not in self.compare.model_fields_set:
                    setattr(self.compare, name, getattr(self.retrieval, name))
        if self.compare and not self.compare.qrels:
            raise ValueError("`compare` needs `qrels`, or a `retrieval` section to take them from.")
        for config in self.compare.configs if self.compare else ():
            config.complete_record(self.retrieval.record if self.retrieval else None)
        return self

    @classmethod
    def read(cls, file: File) -> Self:
        suite = load(replace(file, format="yaml")).parse(cls)
        suite._file = file
        return suite

    @property
    def file(self) -> File | None:
        """None for a suite that a quick command built."""
        return self._file

    def section_names(self) -> set[str]:
        return self.model_fields_set - {"name", "against", "gates", "max_drop"}

    def files(self) -> Iterator[DataFile]:
        """Every file that the suite names."""
        return _files_in(self)

    def paths(self, folder: Folder) -> list[Path]:
        return [folder.file(reference).path for reference in self.files()]


def _files_in(value: object) -> Iterator[DataFile]:
    if isinstance(value, DataFile):
        yield value
    if isinstance(value, Input | list):
        for child in vars(value).values() if isinstance(value, Input) else value:
            yield from _files_in(child)
