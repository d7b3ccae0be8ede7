"""The JSON-RPC messages of an MCP session."""

from typing import Any

from evalsmith.base.json_values import json_equal
from evalsmith.traces.builder import TraceBuilder
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    ShapeError,
    as_object,
    first,
    member,
    objects_in,
    read_each,
    refuse,
    shapes,
)
from evalsmith.traces.trace import Call

_TOPICS = {
    *("initialize", "ping", "server", "notifications", "subscriptions", "logging", "completion"),
    *("tools", "resources", "prompts", "sampling", "roots", "elicitation", "tasks"),
}


class _Session:
    """Calls that are sent before any of them is answered are parallel."""

    def __init__(self, has_replies: bool) -> None:
        self.has_replies = has_replies
        # Each side numbers its own requests, so a reply goes to the latest request with its id.
        self.requests: dict[str, list[Call | None]] = {}
        # Calls that the client will send again, with the input that the server asked for.
        self.awaiting_input: list[Call] = []

    def read(self, message: Item, builder: TraceBuilder) -> None:
        if message.keys().isdisjoint(("jsonrpc", "method", "result", "error")):
            refuse(message)
        method, key = message.get("method"), str(message.get("id"))
        if method is not None:
            call = (
                self._call(member(message, "params"), key, builder)
                if method == "tools/call"
                else None
            )
            self.requests.setdefault(key, []).append(call)
        elif self.requests.get(key) and (call := self.requests[key].pop()):
            builder.group = None
            self._settle(call, message.get("result"), message.get("error"))

    def _call(self, params: Item, key: str, builder: TraceBuilder) -> Call:
        name, args = params.get("name"), params.get("arguments")
        args = {} if args is None else args
        for at, call in enumerate(self.awaiting_input):
            if call.tool == name and json_equal(call.args, args):
                return self.awaiting_input.pop(at)
        call = builder.call(name, args, key)
        if not self.has_replies:
            builder.group = None
        return call

    def _settle(self, call: Call, result: object, error: object) -> None:
        fields = as_object(result)
        if error is not None:
            call.settle(as_object(error).get("message", error), failed=True)
        elif first(fields, "resultType", "result_type") == "input_required":
            self.awaiting_input.append(call)
        # A call that the server runs as a background task has no result yet.
        elif "task" not in fields or "content" in fields:
            call.settle(result, first(fields, "isError", "is_error"))


def _read_session(messages: list[Any], builder: TraceBuilder) -> None:
    session = _Session(any("method" not in message for message in objects_in(messages)))
    read_each(messages, session.read, builder)
    topics = {str(item["method"]).partition("/")[0] for item in messages if "method" in item}
    if not builder.calls and not (topics and topics <= _TOPICS):
        raise ShapeError("this is JSON-RPC, but does not hold the requests of an MCP session.")


FORMAT = LogFormat(
    logs=shapes(
        Shape("jsonrpc", _read_session),
        Shape("method", _read_session, lambda item: item["method"] == "tools/call"),
    )
)
