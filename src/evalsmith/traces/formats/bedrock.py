"""The content blocks of Bedrock's Converse API, and the saved result of a Strands agent."""

import re

from evalsmith.traces.builder import TraceBuilder
from evalsmith.traces.messages import read_message
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    ShapeError,
    member,
    objects_in,
    shapes,
    skip,
)

_ANSWER_RECEIPT = re.compile(r"Successfully validated \S+ structured output")


def _call(body: Item, builder: TraceBuilder) -> None:
    call = builder.call(body.get("name"), body.get("input"), body.get("toolUseId"))
    call.hosted = body.get("type") == "server_tool_use"


def _result(body: Item, builder: TraceBuilder) -> None:
    failed = body.get("status") == "error"
    call = builder.result(body.get("toolUseId"), body.get("content"), failed)
    if call and is_answer_receipt(call.result):
        builder.answer_with(call, call.args)


def is_answer_receipt(result: object) -> bool:
    """Whether this is what Strands sends back for a call that was a structured answer."""
    return any(_ANSWER_RECEIPT.fullmatch(str(block.get("text"))) for block in objects_in(result))


def _cited_text(body: Item, builder: TraceBuilder) -> None:
    for block in objects_in(body.get("content")):
        builder.say(block.get("text"))


FORMAT = LogFormat(
    keys={
        "toolUse": _call,
        "toolResult": _result,
        "citationsContent": _cited_text,
        "toolAddition": skip,
        "toolRemoval": skip,
    },
)


def _read_last_message(result: Item, builder: TraceBuilder) -> None:
    if builder.needs_calls:
        raise ShapeError(
            "holds only the last message of a Strands run, without the earlier calls. Save "
            "agent.messages, or give the result itself."
        )
    read_message(member(result, "message") | {"stop_reason": result.get("stop_reason")}, builder)
    builder.meter.replies += 1
    builder.lose_calls("it is only the last message")


STRANDS = LogFormat(
    items=shapes(Shape("type", _read_last_message, lambda item: item["type"] == "agent_result"))
)
