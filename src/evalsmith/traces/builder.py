"""The trace builder, to which every format's readers report what happened in a run."""

from itertools import islice
from typing import Any

import msgspec
from msgspec import field

from evalsmith.text import canonical, quote, well_formed
from evalsmith.traces.shapes import LogFormat, ShapeError, as_object, decoded, first
from evalsmith.traces.trace import NOT_RECORDED, RESULTS_WITHOUT_CALLS, Call, Trace, answer_text
from evalsmith.traces.turns import UserMessage, split_turns
from evalsmith.traces.usage import Meter

NO_REPLY = "the conversation has no reply from the model."
# How far back a result without an id of its own looks for its call.
_SEARCHED_CALLS = 1000


class TraceBuilder(msgspec.Struct, eq=False):
    """Collects one trace. It ties each result to its call, and keeps the latest reply's text."""

    format: LogFormat
    calls: list[Call] = field(default_factory=list)
    warnings: set[str] = field(default_factory=set)
    # The group that the next call joins. Set it to None to end a group.
    group: int | None = None
    answer: str | None = None
    # A crash, and a failed reply. Only the second is undone by a later reply, as in a retry.
    error: str | None = None
    reply_error: str | None = None
    # Whether a message was sent to the model, and how many it sent back.
    prompted: bool = False
    replies: int = 0
    results: int = 0
    user_messages: list[UserMessage] = field(default_factory=list)
    cut_off: bool = False
    lost_calls: str | None = None
    meter: Meter = field(default_factory=Meter)
    # Figures that the log gives for the whole run.
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    # The tools through which a framework takes a structured answer. Calls to them are dropped.
    answer_tools: frozenset[str] = frozenset()
    # False where only the answer is wanted, as from a prompt's output.
    needs_calls: bool = True
    _groups: int = 0
    _labelled: dict[str, int] = field(default_factory=dict)
    _by_id: dict[str, list[Call]] = field(default_factory=dict)

    def begin_turn(self, text: object) -> None:
        """The user speaks, so what the model last said is no longer the answer."""
        said = well_formed(text) if isinstance(text, str) else None
        answer = None if self.reply_error or self.answer is None else well_formed(self.answer)
        self.user_messages.append(
            UserMessage(said, len(self.calls), self.replies, answer, self.meter.copy())
        )
        self.answer = None

    def lose_calls(self, why: str) -> None:
        self.lost_calls = self.lost_calls or why

    def begin_reply(self) -> None:
        """A new message of the model's starts."""
        self.group = self.answer = self.reply_error = None
        self.cut_off = False
        self.replies += 1
        self.meter.replies += 1

    def say(self, text: object) -> None:
        if isinstance(text, str):
            self.answer = text if self.answer is None else self.answer + text

    def end_reply(self, calls_before: int) -> None:
        """A reply that waits for a tool is no answer, whatever it says."""
        if self.answer is not None and any(
            not (call.answered or call.hosted) for call in self.calls[calls_before:]
        ):
            self.answer = None

    def call(self, tool: object, args: Any, call_id: object = None) -> Call:
        """`args` is an object, JSON text, or None if it was not recorded."""
        if type(tool) is not str or not tool:
            raise ShapeError(f"a tool call's name should be text, not {quote(tool)}.")
        # Text that came before a call is no answer.
        self.answer = None
        if self.group is None:
            self.group = self._groups
            self._groups += 1
        key = call_id if type(call_id) is str else "" if call_id is None else str(call_id)
        call = Call(tool if tool.isascii() else canonical(tool), args, self.group, key)
        if type(args) is not dict:
            call.args, call.unreadable = _decode_arguments(args)
        self.calls.append(call)
        self._by_id.setdefault(key, []).append(call)
        return call

    def result(
        self, call_id: object, value: object, failed: object = False, tool: object = None
    ) -> Call | None:
        """Tie a result to its call, and return that call."""
        self.group = None
        self.results += 1
        key = call_id if type(call_id) is str else "" if call_id is None else str(call_id)
        same_id = self._by_id.get(key)
        is_plain = key and same_id and len(same_id) == 1 and not same_id[0].answered
        call = same_id[0] if same_id and is_plain else self._answered_by(key, tool)
        if call is None:
            self.warnings.add(RESULTS_WITHOUT_CALLS)
        else:
            call.result, call.flagged, call.answered = value, bool(failed), True
        return call

    def _answered_by(self, key: str, tool: object) -> Call | None:
        """Where ids repeat or are empty, a result answers the first open call of the last group."""
        same_id = self._by_id.get(key, [])
        # Sometimes only one side has an id.
        candidates = same_id or (self._by_id.get("", []) if key else self.calls)
        found = None
        for call in islice(reversed(candidates), _SEARCHED_CALLS):
            if found and call.group != found.group:
                break
            if not call.answered and (not tool or call.tool == tool or (key and same_id)):
                found = call
        if not found and key and same_id and (same_id[-1].hosted or same_id[-1].tool == tool):
            # A slow or hosted tool may report again, and its last result counts.
            return same_id[-1]
        return found

    def answer_with(self, call: Call, value: object) -> None:
        """The call was the model's way to give a structured answer."""
        self.answer_tools |= {call.tool}
        self.answer = answer_text(value)

    def group_named(self, label: object) -> int | None:
        """The group of a reply that the log names, such as by a message's id."""
        if label is not None and str(label) not in self._labelled:
            self._labelled[str(label)] = self._groups
            self._groups += 1
        return None if label is None else self._labelled[str(label)]

    def adopt(self, calls: list[Call]) -> None:
        """Take over calls that another builder read, in groups of their own."""
        groups: dict[int, int] = {}
        for call in calls:
            call.group = groups.setdefault(call.group, self._groups + len(groups))
            self.calls.append(call)
            self._by_id.setdefault(call.id, []).append(call)
        self._groups += len(groups)
        self.group = None

    def take_ending(self, other: "TraceBuilder") -> None:
        """End as another builder's messages did."""
        self.answer, self.reply_error, self.cut_off = other.answer, other.reply_error, other.cut_off
        self.lost_calls = self.lost_calls or other.lost_calls
        self.answer_tools |= other.answer_tools
        self.warnings |= other.warnings

    def finish(self) -> Trace:
        error = self.error or self.reply_error
        if self.prompted and not (error or self.replies or self.calls):
            error = NO_REPLY
        cost = self.meter.total_cost if self.cost is None else self.cost
        trace = Trace(
            self.calls,
            None if error or self.answer is None else well_formed(self.answer),
            self.meter.total_tokens if self.tokens is None else self.tokens,
            None if cost is None else round(cost, 12),
            None if self.seconds is None else round(self.seconds, 6),
            error,
            self.warnings,
        )
        trace.cut_off = self.cut_off
        if self.user_messages:
            trace.turns = split_turns(self.user_messages, self.calls, trace.answer, self.meter)
        if self.answer_tools:
            for calls in (trace.calls, *(turn.calls for turn in trace.turns)):
                calls[:] = [call for call in calls if call.tool not in self.answer_tools]
        if self.lost_calls:
            trace.lose_calls(self.lost_calls)
        return trace


def failure(what: str, cause: object) -> str:
    """The sentence for `Trace.error`. `cause` is a log's error text or error object."""
    detail = first(as_object(cause), "message", "code")
    return f"{what}: {quote(cause if detail is None else detail, 200)}."


def _decode_arguments(given: object) -> tuple[object, str | None]:
    """The arguments, and why they cannot be matched if they are no object."""
    if given is None:
        return None, NOT_RECORDED
    value = decoded(given)
    if value is given and isinstance(given, str):
        return (given, "are not valid JSON") if given.strip() else ({}, "are empty")
    return value, None if isinstance(value, dict) else "are not a JSON object"
