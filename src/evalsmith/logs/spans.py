"""The spans of an OpenTelemetry export: OTLP JSON, Tempo or Jaeger."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalsmith.logs.trace import Item, ShapeError, first, not_understood
from evalsmith.text import quote

_CONTAINERS = (
    "resourceSpans",
    "resource_spans",
    "batches",
    "data",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "spans",
)
_SPAN_IDS = ("spanId", "spanID", "span_id")


@dataclass(frozen=True, eq=False)
class Span:
    trace: str
    id: str
    parent: str
    start: int
    end: int
    failed: bool
    attributes: Item


def is_export(item: Item) -> bool:
    if not item.keys().isdisjoint(_SPAN_IDS):
        return "tool" not in item and ("attributes" in item or "tags" in item)
    if "data" in item:
        traces = item["data"]
        return isinstance(traces, list) and any(type(t) is dict and "spans" in t for t in traces)
    return any(isinstance(item.get(key), list) for key in _CONTAINERS)


def spans_in(items: object) -> Iterator[Span]:
    for item in _objects(items):
        if not item.keys().isdisjoint(_SPAN_IDS):
            yield _jaeger_span(item) if "spanID" in item else _otlp_span(item)
        elif not item.keys().isdisjoint(_CONTAINERS):
            yield from spans_in(first(item, *_CONTAINERS))
        elif not item.keys() <= {"resource", "scope", "schemaUrl", "instrumentationLibrary"}:
            if "attributes" not in item:
                raise not_understood(item)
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
        start=_time(first(span, "startTimeUnixNano", "start_time_unix_nano")),
        end=_time(first(span, "endTimeUnixNano", "end_time_unix_nano") or 0),
        failed=code in (2, "STATUS_CODE_ERROR") or bool(attributes.get("error.type")),
        attributes=attributes,
    )


def _jaeger_span(span: Item) -> Span:
    tags = {str(tag.get("key")): tag.get("value") for tag in _objects(span.get("tags"))}
    parents = [str(link.get("spanID")) for link in _objects(span.get("references"))]
    start = _time(span.get("startTime"))
    flagged = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    return Span(
        trace=str(span.get("traceID")),
        id=str(span["spanID"]),
        parent=parents[0] if parents else "",
        start=start,
        end=start + _time(span.get("duration") or 0),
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


def _time(value: object) -> int:
    return _integer(value, "a span's time")


def _integer(value: Any, what: str) -> int:
    """OTLP writes 64-bit integers as text."""
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        raise ShapeError(f"{what} should be a whole number, not {quote(value)}.") from None


def _objects(items: object) -> list[Item]:
    if items is None:
        return []
    if isinstance(items, list) and all(isinstance(item, dict) for item in items):
        return items
    raise not_understood(items)
