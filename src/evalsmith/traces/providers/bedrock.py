"""The content blocks of Bedrock's Converse API, which Strands uses too."""

import re

from evalsmith.traces.recorder import Recorder
from evalsmith.traces.shapes import Format, Item, Shape, objects_in, refusal, shapes, skip

_ANSWER_RECEIPT = re.compile(r"Successfully validated \S+ structured output")


def _call(body: Item, recorder: Recorder) -> None:
    call = recorder.call(body.get("name"), body.get("input"), body.get("toolUseId"))
    call.hosted = body.get("type") == "server_tool_use"


def _result(body: Item, recorder: Recorder) -> None:
    failed = body.get("status") == "error"
    call = recorder.result(body.get("toolUseId"), body.get("content"), failed)
    if call and is_answer_receipt(call.result):
        recorder.answer_with(call, call.args)


def is_answer_receipt(result: object) -> bool:
    """Whether this is what Strands sends back for a call that was a structured answer."""
    return any(_ANSWER_RECEIPT.fullmatch(str(block.get("text"))) for block in objects_in(result))


def _cited_text(body: Item, recorder: Recorder) -> None:
    for block in objects_in(body.get("content")):
        recorder.say(block.get("text"))


_refuse_events = refusal("the events of a Bedrock stream", "Give the whole messages")

FORMAT = Format(
    keys={
        "toolUse": _call,
        "toolResult": _result,
        "citationsContent": _cited_text,
        "toolAddition": skip,
        "toolRemoval": skip,
    },
    items=shapes(Shape("messageStart", _refuse_events)),
)
