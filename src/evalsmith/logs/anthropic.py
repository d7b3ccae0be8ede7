"""Anthropic's content blocks, and Claude Code's transcripts of them."""

from typing import Any

from evalsmith.logs.messages import holds_arguments, read_call, read_message, read_result
from evalsmith.logs.trace import (
    UNFINISHED,
    Format,
    Item,
    Recorder,
    first,
    member,
    read_each,
    refuse,
)

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")


def _unfinished_call(part: Item, recorder: Recorder) -> None:
    call = recorder.call(part.get("name"), part.get("partial_json"), part.get("id"))
    call.unreadable = UNFINISHED


def _is_transcript_line(item: Item) -> bool:
    return item.get("type") in ("assistant", "user") and isinstance(item.get("message"), dict)


def _read_transcript(lines: list[Any], recorder: Recorder) -> None:
    """Claude Code writes a line per block, so the calls of one turn share `message.id`."""
    seen: set[str] = set()

    def read_line(line: Item, recorder: Recorder) -> None:
        is_turn = line.get("type") in ("assistant", "user")
        is_foreign = not is_turn and first(line, "role", "tool", "function", "tool_calls")
        if "type" not in line or holds_arguments(line) or is_foreign:
            refuse(line)
        uuid = str(line.get("uuid") or "")
        if not is_turn or uuid in seen:
            return
        if uuid:
            seen.add(uuid)
        message = {"role": line["type"]} | member(line, "message")
        read_message(message, recorder, recorder.group_named(message.get("id")))

    read_each(lines, read_line, recorder)


FORMAT = Format(
    parts=dict.fromkeys(_CALLS, read_call)
    | {f"incomplete_{kind}": _unfinished_call for kind in _CALLS}
    | {"*_result": read_result}
)
TRANSCRIPT = Format(logs={_is_transcript_line: _read_transcript})
