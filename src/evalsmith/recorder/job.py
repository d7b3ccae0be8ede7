"""One recording: which trials are due, their calls, and the rows that result."""

import asyncio
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from evalsmith.base.redaction import HIDDEN, Secrets
from evalsmith.cases.case import AgentCase, GoldenCase, read_cases
from evalsmith.errors import InputError, RecordError
from evalsmith.recorder.answers import Outcome, Reader
from evalsmith.recorder.command_target import CommandTarget
from evalsmith.recorder.dependencies import Dependencies, Reads
from evalsmith.recorder.journal import Entry, Journal
from evalsmith.recorder.python_target import PythonTarget, find_interpreter
from evalsmith.recorder.target import OUTSIDE_TRIALS, Context, Request, Target, TrialId
from evalsmith.recorder.trials import (
    FIRST_CALLS,
    FirstCalls,
    Trials,
    in_rounds,
    in_slots,
    require_success,
)
from evalsmith.store.options import RecordOptions
from evalsmith.store.recording import FORMAT_VERSION, Row, Stamp, Stored, read_recording, sound_row
from evalsmith.store.sources import SourceList
from evalsmith.store.writing import is_one_file, read_replies, write_recording
from evalsmith.suite.recordings import Project, Recording
from evalsmith.text import count, sample

if TYPE_CHECKING:
    from evalsmith.recorder.replay.replay import Replay

_KEEP_GOING = " If they are meant to fail, add --keep-going."
_LONGEST_SETUP_SECONDS = 86_400
# A duration is rewritten only once it has moved by more than both of these.
_STEADY_SHARE, _STEADY_SECONDS = 0.5, 0.05


@dataclass(frozen=True)
class Choices:
    """The command's options."""

    only: Collection[str] = ()
    cases: Collection[str] = ()
    tags: Collection[str] = ()
    dry_run: bool = False
    afresh: bool = False
    offline: bool = False
    retry_errors: bool = False
    force: bool = False
    keep_going: bool = False
    against: str | None = None
    python: str | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        if self.afresh and self.offline:
            raise InputError("--afresh asks the model again, and --offline does not. Keep one.")

    @property
    def is_partial(self) -> bool:
        return bool(self.cases or self.tags)

    @property
    def interpreter(self) -> str | None:
        is_path = self.python and os.path.lexists(self.python)
        return str(Path(str(self.python)).absolute()) if is_path else self.python


class Job:
    def __init__(
        self, project: Project, recording: Recording, choices: Choices, tell: Callable[[str], None]
    ) -> None:
        self.project, self.recording, self.choices, self.tell = project, recording, choices, tell
        self.file, self.options = project.folder.file(recording.reference), recording.options
        if choices.interpreter:
            self.options = self.options.model_copy(update={"interpreter": choices.interpreter})
        self._sections = project.suite.sections().values()
        if choices.offline:
            self.options = self.options.model_copy(update={"per_minute": None})
        self.tags, self._cases = self._labels()
        self.stored, self.journal = self._stored(), Journal(self.file)
        self._old_list = SourceList.parse(self.stored.source_list)
        secrets = Secrets(os.environ, self.options.public)
        self.context = Context(project.folder.path, secrets, tell, choices.verbose)
        self.context.note_reads = lambda opened, listed: self.dependencies.note(opened, listed)
        self.reader = Reader(recording.kind, secrets, self.file, self._needs_ids())
        self.replay: Replay | None = None
        self.first_failure: Outcome | None = None
        self._recorded_replies = cache(partial(read_replies, self.file))

    def _labels(self) -> tuple[Mapping[str, Collection[str]], Mapping[str, Any]]:
        """Each id's tags and, for cases, its rules. Nothing is paid for what `run` would refuse."""
        if self.recording.kind == "retrieval":
            entries = self.recording.section.entries(self.project)
            queries = self.recording.section.questions(self.project)
            return {query: entries.get(query, {}).get("tags") or () for query in queries}, {}
        shape = AgentCase if self.recording.kind == "agent" else GoldenCase
        checks = getattr(self.recording.section, "checks", ())
        cases = read_cases(self.project.folder.file(self.recording.inputs[0]), shape, checks)
        return {case.id: case.tags or () for case in cases.values()}, cases

    def _needs_ids(self) -> bool:
        qrels = getattr(self.recording.section, "qrels", None)
        return qrels is not None and "doc" in self.project.loader.labels(qrels).needs

    def _stored(self) -> Stored:
        path, is_folder = self.file.path, not is_one_file(self.file)
        if is_folder and path.is_file():
            raise InputError(
                f"{self.file.label}: is a file, but a recording whose name does not end in .jsonl "
                "is a folder. Choose another name."
            )
        if not os.path.lexists(path) or (path.is_file() and not path.stat().st_size):
            return Stored()
        stored = Stored() if is_folder and self.file.is_folder() else read_recording(self.file)
        if not (
            stored.is_recording or self.choices.force or (is_folder and not self.file.children())
        ):
            raise InputError(
                f"{self.file.label}: was not written by `evalsmith record`, so it is left alone. "
                "Add --force to replace it, or name another."
            )
        return stored

    def plan(self, ids: Collection[str] | None) -> None:
        """Work out the `calls` that are due, for `ids` or for all, and the `reasons` for them."""
        self._chosen = ids
        if self.choices.afresh and ids is None and not self.journal.is_afresh:
            self.journal.start_afresh()
        self._look(self.project)
        ignored = self.dependencies.ignored_before(self._old_list) if self.stored.seals else {}
        self._ignored_changes = self.dependencies.changes_in(ignored)
        self._ignored = Reads(ignored=ignored)
        entries = [each for each in self.journal.entries if each.system == self.dependencies.system]
        reads = Reads()
        for entry in entries:
            reads.update(entry.reads)
        self._resumed = (
            []
            if self.dependencies.changes_in(reads.files | reads.ignored | reads.untracked)
            else entries
        )
        self._gather()
        if self.calls and not self.choices.dry_run:
            # One that is up to date needs no key, program or interpreter.
            self._prepare_replay()
            if not self.options.setup:
                _ = self._trials

    def _look(self, project: Project) -> None:
        self.wanted = project.wanted(self.recording)
        sources, target = self.wanted.sources, self.wanted.target
        self.dependencies = Dependencies(sources, project.working_tree, self.file, target)

    def _gather(self) -> None:
        stored, wanted = self.stored, self.wanted
        changes = self._ignored_changes + (wanted.system_changes(stored) if stored.rows else [])
        if stored.is_format_1:
            changes.append("format 1 does not say all that it was made from")
        if self.journal.is_afresh:
            changes.append("--afresh was given")
        self.reasons = changes or (wanted.faults(stored) if stored.rows else ["it is new"])
        self._keeps_rows = bool(stored.rows) and not changes
        rows = list(stored.rows) if self._keeps_rows else []
        if self._keeps_rows:
            self.dependencies.reads.update(self._ignored)
        # Of the trials that were made since the recording was written.
        self._replies: dict[TrialId, list[Any] | None] = {}
        for entry in (each for each in self._resumed if each.system == self.dependencies.system):
            self.dependencies.reads.update(entry.reads)
            if (row := sound_row(bytes(entry.row))) and wanted.asks_for(row):
                rows.append(row)
                self._replies[_call_of(row)] = entry.replies
        self.rows = {_call_of(row): row for row in rows if wanted.asks_for(row)}
        if self.choices.retry_errors and any(row.failed for row in self.rows.values()):
            self.rows = {call: row for call, row in self.rows.items() if not row.failed}
            self.reasons.append("some trials had failed")
        self.ids = [each for each in wanted.inputs if self._chosen is None or each in self._chosen]
        redoes_all = self.choices.afresh and self._chosen is not None
        every = in_rounds(self.ids, self.options.trials)
        self.calls = [call for call in every if redoes_all or call not in self.rows]

    def _prepare_replay(self) -> None:
        offline = self.choices.offline
        if self.options.replay is not None:
            from evalsmith.recorder.replay.replay import Replay

            self.replay = Replay(self.recording, self.context, self._earlier_replies, offline)
            self.context.variables = self.replay.environment
        elif offline:
            raise InputError(
                f"{self.recording.name}: has no `replay`, so --offline cannot keep it from asking "
                "a model. Add `replay: true` to its `record`, or leave it out with --only."
            )

    @cached_property
    def _trials(self) -> Trials:
        kind, options, context = self.recording.kind, self.options, self.context
        target: Target
        if options.http:
            from evalsmith.recorder.http_target import HttpTarget

            target = HttpTarget(kind, options, context)
        else:
            target = (PythonTarget if options.python else CommandTarget)(kind, options, context)
        reset: Target | None = None
        if isinstance(options.reset, list):
            reset = CommandTarget(kind, self._with_interpreter("reset"), context, "reset")
        elif options.reset and not options.python:
            reset = PythonTarget(
                kind, options.model_copy(update={"python": options.reset}), context
            )
        return Trials(target, reset, self.reader, self.replay, self.wanted.inputs)

    def _with_interpreter(self, key: str) -> RecordOptions:
        """In `setup` and `reset`, `python` is the project's own, as for a function."""
        program, *arguments = getattr(self.options, key)
        if program == "python":
            program = find_interpreter(self.options.interpreter, self.context.folder).path
        return self.options.model_copy(update={key: [program, *arguments]})

    def _earlier_replies(self, call: TrialId) -> Any:
        if self.choices.afresh or self.journal.is_afresh:
            return None
        # A trial that was tried out is newer than the recording's, even if it is stale by now.
        return self._tried.get(call) or self._recorded_replies(call.id).get(str(call.trial))

    @cached_property
    def _tried(self) -> dict[TrialId, list[Any] | None]:
        rows = ((sound_row(bytes(entry.row)), entry.replies) for entry in self.journal.entries)
        return {_call_of(row): replies for row, replies in rows if row}

    def set_up(self, last: object) -> object:
        """Run `setup`, unless it has just been run as `last`. Returns how it was run."""
        if not (self.calls and self.options.setup):
            return last
        options = self._with_interpreter("setup")
        options = options.model_copy(update={"timeout_seconds": _LONGEST_SETUP_SECONDS})
        context = Context(
            self.context.folder, self.context.secrets, self.tell, self.choices.verbose
        )
        setup = CommandTarget("prompts", options, context, "setup")

        async def work(slot: int, request: Request) -> None:
            require_success("record.setup", await setup.call(slot, request), setup)

        if (this := (setup.command, options.args)) != last:
            asyncio.run(in_slots(setup, [Request()], work, "Running the setup"))
        # It may have written some of the sources.
        self._look(Project(self.project.suite, self.project.folder))
        self._gather()
        self.dependencies.note([str(context.folder / word) for word in setup.command], [])
        return this

    def run(self) -> None:
        if resumed := len(self._replies):
            self.tell(
                f"{self.file.label}: keeping {count(resumed, 'trial')} from an earlier try. To "
                f"start over, delete {self.journal.label}."
            )
        if self.calls:
            self._make_calls()

    def _make_calls(self) -> None:
        first = FirstCalls(self.recording.name, self.calls, _KEEP_GOING)
        # A few failures say little about a target that is known to work.
        has_worked = not all(row.failed for row in self.rows.values())
        if self.choices.keep_going or (has_worked and len(self.calls) < FIRST_CALLS):
            first.have_passed = True
        unsaved: list[Entry] = []
        crashes: list[Outcome] = []

        def accept(call: TrialId, outcome: Outcome) -> None:
            self.rows[call] = row = self._row(call, outcome)
            self._replies[call] = replies = self.context.secrets.hide_in(outcome.replies)
            crashes.extend([outcome] if outcome.has_crashed else ())
            line, reads = msgspec.Raw(row.line), self.dependencies.news()
            unsaved.append(Entry(self.dependencies.system, line, row.failed, reads, replies))
            first.note(call, outcome)
            # Failures that stop the recording are not kept: the next try should repeat them.
            while first.have_passed and unsaved:
                self.journal.add(unsaved.pop(0))

        asyncio.run(self._trials.run(self.calls, accept, f"Recording {self.file.label}"))
        if self.replay:
            self._replies[OUTSIDE_TRIALS] = self.replay.outside_trials
        self.first_failure = crashes[0] if crashes else None
        is_most = len(crashes) >= FIRST_CALLS and 2 * len(crashes) > len(self.rows)
        if is_most and not (self.choices.keep_going or self.choices.is_partial):
            self.journal.retry_failures()
            is_shared = self.options.calls_at_once > 1 and not self.options.http
            advice = " If only one process may use its database, set `concurrency: 1`."
            raise RecordError(
                f"{self.recording.name}: {len(crashes):,} of {len(self.rows):,} trials failed, so "
                f"{self.file.label} is left as it was. The first: "
                f"{str(crashes[0].trace.error).removesuffix('.')}."
                f"{advice if is_shared else ''}{_KEEP_GOING}",
                crashes[0].detail,
            )

    @cached_property
    def _old_seconds(self) -> dict[TrialId, float]:
        return {_call_of(row): row.seconds for row in self.stored.rows}

    def _row(self, call: TrialId, outcome: Outcome) -> Row:
        """A duration that has hardly moved stays as it was, so that the row does too."""
        fields = self.reader.row(call.id, outcome)
        old, new = self._old_seconds.get(call), fields["seconds"]
        if old is not None and abs(new - old) <= max(old * _STEADY_SHARE, _STEADY_SECONDS):
            holders = (*self._sections, self._cases.get(call.id))
            budgets = (getattr(holder, "max_seconds", None) for holder in holders)
            if all(limit is None or (old > limit) == (new > limit) for limit in budgets):
                fields["seconds"] = old
        stamp = Stamp(FORMAT_VERSION, call.trial, self.wanted.input_hashes[call.id], outcome.sample)
        return Row.of(fields, stamp)

    def ordered_rows(self) -> list[Row]:
        trials = range(1, self.options.trials + 1)
        return [self.rows[TrialId(row_id, trial)] for row_id in self.ids for trial in trials]

    def write(self) -> None:
        listed = self.dependencies.source_list(self._old_list, keeps_rows=self._keeps_rows)
        replies = None if self.options.replay is None else self._changed_replies()
        write_recording(self.file, self.ordered_rows(), self.wanted.target, listed, replies)
        self.source_list = listed

    def _changed_replies(self) -> dict[str, dict[str, Any]]:
        """For each case whose trials changed: what the new ones gave, and what the kept had."""
        changed = {}
        fewer = {row.id for row in self.stored.rows if row.stamp.trial > self.options.trials}
        for case_id in {call.id for call in self._replies} | fewer.intersection(self.ids):
            old = self._recorded_replies(case_id)
            changed[case_id] = {
                str(call.trial): replies
                for call in in_rounds([case_id], self.options.trials)
                if (replies := self._replies.get(call, old.get(str(call.trial))))
            }
        return changed

    def forecast(self) -> str:
        if not self.calls:
            return f"{self.file.label}: no trial is due."
        due = count(len(self.calls), "trial is", "trials are")
        return f"{self.file.label}: {due} due: {'; '.join(self.reasons)}."

    def summary(self) -> str:
        rows = self.ordered_rows()
        kept, verb = len(rows) - len(self.calls), "tried" if self.choices.is_partial else "recorded"
        if self.calls:
            sentences = [f"{verb} {count(len(self.calls), 'trial')}"]
            sentences[0] += f", and kept {kept:,}." if kept else "."
        else:
            sentences = [f"up to date, with {count(kept, 'trial')}."]
        if failed := [row.id for row in rows if row.failed]:
            cause = self.first_failure and f", the first with: {self.first_failure.trace.error}"
            sentences.append(
                f"{count(len(failed), 'trial')} failed ({sample(sorted(set(failed)))})"
                f"{(cause or '').removesuffix('.')}. --retry-errors asks again."
            )
        for name, trials in self.reader.found.items():
            sentences.append(f"{count(trials, 'trial')} held the value of {name}, now {HIDDEN}.")
        if self.reader.found:
            sentences.append("If that is no secret, list it under `record.public`.")
        if self.replay:
            sentences.append(self.replay.bill.summary())
        return f"{self.file.label}: {' '.join(sentences)}"


def _call_of(row: Row) -> TrialId:
    return TrialId(row.id, row.stamp.trial)
