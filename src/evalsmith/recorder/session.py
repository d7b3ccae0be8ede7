"""`evalsmith record`: bring each recording of a suite up to date, or try a few of its cases."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalsmith.errors import EvalsmithError, InputError
from evalsmith.files.sources import DataFile, File, Folder, RecordingFolder
from evalsmith.recorder.grading import Tell, make_grades
from evalsmith.recorder.job import Choices, Job
from evalsmith.report.files import protect_inputs
from evalsmith.store.sources import Sources
from evalsmith.suite.file import Suite
from evalsmith.suite.gradebook import Gradebook
from evalsmith.suite.protocol import Run
from evalsmith.suite.recordings import Project, Recording, recordings_of
from evalsmith.text import canonical, quote, suggest


def record_suite(suite: Suite, folder: Folder, choices: Choices, tell: Tell) -> Iterator[str]:
    """Gives a summary of each recording once it is written. `tell` is given any other news."""
    project = Project(suite, folder)
    # Whatever can be found wrong is found before the first call is paid for.
    jobs = [Job(project, recording, choices, tell) for recording in _chosen(project, choices.only)]
    ids = _chosen_ids(jobs, choices)
    jobs = [job for job in jobs if ids is None or not ids.isdisjoint(job.tags)]
    if choices.dry_run:
        for job in jobs:
            job.journal.peek()
            job.plan(ids)
            yield job.forecast()
        return
    yield from _run(jobs, ids, tell)
    tried = {job.file.path: [row.line for row in job.ordered_rows()] for job in jobs if ids}
    after = Project(suite, _WithTrials(folder.path, folder.root, folder.label, {}, tried))
    has_worked = bool(jobs)
    for line in make_grades(after, choices, tell):
        has_worked = True
        yield line
    if not has_worked:
        raise InputError(
            "the suite has nothing to record. Give a section a `record`, as in "
            '`record: {python: "app:answer"}`, or see `evalsmith init --kind`.'
        )
    if ids:
        yield from _verdicts(after, tried, ids)


def _run(jobs: list[Job], ids: set[str] | None, tell: Tell) -> Iterator[str]:
    written: list[Job] = []
    last_setup = None
    with ExitStack() as stack:
        for job in jobs:
            job.journal.open()
            stack.callback(job.journal.close, is_needed=True)
            job.plan(ids)
        stack.callback(_remember_ignored, written)
        try:
            for job in jobs:
                last_setup = job.set_up(last_setup)
                job.run()
                if ids is None:
                    job.write()
                    job.journal.close(is_needed=False)
                    written.append(job)
                    _warn_if_stale(job, tell)
                yield job.summary()
        except KeyboardInterrupt:
            tell("The trials so far are kept. `evalsmith record` goes on from there.")
            raise


def _sources_now(job: Job) -> Sources:
    return Project(job.project.suite, job.project.folder).sources(job.recording)


def _remember_ignored(jobs: list[Job]) -> None:
    for job in jobs:
        job.dependencies.remember_ignored(job.source_list, _sources_now(job))


def _warn_if_stale(job: Job, tell: Tell) -> None:
    with suppress(EvalsmithError):
        if job.calls and (changes := _sources_now(job).changes(job.source_list)):
            tell(
                f"Warning: {' and '.join(changes)} during the recording, so {job.file.label} is "
                "stale already. If the target writes there, have git ignore it."
            )


def _chosen(project: Project, only: Collection[str]) -> list[Recording]:
    every = list(recordings_of(project.suite))
    names = [recording.name for recording in every]
    for name in only:
        if name not in names:
            raise InputError(
                f"--only: nothing called {quote(name)} is recorded. {suggest(name, names)}"
            )
    by_path: dict[Path, Recording] = {}
    chosen: dict[Path, Recording] = {}
    for recording in every:
        file = project.folder.file(recording.reference)
        protect_inputs([file.path], [project.folder.file(each).path for each in recording.inputs])
        if project.folder.path.resolve().is_relative_to(file.path.resolve()):
            raise InputError(
                f"{file.label}: holds the suite. Give the recording a folder of its own."
            )
        first = by_path.setdefault(path := file.path.resolve(), recording)
        if (first.kind, first.options.target()) != (recording.kind, recording.options.target()):
            raise InputError(
                f"{file.label}: {quote(first.name)} and {quote(recording.name)} would both be "
                "recorded there. Give each a file of its own."
            )
        if not only or recording.name in only:
            chosen.setdefault(path, recording)
    return list(chosen.values())


def _chosen_ids(jobs: list[Job], choices: Choices) -> set[str] | None:
    """The cases and queries that --case and --tag name."""
    if not choices.is_partial:
        return None
    tags = [(row_id, tag) for job in jobs for row_id, own in job.tags.items() for tag in own]
    cases, wanted_tags = set(map(canonical, choices.cases)), set(map(canonical, choices.tags))
    for option, given, known in (
        ("--case", cases, [row_id for job in jobs for row_id in job.tags]),
        ("--tag", wanted_tags, [tag for _, tag in tags]),
    ):
        for name in sorted(given.difference(known)):
            raise InputError(
                f"{option}: nothing recorded has {quote(name)}. {suggest(name, known)}"
            )
    return cases | {row_id for row_id, tag in tags if tag in wanted_tags}


@dataclass(frozen=True)
class _WithTrials(Folder):
    """Shows the rows that were just tried, in place of their recordings."""

    tried: dict[Path, list[bytes]] = field(default_factory=dict)

    def file(self, reference: "str | os.PathLike[str] | DataFile") -> File:
        file = super().file(reference)
        if file.path not in self.tried:
            return file
        rows = {file.label: self.tried[file.path]}
        how = file.format, file.columns, file.order_by
        return RecordingFolder(
            file.path, file.label, None, *how, read_rows=lambda: rows, read_companion=dict
        )


def _verdicts(project: Project, tried: Collection[Path], ids: set[str]) -> Iterator[str]:
    for section in project.suite.sections().values():
        if (output := section.output()) and project.folder.file(output).path in tried:
            alone = Run(project, {}, {}, None, None)
            results: list[Any] = list(
                Gradebook(project).evaluate(section.without_limits(), alone).values()
            )
            for row in (row for row in results[-1].rows() if row.name in ids):
                yield f"FAIL {row.name}: {row.problem}" if row.problem else f"PASS {row.name}"
            for query in getattr(results[-1], "per_query", None) or ():
                if query.query_id in ids:
                    scores = (f"{name} {score:.4g}" for name, score in query.metrics.items())
                    yield f"{query.query_id}: {', '.join(scores)}"
