"""Lists of messages and items, request and response bodies, and logs of those."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from evalsmith.base.json_values import json_equal
from evalsmith.logs.logs import Stream, is_chunk
from evalsmith.logs.messages import (
    is_langchain,
    read_langchain,
    read_message,
    read_plain_call,
)
from evalsmith.logs.parts import (
    holds_arguments,
    read_known_part,
    read_tool_call,
    refuse_unread_calls,
    unread_calls,
)
from evalsmith.logs.trace import (
    Call,
    Item,
    NoAnswerError,
    Reader,
    Recorder,
    ShapeError,
    first,
    member,
    not_understood,
    read_each,
)
from evalsmith.text import quote

_STOPPED_TO_CALL = ("tool_calls", "function_call", "tool_use")
# Keys of a body that name tools without calling them. `function_call` forces one, in a request.
_NOT_CALLS = ("tools", "functions", "function_call")


def read_items(items: list[Any], recorder: Recorder) -> None:
    """A list that may mix messages, flat items, whole bodies and the chunks of a stream."""
    if all(type(item) is dict and "role" in item for item in items):
        read_each(items, read_message, recorder)
        if not recorder.calls:
            read_each(items, lambda message, _: _refuse_lost_call(message), recorder)
        return
    stream = Stream()

    def read(item: Item, recorder: Recorder) -> None:
        if "role" not in item and is_chunk(item):
            stream.read_chunk(item, recorder)
        else:
            stream.finish(recorder)
            _read_item(item, recorder)

    read_each(items, read, recorder)
    stream.finish(recorder)


def _read_item(item: Item, recorder: Recorder) -> None:
    if "role" in item:
        read_message(item, recorder)
        return
    read = next((read for fits, read in _SHAPES if fits(item)), None)
    if read:
        read(item, recorder)
    elif not read_known_part(item, recorder):
        if "type" in item or not holds_arguments(item):
            raise not_understood(item)
        read_plain_call(item, recorder)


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
            replay = Recorder()
            read_each(body[history], _read_item, replay, history)
            _continue_with(replay, recorder)
        else:
            read_each(body[history], _read_item, recorder, history)
    before = len(recorder.calls)
    for key in _reply_keys(body):
        recorder.group = None
        _REPLIES[key](body[key], recorder, key)
    recorder.group = None
    if len(recorder.calls) == before:
        _refuse_lost_call(body)
        if not (history and recorder.calls):
            _refuse_calls_elsewhere(body, body.keys() - {history, *_REPLIES})


def _refuse_calls_elsewhere(body: Item, unread: set[str]) -> None:
    """A body without calls is believed only if none of its other keys has any."""
    keys = {key for key in unread if key not in _NOT_CALLS and not key.startswith("expected")}
    refuse_unread_calls(body, keys)
    for key in sorted(keys):
        trial = Recorder()
        if isinstance(body[key], list):
            with suppress(ShapeError):
                read_items(body[key], trial)
        if trial.calls:
            raise unread_calls(key)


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
        readings.append(Recorder())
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
        if isinstance(value, dict):
            _read_item(value, recorder)
        else:
            read_items(value, recorder)
    except ShapeError as error:
        error.path = (key, *error.path)
        raise


# Where a body keeps what follows its history, in the order in which they are read.
_REPLIES: dict[str, Callable[[Any, Recorder, str], None]] = {
    "request": _read_nested,
    "response": _read_nested,
    "choices": _read_alternatives,
    "candidates": _read_alternatives,
    "output": _read_nested,
    "message": _read_nested,
}

# Objects without a `role`. The first test that holds decides.
_SHAPES: tuple[tuple[Callable[[Item], bool], Reader], ...] = (
    (lambda item: "tool" in item and ("args" in item or "messages" not in item), read_plain_call),
    (is_langchain, read_langchain),
    (_is_body, _read_body),
    (lambda item: "type" not in item and "function" in item, read_tool_call),
    (
        lambda item: "tool_calls" in item or "parts" in item,
        lambda item, recorder: read_message(item | {"role": "assistant"}, recorder),
    ),
)
