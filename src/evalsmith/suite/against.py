"""Take each section's baseline from git: its own recording, at the merge base."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from evalsmith.base import ResultWarning
from evalsmith.base.section import Section
from evalsmith.cases.results import CasesResult
from evalsmith.errors import InputError
from evalsmith.files.sources import DataFile, File, Folder
from evalsmith.retrieval.options import BaselineFile, Chunks
from evalsmith.store.git import GitError
from evalsmith.store.history import AbsentError, Base, Commit, CommittedFolder
from evalsmith.store.rows import answers_in
from evalsmith.suite.against_result import Against, Removal
from evalsmith.suite.file import Suite
from evalsmith.suite.recordings import Project, Recording, recordings_of
from evalsmith.suite.removals import has_other_ids, removals, shared_ids
from evalsmith.suite.sections import section_of
from evalsmith.text import quote

_SECTION_KEY = re.compile(rb"""(?m)(^|[{,]\s*)["']?(retrieval|agent|prompts)["']?\s*:""")


class _Slot(NamedTuple):
    """A section that takes a baseline: its keys in the suite and the result, and its file's key."""

    name: str
    result_key: str
    file_key: str

    def file_in(self, suite: Suite) -> DataFile | None:
        return getattr(getattr(suite, self.name), self.file_key, None)

    def recording_in(self, suite: Suite) -> Recording | None:
        return next((r for r in recordings_of(suite) if r.kind == r.name == self.name), None)


_SLOTS = (
    _Slot("retrieval", "retrieval", "run"),
    _Slot("agent", "agentCases", "traces"),
    _Slot("prompts", "regression", "candidate"),
)


class _Committed(BaselineFile):
    """A reference to a file that has been read from git already."""

    found: Any

    @classmethod
    def to(cls, file: File, **more: Any) -> "_Committed":
        return cls.model_construct(path=file.label, found=file, **more)


@dataclass(frozen=True)
class _FolderWithHistory(Folder):
    def file(self, reference: "str | os.PathLike[str] | DataFile") -> File:
        found: File = (
            reference.found if isinstance(reference, _Committed) else super().file(reference)
        )
        return found


class Baselines:
    """`suite`, `folder` and `drops` are today's, with each baseline that git has put in place."""

    def __init__(self, now: Project, base: Base, drops: Mapping[str, float]) -> None:
        self.now, self.base = now, base
        self.suite, self.drops = now.suite.model_copy(), dict(drops)
        self.folder = _FolderWithHistory(now.folder.path, now.folder.root, now.folder.label)
        self.result = Against(revision=base.revision, commit=base.commit, baselines={})
        # By each section's key in the result: what is wrong with its baseline.
        self._gaps: dict[str, str] = {}
        self._limited: set[str] = set()
        self.then = _earlier_project(now, Commit(base, now.folder.root), self.result)
        for slot in _SLOTS:
            if slot.file_in(now.suite):
                self._take(slot)
        if self.then:
            self.result.removed += removals(self.then, now)
        self.result.notes[:0] = self._notes()

    def _take(self, slot: _Slot) -> None:
        section = getattr(self.suite, slot.name).model_copy()
        setattr(self.suite, slot.name, section)
        reference = slot.file_in(self.then.suite) if self.then else None
        if self.then is None or reference is None:
            self.result.baselines[slot.name] = "new"
            if section.baseline is None:
                self.result.unchecked_limits += self._lift_limits(slot)
            return
        if section.baseline is not None:
            self.result.notes.append(f"{slot.name}.baseline is not used: `against` replaces it.")
        try:
            file = self.then.folder.file(reference)
            section.baseline = self._baseline(slot, file, self.then)
        except AbsentError as error:
            section.baseline = None
            self.result.baselines[slot.name] = "missing"
            self._gaps[slot.result_key] = f"{slot.name} has no baseline, since {error}"
            self.result.unmet_limits |= self._lift_limits(slot)
            return
        today = self.now.folder.file(getattr(section, slot.file_key))
        is_same = _same_answers(file, today)
        self.result.baselines[slot.name] = "identical" if is_same else "different"
        if problem := self._staleness(slot, self.then):
            self._gaps[slot.result_key] = problem
            if self._limits(slot):
                self._limited.add(slot.result_key)

    def _baseline(self, slot: _Slot, file: File, then: Project) -> _Committed:
        if has_other_ids(slot.name, then, self.now):
            raise AbsentError(
                f"{file.label} has none of today's ids. Keep some of the old ones until the new "
                "ones are merged."
            )
        old, section = getattr(then.suite, slot.name), getattr(self.suite, slot.name)
        if slot.name != "retrieval":
            return _Committed.to(file)
        # Each run is ranked and chunked as its own suite says. Cut-offs count as today's do.
        section.run = section.run.model_copy(
            update={"order_by": section.run.order_by or section.order_by}
        )
        section.order_by = None
        counted: Any = section.chunks.count if section.chunks else "documents"
        if chunks := old.chunks or (Chunks(count=counted) if counted == "chunks" else None):
            found = chunks.map and _Committed.to(then.folder.file(chunks.map))
            chunks = chunks.model_copy(update={"map": found, "count": counted})
        return _Committed.to(replace(file, order_by=file.order_by or old.order_by), chunks=chunks)

    def _limits(self, slot: _Slot) -> dict[str, float]:
        own: dict[str, float] = getattr(self.suite, slot.name).max_drop
        return own | {n: v for n, v in self.drops.items() if section_of(n) == slot.result_key}

    def _lift_limits(self, slot: _Slot) -> dict[str, float]:
        """Take a section's drop limits out of the run, where they would be an error."""
        limits = self._limits(slot)
        getattr(self.suite, slot.name).max_drop = {}
        self.drops = {name: v for name, v in self.drops.items() if name not in limits}
        return limits

    def _staleness(self, slot: _Slot, then: Project) -> str | None:
        """A baseline that was stale may be worse than the system that this branch changed."""
        old, new = slot.recording_in(then.suite), slot.recording_in(self.now.suite)
        try:
            if old is None or not (faults := then.faults(old)):
                return None
            was, hashes = then.wanted(old), new and self.now.source_hashes(new)
        except GitError:
            raise
        except InputError:
            # That commit's cases or sources cannot be read, so nothing is known.
            return None
        label = then.folder.file(old.reference).label
        problem = f"{label} was itself stale ({'; '.join(faults)})."
        if (
            new
            and hashes
            and hashes == was.sources
            and new.options.target() == old.options.target()
        ):
            self.result.notes.append(f"{problem} This branch leaves the system as it was.")
            return None
        return f"{problem} Record it on {self.base.revision}, and then merge that in."

    def _notes(self) -> Iterator[str]:
        revision, states = self.base.revision, self.result.baselines
        new = [name for name, state in states.items() if state == "new"]
        for name in new:
            has_own = getattr(self.suite, name).baseline is not None
            rules = "its own `baseline` is used" if has_own else "it has no baseline"
            yield f"{name} is new since {revision}, so {rules}."
        if limits := self.result.unchecked_limits:
            yield f"These drop limits are therefore not checked: {', '.join(limits)}."
        if same := [name for name, state in states.items() if state == "identical"]:
            yield f"The run is identical to the baseline in {' and '.join(same)}."
            if self.base.commit == self.base.repository.commit("HEAD"):
                yield f"HEAD is on {revision}, so only uncommitted changes can show."
        if len(new) < len(states):
            yield f"Baselines are from {self.base.commit[:10]}, the merge base with {revision}."

    def add_warnings(self, key: str, section: Section) -> None:
        """A gap stops the PASS wherever a regression could hide in it."""
        if not (gap := self._gaps.get(key)):
            return
        can_hide = key in self._limited or (
            isinstance(section, CasesResult)
            and section.failed_cases > section.number("known failure")
        )
        section.warnings.append(
            ResultWarning(code="baseline_gap", message=gap, blocking=can_hide or None)
        )


def _same_answers(one: File, other: File) -> bool:
    if one.is_folder() != other.is_folder():
        return False
    if not one.is_folder():
        return all(a == b for a, b in zip_longest(answers_in(one), answers_in(other)))
    return all(
        a and b and a.path.name == b.path.name and _same_answers(a, b)
        for a, b in zip_longest(one.children(), other.children())
    )


def _earlier_project(now: Project, commit: Commit, result: Against) -> Project | None:
    """The suite as that commit has it, even if it has moved since. None if it is new."""
    assert now.suite.file
    here = Path(os.path.realpath(now.folder.path)).relative_to(commit.repository.top)

    def project_at(path: PurePosixPath, read: Callable[[File], Suite] = Suite.read) -> Project:
        label = os.path.normpath(now.folder.label / os.path.relpath(path.parent, here))
        folder = CommittedFolder(
            Path(path.parent),
            None,
            Path(label),
            commit=commit,
            known_hashes=now.working_tree.by_object_id,
        )
        return Project(read(folder.file(path.name)), folder, folder, now.known_cases)

    path = PurePosixPath(here.as_posix(), now.suite.file.path.name)
    if not commit.find(path):
        return _moved_project(now, commit, project_at, result)
    try:
        return project_at(path)
    except GitError:
        raise
    except InputError as error:
        # The branch may be the one that mends it.
        result.removed.append(Removal(section="suite", what=f"unknown, since {error}"))
        result.notes.append("That commit's suite cannot be read, so today's names its files.")
        return project_at(path, lambda _: now.suite)


def _moved_project(
    now: Project, commit: Commit, project_at: Callable[[PurePosixPath], Project], result: Against
) -> Project | None:
    """Of the suites that are gone since, the one that shares most ids with today's."""
    assert now.suite.file
    top, suffixes = commit.repository.top, (".yaml", ".yml", now.suite.file.path.suffix or ".yaml")
    is_below_top = commit.root is not None and commit.root.is_relative_to(top)
    start = commit.root.relative_to(top).as_posix() if commit.root and is_below_top else "."
    if not (found := commit.find(PurePosixPath(start))):
        return None
    gone = {
        path: entry
        for name, entry in commit.list_tree(found[1], "-r").items()
        if name.endswith(suffixes) and entry.mode.startswith("100")
        if not (top / (path := found[0] / name)).exists()
    }
    commit.load(list(gone.values()))
    likeness: list[tuple[int, Project]] = []
    for path in (path for path, entry in gone.items() if _SECTION_KEY.search(commit.blob(entry))):
        with suppress(InputError):
            project = project_at(path)
            shared = (shared_ids(slot.name, project, now) or 0 for slot in _SLOTS)
            likeness.append((sum(shared), project))
    best = max((score for score, _ in likeness), default=0)
    likest = [project for score, project in likeness if score and score == best]
    labels = [str(project.suite.file and project.suite.file.label) for project in likest]
    if len(likest) > 1:
        raise InputError(
            f"against: the suite may have been {' or '.join(labels[:2])}, which are both gone. "
            "Move one suite at a time."
        )
    if likest:
        result.notes.append(f"The suite was {quote(labels[0], 200)} then.")
    return next(iter(likest), None)
