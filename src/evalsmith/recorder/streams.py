"""An endpoint's response that comes in pieces: server-sent events, or lines of JSON."""

import re
from contextlib import suppress
from typing import Any

from evalsmith.base.json_values import as_text, follow, pointer_steps
from evalsmith.errors import InputError
from evalsmith.files.documents import json_lines
from evalsmith.files.json_text import parse_json
from evalsmith.recorder.target import Reply
from evalsmith.suite.recordings import Kind
from evalsmith.traces.formats import is_log

_TEXT_KEYS = ("delta", "token", "text", "content", "response", "answer", "chunk", "textDelta")
_ABOUT_AN_ERROR = {"error", "errorText", "type", "code", "message", "status", "detail", "id"}
_FIELD = re.compile(r"(?m)^(data|event): ?(.*)")


def events_in(text: str, media_type: str) -> list[Any] | None:
    """None if the response is no stream."""
    if media_type == "text/event-stream" or text.startswith(("data:", "event:")):
        blocks = re.sub(r"\r\n?", "\n", text).split("\n\n")
        return [event for block in blocks if (event := _event(block)) is not None]
    with suppress(InputError):
        values = [value for _, value in json_lines(text, "", log=True)]
        if "ndjson" in media_type or "jsonl" in media_type:
            return values
        if len(values) > 1 and all(isinstance(value, dict) for value in values):
            return values
    return None


def _event(block: str) -> Any:
    fields = _FIELD.findall(block)
    lines = [value for name, value in fields if name == "data"]
    data = "\n".join(lines)
    if ("event", "error") in fields:
        return {"error": data or "the stream failed"}
    if not lines or data == "[DONE]":
        return None
    with suppress(InputError):
        # A number is a piece of text that happens to be JSON.
        if isinstance(value := parse_json(data, "", log=True), dict | list | str):
            return value
    return data


def error_in(value: Any, pointer: str | None = None) -> str | None:
    """What an object says of its own failure, unless it has an answer too."""
    if not isinstance(value, dict) or not (value.get("error") or value.get("type") == "error"):
        return None
    if pointer is None:
        # An answer may have an `error` among its own fields.
        is_answer = not value.keys() <= _ABOUT_AN_ERROR
    else:
        is_answer = False
        with suppress(LookupError):
            is_answer = follow(value, pointer_steps(pointer)) not in (None, "", [])
    return None if is_answer else as_text(value.get("error") or value)


def joined(events: list[Any], pointer: str | None, kind: Kind) -> Reply:
    """The text of all events together, unless they are hits or a log that the readers know."""
    if error := next(filter(None, (error_in(event, pointer) for event in events)), None):
        return Reply(error=f"the stream ended in an error: {error}")
    if pointer is not None:
        pieces = []
        for event in events:
            with suppress(LookupError):
                pieces.append(follow(event, pointer_steps(pointer)))
        pieces = [piece for piece in pieces if piece is not None]
        if not pieces:
            return Reply(error=f"no event of the stream has {pointer}")
        return Reply("".join(pieces) if {str} == set(map(type, pieces)) else pieces[-1])
    if events and (kind == "retrieval" or is_log(events)):
        return Reply(events[0] if len(events) == 1 and isinstance(events[0], list) else events)
    if texts := [text for event in events if (text := _text_of(event)) is not None]:
        return Reply("".join(texts))
    if kind == "agent" and events:
        return Reply(events)
    return Reply(error="the stream has no text that is known. Point `output` at it, as in /delta")


def _text_of(event: Any) -> str | None:
    if isinstance(event, dict):
        return next((event[key] for key in _TEXT_KEYS if isinstance(event.get(key), str)), None)
    return event if isinstance(event, str) else None
