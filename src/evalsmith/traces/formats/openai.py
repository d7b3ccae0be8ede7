"""OpenAI's Chat Completions, streamed or not, and the items of its Responses API."""

from typing import Any

from evalsmith.text import quote
from evalsmith.traces.builder import TraceBuilder
from evalsmith.traces.conversations import read_item
from evalsmith.traces.messages import namespace_of, read_call, read_result, read_stop
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    ShapeError,
    first,
    member,
    objects_in,
    read_each,
    refusal,
    shapes,
    skip,
)
from evalsmith.traces.trace import UNFINISHED

_HOSTED_RESULTS = ("output", "outputs", "result", "results")
_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "error", "container_id", *_HOSTED_RESULTS}
_NOT_CALLS = (
    *("item_reference", "compaction_trigger", "additional_tools", "configuration_update"),
    *("reasoning_deadline", "current_time_reminder", "mcp_list_tools"),
    *("mcp_approval_request", "mcp_approval_response"),
    # The calls that a program makes are items of their own.
    *("program", "program_output"),
)
# The Agents SDK has no flag for a tool that raised or was denied, but sends these words.
_AGENTS_SDK_FAILURES = (
    "An error occurred while running the tool",
    "Tool execution was not approved",
)


def _listed_call(entry: Item, builder: TraceBuilder) -> None:
    """An entry of a message's `tool_calls`."""
    function = entry.get("function")
    if type(function) is dict:
        if "parameters" in function and "arguments" not in function:
            raise ShapeError("this is a tool's definition, not a call. Give the conversation.")
        builder.call(function.get("name"), function.get("arguments"), entry.get("id"))
    elif entry.get("custom") is not None:
        _custom_call(member(entry, "custom") | {"call_id": entry.get("id")}, builder)
    else:
        read_call(entry, builder)


def _custom(part: Item, builder: TraceBuilder) -> None:
    """OpenAI's is a call. Vercel's part of the same type is a provider's own content."""
    if "kind" not in part or "custom" in part or "name" in part:
        _listed_call(part, builder)


def _custom_call(part: Item, builder: TraceBuilder) -> None:
    call = builder.call(part.get("name"), {"input": part.get("input")}, part.get("call_id"))
    call.namespace = namespace_of(part)


def _hosted_call(part: Item, builder: TraceBuilder) -> None:
    """A `*_call` item, which is named after its type if it has no name."""
    args = part.get("arguments")
    if args is None and isinstance(action := first(part, "action", "operation"), dict):
        args = action
    if args is None and "name" not in part:
        args = {k: v for k, v in part.items() if k not in _NOT_ARGUMENTS and v is not None}
    tool = part.get("name") or part["type"].removesuffix("_call")
    call = builder.call(tool, args, first(part, "call_id", "id"))
    call.hosted, call.namespace = True, namespace_of(part)
    outcome, status = first(part, "error", *_HOSTED_RESULTS), part.get("status")
    failed = part.get("error") or status in ("failed", "incomplete")
    # With a call_id it is answered by a later item; without, it is over before the next begins.
    if failed or not part.get("call_id"):
        if failed or outcome is not None or status == "completed":
            call.settle(outcome, failed)
        builder.group = None


def _output(part: Item, builder: TraceBuilder) -> None:
    if type(output := part.get("output")) is str and output.startswith(_AGENTS_SDK_FAILURES):
        part = part | {"is_error": True}
    read_result(part, builder)


def _found_tools(part: Item, builder: TraceBuilder) -> None:
    """A search that the server ran has no call_id, and is answered by its own status."""
    if part.get("call_id"):
        builder.result(part["call_id"], part.get("tools"))


def _is_chunk(item: Item) -> bool:
    is_piece = any("delta" in choice for choice in objects_in(item.get("choices")))
    return is_piece or item.get("object") == "chat.completion.chunk"


def _read_streams(items: list[Any], builder: TraceBuilder) -> None:
    stream = _Stream()

    def read(item: Item, builder: TraceBuilder) -> None:
        if "role" not in item and _is_chunk(item):
            stream.read_chunk(item, builder)
        else:
            stream.finish(builder)
            read_item(item, builder)

    read_each(items, read, builder)
    stream.finish(builder)


class _Stream:
    """One streamed chat completion at a time, joined from its fragments."""

    def __init__(self) -> None:
        self.completion: object = None
        self._clear()

    def _clear(self) -> None:
        self.is_open = False
        self.text: list[str] = []
        self.calls: list[dict[str, list[str]]] = []
        self.by_index: dict[str, dict[str, list[str]]] = {}
        self.reason: object = None
        self.usage: object = None

    def read_chunk(self, chunk: Item, builder: TraceBuilder) -> None:
        if chunk.get("id") and chunk["id"] != self.completion:
            self.finish(builder)
            self.completion = chunk["id"]
        read_each(chunk.get("choices") or [], self._read_choice, builder, "choices")
        self.usage = chunk.get("usage") or self.usage

    def finish(self, builder: TraceBuilder) -> None:
        if self.is_open:
            before = len(builder.calls)
            builder.begin_reply()
            builder.say("".join(self.text) if self.text else None)
            for pieces in self.calls:
                call = builder.call(*("".join(pieces[key]) for key in ("name", "arguments", "id")))
                if call.unreadable and self.reason in (None, "length"):
                    call.unreadable = UNFINISHED
            builder.group = None
            builder.meter.add(self.usage)
            read_stop(self.reason, builder, before)
            if self.reason is None:
                # The text may stop anywhere.
                builder.answer = None
        self._clear()

    def _read_choice(self, choice: Item, builder: TraceBuilder) -> None:
        if choice.get("index"):
            raise ShapeError("the stream holds several choices. Keep the one the agent used.")
        delta = member(choice, "delta") if choice.get("delta") else {}
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        fragments = delta.get("tool_calls") or legacy
        if self.reason and (fragments or delta.get("content")):
            self.finish(builder)
        self.is_open = self.is_open or bool(delta or choice.get("finish_reason"))
        if isinstance(delta.get("content"), str):
            self.text.append(delta["content"])
        read_each(fragments, self._read_fragment, builder, "tool_calls")
        self.reason = choice.get("finish_reason") or self.reason

    def _read_fragment(self, fragment: Item, builder: TraceBuilder) -> None:
        function = member(fragment, "function") if fragment.get("function") else {}
        index, call_id = str(fragment.get("index")), str(fragment.get("id") or "")
        pieces = self.by_index.get(index)
        # Some servers give every call the same index; a name under a new id starts another.
        if pieces is None or (function.get("name") and call_id not in ("", *pieces["id"])):
            pieces = self.by_index[index] = {"id": [call_id], "name": [], "arguments": []}
            self.calls.append(pieces)
        for key in ("name", "arguments"):
            piece = function.get(key) or ""
            if not isinstance(piece, str):
                raise ShapeError(f"a fragment's {key} should be text, not {quote(piece, 40)}.")
            if piece and (key == "arguments" or piece != "".join(pieces["name"])):
                pieces[key].append(piece)


_refuse_ollama = refusal("the pieces of an Ollama stream", "Give the whole messages")

FORMAT = LogFormat(
    parts={
        "function": _listed_call,
        "custom": _custom,
        "function_call": read_call,
        "custom_tool_call": _custom_call,
        "tool_search_output": _found_tools,
        "*_call": _hosted_call,
        "*_output": _output,
        **dict.fromkeys(_NOT_CALLS, skip),
    },
    logs=shapes(
        Shape("choices", _read_streams, _is_chunk),
        Shape("done", _refuse_ollama, lambda item: item["done"] is False and "message" in item),
    ),
)
