"""`evalsmith record`: work out which calls each recording lacks, make them, and write it."""

import asyncio
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from evalsmith.base.redaction import HIDDEN, Secrets
from evalsmith.cases.case import AgentCase, GoldenCase, read_cases
from evalsmith.errors import EvalsmithError, InputError
from evalsmith.files.sources import Folder
from evalsmith.files.writing import write_whole
from evalsmith.recorder.answers import cleaned, row_of
from evalsmith.recorder.command_target import CommandTarget
from evalsmith.recorder.journal import Journal
from evalsmith.recorder.python_target import PythonTarget
from evalsmith.recorder.target import (
    FIRST_CALLS,
    Call,
    FirstCalls,
    Reply,
    Target,
    call_all,
    in_rounds,
)
from evalsmith.report.files import protect_inputs
from evalsmith.store.rows import Contents, Row, read_recording, short_hash
from evalsmith.suite.file import Suite
from evalsmith.suite.recordings import Project, Recording, recordings_of
from evalsmith.text import count, quote, sample, suggest


@dataclass(frozen=True)
class Choices:
    """The command's options."""

    only: Collection[str] = ()
    afresh: bool = False
    retry_errors: bool = False
    force: bool = False
    keep_going: bool = False
    python: str | None = None
    verbose: bool = False


def record_suite(
    suite: Suite, folder: Folder, choices: Choices, tell: Callable[[str], None]
) -> Iterator[str]:
    """Gives a summary of each recording once it is written. `tell` is given any other news."""
    project = Project(suite, folder)
    # Whatever can be found wrong is found before the first call is paid for.
    jobs = [_Job(project, recording, choices, tell) for recording in _chosen(project, choices.only)]
    journals: list[Journal] = []
    written = 0
    try:
        for job in jobs:
            journals.append(Journal(job.file))
            job.run(journals[-1])
            written += 1
            yield job.summary()
    except KeyboardInterrupt:
        # A finished recording without `sources` would otherwise be paid for again.
        written = 0
        tell("The calls so far are kept. `evalsmith record` goes on from there.")
        raise
    finally:
        for place, journal in enumerate(journals):
            journal.close(is_needed=place >= written)


def _chosen(project: Project, only: Collection[str]) -> list[Recording]:
    every = list(recordings_of(project.suite))
    if not every:
        raise InputError(
            "the suite has nothing to record. Give a section a `record`, as in "
            '`record: {python: "app:answer"}`, or see `evalsmith init --kind`.'
        )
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
        first = by_path.setdefault(path := file.path.resolve(), recording)
        if (first.kind, first.options.target()) != (recording.kind, recording.options.target()):
            raise InputError(
                f"{file.label}: {quote(first.name)} and {quote(recording.name)} would both be "
                "recorded there. Give each a file of its own."
            )
        if not only or recording.name in only:
            chosen.setdefault(path, recording)
    return list(chosen.values())


class _Job:
    """One recording."""

    def __init__(
        self, project: Project, recording: Recording, choices: Choices, tell: Callable[[str], None]
    ) -> None:
        self.project, self.recording, self.choices, self.tell = project, recording, choices, tell
        self.file = project.folder.file(recording.reference)
        if recording.kind != "retrieval":
            # Nothing is paid for cases that `run` would refuse.
            shape = AgentCase if recording.kind == "agent" else GoldenCase
            read_cases(project.folder.file(recording.inputs[0]), shape)
        self.wanted = project.wanted(recording)
        old = self._old_contents()
        self.secrets = Secrets(os.environ)
        self._gather(old.rows if self._keeps_old_rows else [])
        # One that is up to date needs no key, program or interpreter.
        self.target = self._target() if self.calls else None
        self.first_failure: Reply | None = None

    def _old_contents(self) -> Contents:
        is_there = os.path.lexists(self.file.path)
        if not is_there or (self.file.path.is_file() and not self.file.path.stat().st_size):
            return Contents()
        contents = read_recording(self.file, bodies=True)
        if not (contents.has_stamps or self.choices.force):
            raise InputError(
                f"{self.file.label}: was not written by `evalsmith record`, so it is left alone. "
                "Add --force to replace it, or name another file."
            )
        return contents

    def _target(self) -> Target:
        options = self.recording.options
        shape: type[Target] = CommandTarget
        if options.http:
            from evalsmith.recorder.http_target import HttpTarget

            shape = HttpTarget
        elif options.python:
            shape = PythonTarget
            if named := self.choices.python:
                path = str(Path(named).absolute()) if os.path.lexists(named) else named
                options = options.model_copy(update={"interpreter": path})
        folder, verbose = self.project.folder.path, self.choices.verbose
        return shape(self.recording.kind, options, folder, self.secrets, self.tell, verbose)

    @property
    def _keeps_old_rows(self) -> bool:
        return bool(self.wanted.sources or self.choices.retry_errors) and not self.choices.afresh

    def _gather(self, rows: list[Row]) -> None:
        """Keep the rows that still hold, and list the calls that are left."""
        self.rows = {Call(row.id, row.stamp.trial): row for row in filter(self.wanted.takes, rows)}
        if self.choices.retry_errors:
            self.rows = {call: row for call, row in self.rows.items() if not row.failed}
        every = in_rounds(self.wanted.inputs, self.recording.options.trials)
        self.calls = [call for call in every if call not in self.rows]

    def run(self, journal: Journal) -> None:
        if self.choices.afresh and not journal.is_afresh:
            journal.mark_afresh()
        if resumed := list(filter(self.wanted.takes, journal.rows)):
            self._gather([*([] if journal.is_afresh else self.rows.values()), *resumed])
            self.tell(
                f"{self.file.label}: going on after the {count(len(resumed), 'call')} of an "
                f"interrupted recording. To start over, delete {journal.label}."
            )
        if self.calls:
            target = self.target or self._target()
            self._call(target, journal)
            self._check_sources(target)
        self._write()

    def _call(self, target: Target, journal: Journal) -> None:
        advice = " If these calls are meant to fail, add --keep-going."
        first = FirstCalls(self.recording.name, self.calls, advice)
        # A few failures say little about a target that is known to work.
        has_worked = not all(row.failed for row in self.rows.values())
        if self.choices.keep_going or (has_worked and len(self.calls) < FIRST_CALLS):
            first.have_passed = True
        unsaved: list[Row] = []

        def accept(call: Call, reply: Reply) -> None:
            reply = cleaned(reply, self.recording.kind, self.file, self.secrets)
            if reply.error is not None:
                self.first_failure = self.first_failure or reply
            row = Row.of(row_of(call.id, reply, self.recording.kind), self.wanted.stamp(*call))
            self.rows[call] = row
            unsaved.append(row)
            first.note(call, reply)
            # Failures that stop the recording are not kept: the next try should repeat them.
            while first.have_passed and unsaved:
                journal.add(unsaved.pop())

        task = f"Recording {self.file.label}"
        asyncio.run(call_all(target, self.calls, self.wanted.inputs, accept, task))

    def _check_sources(self, target: Target) -> None:
        """Tell of `sources` that would miss a change, or that no recording could keep up with."""
        if not (sources := self.wanted.sources):
            return
        folder = self.project.folder
        try:
            now = Project(self.project.suite, folder).source_hashes(self.recording)
        except EvalsmithError:
            now = None
        if now != sources:
            parts = sources.parts.items() ^ (now.parts.items() if now else set())
            self.tell(
                f"Warning: {sample(sorted({name for name, _ in parts}))} changed during the "
                f"recording, so {self.file.label} is stale already. If the target writes there, "
                "have git ignore it."
            )
        if isinstance(target, PythonTarget) and target.module_file:
            module = Path(target.module_file).resolve()
            listed = {(folder.path / name).resolve() for name in sources.parts}
            if listed.isdisjoint((module, *module.parents)) and "site-packages" not in module.parts:
                self.tell(
                    f"Warning: {module} is not among `record.sources`, so a change to it would "
                    "go unnoticed."
                )

    def _write(self) -> None:
        """In the order of the cases, and only once every row is there."""
        trials, sources = range(1, self.recording.options.trials + 1), self.wanted.sources
        calls = [Call(row_id, trial) for row_id in self.wanted.inputs for trial in trials]
        bodies = (self.rows[call].body for call in calls)
        batch = None if sources else short_hash(b"".join(bodies))
        lines = []
        for place, call in enumerate(calls):
            files = sources.parts if sources and not place else None
            stamp = replace(self.wanted.stamp(*call), batch=batch, files=files)
            lines.append(self.rows[call]._replace(stamp=stamp).line())
        write_whole(self.file.path, b"".join(lines).decode())

    def summary(self) -> str:
        kept = len(self.rows) - len(self.calls)
        summary = f"{self.file.label}: "
        if self.calls:
            summary += f"recorded {count(len(self.calls), 'call')}"
            summary += f", and kept {kept:,}." if kept else "."
        else:
            summary += f"up to date, with {count(kept, 'row')}."
        if failed := [call.id for call, row in self.rows.items() if row.failed]:
            cause = f", the first with: {self.first_failure.error}" if self.first_failure else ""
            summary += (
                f" {count(len(failed), 'call')} failed ({sample(sorted(set(failed)))})"
                f"{cause.removesuffix('.')}. --retry-errors asks again."
            )
        for name, answers in self.secrets.found.items():
            summary += f" {count(answers, 'answer')} held the value of {name}, now {HIDDEN}."
        return summary
