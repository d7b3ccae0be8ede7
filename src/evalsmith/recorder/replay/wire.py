"""What a trial's traffic adds to its trace: usage, and the calls that the models asked for."""

import re
from collections import Counter
from copy import copy

from evalsmith.base.json_values import json_equal
from evalsmith.recorder.replay.tape import Exchange, Tape
from evalsmith.traces.reading import read_trace
from evalsmith.traces.shapes import ShapeError, first, objects_in
from evalsmith.traces.trace import CALLS_NOT_RECORDED, RESULTS_WITHOUT_CALLS, Call, Trace, Turn
from evalsmith.traces.usage import tokens_in, total

_LACKS_CALLS = {CALLS_NOT_RECORDED, RESULTS_WITHOUT_CALLS}
# Through these, pydantic-ai, ADK and smolagents take the model's answer.
_ANSWER_TOOL = re.compile(r"final_result(_\w+)?|set_model_response|final_answer")


def add_usage(trace: Trace, tape: Tape, costs: list[float | None]) -> None:
    """`costs` has one for each model call."""
    replayed = sum(each.stored.seconds for each in tape.exchanges if each.is_replayed)
    trace.model_calls, trace.seconds = len(costs), (trace.seconds or 0) + replayed
    priced = list(zip(tape.model_calls, costs, strict=True))
    _add_up(trace, priced)
    for number, turn in enumerate(trace.turns if tape.turn else ()):
        _add_up(turn, [(call, cost) for call, cost in priced if call.turn == number])


def _add_up(whole: Trace | Turn, priced: list[tuple[Exchange, float | None]]) -> None:
    """Where a reply does not tell, the log's own figure stays."""
    if (tokens := total(tokens_in(call.reply.usage) for call, _ in priced)) is not None:
        if tokens < (whole.tokens or 0):
            # Some of the calls went to a model that is not replayed.
            return
        whole.tokens = round(tokens)
    if (dollars := total(cost for _, cost in priced)) is not None:
        whole.cost = round(dollars, 12)


def add_calls(trace: Trace, tape: Tape) -> None:
    """A trace that lacks its calls takes the wire's. Any other is told of those it left out."""
    chats = [each for each in tape.exchanges if each.reply.is_chat]
    asked = [_asked_in(chat, group) for group, chat in enumerate(chats)]
    # A model that is offered no tools may still have them run, by writing code or text.
    is_complete = any(chat.request.offers_tools for chat in chats) and all(
        chat.reply.trace and not chat.reply.trace.warnings & _LACKS_CALLS for chat in chats
    )
    if is_complete and (trace.warnings & _LACKS_CALLS or (trace.error and not trace.calls)):
        _take_calls(trace, chats, asked)
        return
    logged, left_out = Counter(call.tool for call in trace.calls), []
    for call in (call for calls in asked for call in calls):
        logged[call.tool] -= 1
        if logged[call.tool] < 0:
            left_out.append(call)
    trace.requested_calls = left_out or None


def _asked_in(chat: Exchange, group: int) -> list[Call]:
    found = chat.reply.trace.calls if chat.reply.trace else []
    calls = [copy(call) for call in found if not _ANSWER_TOOL.fullmatch(call.tool)]
    for call in calls:
        call.group = group
    return calls


def _take_calls(trace: Trace, chats: list[Exchange], asked: list[list[Call]]) -> None:
    trace.calls, trace.lost_calls = [], None
    trace.warnings -= _LACKS_CALLS
    for turn in trace.turns:
        turn.calls = []
    for at, (chat, calls) in enumerate(zip(chats, asked, strict=True)):
        if waiting := [call for call in trace.calls if not call.answered]:
            _settle(waiting, _answered_in(chat, chats[at - 1]))
        trace.calls += calls
        if trace.turns:
            trace.turns[min(chat.turn, len(trace.turns) - 1)].calls += calls


def _answered_in(chat: Exchange, previous: Exchange) -> list[Call]:
    """A call's result is in the next request, which may refer to the call and not repeat it."""
    messages = chat.request.messages
    if first(chat.request.body, "previous_response_id", "conversation"):
        messages = [*objects_in(previous.reply.with_usage.get("output")), *messages]
    try:
        return [call for call in read_trace(messages).calls if call.answered]
    except ShapeError:
        return []


def _settle(waiting: list[Call], answered: list[Call]) -> None:
    for call in reversed(waiting):
        for other in reversed(answered):
            is_alike = other.id == call.id if call.id else json_equal(other.args, call.args)
            if other.tool == call.tool and is_alike:
                call.settle(other.result, other.flagged)
                answered.remove(other)
                break
