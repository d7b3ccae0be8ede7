"""What all providers share: messages, their parts, and the bodies that hold them."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from evalsmith.base.json_values import json_equal
from evalsmith.logs.trace import (
    Call,
    Format,
    Item,
    NoAnswerError,
    Recorder,
    ShapeError,
    first,
    member,
    read_each,
    refuse,
)
from evalsmith.text import quote

T = TypeVar("T")

_SPEAKERS = ("assistant", "user", "system", "developer", "model", "ai", "human")
_USUAL_KEYS = frozenset(("role", "content", "tool_calls"))
_READ_KEYS = _USUAL_KEYS | {"invalid_tool_calls", "function_call", "toolInvocations"}
_CONTENT_KEYS = ("content", "parts", "audio")
_ARGUMENT_KEYS = ("args", "arguments", "input", "tool_input", "parameters", "params", "kwargs")
# Blocks that LangChain also lists under `tool_calls`.
_COPIES = ("tool_use", "function_call", "custom_tool_call", "tool_call", "invalid_tool_call")
_SOUNDS_LIKE_A_CALL = re.compile("tool|call|function|executable", re.IGNORECASE)
_NOT_A_CALL = re.compile(
    r"(input_|output_)?(text|image|image_url|audio|file|document|refusal)|(redacted_)?thinking"
    r"|reasoning|thought|compaction|user_input|model_output|mcp_list_tools|tool_search_output"
    r"|(mcp_approval_|tool-approval-)(request|response)|search_result|data-.*"
)
_HOLDS_CALLS = re.compile(
    r"(tool|function).?(call|use|invocation|request)|^(calls|actions)$|steps$", re.IGNORECASE
)
_STOPPED_TO_CALL = ("tool_calls", "function_call", "tool_use")
# Keys of a body that name tools without calling them. `function_call` forces one, in a request.
_NOT_CALLS = ("tools", "functions", "function_call")
# Where a body keeps what follows its history, in the order in which they are read.
_REPLIES = ("request", "response", "choices", "candidates", "output", "message")


def read_items(items: list[Any], recorder: Recorder) -> None:
    """A list that may mix messages, flat parts and whole bodies, or else is a log of events."""
    if all(type(item) is dict and "role" in item for item in items):
        read_each(items, read_message, recorder)
        if not recorder.calls:
            read_each(items, lambda message, _: _refuse_lost_call(message), recorder)
    elif read := claimant(recorder.format.logs, items):
        read(items, recorder)
    else:
        read_each(items, read_item, recorder)


def claimant(table: dict[Callable[[Item], bool], T], items: list[Any]) -> T | None:
    """The one reader whose test an item passes. The table's order plays no part."""
    objects = [item for item in items if type(item) is dict and "role" not in item]
    readers = [read for fits, read in table.items() if any(map(fits, objects))]
    if len(readers) > 1:
        raise ShapeError("fits several trace formats. Name one, as in {path: ..., format: mcp}.")
    return readers[0] if readers else None


def read_item(item: Item, recorder: Recorder) -> None:
    if "role" in item:
        read_message(item, recorder)
    elif read := claimant(recorder.format.items, [item]):
        read(item, recorder)
    elif _is_body(item):
        _read_body(item, recorder)
    elif "type" not in item and "function" in item:
        recorder.format.parts.get("function", refuse)(item, recorder)
    elif "tool_calls" in item or "parts" in item:
        read_message(item | {"role": "assistant"}, recorder)
    elif not _read_part(item, recorder):
        if "type" in item or not holds_arguments(item):
            refuse(item)
        _read_plain_call(item, recorder)


def read_message(message: Item, recorder: Recorder, group: int | None = None) -> None:
    """Its calls are one turn: a new one, or the one numbered `group`."""
    recorder.group = group
    role, content = message.get("role"), message.get("content")
    if role == "tool" or role == "function":
        if "tool_call_id" in message or ("parts" not in message and not _holds_results(content)):
            if "tool_call_id" not in message and _is_itself_a_call(message):
                refuse(message)
            failed = message.get("status") == "error" or message.get("is_error")
            recorder.result(message.get("tool_call_id"), content, failed, message.get("name"))
            return
    elif role not in _SPEAKERS:
        raise ShapeError(f"the role {quote(role)} is unknown. Use user, assistant, tool or system.")
    read_listed = recorder.format.parts.get("function", refuse)
    before, listed = len(recorder.calls), message.get("tool_calls")
    if content is not None and type(content) is not str:
        _read_blocks(message, "content", recorder)
    if listed:
        read_each(listed, read_listed, recorder, "tool_calls")
    if not message.keys() <= _USUAL_KEYS:
        _read_other_keys(message, recorder, before)
    recorder.group = None


def _holds_results(content: object) -> bool:
    return isinstance(content, list) and any(
        isinstance(part, dict) and str(part.get("type")).startswith(("tool-", "tool_result"))
        for part in content
    )


def _read_blocks(message: Item, key: str, recorder: Recorder) -> None:
    blocks = message[key]
    blocks = [blocks] if isinstance(blocks, dict | str) else blocks
    if isinstance(blocks, list):
        blocks = [{} if isinstance(b, str) or _is_copy(b, message) else b for b in blocks]
    read_each(blocks, _read_block, recorder, key)


def _is_copy(block: object, message: Item) -> bool:
    """Whether it is a call to a tool that the message also lists."""
    if not isinstance(block, dict) or block.get("type") not in _COPIES:
        return False
    lists = (message.get("tool_calls"), message.get("invalid_tool_calls"))
    entries = [e for held in lists if isinstance(held, list) for e in held if isinstance(e, dict)]
    named = (first(entry, "function", "custom") or entry for entry in entries)
    return any(isinstance(e, dict) and e.get("name") == block.get("name") for e in named)


def _read_other_keys(message: Item, recorder: Recorder, before: int) -> None:
    read_listed = recorder.format.parts.get("function", refuse)
    if message.get("parts") is not None:
        _read_blocks(message, "parts", recorder)
    if message.get("invalid_tool_calls"):
        read_each(message["invalid_tool_calls"], read_listed, recorder, "invalid_tool_calls")
    if len(recorder.calls) > before:
        return
    # These are older spellings, which may sit beside the newer one as a copy.
    if message.get("function_call"):
        read_listed({"function": member(message, "function_call")}, recorder)
    elif message.get("toolInvocations"):
        read = recorder.format.parts.get("tool-invocation", refuse)
        read_each(message["toolInvocations"], read, recorder, "toolInvocations")
    elif message.get("additional_kwargs"):
        read_message(member(message, "additional_kwargs") | {"role": "ai", "content": ""}, recorder)
    if len(recorder.calls) == before:
        _refuse_unread_calls(message, message.keys() - _READ_KEYS)
        nests = any(value and isinstance(value, list | dict) for value in message.values())
        if _is_itself_a_call(message) or (nests and message.keys().isdisjoint(_CONTENT_KEYS)):
            refuse(message)


def _is_itself_a_call(message: Item) -> bool:
    """Home-made logs give a role to what is really a call."""
    names_tool = any(message.get(key) for key in ("tool", "tool_name", "toolName", "function"))
    has_arguments = not message.keys().isdisjoint(_ARGUMENT_KEYS)
    return holds_arguments(message) or (names_tool and (has_arguments or message["role"] != "tool"))


def _read_part(part: Item, recorder: Recorder) -> bool:
    """Whether `part` was understood."""
    kind, parts = part.get("type"), recorder.format.parts
    if isinstance(kind, str):
        if _NOT_A_CALL.fullmatch(kind):
            return True
        prefix, suffix = kind.partition("-")[0], kind.rpartition("_")[2]
        if read := parts.get(kind) or parts.get(f"{prefix}-*") or parts.get(f"*_{suffix}"):
            read(part, recorder)
            return True
    keys = [key for key, value in part.items() if value is not None]
    held = [key for key in keys if key in recorder.format.keys]
    for key in held:
        recorder.format.keys[key](member(part, key), recorder)
    return bool(held) or keys == ["text"]


def _read_block(part: Item, recorder: Recorder) -> None:
    """Providers keep adding kinds of content. Only one that might be a call is refused."""
    if not _read_part(part, recorder):
        names = [str(part.get("type")), *(key for key, value in part.items() if value)]
        if _SOUNDS_LIKE_A_CALL.search(" ".join(names)) or holds_arguments(part):
            refuse(part)


def read_call(part: Item, recorder: Recorder) -> None:
    """OpenAI Responses, Anthropic, LangChain and OpenTelemetry differ only in their keys."""
    args = first(part, "arguments", "input", "args")
    call = recorder.call(part.get("name"), args, first(part, "call_id", "id"))
    call.hosted = str(part.get("type")).startswith(("server_", "mcp_"))


def read_result(part: Item, recorder: Recorder) -> None:
    value = first(part, "content", "output", "result", "response")
    # Anthropic's hosted tools report a failure by the type of their content.
    hosted_error = isinstance(value, dict) and str(value.get("type")).endswith("_result_error")
    failed = part.get("is_error") or hosted_error or part.get("status") in ("failed", "error")
    recorder.result(first(part, "tool_use_id", "tool_call_id", "call_id", "id"), value, failed)


def _read_plain_call(item: Item, recorder: Recorder) -> None:
    """`{tool, args}`, which may also give `group`, `result` and `failed`."""
    args = first(item, *_ARGUMENT_KEYS)
    if args is None and "args" not in item:
        # No arguments, unless they might be under a key that is not read.
        elsewhere = any(isinstance(item[key], dict) for key in item.keys() - {"result"})
        args = None if elsewhere else {}
    recorder.group = recorder.group_named(item.get("group"))
    call = recorder.call(item.get("tool", item.get("name")), args)
    recorder.group = None
    failed = any(item.get(key) is True for key in ("failed", "is_error", "isError"))
    if failed or not item.keys().isdisjoint(("result", "output", "error", "failed")):
        call.settle(first(item, "result", "output", "error"), failed or item.get("error"))


def holds_arguments(item: Item) -> bool:
    return "name" in item and not item.keys().isdisjoint(("args", "arguments", "input"))


def _refuse_unread_calls(item: Item, keys: set[str]) -> None:
    """Stop at any of `keys` that seems to hold calls, which would otherwise count as none."""
    for key in sorted(keys):
        if item[key] and isinstance(item[key], list | dict) and _HOLDS_CALLS.search(key):
            raise _unread_calls(key)


def _unread_calls(key: str) -> ShapeError:
    return ShapeError(
        f"{quote(key)} seems to hold tool calls, in a place where evalsmith does not read them. "
        "Give a list of {tool, args}, or see docs/traces.md."
    )


def _history_key(body: Item) -> str | None:
    return next((k for k in ("messages", "contents", "input") if type(body.get(k)) is list), None)


def _is_body(item: Item) -> bool:
    if item.get("type") not in (None, "response") or holds_arguments(item):
        return False
    is_bare_prompt = "model" in item and isinstance(first(item, "input", "contents"), str)
    return bool(_history_key(item) or _reply_keys(item) or is_bare_prompt)


def _reply_keys(body: Item) -> list[str]:
    return [key for key in _REPLIES if isinstance(body.get(key), list | dict)]


def _read_body(body: Item, recorder: Recorder) -> None:
    """A request, a response, or a log record that holds both."""
    if body.get("error") and not _history_key(body):
        raise NoAnswerError(f"the request failed: {quote(body['error'], 100)}.")
    recorder.group = None
    if history := _history_key(body):
        if recorder.calls and not first(body, "previous_response_id", "conversation"):
            replay = Recorder(recorder.format)
            read_each(body[history], read_item, replay, history)
            _continue_with(replay, recorder)
        else:
            read_each(body[history], read_item, recorder, history)
    before = len(recorder.calls)
    for key in _reply_keys(body):
        recorder.group = None
        read = _read_alternatives if key in ("choices", "candidates") else _read_nested
        read(body[key], recorder, key)
    recorder.group = None
    if len(recorder.calls) == before:
        _refuse_lost_call(body)
        if not (history and recorder.calls):
            _refuse_calls_elsewhere(body, body.keys() - {history, *_REPLIES}, recorder)


def _refuse_calls_elsewhere(body: Item, unread: set[str], recorder: Recorder) -> None:
    """A body without calls is believed only if none of its other keys has any."""
    keys = {key for key in unread if key not in _NOT_CALLS and not key.startswith("expected")}
    _refuse_unread_calls(body, keys)
    for key in sorted(keys):
        trial = Recorder(recorder.format)
        if isinstance(body[key], list):
            with suppress(ShapeError):
                read_items(body[key], trial)
        if trial.calls:
            raise _unread_calls(key)


def _continue_with(replay: Recorder, recorder: Recorder) -> None:
    """A later request repeats the conversation so far. Count only what it adds."""
    repeated = 0
    for known in recorder.calls:
        again = replay.calls[repeated] if repeated < len(replay.calls) else None
        if again and _is_repeat(known, again):
            repeated += 1
            if again.answered and not known.answered:
                known.settle(again.result, again.failed)
        elif not known.hosted:
            raise ShapeError(
                f"this request does not repeat the earlier call to {quote(known.tool)}, so the "
                "log holds several conversations or a shortened one. Give one whole "
                "conversation, or only the responses."
            )
    recorder.adopt(replay.calls[repeated:])
    recorder.warnings |= replay.warnings


def _is_repeat(known: Call, again: Call) -> bool:
    if known.tool != again.tool or (known.id and again.id and known.id != again.id):
        return False
    return bool(known.hosted or known.unreadable or json_equal(known.args, again.args))


def _refuse_lost_call(reply: Item) -> None:
    if first(reply, "finish_reason", "stopReason", "stop_reason") in _STOPPED_TO_CALL:
        raise ShapeError("the model stopped to call a tool, but the call is not in the log.")


def _read_alternatives(choices: Any, recorder: Recorder, key: str) -> None:
    """OpenAI's `choices` and Gemini's `candidates` are alternatives, not a sequence."""
    readings: list[Recorder] = []

    def read(choice: Item, _: Recorder) -> None:
        field = "message" if key == "choices" else "content"
        why = first(choice, "finishReason", "finish_reason")
        if (choice.get(field) is None and why) or why == "MALFORMED_FUNCTION_CALL":
            raise NoAnswerError(f"the model gave no message ({quote(why)}).")
        readings.append(Recorder(recorder.format))
        read_message(member(choice, field) | {"role": "assistant"}, readings[-1])
        if not readings[-1].calls:
            _refuse_lost_call(choice)

    read_each(choices, read, recorder, key)
    if not readings:
        raise NoAnswerError(f"the response has no {key}.")
    made = [[[call.tool, call.args] for call in reading.calls] for reading in readings]
    if not all(json_equal(made[0], other) for other in made[1:]):
        raise ShapeError(
            f"the response has {len(made)} {key} that make different calls. Keep the one that "
            "the agent used, or give each as a trial of a case."
        )
    recorder.adopt(readings[0].calls)


def _read_nested(value: Any, recorder: Recorder, key: str) -> None:
    try:
        (read_item if isinstance(value, dict) else read_items)(value, recorder)
    except ShapeError as error:
        error.path = (key, *error.path)
        raise


PLAIN = Format(
    items={lambda i: "tool" in i and ("args" in i or "messages" not in i): _read_plain_call}
)
