"""Tell which format a trace is in, and read it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from evalsmith.base import KeyPath, spell_path
from evalsmith.errors import InputError
from evalsmith.files.documents import Document, load
from evalsmith.files.json_text import check_depth
from evalsmith.files.sources import Inline, Source
from evalsmith.logs.batches import batch_reply
from evalsmith.logs.bodies import read_items
from evalsmith.logs.logs import (
    is_json_rpc,
    is_transcript_line,
    read_session,
    read_transcript,
)
from evalsmith.logs.spans import is_export
from evalsmith.logs.telemetry import read_telemetry
from evalsmith.logs.trace import Item, NoAnswerError, Recorder, ShapeError, Trace
from evalsmith.text import clip

_STEP_OR_BODY = ("role", "tool", "messages", "contents", "choices", "candidates", "stopReason")


def is_record(item: Item) -> bool:
    """A whole trace under an id: `{id, trace}`, or a line of a batch's results."""
    return "trace" in item or "custom_id" in item


def read_record(record: Item) -> Recorder:
    path: KeyPath
    if "trace" in record:
        trace, path = record["trace"], ("trace",)
    elif reply := batch_reply(record):
        if reply.failure:
            raise NoAnswerError(reply.failure)
        trace, path = reply.body, reply.path
    else:
        raise ShapeError("has a `custom_id`, but no `response.body` or `result` of a batch.")
    try:
        return read_trace(trace)
    except ShapeError as error:
        error.path = (*path, *error.path)
        raise


def _read_only_record(records: list[Any], recorder: Recorder) -> None:
    if len(records) > 1:
        raise ShapeError(
            f"holds {len(records):,} traces, each under its id. Give it as the `traces` of a "
            "set of `cases`."
        )
    try:
        inner = read_record(records[0])
    except ShapeError as error:
        error.path = (0, *error.path)
        raise
    recorder.calls, recorder.warnings = inner.calls, inner.warnings


def _is_only_a_record(item: Item) -> bool:
    """A step or a body may have such a key too: a Bedrock response has a `trace` of its own."""
    return is_record(item) and item.keys().isdisjoint(_STEP_OR_BODY)


# Formats whose items make sense only together. One such item decides for the whole list.
_LOGS: tuple[tuple[Callable[[Item], bool], Callable[[list[Any], Recorder], None]], ...] = (
    (is_transcript_line, read_transcript),
    (is_json_rpc, read_session),
    (is_export, read_telemetry),
    (_is_only_a_record, _read_only_record),
)


def _is_step(item: object) -> bool:
    return type(item) is dict and ("role" in item or "tool" in item)


def read_trace(trace: object) -> Recorder:
    """Raises ShapeError rather than take what it does not understand for zero calls."""
    if trace is None:
        raise NoAnswerError("the trace is null.")
    items = trace if isinstance(trace, list) else [trace]
    read: Callable[[list[Any], Recorder], None] = read_items
    if items and not _is_step(items[0]):
        objects = [item for item in items if isinstance(item, dict)]
        read = next((read for fits, read in _LOGS if any(map(fits, objects))), read)
    recorder = Recorder()
    try:
        read(items, recorder)
    except ShapeError as error:
        if items is not trace:
            error.path = error.path[1:]
        raise
    return recorder


def load_trace(source: Source) -> Trace:
    document = load_log(source)
    try:
        return read_trace(document.value)
    except ShapeError as error:
        raise explain(error, document) from None


def load_log(source: Source) -> Document:
    """Data that was passed in may hold an SDK's own objects, such as its messages."""
    if isinstance(source, Inline):
        try:
            plain = to_jsonable_python(source.value, bytes_mode="base64")
        except (ValueError, TypeError) as error:
            check_depth(source.value, source.label)
            raise InputError(f"{source.label}: is not JSON data: {clip(str(error))}.") from None
        source = replace(source, value=plain)
    return load(source, log=True)


def explain(error: ShapeError, document: Document, within: KeyPath = ()) -> InputError:
    path = (*within, *error.path)
    keys = spell_path(path[1:] if document.is_lines else path)
    place = document.place(path[:1] if isinstance(document.value, list) else ())
    return InputError(": ".join(part for part in (place, clip(keys, 120), str(error)) if part))
