"""Lists of messages and items, request and response bodies, and logs of those."""

from contextlib import suppress
from typing import Any

from evalsmith.base.json_values import json_equal
from evalsmith.text import quote
from evalsmith.traces.builder import TraceBuilder, failure
from evalsmith.traces.messages import (
    ARGUMENT_KEYS,
    USAGE_KEYS,
    read_grounding,
    read_message,
    read_part,
    read_stop,
    stop_reason,
)
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    ShapeError,
    as_object,
    first,
    holds_arguments,
    member,
    objects_in,
    read_each,
    read_under,
    reader_for,
    refuse,
    refuse_unread_calls,
    shapes,
    unread_calls,
)
from evalsmith.traces.trace import Call, answer_text
from evalsmith.traces.usage import amount, cost_in, tokens_in

HISTORY_KEYS = (
    *("messages", "contents", "input"),
    *("automatic_function_calling_history", "automaticFunctionCallingHistory"),
)
# Where a body keeps what follows its history, in the order in which they are read.
REPLY_KEYS = ("request", "response", "choices", "candidates", "output", "message")
# With one of these, a request leaves the earlier conversation on the provider's side.
_CHAINED = ("previous_response_id", "conversation")
# Keys of a body that name tools without calling them. `function_call` forces one, in a request.
_NOT_CALLS = ("tools", "functions", "function_call")
# A shape finds an item that is itself a list under this key.
TUPLE = "(tuple)"
# A body with no other keys than these has nothing more to say.
_PLAIN_KEYS = frozenset(("messages", "contents", "request", "choices", "candidates"))
_NOT_COMPLETED = ("failed", "cancelled", "queued", "in_progress")


def read_items(items: Any, builder: TraceBuilder) -> None:
    """A list that may mix messages, flat parts and whole bodies, or else is a log of events."""
    if not isinstance(items, list):
        refuse(items)
    others = [i for i in items if type(i) is not dict or "role" not in i or "type" in i]
    if not others:
        read_each(items, read_message, builder)
        return
    objects = [{TUPLE: others[0]}] if type(others[0]) is list else objects_in(others)
    if read := reader_for(builder.format.logs, objects):
        read(items, builder)
    else:
        read_each(items, read_item, builder)


def read_item(item: Item, builder: TraceBuilder) -> None:
    kind = item.get("type")
    # "function" is also the type of one of LangChain's messages.
    is_part = type(kind) is str and kind in builder.format.parts and kind != "function"
    if is_part and "tool" not in item:
        _read_flat_part(item, builder)
    elif "role" in item:
        read_message(item, builder)
    elif read := reader_for(builder.format.items, [item]):
        read(item, builder)
    elif _is_body(item):
        read_body(item, builder)
    elif "type" not in item and "function" in item:
        _read_flat_part(item | {"type": "function"}, builder)
    elif "tool_calls" in item or "parts" in item:
        read_message(item | {"role": "assistant"}, builder)
    else:
        _read_flat_part(item, builder)


def _read_flat_part(part: Item, builder: TraceBuilder) -> None:
    before = len(builder.calls)
    if not read_part(part, builder):
        if "type" in part or not holds_arguments(part):
            refuse(part)
        _read_plain_call(part, builder)
    elif len(builder.calls) > before:
        builder.meter.replies += 1
        builder.reply_error = None


def _read_plain_call(item: Item, builder: TraceBuilder) -> None:
    """`{tool, args}`, which may also give `group`, `namespace`, `result` and `failed`."""
    args = first(item, *ARGUMENT_KEYS)
    if args is None and "args" not in item:
        # No arguments, unless they might be under a key that is not read.
        elsewhere = any(isinstance(item[key], dict) for key in item.keys() - {"result"})
        args = None if elsewhere else {}
    builder.group = builder.group_named(item.get("group"))
    call = builder.call(item.get("tool", item.get("name")), args)
    builder.group = None
    builder.meter.replies += 1
    if isinstance(item.get("namespace"), str) and first(item, *ARGUMENT_KEYS) is not None:
        call.namespace = item["namespace"]
    flag = first(item, "failed", "is_error", "isError")
    if flag is not None or item.get("error") or "result" in item or "output" in item:
        call.settle(first(item, "result", "output", "error"), flag is True or item.get("error"))


def _is_body(item: Item) -> bool:
    if item.get("type") not in (None, "response", "error") or holds_arguments(item):
        return False
    return bool(_history_key(item) or _reply_keys(item) or _is_bare_prompt(item) or _fault(item))


def _history_key(body: Item) -> str | None:
    held = [key for key in HISTORY_KEYS if key in body and type(body[key]) is list]
    return next(filter(body.get, held), held[0]) if held else None


def _reply_keys(body: Item) -> list[str]:
    return [key for key in REPLY_KEYS if key in body and type(body[key]) in (list, dict)]


def _is_bare_prompt(body: Item) -> bool:
    return "model" in body and isinstance(first(body, "input", "contents"), str)


def _fault(body: Item) -> str | None:
    """Why the request got no proper response."""
    feedback = as_object(first(body, "promptFeedback", "prompt_feedback"))
    if blocked := first(feedback, "blockReason", "block_reason"):
        return failure("the prompt was blocked", blocked)
    if body.get("error"):
        return failure("the request failed", body["error"])
    if "output" in body and body.get("status") in _NOT_COMPLETED:
        return f"the response's status is {quote(body['status'])}."
    return None


def read_body(body: Item, builder: TraceBuilder) -> None:
    """A request, a response, or a log record that holds both."""
    builder.group, builder.prompted = None, True
    # What an earlier body gave for the whole run no longer is.
    builder.tokens = builder.cost = builder.seconds = None
    history, replies = _history_key(body), _reply_keys(body)
    if history:
        _read_history(body, history, builder)
    elif _is_bare_prompt(body):
        builder.begin_turn(first(body, "input", "contents"))
    before = len(builder.calls)
    if replies:
        _read_replies(body, replies, builder)
    if body.keys() <= _PLAIN_KEYS:
        return
    if not replies and (usage := first(body, *USAGE_KEYS)):
        # Usage beside a whole conversation is that of the whole conversation.
        builder.tokens, builder.cost = tokens_in(usage), cost_in(usage)
    if builder.answer is None and isinstance(text := first(body, "response", "output"), str):
        builder.begin_reply()
        builder.say(text)
    # LangGraph's state keeps a structured answer beside its messages.
    if body.get("structured_response") is not None:
        builder.answer = answer_text(body["structured_response"])
    builder.reply_error = _fault(body) or builder.reply_error
    if len(builder.calls) == before and not (history and builder.calls):
        _refuse_calls_elsewhere(body, body.keys() - {history, *REPLY_KEYS}, builder)


def _read_replies(body: Item, keys: list[str], builder: TraceBuilder) -> None:
    before, spent = len(builder.calls), builder.meter.copy()
    for key in keys:
        builder.group = None
        if key in ("choices", "candidates"):
            _read_alternatives(body[key], builder, key)
        else:
            read_under(body, key, _read_nested, builder)
    builder.group = None
    incomplete = as_object(body.get("incomplete_details")).get("reason")
    read_stop(stop_reason(body) or incomplete or body.get("done_reason"), builder, before)
    if usage := first(body, *USAGE_KEYS):
        builder.meter.add(usage, since=spent)
    # One request's latency is the run's duration only if there was no other.
    if not spent.replies and (latency := amount(as_object(body.get("metrics")).get("latencyMs"))):
        builder.seconds = latency / 1000


def _read_history(body: Item, key: str, builder: TraceBuilder) -> None:
    if (builder.calls or builder.replies) and body[key] and not first(body, *_CHAINED):
        replay = TraceBuilder(builder.format)
        read_under(body, key, read_items, replay)
        _continue_with(replay, builder)
    else:
        if body[key] and not (builder.calls or builder.replies):
            # A request that got no reply is repeated by the next one.
            builder.user_messages.clear()
        read_under(body, key, read_items, builder)


def _continue_with(replay: TraceBuilder, builder: TraceBuilder) -> None:
    """A later request repeats the conversation so far. Count only what it adds."""
    repeated = 0
    for known in builder.calls:
        again = replay.calls[repeated] if repeated < len(replay.calls) else None
        if again and _is_repeat(known, again):
            repeated += 1
            if again.answered and not known.answered:
                known.settle(again.result, again.flagged)
        elif not known.hosted:
            raise ShapeError(
                f"this request does not repeat the earlier call to {quote(known.tool)}, so the "
                "log holds several conversations or a shortened one. Give one whole "
                "conversation, or only the responses."
            )
    added = replay.calls[repeated:]
    for message in replay.user_messages[len(builder.user_messages) :]:
        message.calls = max(0, message.calls - repeated + len(builder.calls))
        message.spent = builder.meter.copy()
        builder.user_messages.append(message)
    builder.adopt(added)
    builder.take_ending(replay)
    if (replay.meter.total_tokens or 0) >= max(1, builder.meter.tokens):
        builder.meter = replay.meter
    elif added or replay.replies > builder.replies:
        builder.meter.replies += 1
    builder.replies = max(builder.replies, replay.replies)


def _is_repeat(known: Call, again: Call) -> bool:
    if known.tool != again.tool or (known.id and again.id and known.id != again.id):
        return False
    return bool(known.hosted or known.unreadable or json_equal(known.args, again.args))


def _refuse_calls_elsewhere(body: Item, unread: set[str], builder: TraceBuilder) -> None:
    """A body without calls is believed only if none of its other keys has any."""
    keys = {key for key in unread if key not in _NOT_CALLS and not key.startswith("expected")}
    refuse_unread_calls(body, keys)
    for key in sorted(keys):
        if body[key] and isinstance(body[key], list):
            trial = TraceBuilder(builder.format)
            with suppress(ShapeError):
                read_items(body[key], trial)
            if trial.calls:
                raise unread_calls(key)


def _read_nested(value: Any, builder: TraceBuilder) -> None:
    before, replies = len(builder.calls), builder.replies
    if isinstance(value, dict):
        read_item(value, builder)
    elif value and all("type" in item for item in objects_in(value)) and _is_one_response(value):
        builder.begin_reply()
        read_each(value, _read_output_item, builder)
        builder.end_reply(before)
        builder.replies = replies + 1
    else:
        read_items(value, builder)


def _is_one_response(items: list[Any]) -> bool:
    """Whether these are the `output` of OpenAI's Responses API, and no whole conversation."""
    return all(
        item["type"] == "reasoning"
        or str(item["type"]).endswith("_call")
        or (item["type"] == "message" and item.get("role", "assistant") == "assistant")
        or str(item["type"]).startswith(("mcp_", "tool_search"))
        for item in objects_in(items)
    )


def _read_output_item(item: Item, builder: TraceBuilder) -> None:
    """The messages of one response are one text."""
    if item["type"] != "message":
        read_item(item, builder)
        return
    said = builder.answer
    read_message({"role": "assistant"} | item, builder)
    if said:
        builder.answer = said + (builder.answer or "")


def read_choice(choice: Item, builder: TraceBuilder) -> None:
    """One of OpenAI's `choices` or Gemini's `candidates`."""
    reason, key = stop_reason(choice), "message" if "message" in choice else "content"
    if isinstance(choice.get("text"), str) and choice.get(key) is None:
        message = {"content": choice["text"]}
    elif choice.get(key) is None and reason:
        builder.reply_error = f"the model gave no message ({quote(reason)})."
        return
    else:
        message = member(choice, key)
    read_grounding(choice, builder)
    before = len(builder.calls)
    read_message(message | {"role": "assistant"}, builder)
    read_stop(reason, builder, before)


def _read_alternatives(choices: Any, builder: TraceBuilder, key: str) -> None:
    """Choices are alternatives, not a sequence. The first is the one that agents use."""
    readings: list[TraceBuilder] = []

    def read(choice: Item, _: TraceBuilder) -> None:
        readings.append(TraceBuilder(builder.format))
        read_choice(choice, readings[-1])

    read_each(choices, read, builder, key)
    builder.begin_reply()
    if not readings:
        builder.reply_error = f"the response has no {key}."
        return
    require_same_calls(readings, key)
    builder.adopt(readings[0].calls)
    builder.take_ending(readings[0])


def require_same_calls(readings: list[TraceBuilder], name: str) -> None:
    made = [[[call.tool, call.args] for call in reading.calls] for reading in readings]
    if not all(json_equal(made[0], other) for other in made[1:]):
        raise ShapeError(
            f"the response has {len(made)} {name} that make different calls. Keep the one that "
            "the agent used, or give each as a trial of a case."
        )


PLAIN = LogFormat(
    items=shapes(Shape("tool", _read_plain_call, lambda i: "args" in i or "messages" not in i))
)
