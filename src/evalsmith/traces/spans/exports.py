"""The spans in an export: OTLP JSON, Tempo, Jaeger, MLflow or OpenTelemetry's console."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalsmith.text import quote
from evalsmith.traces.shapes import Item, ShapeError, as_object, decoded, first, objects_in, refuse
from evalsmith.traces.usage import moment

CONTAINERS = (
    *("resourceSpans", "resource_spans", "batches", "data"),
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "spans"),
)
SPAN_IDS = ("spanId", "spanID", "span_id")
_HEADINGS = {"resource", "scope", "schemaUrl", "instrumentationLibrary"}
_ERROR_CODES = (2, "STATUS_CODE_ERROR", "ERROR")


@dataclass(slots=True, eq=False)
class Span:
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


def spans_in(items: object) -> Iterator[Span]:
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


def _span(span: Item) -> Span:
    attributes, status = _attributes(span.get("attributes")), as_object(span.get("status")) or span
    failed = first(status, "code", "status_code") in _ERROR_CODES or attributes.get("error.type")
    message = first(status, "message", "description", "status_message") or attributes.get(
        "error.type"
    )
    # Phoenix lifts the kind out of the attributes.
    if "span_kind" in span:
        attributes = {"openinference.span.kind": span["span_kind"]} | attributes
    return Span(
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


def _jaeger_span(span: Item) -> Span:
    tags = _attributes(span.get("tags"))
    parents = [str(link.get("spanID")) for link in _objects(span.get("references"))]
    start = _time(span.get("startTime"))
    flagged = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    message = first(tags, "otel.status_description", "error.type") or ""
    logs = [_attributes(log.get("fields")) for log in objects_in(span.get("logs"))]
    return Span(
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
