"""OpenTelemetry's GenAI spans, exported as OTLP JSON or by Tempo or Jaeger."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalsmith.errors import InputError
from evalsmith.files.json_text import parse_json
from evalsmith.logs.messages import read_message, read_result
from evalsmith.logs.trace import Call, Format, Item, Recorder, ShapeError, first, read_each, refuse
from evalsmith.text import quote, sample

_CONTAINERS = (
    *("resourceSpans", "resource_spans", "batches", "data"),
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "spans"),
)
_SPAN_IDS = ("spanId", "spanID", "span_id")
_NAME = ("gen_ai.tool.name", "ai.toolCall.name")
_ID = ("gen_ai.tool.call.id", "ai.toolCall.id")
_ARGS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "ai.toolCall.args")
_RESULT = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "ai.toolCall.result")
_FINISH = (
    "gen_ai.response.finish_reasons",
    "gen_ai.completion.0.finish_reason",
    "ai.response.finishReason",
)
_STOPPED_TO_CALL = re.compile("tool.(call|use)|function_call")
_FLAT_CALL = re.compile(r"(gen_ai\.completion\.(\d+)\.tool_calls\.(\d{1,9})\.)(function\.)?name")
# Google ADK adds this span over the results of parallel calls.
_MERGED = "(merged tools)"


@dataclass(frozen=True, eq=False)
class Span:
    trace: str
    id: str
    parent: str
    start: int
    end: int
    failed: bool
    attributes: Item


def _is_export(item: Item) -> bool:
    if not item.keys().isdisjoint(_SPAN_IDS):
        return "tool" not in item and ("attributes" in item or "tags" in item)
    if "data" in item:
        traces = item["data"]
        return isinstance(traces, list) and any(type(t) is dict and "spans" in t for t in traces)
    return any(isinstance(item.get(key), list) for key in _CONTAINERS)


def _spans_in(items: object) -> Iterator[Span]:
    for item in _objects(items):
        if not item.keys().isdisjoint(_SPAN_IDS):
            yield _jaeger_span(item) if "spanID" in item else _otlp_span(item)
        elif not item.keys().isdisjoint(_CONTAINERS):
            yield from _spans_in(first(item, *_CONTAINERS))
        elif not item.keys() <= {"resource", "scope", "schemaUrl", "instrumentationLibrary"}:
            if "attributes" not in item:
                refuse(item)
            yield _otlp_span(item)


def _otlp_span(span: Item) -> Span:
    status, attributes = span.get("status"), span.get("attributes")
    if not isinstance(attributes, dict):
        attributes = _pairs(attributes)
    code = status.get("code") if isinstance(status, dict) else None
    return Span(
        trace=str(first(span, "traceId", "trace_id")),
        id=str(first(span, *_SPAN_IDS) or ""),
        parent=str(first(span, "parentSpanId", "parent_span_id") or ""),
        start=_integer(first(span, "startTimeUnixNano", "start_time_unix_nano")),
        end=_integer(first(span, "endTimeUnixNano", "end_time_unix_nano") or 0),
        failed=code in (2, "STATUS_CODE_ERROR") or bool(attributes.get("error.type")),
        attributes=attributes,
    )


def _jaeger_span(span: Item) -> Span:
    tags = {str(tag.get("key")): tag.get("value") for tag in _objects(span.get("tags"))}
    parents = [str(link.get("spanID")) for link in _objects(span.get("references"))]
    start = _integer(span.get("startTime"))
    flagged = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    return Span(
        trace=str(span.get("traceID")),
        id=str(span["spanID"]),
        parent=parents[0] if parents else "",
        start=start,
        end=start + _integer(span.get("duration") or 0),
        failed=flagged or bool(tags.get("error.type")),
        attributes=tags,
    )


def _pairs(pairs: object) -> Item:
    return {str(pair.get("key")): _plain(pair.get("value")) for pair in _objects(pairs)}


def _plain(value: Any) -> Any:
    """An OTLP AnyValue as JSON."""
    if not isinstance(value, dict):
        return value
    kind, held = next(iter(value.items()), ("", None))
    if kind.startswith(("array", "kvlist")):
        values = held.get("values") if isinstance(held, dict) else held
        return list(map(_plain, _objects(values))) if kind[0] == "a" else _pairs(values)
    return _integer(held, "an intValue") if kind.startswith("int") else held


def _integer(value: Any, what: str = "a span's time") -> int:
    """OTLP writes 64-bit integers as text."""
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        raise ShapeError(f"{what} should be a whole number, not {quote(value)}.") from None


def _objects(items: object) -> list[Item]:
    items = [] if items is None else items
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        refuse(items)
    return items


def _read_export(exports: list[Any], recorder: Recorder) -> None:
    """Calls come from the tools' spans or, if there are none, from the model's."""
    everything = list(_spans_in(exports))
    by_id = {(span.trace, span.id): span for span in everything if span.id}
    spans = [s for s in everything if _is_gen_ai(s) and by_id.get((s.trace, s.id), s) is s]
    _require_one_run(spans)
    spans.sort(key=lambda span: span.start)
    requested = {span: calls for span in spans if (calls := _requested_calls(span, recorder))}
    # Layers of instrumentation report one response on nested spans. The innermost counts.
    for outer in [a for span in requested for a in _ancestors(span, by_id)]:
        requested.pop(outer, None)
    tools = [span for span in spans if _tool_of(span) and not _is_echo(span, by_id)]
    if tools:
        _record_tools(tools, requested, recorder)
    elif requested:
        for calls in requested.values():
            recorder.adopt(calls)
    elif any(_STOPPED_TO_CALL.search(str(first(span.attributes, *_FINISH))) for span in spans):
        raise ShapeError(
            "the model stopped to call a tool, but no span records the call. Instrument the "
            "tools, or turn on the capture of message content."
        )


def _is_gen_ai(span: Span) -> bool:
    return any(key.startswith(("gen_ai.", "ai.")) for key in span.attributes)


def _require_one_run(spans: list[Span]) -> None:
    if not spans:
        raise ShapeError("no span has a gen_ai.* attribute, so the agent's calls are not in it.")
    conversations: dict[str, str | None] = {}
    for span in spans:
        named = span.attributes.get("gen_ai.conversation.id")
        conversations[span.trace] = conversations.get(span.trace) or (str(named) if named else None)
    if len({conversation or trace for trace, conversation in conversations.items()}) > 1:
        raise ShapeError(
            f"the export holds {len(conversations):,} traces ({sample(conversations, 2)}) that "
            "share no gen_ai.conversation.id. Export one run to a file."
        )


def _tool_of(span: Span) -> object:
    name = first(span.attributes, *_NAME)
    operation = span.attributes.get("gen_ai.operation.name")
    if operation == "execute_tool" and not name:
        raise ShapeError(f"the execute_tool span {span.id[:32]} has no gen_ai.tool.name.")
    return None if name == _MERGED or operation in ("chat", "generate_content") else name


def _ancestors(span: Span, by_id: dict[tuple[str, str], Span]) -> Iterator[Span]:
    seen = {span}
    while (parent := by_id.get((span.trace, span.parent))) and parent not in seen:
        seen.add(parent)
        yield (span := parent)


def _is_echo(span: Span, by_id: dict[tuple[str, str], Span]) -> bool:
    """Whether it is the same call seen further in, such as on an MCP server's side."""
    outer = next(filter(_is_gen_ai, _ancestors(span, by_id)), None)
    if outer is None or _tool_of(outer) != _tool_of(span):
        return False
    return first(span.attributes, *_ID) in (None, first(outer.attributes, *_ID))


def _record_tools(tools: list[Span], requested: dict[Span, list[Call]], recorder: Recorder) -> None:
    """Calls are parallel if one response asked for them, or if they ran side by side."""
    askers: dict[str, list[Span]] = {}
    for span, calls in requested.items():
        for call in calls:
            askers.setdefault(call.id, []).append(span)
    previous: Span | None = None
    previous_asker: Span | None = None
    for span in tools:
        held = span.attributes
        call_id = first(held, *_ID)
        earlier = [a for a in askers.get(str(call_id), ()) if call_id and a.start <= span.start]
        asker = earlier[-1] if earlier else None
        overlaps = previous and previous.parent == span.parent and span.start < previous.end
        if not (asker is previous_asker if asker else overlaps):
            recorder.group = None
        call = recorder.call(_tool_of(span), first(held, *_ARGS), call_id)
        call.settle(first(held, *_RESULT), span.failed)
        previous, previous_asker = span, asker
    ran = {call.tool for call in recorder.calls}
    if any(call.tool not in ran for calls in requested.values() for call in calls):
        recorder.warnings.add("calls_without_spans")


def _requested_calls(span: Span, recorder: Recorder) -> list[Call]:
    """The calls that a model's span says it asked for."""
    held, reading = span.attributes, Recorder(recorder.format)
    messages = held.get("gen_ai.output.messages")
    if isinstance(messages, str):
        try:
            messages = parse_json(messages, "", log=True)
        except InputError:
            raise ShapeError(
                f"gen_ai.output.messages of span {span.id[:32]} is not valid JSON. Raise the "
                "exporter's limit on the length of attributes."
            ) from None
    if messages:
        read_each(messages, lambda m, r: read_message({"role": "assistant"} | m, r), reading)
        return reading.calls
    flat = [found for key in held if (found := _FLAT_CALL.fullmatch(key))]
    if len({found[2] for found in flat}) > 1:
        raise ShapeError(f"span {span.id[:32]} holds several choices. Record only one.")
    for found in sorted(flat, key=lambda found: int(found[3])):
        arguments = held.get(found[0].removesuffix("name") + "arguments")
        reading.call(held[found[0]], arguments, held.get(found[1] + "id"))
    return reading.calls


FORMAT = Format(parts={"tool_call_response": read_result}, logs={_is_export: _read_export})
