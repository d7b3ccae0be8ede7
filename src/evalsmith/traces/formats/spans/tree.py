"""The spans of one run: read from an export, told apart by kind, and nested.

Exports are OTLP JSON, Tempo, Jaeger, MLflow or OpenTelemetry's console. The conventions are
OpenTelemetry's GenAI, OpenInference, Langfuse, MLflow, OpenLLMetry and Vercel.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from evalsmith.text import quote, sample
from evalsmith.traces.shapes import Item, ShapeError, as_object, decoded, first, objects_in, refuse
from evalsmith.traces.usage import amount, moment, tokens_in, total

CONTAINERS = (
    *("resourceSpans", "resource_spans", "batches", "data"),
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "spans"),
)
SPAN_IDS = ("spanId", "spanID", "span_id")
_HEADINGS = {"resource", "scope", "schemaUrl", "instrumentationLibrary"}
_ERROR_CODES = (2, "STATUS_CODE_ERROR", "ERROR")


@dataclass(slots=True, eq=False)
class TraceSpan:
    """Times are in nanoseconds. `end` is 0 if the export does not give it."""

    trace: str
    id: str
    parent: str
    name: str
    start: int
    end: int
    # The status message of a span that failed, which may be empty.
    error: str | None
    attributes: Item
    raw_events: object

    def get(self, *keys: str) -> Any:
        """The first of these attributes that the span has. MLflow writes its own as JSON."""
        for key in keys:
            if (value := self.attributes.get(key)) is not None:
                return decoded(value) if key.startswith("mlflow.") else value
        return None

    def events(self, name: str) -> list[Item]:
        """The attributes of each event with this name."""
        named = [event for event in objects_in(self.raw_events) if event.get("name") == name]
        return [_attributes(event.get("attributes")) for event in named]


def is_span(item: Item) -> bool:
    has_id = not item.keys().isdisjoint(SPAN_IDS) or "span_id" in as_object(item.get("context"))
    return has_id and "tool" not in item and ("attributes" in item or "tags" in item)


def is_container(item: Item) -> bool:
    if "data" in item:
        traces = objects_in(item["data"]) or [as_object(item["data"])]
        return any("spans" in trace for trace in traces)
    return any(isinstance(item.get(key), list) for key in CONTAINERS)


def holds_spans(item: Item) -> bool:
    """A stricter test than `is_container`, since `spans` may also be stretches of a text."""
    held = first(item, *CONTAINERS)
    return is_span(item) or any(
        map(holds_spans, [held] if type(held) is dict else objects_in(held))
    )


def spans_in(items: object) -> Iterator[TraceSpan]:
    for item in [items] if isinstance(items, dict) else _objects(items):
        if "spanID" in item:
            yield _jaeger_span(item)
        elif not item.keys().isdisjoint(SPAN_IDS):
            yield _span(item)
        elif not item.keys().isdisjoint(CONTAINERS):
            yield from spans_in(first(item, *CONTAINERS))
        elif "attributes" in item:
            yield _span(as_object(item.get("context")) | item)
        elif not item.keys() <= _HEADINGS:
            refuse(item)


def _span(span: Item) -> TraceSpan:
    attributes, status = _attributes(span.get("attributes")), as_object(span.get("status")) or span
    failed = first(status, "code", "status_code") in _ERROR_CODES or attributes.get("error.type")
    message = first(status, "message", "description", "status_message") or attributes.get(
        "error.type"
    )
    # Phoenix lifts the kind out of the attributes.
    if "span_kind" in span:
        attributes = {"openinference.span.kind": span["span_kind"]} | attributes
    return TraceSpan(
        trace=str(first(span, "traceId", "trace_id")),
        id=str(first(span, *SPAN_IDS) or ""),
        parent=str(first(span, "parentSpanId", "parent_span_id", "parent_id") or ""),
        name=str(span.get("name") or ""),
        start=_time(first(span, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        end=_time(first(span, "endTimeUnixNano", "end_time_unix_nano", "end_time") or 0),
        error=str(message or "") if failed else None,
        attributes=attributes,
        raw_events=span.get("events"),
    )


def _jaeger_span(span: Item) -> TraceSpan:
    tags = _attributes(span.get("tags"))
    parents = [str(link.get("spanID")) for link in _objects(span.get("references"))]
    start = _time(span.get("startTime"))
    flagged = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    message = first(tags, "otel.status_description", "error.type") or ""
    logs = [_attributes(log.get("fields")) for log in objects_in(span.get("logs"))]
    return TraceSpan(
        trace=str(span.get("traceID")),
        id=str(span["spanID"]),
        parent=parents[0] if parents else "",
        name=str(span.get("operationName") or ""),
        start=start * 1000,
        end=(start + _time(span.get("duration") or 0)) * 1000,
        error=str(message) if flagged or tags.get("error.type") else None,
        attributes=tags,
        raw_events=[{"name": fields.get("event"), "attributes": fields} for fields in logs],
    )


def _attributes(pairs: object) -> Item:
    if isinstance(pairs, dict):
        return pairs
    return {str(pair.get("key")): _plain(pair.get("value")) for pair in _objects(pairs)}


def _plain(value: Any) -> Any:
    """An OTLP AnyValue as JSON."""
    if type(value) is not dict:
        return value
    if "stringValue" in value:
        return value["stringValue"]
    kind, held = next(iter(value.items()), ("", None))
    if kind.startswith(("array", "kvlist")):
        values = held.get("values") if isinstance(held, dict) else held
        return list(map(_plain, _objects(values))) if kind[0] == "a" else _attributes(values)
    return _integer(held, "an intValue") if kind.startswith("int") else held


def _time(value: object) -> int:
    if isinstance(value, str) and ":" in value and (seconds := moment(value)) is not None:
        return round(seconds * 1e6) * 1000
    return _integer(value, "a span's time")


def _integer(value: Any, what: str) -> int:
    """OTLP writes 64-bit integers as text."""
    try:
        if (number := int(value)).bit_length() <= 64:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ShapeError(f"{what} should be a whole number, not {quote(value)}.")


def _objects(items: object) -> list[Item]:
    items = [] if items is None else items
    if not isinstance(items, list) or not set(map(type, items)) <= {dict}:
        refuse(items)
    return items


# A "step" is any other part of the agent. An "aside" calls models that do not give the answer.
SpanKind = Literal["tool", "model", "agent", "aside", "step"]

KIND = (
    *("gen_ai.operation.name", "openinference.span.kind", "langfuse.observation.type"),
    *("mlflow.spanType", "traceloop.span.kind"),
)
TOOL_NAME = ("gen_ai.tool.name", "ai.toolCall.name")
CONVERSATION = ("gen_ai.conversation.id", "session.id", "langfuse.session.id")
FINISH_REASON = (
    *("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason"),
    *("ai.response.finishReason", "llm.finish_reason"),
)
# These hold what any traced function took and gave.
INPUT = ("input.value", "langfuse.observation.input", "mlflow.spanInputs", "traceloop.entity.input")
OUTPUT = (
    *("output.value", "langfuse.observation.output"),
    *("mlflow.spanOutputs", "traceloop.entity.output"),
)

_KINDS: dict[str, SpanKind | None] = {
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("chat", "generate_content", "text_completion"), "model"),
    **dict.fromkeys(("llm", "generation", "chat_model"), "model"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("guardrail", "evaluator", "reranker", "retriever"), "aside"),
    # These are no part of a run's conversation, and often have traces of their own.
    **dict.fromkeys(("create_agent", "embeddings", "embedding"), None),
}
_SIGNS_OF_A_MODEL = (
    "gen_ai.request.model",
    "gen_ai.output.messages",
    "ai.model.id",
    *FINISH_REASON,
)
_TOKENS = {
    "total_tokens": (
        *("gen_ai.usage.total_tokens", "llm.token_count.total"),
        *("llm.usage.total_tokens", "ai.usage.totalTokens"),
    ),
    "input_tokens": (
        *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        *("llm.token_count.prompt", "ai.usage.inputTokens", "ai.usage.promptTokens"),
    ),
    "output_tokens": (
        *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        *("llm.token_count.completion", "ai.usage.outputTokens", "ai.usage.completionTokens"),
    ),
}
# LangGraph pauses and hands over by raising these, which some tracers take for failures.
_CONTROL_FLOW = re.compile(r"GraphInterrupt|ParentCommand|[(\[]Interrupt\(|Command\(")


def kind_of(span: TraceSpan) -> SpanKind | None:
    """None for a span that is not about the agent, such as an HTTP request's."""
    named = str(span.get(*KIND) or "").lower()
    kind = _KINDS.get(named, "step")
    if kind != "model" and (tool := span.get(*TOOL_NAME)):
        # Google ADK adds a span over the results of parallel calls.
        return None if tool == "(merged tools)" else "tool"
    if named:
        # LlamaIndex traces a model's helper methods as if they were requests.
        return "step" if kind == "model" and "._prepare_" in span.name else kind
    if not is_gen_ai(span) or str(span.get("ai.operationId")).startswith("ai.embed"):
        return None
    has_reply = any(key.startswith("gen_ai.completion.") for key in span.attributes)
    return "model" if has_reply or span.get(*_SIGNS_OF_A_MODEL) else "step"


def is_gen_ai(span: TraceSpan) -> bool:
    return any(key.startswith(("gen_ai.", "ai.")) for key in span.attributes)


def error_of(span: TraceSpan) -> str | None:
    """The first line of what went wrong, or None if nothing did."""
    if span.error is None and span.get("langfuse.observation.level") != "ERROR":
        return None
    raised = [event.get("exception.message") for event in span.events("exception")]
    texts = [*raised, span.error, span.get("langfuse.observation.status_message")]
    text = str(next(filter(None, texts), ""))
    return None if _CONTROL_FLOW.match(text) else text.partition("\n")[0]


def output_messages(span: TraceSpan) -> object:
    """GenAI's output messages, which are an attribute of the span or of one of its events."""
    details = span.events("gen_ai.client.inference.operation.details")
    logged = (event.get("gen_ai.output.messages") for event in details)
    return decoded(span.get("gen_ai.output.messages") or next(filter(None, logged), None))


def tokens_of(span: TraceSpan) -> float | None:
    if details := as_object(decoded(span.get("langfuse.observation.usage_details"))):
        # Langfuse's own keys are buckets that do not overlap.
        if "input" in details and "total" not in details:
            return total(map(amount, details.values())) or None
        return tokens_in(details)
    usage = span.get("mlflow.chat.tokenUsage")
    return tokens_in(usage or {name: span.get(*keys) for name, keys in _TOKENS.items()})


def cost_of(span: TraceSpan) -> float | None:
    details = as_object(decoded(span.get("langfuse.observation.cost_details", "mlflow.llm.cost")))
    stated = span.get("operation.cost", "gen_ai.usage.cost", "llm.cost.total")
    return amount(first(details, "total", "total_cost") if details else stated)


@dataclass(slots=True, eq=False)
class Node:
    span: TraceSpan
    kind: SpanKind
    parent: "Node | None" = None
    # Whether it lies inside a tool or a guardrail, where it cannot give the run's answer.
    is_inner: bool = False
    # The nearest model span around it, unless a tool or an agent lies between.
    wrapper: "Node | None" = None
    # The outermost span around it, or its own.
    root: TraceSpan | None = None


def nodes_of(spans: list[TraceSpan]) -> list[Node]:
    """The spans of one run, each after those around it. An export may hold a span twice."""
    by_id = {(span.trace, span.id or at): span for at, span in enumerate(spans)}
    children: dict[TraceSpan | None, list[TraceSpan]] = {}
    for span in by_id.values():
        children.setdefault(by_id.get((span.trace, span.parent)), []).append(span)
    nodes: list[Node] = []
    pending: list[tuple[TraceSpan, Node | None]] = [(span, None) for span in children.pop(None, [])]
    for span, around in pending:
        if kind := kind_of(span):
            around = _node(span, kind, around)
            nodes.append(around)
        pending += [(child, around) for child in children.pop(span, [])]
    if children:
        raise ShapeError("some spans are their own ancestors, so the export is damaged.")
    _require_one_run(nodes)
    return nodes


def _node(span: TraceSpan, kind: SpanKind, parent: Node | None) -> Node:
    if parent is None:
        return Node(span, kind, root=span)
    wrapper = {"model": parent, "step": parent.wrapper}.get(parent.kind)
    is_inner = parent.is_inner or parent.kind in ("tool", "aside")
    return Node(span, kind, parent, is_inner, wrapper, parent.root)


def _require_one_run(nodes: list[Node]) -> None:
    if not any(node.kind in ("model", "tool") or is_gen_ai(node.span) for node in nodes):
        raise ShapeError(
            "no span has a gen_ai.* attribute, or is a model's or a tool's in the OpenInference, "
            "Langfuse or MLflow conventions, so the agent's calls are not in it."
        )
    conversations: dict[str, object] = {}
    for span in (node.span for node in nodes):
        conversations[span.trace] = conversations.get(span.trace) or span.get(*CONVERSATION)
    if len({str(conversation or trace) for trace, conversation in conversations.items()}) > 1:
        raise ShapeError(
            f"the export holds {len(conversations):,} traces ({sample(conversations, 2)}) that "
            "share no gen_ai.conversation.id or session.id. Export one run to a file."
        )
