"""LlamaIndex's chat messages, and what its agents return and stream."""

import re

from evalsmith.traces.builder import TraceBuilder
from evalsmith.traces.messages import read_message
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    ShapeError,
    as_object,
    member,
    objects_in,
    read_each,
    refusal,
    shapes,
)
from evalsmith.traces.trace import answer_text

_REACT_STEP = re.compile(r"^Action: .*\nAction Input: ", re.MULTILINE)


def _as_usual(message: Item) -> Item:
    blocks = message["blocks"]
    content = list(map(_as_part, blocks)) if isinstance(blocks, list) else blocks
    usual = {key: value for key, value in message.items() if key != "blocks"} | {"content": content}
    if message.get("role") == "assistant" and _REACT_STEP.search(_text_in(blocks)):
        raise ShapeError(
            "holds the memory of a LlamaIndex ReActAgent, which has its calls only as text. Give "
            "the agent's result."
        )
    if message.get("role") in ("tool", "function"):
        call_id = as_object(message.get("additional_kwargs")).get("tool_call_id")
        usual |= {"tool_call_id": call_id, "content": _text_in(blocks)}
    return usual


def _as_part(block: object) -> object:
    if not isinstance(block, dict) or "block_type" not in block:
        return block
    if block["block_type"] != "tool_call":
        return {"type": block["block_type"], "text": block.get("text")}
    call = {"name": block.get("tool_name"), "args": block.get("tool_kwargs") or {}}
    return {"type": "tool_call", "id": block.get("tool_call_id"), **call}


def _text_in(blocks: object) -> str:
    return "\n".join(b["text"] for b in objects_in(blocks) if isinstance(b.get("text"), str))


def _read_call(selection: Item, builder: TraceBuilder) -> None:
    """The result lists its calls without saying which were parallel."""
    builder.call(selection.get("tool_name"), selection.get("tool_kwargs"), selection.get("tool_id"))
    builder.group = None
    _read_result(selection, builder)


def _read_result(selection: Item, builder: TraceBuilder) -> None:
    if output := as_object(selection.get("tool_output")):
        builder.result(selection.get("tool_id"), text_of(output), output.get("is_error"))


def text_of(tool_output: Item) -> object:
    return tool_output.get("content") or _text_in(tool_output.get("blocks"))


def _read_output(output: Item, builder: TraceBuilder) -> None:
    read_each(output.get("tool_calls") or [], _read_call, builder, "tool_calls")
    reply = TraceBuilder(builder.format)
    read_message(member(output, "response"), reply)
    builder.begin_reply()
    builder.answer = reply.answer
    if output.get("structured_response") is not None:
        builder.answer = answer_text(output["structured_response"])


def _is_output(item: Item) -> bool:
    return isinstance(item.get("response"), dict)


_refuse_events = refusal(
    "the events of a LlamaIndex workflow", "Give the result of `await handler`"
)

FORMAT = LogFormat(
    spellings={"blocks": _as_usual},
    items=shapes(Shape("current_agent_name", _read_output, _is_output)),
    logs=shapes(
        Shape("current_agent_name", _refuse_events, lambda item: not _is_output(item)),
        Shape("tool_kwargs", _refuse_events, lambda item: "tool_id" in item),
    ),
)
