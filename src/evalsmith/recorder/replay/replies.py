"""What a model's reply says, streamed or not. The trace readers do the reading."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from evalsmith.traces.reading import read_trace
from evalsmith.traces.shapes import ShapeError, as_object, decoded, first, objects_in
from evalsmith.traces.trace import Trace

_DATA_LINE = re.compile(r"^data: ?(\{[^\r\n]*)", re.MULTILINE)
_CONTENT = ("choices", "candidates", "output", "content", "message", "promptFeedback")
_ENDS_A_RESPONSE = ("response.completed", "response.incomplete")
# OpenAI's Responses API repeats these parts of the request in its reply.
_ECHOED: dict[str, Any] = {"instructions": None, "prompt": None, "tools": []}


class ModelReply:
    def __init__(self, text: str, content_type: str) -> None:
        self.text, self.content_type = text, content_type
        self.is_stream = "event-stream" in content_type
        pieces = text.split("\n") if "ndjson" in content_type else [text]
        self.events: list[dict[str, Any]] = []
        for piece in _DATA_LINE.findall(text) if self.is_stream else pieces:
            value = decoded(piece)
            self.events += objects_in(value if isinstance(value, list) else [value])

    @cached_property
    def _log(self) -> list[dict[str, Any]]:
        """The events, less those of the two APIs whose streams the trace readers do not take."""
        kinds = [event.get("type") for event in self.events]
        if "message_start" in kinds:
            return [_joined_message(self.events)]
        ends = [event for event in self.events if event.get("type") in _ENDS_A_RESPONSE]
        return [as_object(ends[-1].get("response"))] if ends else self.events

    @property
    def is_whole(self) -> bool:
        """A status of 200 may still bring an error, a login page, or a stream that stops short."""
        if not self.events or any(map(_is_error, self.events)):
            return False
        has_ended = any(map(_ends_a_stream, self.events)) or "data: [DONE]" in self.text[-20:]
        return has_ended or not self.is_stream

    @property
    def with_usage(self) -> dict[str, Any]:
        """The body or chunk that has the final counts, if any has."""
        counted = [body for body in self._log if first(body, "usage", "usageMetadata")]
        return counted[-1] if counted else {}

    @property
    def usage(self) -> dict[str, Any]:
        return as_object(first(self.with_usage, "usage", "usageMetadata"))

    @property
    def is_chat(self) -> bool:
        """Embeddings and counts of tokens are not."""
        return any(key in body for body in self._log for key in _CONTENT)

    @cached_property
    def trace(self) -> Trace | None:
        """None if it is in a form that the readers do not know."""
        try:
            return read_trace(self._log)
        except ShapeError:
            return None

    def all_text(self) -> str:
        """Every text in it, with the fragments of a stream joined."""
        by_key = defaultdict(list)
        for key, text in _texts_in(self.events, ""):
            by_key[key].append(text)
        return "\n".join(map("".join, by_key.values()))

    def without_prompt(self) -> str:
        if not self.is_stream:
            return _without_echo(self.text)
        return _DATA_LINE.sub(lambda line: f"data: {_without_echo(line[1])}", self.text)


def _is_error(event: dict[str, Any]) -> bool:
    return bool(event.get("error")) or event.get("type") in ("error", "response.failed")


def _ends_a_stream(event: dict[str, Any]) -> bool:
    choices = objects_in(first(event, "choices", "candidates"))
    return (
        event.get("type") in ("message_stop", *_ENDS_A_RESPONSE)
        or any(first(choice, "finish_reason", "finishReason") for choice in choices)
        or "blockReason" in as_object(event.get("promptFeedback"))
    )


def _joined_message(events: list[dict[str, Any]]) -> dict[str, Any]:
    """The message that one of Anthropic's streams adds up to."""
    message: dict[str, Any] = {}
    blocks: dict[str, dict[str, Any]] = defaultdict(dict)
    arguments: dict[str, str] = defaultdict(str)
    for event in events:
        index, delta = str(event.get("index")), as_object(event.get("delta"))
        match event.get("type"):
            case "message_start":
                message |= as_object(event.get("message"))
            case "content_block_start":
                blocks[index] |= as_object(event.get("content_block"))
            case "content_block_delta" if delta.get("partial_json"):
                arguments[index] += str(delta["partial_json"])
                blocks[index]["input"] = arguments[index]
            case "content_block_delta" if "text" in delta:
                blocks[index]["text"] = f"{blocks[index].get('text', '')}{delta['text']}"
            case "message_delta":
                counts = {k: v for k, v in as_object(event.get("usage")).items() if v is not None}
                message |= delta | {"usage": as_object(message.get("usage")) | counts}
    return message | {"content": list(blocks.values())}


def _without_echo(text: str) -> str:
    event = as_object(decoded(text)) if '"response"' in text else {}
    response = as_object(event.get("response", event))
    if response.get("object") != "response":
        return text
    response |= {key: blank for key, blank in _ECHOED.items() if key in response}
    return json.dumps(event, separators=(",", ":"))


def _texts_in(value: object, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for member in value:
            yield from _texts_in(member, key)
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from _texts_in(member, name)
