"""The Vercel AI SDK's model messages, UI messages and steps."""

from evalsmith.traces.builder import TraceBuilder
from evalsmith.traces.messages import read_message
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    as_object,
    first,
    member,
    objects_in,
    read_each,
    refuse,
    shapes,
    skip,
)
from evalsmith.traces.trace import UNFINISHED

_ERRORS = ("error-text", "error-json", "execution-denied", "output-error", "output-denied")


def _call(part: Item, builder: TraceBuilder) -> None:
    call = builder.call(part.get("toolName"), first(part, "input", "args"), part.get("toolCallId"))
    call.hosted = part.get("providerExecuted") is True


def _result(part: Item, builder: TraceBuilder) -> None:
    value = first(part, "output", "result", "error")
    failed = part.get("isError") or part["type"] == "tool-error"
    if isinstance(value, dict) and value.get("type") in ("text", "json", "content", *_ERRORS):
        value, failed = value.get("value", value), failed or value["type"] in _ERRORS
    builder.result(part.get("toolCallId"), value, failed, part.get("toolName"))


def _ui_call(part: Item, builder: TraceBuilder) -> None:
    """A part of a UI message holds both the call and its result."""
    if "toolInvocation" in part:
        part = member(part, "toolInvocation")
    if "toolName" not in part and "toolCallId" not in part:
        refuse(part)
    tool = part.get("toolName") or str(part.get("type", "")).removeprefix("tool-")
    call = builder.call(tool, first(part, "input", "args", "rawInput"), part.get("toolCallId"))
    state, approval = part.get("state"), as_object(part.get("approval"))
    if state in ("input-streaming", "partial-call"):
        call.unreadable = UNFINISHED
    elif approval.get("approved") is False:
        call.settle(approval.get("reason"), failed=True)
    elif state in ("output-available", "result", *_ERRORS) and not part.get("preliminary"):
        call.settle(first(part, "errorText", "output", "result"), state in _ERRORS)


def _start_step(part: Item, builder: TraceBuilder) -> None:
    builder.group = builder.answer = None


def _is_step(item: Item) -> bool:
    return isinstance(item.get("content"), list) and "finishReason" in item and "usage" in item


def _read_step(step: Item, builder: TraceBuilder) -> None:
    """A step's content holds the model's reply and then the tools' results."""
    reply = {key: step.get(key) for key in ("content", "usage", "finishReason")}
    read_message(reply | {"role": "assistant"}, builder)


def _read_steps(result: Item, builder: TraceBuilder) -> None:
    read_each(result["steps"], _read_step, builder, "steps")


FORMAT = LogFormat(
    parts={
        "tool-call": _call,
        "tool-result": _result,
        "tool-error": _result,
        "step-start": _start_step,
        **dict.fromkeys(("tool-*", "tool-invocation", "dynamic-tool"), _ui_call),
        **dict.fromkeys(("tool-approval-request", "tool-approval-response"), skip),
    },
    items=shapes(
        Shape("finishReason", _read_step, lambda item: _is_step(item) and "steps" not in item),
        Shape("steps", _read_steps, lambda item: any(map(_is_step, objects_in(item["steps"])))),
    ),
)
