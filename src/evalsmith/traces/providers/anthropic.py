"""The content blocks of Anthropic's Messages API."""

from evalsmith.traces.messages import read_call, read_result
from evalsmith.traces.recorder import Recorder
from evalsmith.traces.shapes import Format, Item, Shape, refusal, shapes, skip
from evalsmith.traces.trace import UNFINISHED

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_NOT_CALLS = ("tool_addition", "tool_removal", "mcp_tool_listing", "container_upload", "fallback")
_STREAM_EVENTS = ("message_start", "content_block_start", "content_block_delta", "message_delta")


def _unfinished_call(part: Item, recorder: Recorder) -> None:
    call = recorder.call(part.get("name"), part.get("partial_json"), part.get("id"))
    call.unreadable = UNFINISHED


def _with_unfinished_blocks(message: Item) -> Item:
    """A response keeps the block that it was cut off in apart from its content."""
    content, rest = message.get("content"), message["incomplete_content"]
    if not (isinstance(content, list) and rest):
        return message
    return message | {"content": [*content, *(rest if isinstance(rest, list) else [rest])]}


_refuse_events = refusal("the events of an Anthropic stream", "Give the final message")

FORMAT = Format(
    parts={
        "tool_result": read_result,
        "*_result": read_result,
        **dict.fromkeys(_CALLS, read_call),
        **{f"incomplete_{kind}": _unfinished_call for kind in _CALLS},
        **dict.fromkeys(_NOT_CALLS, skip),
    },
    spellings={"incomplete_content": _with_unfinished_blocks},
    items=shapes(Shape("type", _refuse_events, lambda item: item["type"] in _STREAM_EVENTS)),
)
