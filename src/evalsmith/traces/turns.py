"""Conversations: a log split at the user's messages, and the results of several turns joined."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from evalsmith.traces.trace import Call, Trace, Turn, answer_text
from evalsmith.traces.usage import Meter, total


class UserMessage(msgspec.Struct):
    """What the user said, and how the log stood just before."""

    text: str | None
    calls: int
    replies: int
    answer: str | None
    spent: Meter


def split_turns(
    messages: list[UserMessage], calls: list[Call], answer: str | None, spent: Meter
) -> list[Turn]:
    """Messages with no reply between them are one turn. So is a greeting with what follows it."""
    if len(messages) == 1:
        return [Turn(messages[0].text, calls[:], answer)]
    starts: list[UserMessage] = []
    for message in messages:
        if not starts or (starts[-1].calls, starts[-1].replies) != (message.calls, message.replies):
            starts.append(message)
        elif message.text and message.text != starts[-1].text:
            starts[-1].text = "\n\n".join(filter(None, (starts[-1].text, message.text)))
    starts[0].calls = 0
    ends = [*starts[1:], UserMessage(None, len(calls), 0, answer, spent)]
    turns = []
    for start, end in zip(starts, ends, strict=True):
        turn = Turn(start.text, calls[start.calls : end.calls], end.answer)
        if spent.counted and len(starts) > 1:
            used = end.spent.since(start.spent)
            turn.tokens, turn.cost = used.total_tokens, used.total_cost
        turns.append(turn)
    return turns


def join_turns(inputs: Sequence[Any], traces: Sequence[Trace]) -> Trace:
    """One conversation from each turn's result. What a result repeats is counted once."""
    joined = replace(traces[-1], calls=[], turns=[], warnings=set())
    for given, trace in zip(inputs, traces, strict=False):
        turn = _own_turn(answer_text(given), trace, joined.calls)
        first_group = joined.calls[-1].group + 1 if joined.calls else 0
        groups: dict[int, int] = {}
        for call in turn.calls:
            call.group = groups.setdefault(call.group, first_group + len(groups))
        joined.turns.append(turn)
        joined.calls += turn.calls
        joined.warnings |= trace.warnings
    for name in ("error", "lost_calls"):
        setattr(joined, name, next(filter(None, (getattr(t, name) for t in traces)), None))
    joined.cut_off = any(trace.cut_off for trace in traces)
    tokens = total(turn.tokens for turn in joined.turns)
    joined.tokens = None if tokens is None else round(tokens)
    joined.cost = total(turn.cost for turn in joined.turns)
    repeats = any(len(trace.turns) > 1 for trace in traces[1:])
    joined.seconds = None if repeats else total(trace.seconds for trace in traces)
    return joined


def _own_turn(text: str, trace: Trace, earlier: list[Call]) -> Turn:
    """The part of a result that begins with the user's latest message."""
    turns = trace.turns
    quoting = [at for at, turn in enumerate(turns) if text.strip() in (turn.input or "")]
    start = quoting[-1] if quoting else max(len(turns) - 1, 0)
    if start == 0:
        return Turn(text, trace.calls, trace.answer, trace.whole, trace.tokens, trace.cost)
    history, own = turns[:start], turns[start:]
    calls = [*_not_among(earlier, history), *(call for turn in own for call in turn.calls)]
    turn = Turn(text, calls, trace.answer, trace.whole)
    for figure in ("tokens", "cost"):
        # A figure that the log does not give turn by turn was stated for this run alone.
        is_stated = all(getattr(each, figure) is None for each in turns)
        used = total(getattr(each, figure) for each in own)
        setattr(turn, figure, getattr(trace, figure) if is_stated else used)
    return turn


def _not_among(earlier: list[Call], history: list[Turn]) -> Iterator[Call]:
    """A call in the history that no earlier result had is kept, so that none is ever lost."""
    known = Counter((call.tool, answer_text(call.args)) for call in earlier)
    for call in (call for turn in history for call in turn.calls):
        known[key := (call.tool, answer_text(call.args))] -= 1
        if known[key] < 0:
            yield call
