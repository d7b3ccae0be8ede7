"""The tools' spans, and the calls that they answer."""

from collections.abc import Callable
from dataclasses import dataclass

from evalsmith.base.json_values import json_equal
from evalsmith.text import quote
from evalsmith.traces.builder import TraceBuilder
from evalsmith.traces.formats import gemini, langchain, llamaindex
from evalsmith.traces.formats.spans.models import ModelRequest
from evalsmith.traces.formats.spans.tree import (
    INPUT,
    KIND,
    OUTPUT,
    TOOL_NAME,
    Node,
    TraceSpan,
    error_of,
    output_messages,
)
from evalsmith.traces.shapes import LogFormat, ShapeError, as_object, decoded, first, objects_in
from evalsmith.traces.trace import Call

_CALL_ID = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call.id")
_ARGS = (
    *("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args"),
    *("ai.toolCall.args", "tool_arguments"),
)
_RESULT = (
    *("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response"),
    *("ai.toolCall.result", "tool_response"),
)
# A tool answers a recent request. The bound keeps a long run of denied calls quick to read.
_SEARCHED_REQUESTS = 100


@dataclass(slots=True)
class ToolRun:
    """What a tool's span says about its call."""

    node: Node
    tool: str
    id: str
    # The arguments, where the convention has a place for them.
    args: object
    # What the traced function took, which may be only the value of its one argument.
    input: object
    result: object = None
    failed: bool = False
    # False for a call that was held back, as for an approval.
    finished: bool = True


def tool_runs_in(nodes: list[Node]) -> list[ToolRun]:
    """The runs in order of their start. One that repeats the run around it is left out."""
    runs = {node: _tool_run(node) for node in nodes if node.kind == "tool"}
    own = [
        run
        for node, run in runs.items()
        if not (node.parent and _repeats(run, runs.get(node.parent)))
    ]
    return sorted(own, key=lambda run: run.node.span.start)


def _repeats(run: ToolRun, outer: ToolRun | None) -> bool:
    """An MCP server, for one, records its client's call again."""
    return bool(outer and outer.tool == run.tool and run.id in ("", outer.id))


def _tool_run(node: Node) -> ToolRun:
    span = node.span
    tool = span.get(*TOOL_NAME, "tool.name", "traceloop.entity.name")
    if not (tool or span.get(*KIND[1:])):
        raise ShapeError(f"the execute_tool span {span.id[:32]} has no gen_ai.tool.name.")
    # Strands keeps the arguments in an event.
    logged = (event.get("content") for event in span.events("gen_ai.tool.message"))
    args, taken = span.get(*_ARGS), span.get(*INPUT)
    args = next(logged, None) if args is None else args
    call_id = str(span.get(*_CALL_ID) or "")
    run = ToolRun(node, str(tool or span.name), call_id, _unwrapped(args), _unwrapped(taken))
    # MLflow names this span of pydantic-ai's after a method, whose input holds the call.
    if span.name.startswith("ToolManager."):
        fields = as_object(run.input)
        call = as_object(as_object(fields.get("validated", fields)).get("call"))
        if "tool_name" not in call:
            raise ShapeError(f"the span {quote(span.name)} does not say which tool it ran.")
        run.tool, run.args = str(call["tool_name"]), decoded(call.get("args") or {})
        run.id = str(call.get("tool_call_id") or run.id)
    _read_outcome(span, run)
    return run


def _unwrapped(args: object) -> object:
    """Some tracers record a function's `args` and `kwargs` in place of its arguments."""
    fields = as_object(value := decoded(args))
    if isinstance(fields.get("kwargs"), dict) and fields.keys() <= {
        "args",
        "kwargs",
        "sanitize_inputs_outputs",
    }:
        positional = fields.get("args") or []
        is_lone = isinstance(positional, list) and len(positional) == 1 and not fields["kwargs"]
        return positional[0] if is_lone else None if positional else fields["kwargs"]
    return value if isinstance(value, dict) else args


def _read_outcome(span: TraceSpan, run: ToolRun) -> None:
    error, result = error_of(span), span.get(*_RESULT, *OUTPUT)
    run.failed = error is not None or span.get("gen_ai.tool.status") == "error"
    run.result = _logged_result(span) if result is None else result
    fields = as_object(decoded(result)) if str(result)[:1] == "{" else {}
    if "tool_call_id" in (
        message := langchain.unwrap(fields) if langchain.is_message(fields) else fields
    ):
        run.id, run.result = run.id or str(message["tool_call_id"]), message.get("content")
        run.failed |= message.get("status") == "error"
    elif {"tool_name", "raw_input"} <= fields.keys():
        run.result = llamaindex.text_of(fields)
        run.failed |= bool(fields.get("is_error"))
    elif span.get("gcp.vertex.agent.tool_response"):
        run.failed |= gemini.is_failure(fields)
    elif span.get("ai.toolCall.result"):
        run.result = decoded(result)
    if run.result is None:
        run.result = error
    # A tracer that keeps a function's input keeps its output too, if it returns.
    has_only_input = span.get(*INPUT) is not None and span.attributes.keys().isdisjoint(OUTPUT)
    is_held_back = span.get("pydantic_ai.tool.deferral.name") or (has_only_input and not run.failed)
    run.finished = not is_held_back


def _logged_result(span: TraceSpan) -> object:
    """Strands keeps a result in an event, or else in an output message."""
    for event in span.events("gen_ai.choice"):
        return decoded(event.get("message"))
    for message in objects_in(output_messages(span)):
        for part in objects_in(message.get("parts")):
            return first(part, "response", "result")
    return None


def call_groups(requests: list[ModelRequest], runs: list[ToolRun]) -> list[tuple[int, list[Call]]]:
    """Every call that a model asked for and every other run, in groups with their start times."""
    groups = [(request.node.span.start, request.calls) for request in requests if request.calls]
    upcoming = groups[::-1]
    waiting: list[list[Call]] = []
    unasked, previous = TraceBuilder(LogFormat()), None
    # The calls that failed since the last request, by id. A tool's retries share the id.
    failed: dict[str, Call] = {}
    for run in runs:
        span = run.node.span
        while upcoming and upcoming[-1][0] <= span.start:
            waiting.append(list(upcoming.pop()[1]))
            failed.clear()
        while waiting and not waiting[-1]:
            waiting.pop()
        call = failed.pop(run.id, None)
        if not (call and _is_retry(run, call)):
            call = _take_call(run, waiting[-_SEARCHED_REQUESTS:])
        if call:
            if isinstance(run.args, dict):
                call.args, call.unreadable = run.args, None
        else:
            # Without the request, runs that overlap are taken to be parallel.
            if not (previous and previous.parent == span.parent and span.start < previous.end):
                groups.append((span.start, []))
            has_input = run.args is None and isinstance(run.input, dict)
            call, previous = (
                unasked.call(run.tool, run.input if has_input else run.args, run.id),
                span,
            )
            groups[-1][1].append(call)
        if run.finished:
            call.settle(run.result, run.failed)
        if run.failed and run.id:
            failed[run.id] = call
    return groups


def _is_retry(run: ToolRun, call: Call) -> bool:
    given = run.args or run.input
    return call.tool == run.tool and (not given or _has_arguments(call, given))


def _take_call(run: ToolRun, groups: list[list[Call]]) -> Call | None:
    """Remove and return the requested call that `run` answers, by the surest test that finds it."""
    tests: tuple[Callable[[Call], object], ...] = (
        # A span's name may have a namespace before the tool's name, or a number after it.
        lambda call: call.id == run.id and call.tool in run.tool,
        lambda call: call.tool == run.tool and _has_arguments(call, run.args or run.input),
        lambda call: call.tool == run.tool and not (run.id and call.id),
        # OpenInference names the OpenAI Agents SDK's hand-offs after the agent that takes over.
        lambda call: run.tool.startswith("handoff to ") and call.tool.startswith("transfer_to_"),
    )
    for fits in tests if run.id else tests[1:]:
        for calls in reversed(groups):
            for at, call in enumerate(calls):
                if fits(call):
                    return calls.pop(at)
    return None


def _has_arguments(call: Call, given: object) -> bool:
    if isinstance(call.args, dict) and not isinstance(given, dict):
        return [str(value) for value in call.args.values()] == [str(given)]
    return json_equal(call.args, given)
