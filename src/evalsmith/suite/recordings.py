"""The files that a suite records, and the refusal to judge one that is stale."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from pydantic import ConfigDict

from evalsmith.base import Id, Input, ResultWarning
from evalsmith.cases.case import collector_paused, read_cases
from evalsmith.errors import InputError, StaleError
from evalsmith.files.reading import open_bytes
from evalsmith.files.sources import SOURCE_LIST, DataFile, Folder, Source
from evalsmith.store.options import RecordOptions
from evalsmith.text import quote, sample

if TYPE_CHECKING:
    from evalsmith.retrieval.labels import Queries
    from evalsmith.retrieval.loader import Loader
    from evalsmith.store.freshness import Wanted
    from evalsmith.store.sources import Sources, Tree
    from evalsmith.store.working_tree import WorkingTree
    from evalsmith.suite.file import Suite
    from evalsmith.suite.protocol import SectionOptions

Kind = Literal["retrieval", "agent", "prompts"]


class Recording(NamedTuple):
    """`name` is the section's, or the config's. `section` is where its cases or labels are."""

    name: str
    kind: Kind
    reference: DataFile
    options: RecordOptions
    section: "SectionOptions"

    @property
    def inputs(self) -> list[DataFile]:
        return self.section.label_files()


def recordings_of(suite: "Suite") -> Iterator[Recording]:
    for name, section in suite.sections().items():
        yield from section.recordings(name)


class PlainCase(Input):
    """A case as it was written. Its rules are not validated, which is the slow part."""

    model_config = ConfigDict(extra="allow")

    id: Id
    input: Any = None


def plain_cases(source: Source, checks: Sequence[Any] = ()) -> dict[str, PlainCase]:
    """The set's `checks` decide which columns of a sheet are the input."""
    with collector_paused():
        return read_cases(source, cast(Any, PlainCase), checks)


class Turns(NamedTuple):
    """The input of a case that is a conversation."""

    inputs: list[Any]


def _input_of(case: PlainCase) -> Any:
    turns = (case.model_extra or {}).get("turns")
    if not (turns and isinstance(turns, list)):
        return case.input
    inputs = [turn.get("input") if isinstance(turn, dict) else None for turn in turns]
    return None if None in inputs else Turns(inputs)


def case_inputs(cases: Mapping[str, PlainCase], label: str) -> dict[str, Any]:
    inputs = {case.id: _input_of(case) for case in cases.values()}
    if lacking := [case_id for case_id, value in inputs.items() if value is None]:
        raise InputError(f"{label}: `record` needs an `input` in {sample(lacking)}.")
    return inputs


def query_texts(queries: "Queries | None") -> dict[str, str]:
    if queries is None or not queries.tags:
        raise InputError("`record` needs each query's text. Name a file of them as `queries`.")
    if lacking := [query for query in queries.tags if query not in queries.texts]:
        raise InputError(f"{queries.label}: `record` needs the text of {sample(lacking)}.")
    return queries.texts


@dataclass
class Project:
    """A suite with its files: those on disk, or with `commit_tree` those of a commit."""

    suite: "Suite"
    folder: Folder
    commit_tree: "Tree | None" = None
    # Cases by the content of their file. Two commits of a project can share them.
    known_cases: dict[object, dict[str, PlainCase]] = field(default_factory=dict)

    @cached_property
    def loader(self) -> "Loader":
        from evalsmith.retrieval.loader import Loader

        return Loader(self.folder)

    @cached_property
    def working_tree(self) -> "WorkingTree":
        from evalsmith.store.working_tree import WorkingTree

        return WorkingTree(self.folder)

    def fingerprint(self, reference: DataFile) -> object:
        """It is equal for two files that read the same."""
        file = self.folder.file(reference)
        with open_bytes(file) as (stream, _):
            digest = hashlib.file_digest(stream, "sha256").digest()
        return digest, file.suffix, file.format, repr(file.columns)

    def cases(self, reference: DataFile, checks: Sequence[Any] = ()) -> dict[str, PlainCase]:
        key = self.fingerprint(reference), repr(checks)
        if key not in self.known_cases:
            self.known_cases[key] = plain_cases(self.folder.file(reference), checks)
        return self.known_cases[key]

    def sources(self, recording: Recording) -> "Sources":
        from evalsmith.store.sources import Sources, posix_name

        # The suite names its corpus, but the answers do depend on that.
        corpus = getattr(self.suite.retrieval, "corpus", None)
        depended_on = corpus if isinstance(corpus, list) else [corpus]
        own = {posix_name(file.path) for file in self.suite.files() if file not in depended_on}
        if recording.options.python and not recording.options.sources:
            # If the target imports one of them too, it is seen to, and that one counts.
            own.update(self.suite.grader_modules())
        name = self.suite.file.path.name if self.suite.file else ""
        tree = self.commit_tree or self.working_tree
        return Sources(recording.options.sources, tree, name, own)

    def wanted(self, recording: Recording) -> "Wanted":
        from evalsmith.store.freshness import Wanted

        return Wanted(recording.options, recording.section.questions(self), self.sources(recording))

    def faults(self, recording: Recording) -> list[str] | None:
        """Why a recording is stale. None if `record` did not write it, so that none can tell."""
        from evalsmith.store.recording import read_recording

        stored = read_recording(self.folder.file(recording.reference))
        if not (stored.is_recording or stored.seals):
            return None
        faults = self.wanted(recording).faults(stored, as_baseline=self.commit_tree is not None)
        if faults and not self.commit_tree:
            self.working_tree.require_git()
        return faults

    def system(self, recording: Recording) -> object:
        """It is equal in two commits if the target and its sources are."""
        from evalsmith.store.sources import SourceList

        companion = self.folder.file(recording.reference).companion()
        listed = SourceList.parse(companion.get(SOURCE_LIST, b""))
        return recording.options.target(), self.sources(recording).today(listed)


def require_fresh(project: Project, recordings: Iterable[Recording]) -> list[ResultWarning]:
    """Raises StaleError, naming what changed, unless every recording is whole and up to date."""
    file, problems, warnings = project.suite.file, [], []
    is_default = file is None or file.label == "evalsmith.yaml"
    command = "evalsmith record" + ("" if is_default or not file else f" {_word(file.label)}")
    for recording in recordings:
        target = project.folder.file(recording.reference)
        if not os.path.lexists(target.path):
            problems.append(f"{target.label} has not been recorded")
        elif faults := project.faults(recording):
            problems.append(f"{target.label} is stale: {'; '.join(faults)}")
        elif faults is None:
            message = (
                f"{target.label} was not written by `evalsmith record`, so it may be stale. "
                f"Replace it with `{command} --force`."
            )
            if recording.options.sources:
                raise StaleError(message)
            warnings.append(ResultWarning(code="not_recorded", message=message))
    if problems:
        raise StaleError(f"{'. '.join(dict.fromkeys(problems))}. Run `{command}`.")
    return warnings


def _word(path: str) -> str:
    return quote(path, 300) if " " in path else path
