"""OpenAI's Chat Completions, streamed or not, and the items of its Responses API."""

from typing import Any

from evalsmith.logs.messages import read_call, read_item, read_result
from evalsmith.logs.trace import (
    UNFINISHED,
    Format,
    Item,
    Recorder,
    ShapeError,
    first,
    member,
    read_each,
)
from evalsmith.text import quote

_HOSTED_RESULTS = ("output", "outputs", "result", "results")
_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "error", "container_id", *_HOSTED_RESULTS}


def _listed_call(entry: Item, recorder: Recorder) -> None:
    """An entry of a message's `tool_calls`."""
    function = entry.get("function")
    if type(function) is dict:
        if "parameters" in function and "arguments" not in function:
            raise ShapeError("this is a tool's definition, not a call. Give the conversation.")
        recorder.call(function.get("name"), function.get("arguments"), entry.get("id"))
    elif entry.get("custom") is not None:
        _custom_call(member(entry, "custom") | {"call_id": entry.get("id")}, recorder)
    else:
        read_call(entry, recorder)


def _custom_call(part: Item, recorder: Recorder) -> None:
    recorder.call(part.get("name"), {"input": part.get("input")}, part.get("call_id"))


def _hosted_call(part: Item, recorder: Recorder) -> None:
    """An OpenAI Responses `*_call`, which is named after its type if it has no name."""
    args = first(part, "arguments", "action", "operation")
    if args is None and "name" not in part:
        args = {key: value for key, value in part.items() if key not in _NOT_ARGUMENTS}
    tool = part.get("name") or part["type"].removesuffix("_call")
    call = recorder.call(tool, args, first(part, "call_id", "id"))
    call.hosted = True
    failed = part.get("error") or part.get("status") in ("failed", "incomplete")
    # With a call_id it is answered by a later item; without, it is over before the next begins.
    if failed or not part.get("call_id"):
        call.settle(first(part, "error", *_HOSTED_RESULTS), failed)
        recorder.group = None


def _is_chunk(item: Item) -> bool:
    choices = item.get("choices")
    return item.get("object") == "chat.completion.chunk" or (
        isinstance(choices, list) and any(isinstance(c, dict) and "delta" in c for c in choices)
    )


def _read_streams(items: list[Any], recorder: Recorder) -> None:
    stream = Stream()

    def read(item: Item, recorder: Recorder) -> None:
        if "role" not in item and _is_chunk(item):
            stream.read_chunk(item, recorder)
        else:
            stream.finish(recorder)
            read_item(item, recorder)

    read_each(items, read, recorder)
    stream.finish(recorder)


class Stream:
    """The tool calls of one streamed chat completion, joined from their fragments."""

    def __init__(self) -> None:
        self.completion: object = None
        self.calls: list[dict[str, str]] = []
        self.by_index: dict[str, dict[str, str]] = {}

    def read_chunk(self, chunk: Item, recorder: Recorder) -> None:
        if chunk.get("id") and chunk["id"] != self.completion:
            self.finish(recorder)
            self.completion = chunk["id"]
        read_each(chunk.get("choices") or [], self._read_choice, recorder, "choices")

    def finish(self, recorder: Recorder, reason: object = None) -> None:
        if self.calls:
            recorder.group = None
            for joined in self.calls:
                call = recorder.call(joined["name"], joined["arguments"], joined["id"])
                if call.unreadable and reason in (None, "length"):
                    call.unreadable = UNFINISHED
            recorder.group = None
            self.calls, self.by_index = [], {}

    def _read_choice(self, choice: Item, recorder: Recorder) -> None:
        if choice.get("index"):
            raise ShapeError("the stream holds several choices. Keep the one the agent used.")
        delta = member(choice, "delta") if choice.get("delta") else {}
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        read_each(delta.get("tool_calls") or legacy, self._read_fragment, recorder, "tool_calls")
        if choice.get("finish_reason"):
            self.finish(recorder, choice["finish_reason"])

    def _read_fragment(self, fragment: Item, recorder: Recorder) -> None:
        function = member(fragment, "function") if fragment.get("function") else {}
        index, call_id = str(fragment.get("index")), str(fragment.get("id") or "")
        joined = self.by_index.get(index)
        # Some servers give every call the same index; a name under a new id starts another.
        if joined is None or (function.get("name") and call_id not in ("", joined["id"])):
            joined = self.by_index[index] = {"id": call_id, "name": "", "arguments": ""}
            self.calls.append(joined)
        for key in ("name", "arguments"):
            piece = function.get(key) or ""
            if not isinstance(piece, str):
                raise ShapeError(f"a fragment's {key} should be text, not {quote(piece, 40)}.")
            if key == "arguments" or piece != joined["name"]:
                joined[key] += piece


FORMAT = Format(
    parts=dict.fromkeys(("function", "custom"), _listed_call)
    | {"function_call": read_call, "custom_tool_call": _custom_call}
    | {"*_call": _hosted_call, "*_output": read_result},
    logs={_is_chunk: _read_streams},
)
