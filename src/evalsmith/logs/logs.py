"""Logs of events: Claude Code transcripts, MCP sessions and streamed chat completions."""

from typing import Any

from evalsmith.logs.messages import read_message
from evalsmith.logs.parts import holds_arguments
from evalsmith.logs.trace import (
    UNFINISHED,
    Item,
    Recorder,
    ShapeError,
    first,
    member,
    not_understood,
    read_each,
)
from evalsmith.text import quote

_MCP_TOPICS = {
    *("initialize", "ping", "server", "notifications", "subscriptions", "logging", "completion"),
    *("tools", "resources", "prompts", "sampling", "roots", "elicitation", "tasks"),
}


def is_transcript_line(item: Item) -> bool:
    return item.get("type") in ("assistant", "user") and isinstance(item.get("message"), dict)


def read_transcript(lines: list[Any], recorder: Recorder) -> None:
    """Claude Code writes a line per block, so the calls of one turn share `message.id`."""
    seen: set[str] = set()

    def read_line(line: Item, recorder: Recorder) -> None:
        is_turn = line.get("type") in ("assistant", "user")
        is_foreign = not is_turn and first(line, "role", "tool", "function", "tool_calls")
        if "type" not in line or holds_arguments(line) or is_foreign:
            raise not_understood(line)
        uuid = str(line.get("uuid") or "")
        if not is_turn or uuid in seen:
            return
        if uuid:
            seen.add(uuid)
        message = {"role": line["type"]} | member(line, "message")
        read_message(message, recorder, recorder.group_named(message.get("id")))

    read_each(lines, read_line, recorder)


def is_json_rpc(item: Item) -> bool:
    return "jsonrpc" in item or item.get("method") == "tools/call"


def read_session(messages: list[Any], recorder: Recorder) -> None:
    """An MCP session. Calls that are sent before any of them is answered are parallel."""
    # Each side numbers its own requests, so a reply goes to the latest request with its id.
    is_call: dict[str, list[bool]] = {}
    has_replies = any(isinstance(item, dict) and "method" not in item for item in messages)

    def read_rpc(message: Item, recorder: Recorder) -> None:
        if not is_json_rpc(message) and message.keys().isdisjoint(("method", "result", "error")):
            raise not_understood(message)
        method, key = message.get("method"), str(message.get("id"))
        if method == "tools/call":
            params = member(message, "params")
            args = params.get("arguments")
            recorder.call(params.get("name"), {} if args is None else args, key)
            if not has_replies:
                recorder.group = None
        if method is not None:
            is_call.setdefault(key, []).append(method == "tools/call")
        elif is_call.get(key) and is_call[key].pop():
            result, error = message.get("result"), message.get("error")
            failed = error is not None or (isinstance(result, dict) and result.get("isError"))
            if isinstance(error, dict):
                error = error.get("message", error)
            recorder.result(key, result if error is None else error, failed)

    read_each(messages, read_rpc, recorder)
    topics = {str(item["method"]).partition("/")[0] for item in messages if "method" in item}
    if not recorder.calls and not (topics and topics <= _MCP_TOPICS):
        raise ShapeError("this is JSON-RPC, but does not hold the requests of an MCP session.")


def is_chunk(item: Item) -> bool:
    choices = item.get("choices")
    return item.get("object") == "chat.completion.chunk" or (
        isinstance(choices, list) and any(isinstance(c, dict) and "delta" in c for c in choices)
    )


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
