"""Calls and results that stand as a block of a message, or as a flat item of a list."""

import re
from collections.abc import Callable

from evalsmith.logs.trace import (
    UNFINISHED,
    Item,
    Reader,
    Recorder,
    ShapeError,
    first,
    member,
    not_understood,
)
from evalsmith.text import quote

_SOUNDS_LIKE_A_CALL = re.compile("tool|call|function", re.IGNORECASE)
_NOT_A_CALL = re.compile(
    r"(input_|output_)?(text|image|image_url|audio|file|document|refusal)|(redacted_)?thinking"
    r"|reasoning|thought|compaction|user_input|model_output|mcp_list_tools|tool_search_output"
    r"|(mcp_approval_|tool-approval-)(request|response)|data-.*"
)
_HOSTED_RESULTS = ("output", "outputs", "result", "results")
_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "error", "container_id", *_HOSTED_RESULTS}
_VERCEL_ERRORS = ("error-text", "error-json", "execution-denied", "output-error", "output-denied")


def _skip(part: Item, recorder: Recorder) -> None:
    pass


def _end_turn(part: Item, recorder: Recorder) -> None:
    recorder.group = None


def _named_call(part: Item, recorder: Recorder) -> None:
    """OpenAI Responses, Anthropic, LangChain and OpenTelemetry differ only in their keys."""
    args = first(part, "arguments", "input", "args")
    call = recorder.call(part.get("name"), args, first(part, "call_id", "id"))
    call.hosted = str(part.get("type")).startswith(("server_", "mcp_"))


def read_tool_call(entry: Item, recorder: Recorder) -> None:
    """An entry of a message's `tool_calls`."""
    function = entry.get("function")
    if type(function) is dict:
        if "parameters" in function and "arguments" not in function:
            raise ShapeError("this is a tool's definition, not a call. Give the conversation.")
        recorder.call(function.get("name"), function.get("arguments"), entry.get("id"))
    elif entry.get("custom") is not None:
        _custom_call(member(entry, "custom") | {"call_id": entry.get("id")}, recorder)
    else:
        _named_call(entry, recorder)


def _custom_call(part: Item, recorder: Recorder) -> None:
    recorder.call(part.get("name"), {"input": part.get("input")}, part.get("call_id"))


def _unfinished_call(part: Item, recorder: Recorder) -> None:
    call = recorder.call(part.get("name"), part.get("partial_json"), part.get("id"))
    call.unreadable = UNFINISHED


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


def _result(part: Item, recorder: Recorder) -> None:
    value = first(part, "content", "output", "result", "response")
    # Anthropic's hosted tools report a failure by the type of their content.
    hosted_error = isinstance(value, dict) and str(value.get("type")).endswith("_result_error")
    failed = part.get("is_error") or hosted_error or part.get("status") in ("failed", "error")
    recorder.result(first(part, "tool_use_id", "tool_call_id", "call_id", "id"), value, failed)


def _vercel_call(part: Item, recorder: Recorder) -> None:
    recorder.call(part.get("toolName"), first(part, "input", "args"), part.get("toolCallId"))


def _vercel_result(part: Item, recorder: Recorder) -> None:
    value = first(part, "output", "result", "error")
    failed = part.get("isError") or part["type"] == "tool-error"
    if isinstance(value, dict) and value.get("type") in ("text", "json", *_VERCEL_ERRORS):
        value, failed = value.get("value", value), failed or value["type"] in _VERCEL_ERRORS
    recorder.result(part.get("toolCallId"), value, failed)


def read_vercel_ui_call(part: Item, recorder: Recorder) -> None:
    """A part of a UI message holds both the call and its result."""
    if "toolInvocation" in part:
        part = member(part, "toolInvocation")
    tool = part.get("toolName") or str(part.get("type", "")).removeprefix("tool-")
    call = recorder.call(tool, first(part, "input", "args", "rawInput"), part.get("toolCallId"))
    state = part.get("state")
    if state in ("input-streaming", "partial-call"):
        call.unreadable = UNFINISHED
    elif state in ("output-available", "result", *_VERCEL_ERRORS):
        call.settle(first(part, "errorText", "output", "result"), state in _VERCEL_ERRORS)


def _gemini_call(body: Item, recorder: Recorder) -> None:
    args = first(body, "args", "arguments")
    recorder.call(body.get("name"), {} if args is None else args, body.get("id"))


def _gemini_hosted_call(body: Item, recorder: Recorder) -> None:
    tool = str(first(body, "toolType", "tool_type") or "").lower()
    recorder.call(tool, body.get("args") or {}, body.get("id")).hosted = True


def _gemini_result(body: Item, recorder: Recorder) -> None:
    recorder.result(body.get("id"), body.get("response"), tool=body.get("name"))


def _gemini_code(body: Item, recorder: Recorder) -> None:
    args = {key: body[key] for key in ("language", "code") if key in body}
    recorder.call("code_execution", args, body.get("id")).hosted = True


def _gemini_code_result(body: Item, recorder: Recorder) -> None:
    failed = body.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
    recorder.result(body.get("id"), body.get("output"), failed, "code_execution")


def _bedrock_call(body: Item, recorder: Recorder) -> None:
    call = recorder.call(body.get("name"), body.get("input"), body.get("toolUseId"))
    call.hosted = body.get("type") == "server_tool_use"


def _bedrock_result(body: Item, recorder: Recorder) -> None:
    recorder.result(body.get("toolUseId"), body.get("content"), body.get("status") == "error")


_BY_TYPE: dict[str, Reader] = {
    "text": _skip,
    "function": read_tool_call,
    "custom": read_tool_call,
    "function_call": _named_call,
    "custom_tool_call": _custom_call,
    "tool_use": _named_call,
    "server_tool_use": _named_call,
    "mcp_tool_use": _named_call,
    "incomplete_tool_use": _unfinished_call,
    "incomplete_server_tool_use": _unfinished_call,
    "incomplete_mcp_tool_use": _unfinished_call,
    "tool_call": _named_call,
    "invalid_tool_call": _named_call,
    "server_tool_call": _named_call,
    "tool_call_response": _result,
    "tool-call": _vercel_call,
    "tool-result": _vercel_result,
    "tool-error": _vercel_result,
    "tool-invocation": read_vercel_ui_call,
    "dynamic-tool": read_vercel_ui_call,
    "step-start": _end_turn,
}

# Types that form a family. The first test that holds decides.
_BY_FAMILY: tuple[tuple[Callable[[str, Item], object], Reader], ...] = (
    (lambda kind, _: _NOT_A_CALL.fullmatch(kind), _skip),
    (lambda kind, part: kind.startswith("tool-") and "toolCallId" in part, read_vercel_ui_call),
    (lambda kind, _: kind.endswith("_call"), _hosted_call),
    (lambda kind, _: kind != "search_result" and kind.endswith(("_output", "_result")), _result),
)

# Gemini and Bedrock tell parts apart by key. Gemini's Python SDK writes them in snake_case.
_BY_KEY: dict[str, Reader] = {
    "functionCall": _gemini_call,
    "function_call": _gemini_call,
    "functionResponse": _gemini_result,
    "function_response": _gemini_result,
    "toolCall": _gemini_hosted_call,
    "tool_call": _gemini_hosted_call,
    "toolResponse": _gemini_result,
    "tool_response": _gemini_result,
    "executableCode": _gemini_code,
    "executable_code": _gemini_code,
    "codeExecutionResult": _gemini_code_result,
    "code_execution_result": _gemini_code_result,
    "toolUse": _bedrock_call,
    "toolResult": _bedrock_result,
}


def read_known_part(part: Item, recorder: Recorder) -> bool:
    """Whether `part` was understood."""
    kind = part.get("type")
    if isinstance(kind, str):
        read = _BY_TYPE.get(kind) or next((r for fits, r in _BY_FAMILY if fits(kind, part)), None)
        if read:
            read(part, recorder)
            return True
    keys = [key for key, value in part.items() if value is not None]
    held = [key for key in keys if key in _BY_KEY]
    for key in held:
        _BY_KEY[key](member(part, key), recorder)
    return bool(held) or keys == ["text"]


def read_block(part: Item, recorder: Recorder) -> None:
    """Providers keep adding kinds of content. Only one that might be a call is refused."""
    if not read_known_part(part, recorder):
        names = [str(part.get("type")), *(key for key, value in part.items() if value)]
        if _SOUNDS_LIKE_A_CALL.search(" ".join(names)) or holds_arguments(part):
            raise not_understood(part)


def holds_arguments(item: Item) -> bool:
    return "name" in item and not item.keys().isdisjoint(("args", "arguments", "input"))


_HOLDS_CALLS = re.compile(
    r"(tool|function).?(call|use|invocation|request)|^(calls|actions)$|steps$", re.IGNORECASE
)


def refuse_unread_calls(item: Item, keys: set[str]) -> None:
    """Stop at any of `keys` that seems to hold calls, which would otherwise count as none."""
    for key in sorted(keys):
        if item[key] and isinstance(item[key], list | dict) and _HOLDS_CALLS.search(key):
            raise unread_calls(key)


def unread_calls(key: str) -> ShapeError:
    return ShapeError(
        f"{quote(key)} seems to hold tool calls, in a place where evalsmith does not read them. "
        "Give a list of {tool, args}, or see docs/traces.md."
    )
