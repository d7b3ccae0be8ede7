"""A request to a model as the hashes of its parts, which is all that is stored of it."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile, zip_longest
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from evalsmith.store.recording import short_hash
from evalsmith.traces.shapes import as_object, objects_in

_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")
_TOOLS = ("tools", "functions")
_MESSAGES = ("messages", "contents", "input")
# These label a request for the provider's logs and caches. The model never sees them.
_LABELS = ("metadata", "user", "safety_identifier", "prompt_cache_key")
_GEMINI_CALLS = ("functionCall", "functionResponse", "function_call", "function_response")
# The lookahead only saves time.
_TIME_OR_ID = re.compile(
    rb"(?=[0-9a-f][0-9a-f:-])(?:\d{4}-\d\d-\d\d|\d\d?:\d\d[\d:.]*|\d{10}[\d.]*|[0-9a-f-]{32,})"
)


class RequestHashes(msgspec.Struct, frozen=True):
    model: str
    system: str
    tools: str
    settings: str
    messages: tuple[str, ...]

    def differences(self, other: "RequestHashes") -> list[str]:
        parts = {
            "the model": self.model != other.model,
            "the system prompt": self.system != other.system,
            "the tools": self.tools != other.tools,
            "the settings": self.settings != other.settings,
        }
        for number, (mine, theirs) in enumerate(zip_longest(self.messages, other.messages), 1):
            parts[f"message {number}"] = mine != theirs
        return [part for part, differs in parts.items() if differs]


@dataclass
class ModelRequest:
    """`variable` names the endpoint, and `target` is the path and query below its address."""

    variable: str
    method: str
    target: str
    headers: list[tuple[bytes, bytes]]
    content: bytes

    @cached_property
    def body(self) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self.content, type=dict)
        except (ValueError, RecursionError):
            return {"content": short_hash(self.content)}

    @cached_property
    def model(self) -> str:
        """Gemini and Azure name it in the path."""
        in_path = re.search(r"/(?:models|deployments)/([^/:?]+)", self.target)
        return in_path[1] if in_path else str(self.body.get("model", ""))

    @cached_property
    def messages(self) -> list[Any]:
        given = [self.body[key] for key in _MESSAGES if key in self.body]
        return given[0] if len(given) == 1 and isinstance(given[0], list) else given

    @property
    def offers_tools(self) -> bool:
        return any(map(self.body.get, _TOOLS))

    @cached_property
    def _parts(self) -> list[bytes]:
        """Nested keys keep their order, since that of a schema's fields changes the answer."""
        system = list(takewhile(_is_system_message, self.messages))
        path, _, query = self.target.partition("?")
        named = {"model", *_SYSTEM, *_TOOLS, *_MESSAGES, *_LABELS}
        settings = [
            [self.variable, self.method, path.replace(self.model, "")],
            [pair for pair in parse_qsl(query) if pair[0] != "key"],
            [value for name, value in self.headers if name.endswith(b"-beta")],
            sorted(pair for pair in self.body.items() if pair[0] not in named),
        ]
        parts = [
            self.model,
            [*system, *(self.body[key] for key in _SYSTEM if key in self.body)],
            [self.body[key] for key in _TOOLS if key in self.body],
            settings,
            *_with_numbered_ids(self.messages[len(system) :]),
        ]
        return list(map(msgspec.json.encode, parts))

    @cached_property
    def hashes(self) -> RequestHashes:
        model, system, tools, settings, *messages = map(short_hash, self._parts)
        return RequestHashes(model, system, tools, settings, tuple(messages))

    @cached_property
    def timeless_hash(self) -> str:
        """The hash of all but its dates, times and random ids. It only ever words a message."""
        return short_hash(_TIME_OR_ID.sub(b"", b"".join(self._parts)))


def _is_system_message(message: object) -> bool:
    return as_object(message).get("role") in ("system", "developer")


def _with_numbered_ids(messages: list[Any]) -> list[Any]:
    """Gemini gives its calls no ids, so clients make them up. Number them as they appear."""
    numbers: dict[str, int] = {}

    def numbered(part: dict[str, Any]) -> dict[str, Any]:
        for key in _GEMINI_CALLS:
            if "id" in (call := as_object(part.get(key))):
                number = numbers.setdefault(str(call["id"]), len(numbers))
                return part | {key: call | {"id": number}}
        return part

    return [
        message | {"parts": list(map(numbered, parts))}
        if (parts := objects_in(as_object(message).get("parts")))
        else message
        for message in messages
    ]
