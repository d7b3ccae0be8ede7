"""Put a run together from its spans."""

from bisect import bisect_left
from itertools import zip_longest
from typing import Any

from evalsmith.traces.conversations import read_items
from evalsmith.traces.frameworks import pydantic_ai, smolagents
from evalsmith.traces.messages import STOPPED_TO_CALL, read_result, read_stop
from evalsmith.traces.providers import bedrock
from evalsmith.traces.recorder import Recorder, failure
from evalsmith.traces.shapes import Format, Shape, ShapeError, as_object, decoded, refusal, shapes
from evalsmith.traces.spans.conventions import OUTPUT, error_of, tokens_of
from evalsmith.traces.spans.exports import (
    CONTAINERS,
    SPAN_IDS,
    Span,
    is_container,
    is_span,
    spans_in,
)
from evalsmith.traces.spans.models import Request, requests_in
from evalsmith.traces.spans.tools import ToolRun, record_calls, tool_runs_in
from evalsmith.traces.spans.tree import Node, nodes_of
from evalsmith.traces.trace import CALLS_NOT_RECORDED
from evalsmith.traces.usage import Stopwatch, total


def _read_export(exports: list[Any], recorder: Recorder) -> None:
    nodes = nodes_of(list(spans_in(exports)))
    requests, runs = requests_in(nodes, recorder.format), tool_runs_in(nodes)
    root = max((node.span for node in nodes if node.parent is None), key=lambda span: span.start)
    record_calls(requests, runs, recorder)
    _check_for_lost_calls(requests, runs, recorder)
    outer = [request for request in requests if not request.node.is_inner]
    if outer:
        _record_last_reply(outer[-1], runs, recorder)
    _record_conversation(root, recorder)
    _record_answer_call(root, runs, recorder)
    _record_crash(nodes, outer, root, recorder)
    _record_usage(nodes, requests, recorder)


def _stopped_to_call(request: Request) -> bool:
    return bool(STOPPED_TO_CALL.search(str(request.finish_reason).lower()))


def _check_for_lost_calls(requests: list[Request], runs: list[ToolRun], recorder: Recorder) -> None:
    """A model may say that it stopped to call a tool, while no span says which."""
    starts = [run.node.span.start for run in runs]
    for request, following in zip_longest(requests, requests[1:]):
        if request.reply:
            recorder.warnings |= request.reply.warnings & {CALLS_NOT_RECORDED}
        if request.calls or not _stopped_to_call(request):
            continue
        if not recorder.calls:
            raise ShapeError(
                "the model stopped to call a tool, but no span records the call. Instrument the "
                "tools, or turn on the capture of message content."
            )
        # Some tool should have started before the same agent's next request.
        is_next = following and following.node.parent is request.node.parent
        limit = bisect_left(starts, following.node.span.start + 1) if is_next else len(starts)
        if bisect_left(starts, request.node.span.start) == limit:
            recorder.warnings.add(CALLS_NOT_RECORDED)


def _record_last_reply(last: Request, runs: list[ToolRun], recorder: Recorder) -> None:
    if not last.reply:
        return
    recorder.reply_error = last.reply.reply_error
    if all(run.node.span.start <= last.node.span.start for run in runs if not run.node.is_inner):
        recorder.answer = last.reply.answer
    if not _stopped_to_call(last):
        read_stop(last.finish_reason, recorder, len(recorder.calls) - len(last.calls))


def _record_conversation(root: Span, recorder: Recorder) -> None:
    """The outermost span may hold the agent's messages. They know its answer better than the last
    model does, which may only have checked that answer."""
    messages = root.get("pydantic_ai.all_messages")
    state = {"messages": decoded(messages)} if messages else as_object(decoded(root.get(*OUTPUT)))
    if not isinstance(state.get("messages"), list):
        return
    conversation = Recorder(recorder.format)
    try:
        read_items([{k: state.get(k) for k in ("messages", "structured_response")}], conversation)
    except ShapeError:
        return
    conversation.warnings.clear()
    recorder.take_ending(conversation)
    answered = {(call.id, call.tool): call for call in conversation.calls if call.answered}
    for call in recorder.calls:
        # A call that was denied, or whose arguments were wrong, has a result but no span.
        if not call.answered and call.id and (known := answered.get((call.id, call.tool))):
            if known.result == pydantic_ai.ANSWER_RECEIPT:
                recorder.answer_with(call, call.args)
            elif known.failed:
                call.settle(known.result, failed=True)


def _record_answer_call(root: Span, runs: list[ToolRun], recorder: Recorder) -> None:
    """Strands and smolagents run the call that gives the answer as if it were a tool's."""
    last = max(runs, key=lambda run: (not run.node.is_inner, run.node.span.start), default=None)
    if last is None or last.failed:
        return
    is_smolagents = last.tool == smolagents.ANSWER_TOOL and root.get("smolagents.max_steps")
    if is_smolagents or bedrock.is_answer_receipt(last.result):
        call = next(call for call in reversed(recorder.calls) if call.tool in last.tool)
        given = last.input if call.unreadable else call.args
        recorder.answer_with(call, smolagents.answer_in(given) if is_smolagents else given)


def _record_crash(nodes: list[Node], outer: list[Request], root: Span, recorder: Recorder) -> None:
    """A failure outside the tools is a crash, unless a model replied after it."""
    spans = (request.node.span for request in outer)
    replied = max((span.start for span in spans if error_of(span) is None), default=-1)
    for node in nodes:
        was_survived = node.kind == "tool" or max(node.span.start, node.span.end) <= replied
        error = None if was_survived or node.is_inner else error_of(node.span)
        if error is not None:
            recorder.error = failure("the run ended in an error", error or node.span.name)
            return
    # Strands notes here that it stopped at one of its limits.
    for event in root.events("gen_ai.choice"):
        if str(event.get("finish_reason")).startswith(("limit_", "cancelled")):
            read_stop(event["finish_reason"], recorder, 0)


def _record_usage(nodes: list[Node], requests: list[Request], recorder: Recorder) -> None:
    """Agents' spans add up their models' usage, so they count only if the models have no spans."""
    roots = [node for node in nodes if node.parent is None]
    # A request that failed used nothing, unless it says so.
    counted = [r for r in requests if r.tokens or error_of(r.node.span) is None]
    tokens = total([r.tokens for r in counted] if requests else [tokens_of(n.span) for n in roots])
    recorder.tokens = None if tokens is None else round(tokens)
    recorder.cost = total(request.cost for request in counted)
    if any(node.kind != "tool" for node in roots):
        stopwatch, zero = Stopwatch(), nodes[0].span.start
        for span in (node.span for node in nodes):
            stopwatch.note(span.trace, (span.start - zero) / 1e9)
            stopwatch.note(span.trace, (span.end - zero) / 1e9 if span.end else None)
        recorder.seconds = stopwatch.seconds


_refuse_observations = refusal(
    "observations from Langfuse's API", "Export the run's spans as OTLP JSON"
)

FORMAT = Format(
    parts=dict.fromkeys(("tool_call_response", "server_tool_call_response"), read_result),
    items=shapes(Shape("observations", _refuse_observations, lambda item: "htmlPath" in item)),
    logs=shapes(
        *(Shape(key, _read_export, is_span) for key in (*SPAN_IDS, "context")),
        *(Shape(key, _read_export, is_container) for key in CONTAINERS),
    ),
)
