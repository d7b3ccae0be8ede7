"""The parts of the Vercel AI SDK's model messages and UI messages."""

from evalsmith.logs.trace import UNFINISHED, Format, Item, Recorder, first, member, refuse

_ERRORS = ("error-text", "error-json", "execution-denied", "output-error", "output-denied")


def _end_turn(part: Item, recorder: Recorder) -> None:
    recorder.group = None


def _call(part: Item, recorder: Recorder) -> None:
    recorder.call(part.get("toolName"), first(part, "input", "args"), part.get("toolCallId"))


def _result(part: Item, recorder: Recorder) -> None:
    value = first(part, "output", "result", "error")
    failed = part.get("isError") or part["type"] == "tool-error"
    if isinstance(value, dict) and value.get("type") in ("text", "json", *_ERRORS):
        value, failed = value.get("value", value), failed or value["type"] in _ERRORS
    recorder.result(part.get("toolCallId"), value, failed)


def _ui_call(part: Item, recorder: Recorder) -> None:
    """A part of a UI message holds both the call and its result."""
    if "toolInvocation" in part:
        part = member(part, "toolInvocation")
    if "toolName" not in part and "toolCallId" not in part:
        refuse(part)
    tool = part.get("toolName") or str(part.get("type", "")).removeprefix("tool-")
    call = recorder.call(tool, first(part, "input", "args", "rawInput"), part.get("toolCallId"))
    state = part.get("state")
    if state in ("input-streaming", "partial-call"):
        call.unreadable = UNFINISHED
    elif state in ("output-available", "result", *_ERRORS):
        call.settle(first(part, "errorText", "output", "result"), state in _ERRORS)


FORMAT = Format(
    parts={"tool-call": _call, "tool-result": _result, "tool-error": _result}
    | dict.fromkeys(("tool-*", "tool-invocation", "dynamic-tool"), _ui_call)
    | {"step-start": _end_turn}
)
