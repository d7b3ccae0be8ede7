"""The table of trace formats, and reading a log in one of them."""

from dataclasses import replace
from functools import reduce
from operator import or_

from pydantic_core import to_jsonable_python

from evalsmith.base import KeyPath, spell_path
from evalsmith.errors import InputError
from evalsmith.files.documents import Document, load
from evalsmith.files.json_text import check_depth
from evalsmith.files.sources import File, Inline, Source
from evalsmith.logs import (
    anthropic,
    bedrock,
    gemini,
    langchain,
    mcp,
    messages,
    openai,
    otel,
    vercel,
)
from evalsmith.logs.batches import batch_reply
from evalsmith.logs.trace import Item, NoAnswerError, Recorder, ShapeError, Trace
from evalsmith.text import clip

FORMATS = {
    "plain": messages.PLAIN,
    "openai": openai.FORMAT,
    "anthropic": anthropic.FORMAT,
    "gemini": gemini.FORMAT,
    "bedrock": bedrock.FORMAT,
    "vercel": vercel.FORMAT,
    "langchain": langchain.FORMAT | openai.FORMAT | anthropic.FORMAT,
    "claude-code": anthropic.TRANSCRIPT,
    "mcp": mcp.FORMAT,
    "otel": otel.FORMAT,
}
_ANY = reduce(or_, FORMATS.values())
_STEP_OR_BODY = ("role", "tool", "messages", "contents", "choices", "candidates", "stopReason")


def is_record(item: Item) -> bool:
    """A whole trace under an id: `{id, trace}`, or a line of a batch's results."""
    return "trace" in item or "custom_id" in item


def read_record(record: Item, name: str | None) -> Recorder:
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
        return read_trace(trace, name)
    except ShapeError as error:
        error.path = (*path, *error.path)
        raise


def read_trace(trace: object, name: str | None = None) -> Recorder:
    """Raises ShapeError rather than take what it does not understand for zero calls."""
    if trace is None:
        raise NoAnswerError("the trace is null.")
    items = trace if isinstance(trace, list) else [trace]
    head = items[0] if items and isinstance(items[0], dict) else {}
    # A step or a body may have a record's keys too: a Bedrock response has a `trace` of its own.
    if is_record(head) and head.keys().isdisjoint(_STEP_OR_BODY):
        if len(items) > 1:
            raise ShapeError(
                f"holds {len(items):,} traces, each under its id. Give it as the `traces` of a "
                "set of `cases`."
            )
        return read_record(head, name)
    recorder = Recorder(FORMATS[name] if name else _ANY)
    try:
        if read := name and messages.claimant(recorder.format.logs, items):
            # A log of events may quote any provider's messages.
            read(items, recorder := Recorder(_ANY))
        else:
            messages.read_items(items, recorder)
    except ShapeError as error:
        if items is not trace:
            error.path = error.path[1:]
        raise
    return recorder


def split_format(source: Source) -> tuple[Source, str | None]:
    """A reference's `format` names either the file's syntax or the trace format in it."""
    if not isinstance(source, File):
        return source, None
    source.check_format(["json", "jsonl", "yaml", *FORMATS])
    name = source.format if source.format in FORMATS else None
    return replace(source, format=None) if name else source, name


def load_trace(source: Source) -> Trace:
    source, name = split_format(source)
    document = load_log(source)
    try:
        return read_trace(document.value, name)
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
