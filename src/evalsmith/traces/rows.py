"""A row of a traces or outputs file: what it says beside its log, and a recorded row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace as replace_fields

from evalsmith.base import KeyPath
from evalsmith.text import quote
from evalsmith.traces.builder import failure
from evalsmith.traces.returned import PASSAGE_KEYS, passages_in
from evalsmith.traces.shapes import ShapeError
from evalsmith.traces.trace import Call, Trace, Turn
from evalsmith.traces.usage import amount, cost_in, tokens_in

ROW_FIELDS = frozenset(
    ("error", "seconds", "cost", "usage", "tokens", "answer", "output", "state", *PASSAGE_KEYS)
)


def row_error(row: Mapping[str, Any]) -> str | None:
    error = row.get("error")
    # pandas writes NaN into an empty cell.
    return failure("the run failed", error) if error and not isinstance(error, float) else None


def with_row_fields(trace: Trace, row: Mapping[str, Any]) -> Trace:
    """`trace` with the row's error, figures, state and passages.

    A figure that the row gives, but not as a number, is unknown. A failed trial has no answer.
    """
    trace = replace(trace, error=row_error(row) or trace.error)
    if trace.error:
        trace.answer = None
    if (usage := row.get("usage")) is not None:
        trace.tokens = tokens_in(usage)
        trace.cost = trace.cost if (cost := cost_in(usage)) is None else cost
    if (tokens := row.get("tokens")) is not None:
        trace.tokens = tokens_in(tokens) if (count := amount(tokens)) is None else round(count)
    if row.get("seconds") is not None:
        trace.seconds = amount(row["seconds"])
    if row.get("cost") is not None:
        trace.cost = amount(row["cost"])
    if row.get("state") is not None:
        trace.state = row["state"]
    if trace.passages is None:
        trace.passages = passages_in(row)
    if trace.turns:
        last = replace_fields(trace.turns[-1], answer=trace.answer, whole=trace.whole)
        trace.turns = [*trace.turns[:-1], last]
    return trace


class _PlainCall(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    tool: str
    args: Any
    group: int
    result: Any = None
    # None if the log does not say how the call ended.
    failed: bool | None = None
    unreadable: str | None = None
    namespace: str | None = None
    hosted: bool = False

    @classmethod
    def of(cls, call: Call) -> "_PlainCall":
        failed = call.flagged if call.answered else None
        details = call.unreadable, call.namespace, call.hosted
        return cls(call.tool, call.args, call.group, call.result, failed, *details)

    def call(self) -> Call:
        return Call(
            self.tool,
            self.args,
            self.group,
            unreadable=self.unreadable,
            result=self.result,
            flagged=bool(self.failed),
            answered=self.failed is not None,
            hosted=self.hosted,
            namespace=self.namespace,
        )


class _PlainTurn(msgspec.Struct, omit_defaults=True):
    input: str | None
    calls: list[_PlainCall]
    answer: str | None = None
    whole: Any = None
    tokens: int | None = None
    cost: float | None = None


class _PlainRow(msgspec.Struct, omit_defaults=True, rename="camel"):
    """A trace as a recording holds it. It has `turns`, or else `calls` and the answer."""

    turns: list[_PlainTurn] | None = None
    calls: list[_PlainCall] | None = None
    answer: str | None = None
    whole: Any = None
    passages: list[Any] | None = None
    state: Any = None
    cut_off: bool = False
    lost_calls: str | None = None
    warnings: list[str] = []
    requested_calls: list[_PlainCall] | None = None
    model_calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    error: str | None = None
    seconds: float | None = None


# The fields that a trace and its row spell alike.
_SHARED = (
    *("passages", "state", "cut_off", "lost_calls", "model_calls"),
    *("tokens", "cost", "error", "seconds"),
)


def to_row(trace: Trace) -> dict[str, Any]:
    """All of the trace but its calls' ids, which differ from run to run."""
    row = _PlainRow(
        warnings=sorted(trace.warnings), **{key: getattr(trace, key) for key in _SHARED}
    )
    if trace.turns:
        row.turns = [
            _PlainTurn(t.input, _plain(t.calls), t.answer, t.whole, t.tokens, t.cost)
            for t in trace.turns
        ]
        row.turns[-1].answer, row.turns[-1].whole = trace.answer, trace.whole
    else:
        row.calls, row.answer, row.whole = _plain(trace.calls), trace.answer, trace.whole
    if trace.requested_calls is not None:
        row.requested_calls = _plain(trace.requested_calls)
    fields: dict[str, Any] = msgspec.to_builtins(row)
    return fields


def is_plain_row(row: Mapping[str, Any]) -> bool:
    has_calls = type(row.get("calls")) is list or type(row.get("turns")) is list
    return has_calls and "trace" not in row and "output" not in row


def from_row(fields: Mapping[str, Any]) -> Trace:
    try:
        row = msgspec.convert(fields, _PlainRow)
    except msgspec.ValidationError as error:
        raise ShapeError(f"is not a recorded trial: {error}. Put a log under `trace`.") from None
    trace = Trace(warnings=set(row.warnings), **{key: getattr(row, key) for key in _SHARED})
    if row.turns:
        trace.turns = [
            Turn(t.input, _calls(t.calls), t.answer, t.whole, t.tokens, t.cost) for t in row.turns
        ]
        trace.calls = [call for turn in trace.turns for call in turn.calls]
        trace.answer, trace.whole = trace.turns[-1].answer, trace.turns[-1].whole
    else:
        trace.calls, trace.answer, trace.whole = _calls(row.calls or []), row.answer, row.whole
    if row.requested_calls is not None:
        trace.requested_calls = _calls(row.requested_calls)
    return trace


def _plain(calls: list[Call]) -> list[_PlainCall]:
    return [_PlainCall.of(call) for call in calls]


def _calls(plain: list[_PlainCall]) -> list[Call]:
    return [call.call() for call in plain]


class BatchReply(NamedTuple):
    """The endpoint's usual response and its place in the line, or why there is none."""

    body: Any = None
    path: KeyPath = ()
    failure: str | None = None


def batch_reply(line: dict[str, Any]) -> BatchReply | None:
    """None if it is no such line."""
    match line:
        case {"result": {"type": "succeeded", "message": body}}:
            return BatchReply(body, ("result", "message"))
        case {"result": {"type": "errored" | "canceled" | "expired" as ending}}:
            return BatchReply(failure=f"the batch request ended as {quote(ending)}.")
        case {"error": error} if error:
            return BatchReply(failure=f"the batch request failed: {quote(error, 100)}.")
        case {"response": {"status_code": status}} if status != 200:
            return BatchReply(failure=f"the batch request got status {quote(status)}.")
        case {"response": {"body": body}}:
            return BatchReply(body, ("response", "body"))
        case {"response": None}:
            return BatchReply(failure="the batch request has no response.")
    return None
