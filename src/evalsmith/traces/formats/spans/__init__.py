"""Put a run together from its spans."""

from bisect import bisect_left
from collections import deque
from itertools import zip_longest
from typing import Any

from evalsmith.traces.builder import TraceBuilder, failure
from evalsmith.traces.conversations import read_items
from evalsmith.traces.formats import bedrock, pydantic_ai, smolagents
from evalsmith.traces.formats.spans.models import ModelRequest, requests_in, user_text
from evalsmith.traces.formats.spans.tools import ToolRun, call_groups, tool_runs_in
from evalsmith.traces.formats.spans.tree import (
    CONTAINERS,
    OUTPUT,
    SPAN_IDS,
    Node,
    TraceSpan,
    error_of,
    is_container,
    is_span,
    nodes_of,
    spans_in,
    tokens_of,
)
from evalsmith.traces.messages import STOPPED_TO_CALL, read_result, read_stop
from evalsmith.traces.shapes import (
    LogFormat,
    Shape,
    ShapeError,
    as_object,
    decoded,
    shapes,
)
from evalsmith.traces.trace import Call
from evalsmith.traces.usage import Stopwatch, total


def _read_export(exports: list[Any], builder: TraceBuilder) -> None:
    nodes = nodes_of(list(spans_in(exports)))
    requests, runs = requests_in(nodes, builder.format), tool_runs_in(nodes)
    root = max((node.span for node in nodes if node.parent is None), key=lambda span: span.start)
    outer = [request for request in requests if not request.node.is_inner]
    _record_turns(outer, call_groups(requests, runs), builder)
    _check_for_lost_calls(requests, runs, builder)
    if outer:
        _record_last_reply(outer[-1], runs, builder)
    _record_conversation(root, builder)
    _record_answer_call(root, runs, builder)
    _record_crash(nodes, outer, root, builder)
    _record_usage(nodes, requests, builder)


def _record_turns(
    outer: list[ModelRequest], groups: list[tuple[int, list[Call]]], builder: TraceBuilder
) -> None:
    """A turn begins where a new outermost span sends the model a message of the user's."""
    upcoming = deque(sorted(groups, key=lambda group: group[0]))
    previous = None
    for request in outer:
        is_new = previous is None or previous.node.root is not request.node.root
        if is_new and (text := user_text(request.node.span)):
            while upcoming and upcoming[0][0] < request.node.span.start:
                builder.adopt(upcoming.popleft()[1])
            builder.answer = previous.reply.answer if previous and previous.reply else None
            builder.begin_turn(text)
            builder.replies += 1
        previous = request
    for _, calls in upcoming:
        builder.adopt(calls)


def _stopped_to_call(request: ModelRequest) -> bool:
    return bool(STOPPED_TO_CALL.search(str(request.finish_reason).lower()))


def _check_for_lost_calls(
    requests: list[ModelRequest], runs: list[ToolRun], builder: TraceBuilder
) -> None:
    """A model may say that it stopped to call a tool, while no span says which."""
    starts = [run.node.span.start for run in runs]
    for request, following in zip_longest(requests, requests[1:]):
        if request.reply and request.reply.lost_calls:
            builder.lose_calls(request.reply.lost_calls)
        if request.calls or not _stopped_to_call(request):
            continue
        if not builder.calls:
            raise ShapeError(
                "the model stopped to call a tool, but no span records the call. Instrument the "
                "tools, or turn on the capture of message content."
            )
        # Some tool should have started before the same agent's next request.
        is_next = following and following.node.parent is request.node.parent
        limit = bisect_left(starts, following.node.span.start + 1) if is_next else len(starts)
        if bisect_left(starts, request.node.span.start) == limit:
            builder.lose_calls("a model stopped for a call that no span records")


def _record_last_reply(last: ModelRequest, runs: list[ToolRun], builder: TraceBuilder) -> None:
    if not last.reply:
        return
    builder.reply_error, builder.cut_off = last.reply.reply_error, last.reply.cut_off
    if all(run.node.span.start <= last.node.span.start for run in runs if not run.node.is_inner):
        builder.answer = last.reply.answer
    if not _stopped_to_call(last):
        read_stop(last.finish_reason, builder, len(builder.calls) - len(last.calls))


def _record_conversation(root: TraceSpan, builder: TraceBuilder) -> None:
    """The outermost span may hold the agent's messages. They know its answer better than the last
    model does, which may only have checked that answer."""
    messages = root.get("pydantic_ai.all_messages")
    state = {"messages": decoded(messages)} if messages else as_object(decoded(root.get(*OUTPUT)))
    if not isinstance(state.get("messages"), list):
        return
    conversation = TraceBuilder(builder.format)
    try:
        read_items([{k: state.get(k) for k in ("messages", "structured_response")}], conversation)
    except ShapeError:
        return
    # The spans have every call, whatever these messages lack.
    conversation.warnings.clear()
    conversation.lost_calls = None
    builder.take_ending(conversation)
    answered = {(call.id, call.tool): call for call in conversation.calls if call.answered}
    for call in builder.calls:
        # A call that was denied, or whose arguments were wrong, has a result but no span.
        if not call.answered and call.id and (known := answered.get((call.id, call.tool))):
            if known.result == pydantic_ai.ANSWER_RECEIPT:
                builder.answer_with(call, call.args)
            elif known.flagged:
                call.settle(known.result, failed=True)


def _record_answer_call(root: TraceSpan, runs: list[ToolRun], builder: TraceBuilder) -> None:
    """Strands and smolagents run the call that gives the answer as if it were a tool's."""
    last = max(runs, key=lambda run: (not run.node.is_inner, run.node.span.start), default=None)
    if last is None or last.failed:
        return
    is_smolagents = last.tool == smolagents.ANSWER_TOOL and root.get("smolagents.max_steps")
    if is_smolagents or bedrock.is_answer_receipt(last.result):
        call = next(call for call in reversed(builder.calls) if call.tool in last.tool)
        given = last.input if call.unreadable else call.args
        builder.answer_with(call, smolagents.answer_in(given) if is_smolagents else given)


def _record_crash(
    nodes: list[Node], outer: list[ModelRequest], root: TraceSpan, builder: TraceBuilder
) -> None:
    """A failure outside the tools is a crash, unless a model replied after it."""
    spans = (request.node.span for request in outer)
    replied = max((span.start for span in spans if error_of(span) is None), default=-1)
    for node in nodes:
        was_survived = node.kind == "tool" or max(node.span.start, node.span.end) <= replied
        error = None if was_survived or node.is_inner else error_of(node.span)
        if error is not None:
            builder.error = failure("the run ended in an error", error or node.span.name)
            return
    # Strands notes here that it stopped at one of its limits.
    for event in root.events("gen_ai.choice"):
        if str(event.get("finish_reason")).startswith(("limit_", "cancelled")):
            read_stop(event["finish_reason"], builder, 0)


def _record_usage(nodes: list[Node], requests: list[ModelRequest], builder: TraceBuilder) -> None:
    """Agents' spans add up their models' usage, so they count only if the models have no spans."""
    roots = [node for node in nodes if node.parent is None]
    # A request that failed used nothing, unless it says so.
    counted = [r for r in requests if r.tokens or error_of(r.node.span) is None]
    tokens = total([r.tokens for r in counted] if requests else [tokens_of(n.span) for n in roots])
    builder.tokens = None if tokens is None else round(tokens)
    builder.cost = total(request.cost for request in counted)
    if any(node.kind != "tool" for node in roots):
        stopwatch, zero = Stopwatch(), nodes[0].span.start
        for span in (node.span for node in nodes):
            stopwatch.note(span.trace, (span.start - zero) / 1e9)
            stopwatch.note(span.trace, (span.end - zero) / 1e9 if span.end else None)
        builder.seconds = stopwatch.seconds


FORMAT = LogFormat(
    parts=dict.fromkeys(("tool_call_response", "server_tool_call_response"), read_result),
    logs=shapes(
        *(Shape(key, _read_export, is_span) for key in (*SPAN_IDS, "context")),
        *(Shape(key, _read_export, is_container) for key in CONTAINERS),
    ),
)
