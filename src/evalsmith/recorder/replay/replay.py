"""Replay's part in a recording: a tape for each trial, and what is kept of it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from evalsmith.errors import RecordError
from evalsmith.recorder.answers import Outcome
from evalsmith.recorder.replay import environment, wire
from evalsmith.recorder.replay.bill import Bill
from evalsmith.recorder.replay.proxy import Proxy
from evalsmith.recorder.replay.replies import ModelReply
from evalsmith.recorder.replay.tape import StoredReply, Tape
from evalsmith.recorder.target import OUTSIDE_TRIALS, Context, TrialId
from evalsmith.store.recording import short_hash
from evalsmith.suite.recordings import Recording
from evalsmith.text import quote

_KEY_HEADERS = (b"authorization", b"x-api-key", b"x-goog-api-key", b"api-key")
_SECONDS_AFTER_A_CRASH = 1


class Replay:
    """`stored` gives a trial's earlier replies. After `close`, `outside_trials` has the new."""

    def __init__(
        self,
        recording: Recording,
        context: Context,
        stored: Callable[[TrialId], Any],
        offline: bool,
    ) -> None:
        self.recording, self.secrets = recording, context.secrets
        self.stored, self.offline = stored, offline
        named = recording.options.replay or {}
        if not offline:
            environment.check_dotenv(named, (context.folder, Path.cwd()))
        self.endpoints = environment.endpoints(named)
        self.bill = Bill(recording.options.prices, self.endpoints)

    async def open(self) -> None:
        start_up = Tape(_stored_replies(self.stored(OUTSIDE_TRIALS)), is_reusable=True)
        self.proxy = Proxy(self.endpoints, start_up, self.offline)
        await self.proxy.open()

    async def close(self) -> None:
        await self.proxy.close()
        tape = self.proxy.outside_trials
        self._require_stored(tape, "the target, outside any trial,")
        self.bill.add(tape)
        kept = {stored.request: stored for stored in self._storable(tape)}
        self.outside_trials = msgspec.to_builtins(list(kept.values())) or None

    def environment(self, slot: int) -> dict[str, str]:
        return self.proxy.addresses(slot) | environment.other_variables(offline=self.offline)

    def start_turn(self, slot: int, call: TrialId, turn: int) -> None:
        if turn == 0:
            self.proxy.tapes[slot] = Tape(_stored_replies(self.stored(call)))
        self.proxy.tapes[slot].turn = turn

    async def finish(self, slot: int, call: TrialId, outcome: Outcome) -> None:
        tape, trace = self.proxy.tapes.pop(slot), outcome.trace
        seconds = self.recording.options.timeout_seconds
        await tape.settle(_SECONDS_AFTER_A_CRASH if outcome.has_crashed else seconds)
        self._require_stored(tape, f"{quote(call.id)}, trial {call.trial},")
        costs, kept = self.bill.add(tape, call.id), self._storable(tape)
        if outcome.has_crashed:
            # Once the crash is mended, the trial will ask for the rest again.
            kept += tape.unused
        outcome.replies = msgspec.to_builtins(kept) or None
        if costs:
            used = [exchange.stored for exchange in tape.exchanges]
            outcome.sample = short_hash(msgspec.json.encode(used))
            wire.add_usage(trace, tape, costs)
            if self.recording.kind == "agent":
                wire.add_calls(trace, tape)

    def _require_stored(self, tape: Tape, asker: str) -> None:
        if self.offline and tape.first_new:
            parts = " and ".join(tape.first_new.parts[:3])
            why = f"it differs in {parts}" if parts else "no reply is stored for it"
            hint = ", only by a date, time or id" if tape.first_new.is_only_time else ""
            raise RecordError(
                f"{self.recording.name}: {asker} makes a new request to a model: {why}{hint}. "
                "--offline asks no model. Run `evalsmith record` with a key, and commit the result."
            )

    def _storable(self, tape: Tape) -> list[StoredReply]:
        """A stream may split a secret, which could not be hidden. Such a reply is not stored."""
        kept = []
        for request, _, stored, _, is_replayed in tape.exchanges:
            for name, value in request.headers:
                if name in _KEY_HEADERS:
                    key = value.decode(errors="replace").rpartition(" ")[2]
                    self.secrets.add_environment({"API_KEY": key})
            said = "" if is_replayed else ModelReply(stored.body, stored.type).all_text()
            if self.secrets.hide(said) == said:
                kept.append(stored)
            else:
                self.bill.with_secrets += 1
        return kept


def _stored_replies(stored: Any) -> list[StoredReply]:
    """What cannot be read is asked for again."""
    try:
        return msgspec.convert(stored, list[StoredReply])
    except msgspec.ValidationError:
        return []
