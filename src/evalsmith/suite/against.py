"""Take each section's baseline from git: its own output, at the merge base."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path, PurePosixPath

from evalsmith.base import ResultWarning
from evalsmith.base.section import Section
from evalsmith.cases.results import CasesResult
from evalsmith.errors import InputError
from evalsmith.files.sources import File
from evalsmith.store.git import GitError, Repository
from evalsmith.store.history import AbsentError, Base, Commit, CommittedFolder
from evalsmith.store.recording import answers_in
from evalsmith.suite.file import SECTIONS, Suite
from evalsmith.suite.protocol import Main, Run, SectionOptions
from evalsmith.suite.recordings import Project, Recording, recordings_of
from evalsmith.suite.removals import added_ids, has_same_labels, removals, shared_ids
from evalsmith.suite.results import Against, Removal
from evalsmith.text import quote

_SECTION_KEY = re.compile(rf"""(?m)(^|[{{,]\s*)["']?({"|".join(SECTIONS)})["']?\s*:""".encode())


class Baselines:
    """What the merge base has for each section of today's suite."""

    def __init__(self, now: Project, base: Base, drops: Mapping[str, dict[str, float]]) -> None:
        """`drops` has the whole run's drop limits for each section that runs."""
        self.now, self.base = now, base
        self.result = Against(revision=base.revision, commit=base.commit, baselines={})
        self._mains: dict[str, Main] = {}
        # What is wrong with a section's baseline.
        self._gaps: dict[str, str] = {}
        then = _earlier_project(now, Commit(base, now.folder.root), self.result)
        for name, section in now.suite.sections().items():
            if name in drops and section.output():
                self._take(name, section, then, section.drop_limits() | drops[name])
        if then:
            self.result.removed += removals(then, now)
        self.result.notes[:0] = self._notes()

    def _take(
        self, name: str, section: SectionOptions, then: Project | None, limits: dict[str, float]
    ) -> None:
        old = then.suite.sections().get(name) if then else None
        if not (then and old and (reference := old.output()) and (today := section.output())):
            self.result.baselines[name] = "new"
            if section.own_baseline() is None:
                self.result.unchecked_limits += limits
            return
        if section.own_baseline() is not None:
            self.result.notes.append(f"{name}.baseline is not used: `against` replaces it.")
        same_labels = has_same_labels(name, then, self.now)
        try:
            file = then.folder.file(reference)
            if not same_labels and shared_ids(name, then, self.now) == 0:
                raise AbsentError(
                    f"{file.label} has none of today's ids. Keep some of the old ones until the "
                    "new ones are merged."
                )
        except AbsentError as error:
            self.result.baselines[name] = "missing"
            self._gaps[name] = f"{name} has no baseline, since {error}"
            self.result.unmet_limits |= limits
            return
        self._mains[name] = Main(then, old, file, same_labels)
        is_same = _same_answers(file, self.now.folder.file(today))
        self.result.baselines[name] = "identical" if is_same else "different"
        if problem := self._staleness(name, then):
            self._gaps[name] = problem

    def prepare(self, name: str, section: SectionOptions, run: Run) -> tuple[SectionOptions, Run]:
        """Give a section main's baseline. With none, its drop limits are in `result` instead."""
        state = self.result.baselines.get(name)
        if main := self._mains.get(name):
            return section, run._replace(baseline=main.output, main=main)
        if state == "missing" or (state == "new" and run.baseline is None):
            return section.model_copy(update={"max_drop": {}}), run._replace(
                baseline=None, drops={}
            )
        return section, run

    def annotate(self, name: str, result: Section) -> None:
        """A gap in the baseline stops the PASS wherever a regression could hide in it."""
        main = self._mains.get(name)
        # Cases know for themselves which of them are new.
        if main and not main.same_labels and not isinstance(result, CasesResult):
            result.added = added_ids(name, main.project, self.now) or None
        if gap := self._gaps.get(name):
            has_failures = isinstance(result, CasesResult) and (
                result.failed_cases > result.number("known failure")
            )
            blocking = has_failures or bool(result.drop_gates()) or None
            # A stale baseline may well be right. A missing one compares nothing.
            guess = blocking if main else None
            result.warnings.append(
                ResultWarning(code="baseline_gap", message=gap, blocking=blocking, guess=guess)
            )

    def _staleness(self, name: str, then: Project) -> str | None:
        """A baseline that was stale may be worse than the system that this branch changed."""
        old, new = _recording_of(name, then), _recording_of(name, self.now)
        try:
            if old is None or not (faults := then.faults(old)):
                return None
            is_same = new is not None and then.system(old) == self.now.system(new)
        except GitError:
            raise
        except InputError:
            # That commit's cases or sources cannot be read, so nothing is known.
            return None
        label = then.folder.file(old.reference).label
        problem = f"{label} was itself stale ({'; '.join(faults)})."
        if is_same:
            self.result.notes.append(f"{problem} This branch leaves the system as it was.")
            return None
        return f"{problem} Record it on {self.base.revision}, and then merge that in."

    def _notes(self) -> Iterator[str]:
        revision, states = self.base.revision, self.result.baselines
        new = [name for name, state in states.items() if state == "new"]
        for name in new:
            has_own = self.now.suite.sections()[name].own_baseline() is not None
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


def _recording_of(name: str, project: Project) -> Recording | None:
    """A section may judge what another one records."""
    output = project.suite.sections()[name].output()
    return next((each for each in recordings_of(project.suite) if each.reference is output), None)


def _same_answers(one: File, other: File) -> bool:
    if one.is_folder() != other.is_folder():
        return False
    if not one.is_folder():
        return all(a == b for a, b in zip_longest(answers_in(one), answers_in(other)))
    return all(
        a and b and a.path.name == b.path.name and _same_answers(a, b)
        for a, b in zip_longest(one.children(), other.children())
    )


def suite_path(now: Project, repository: Repository) -> PurePosixPath:
    """From the top of the repository."""
    assert now.suite.file
    folder = Path(os.path.realpath(now.folder.path)).relative_to(repository.top)
    return PurePosixPath(folder.as_posix(), now.suite.file.path.name)


def project_at(
    now: Project, commit: Commit, path: PurePosixPath, suite: Suite | None = None
) -> Project:
    """The suite at `path` in a commit, with that commit's files. `suite` stands in for it."""
    here = suite_path(now, commit.repository).parent
    label = os.path.normpath(now.folder.label / os.path.relpath(path.parent, here))
    folder = CommittedFolder(
        Path(path.parent),
        None,
        Path(label),
        commit=commit,
        known_hashes=now.working_tree.by_object_id,
    )
    return Project(suite or Suite.read(folder.file(path.name)), folder, folder, now.known_cases)


def _earlier_project(now: Project, commit: Commit, result: Against) -> Project | None:
    """The suite as that commit has it, even if it has moved since. None if it is new."""
    path = suite_path(now, commit.repository)
    if not commit.find(path):
        return _moved_project(now, commit, result)
    try:
        return project_at(now, commit, path)
    except GitError:
        raise
    except InputError as error:
        # The branch may be the one that mends it.
        result.removed.append(
            Removal(section="suite", what=f"unknown, since {error}", noun="unread file")
        )
        result.notes.append("That commit's suite cannot be read, so today's names its files.")
        return project_at(now, commit, path, now.suite)


def _moved_project(now: Project, commit: Commit, result: Against) -> Project | None:
    """Of the suites that are gone since, the one that shares most ids with today's."""
    today = suite_path(now, commit.repository)
    top, suffixes = commit.repository.top, (".yaml", ".yml", today.suffix or ".yaml")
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
    candidates: list[tuple[tuple[int, ...], Project]] = []
    for path in (path for path, entry in gone.items() if _SECTION_KEY.search(commit.blob(entry))):
        with suppress(InputError):
            project = project_at(now, commit, path)
            if shared := sum(shared_ids(name, project, now) or 0 for name in SECTIONS):
                # Suites that share their cases, and moved together, still differ in their names.
                steps = zip(path.parts[::-1], today.parts[::-1], strict=False)
                same_name = project.suite.name == now.suite.name
                same_steps = sum(old == new for old, new in steps)
                candidates.append(((shared, same_name, same_steps), project))
    best = max((likeness for likeness, _ in candidates), default=None)
    closest = [project for likeness, project in candidates if likeness == best]
    labels = [str(project.suite.file and project.suite.file.label) for project in closest]
    if len(closest) > 1:
        raise InputError(
            f"against: the suite may have been {' or '.join(labels[:2])}, which are both gone. "
            "Move one suite at a time."
        )
    if closest:
        result.notes.append(f"The suite was {quote(labels[0], 200)} then.")
    return next(iter(closest), None)
