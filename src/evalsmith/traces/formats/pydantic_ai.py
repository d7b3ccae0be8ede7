"""pydantic-ai's messages, and its result as pydantic dumps it."""

from typing import Any

from evalsmith.traces.builder import TraceBuilder
from evalsmith.traces.messages import read_stop
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    as_object,
    objects_in,
    read_each,
    read_under,
    refuse,
    shapes,
)
from evalsmith.traces.trace import answer_text
from evalsmith.traces.usage import Stopwatch, amount, duration, moment, tokens_in, total

# The result of a call that was the structured answer.
ANSWER_RECEIPT = "Final result processed."
_FAILED = ("failed", "denied", "retried")
_NEVER_RAN = ("interrupted", "skipped")


def _is_commentary(part: Item) -> bool:
    return as_object(part.get("provider_details")).get("phase") == "commentary"


def _read_part(part: Item, builder: TraceBuilder) -> None:
    kind, tool = str(part.get("part_kind")), part.get("tool_name")
    if kind == "text":
        if not _is_commentary(part):
            builder.say(part.get("content"))
    elif kind.endswith("tool-call"):
        call = builder.call(tool, part.get("args") or {}, part.get("tool_call_id"))
        call.hosted = kind != "tool-call"
        if part.get("tool_kind") == "output":
            builder.answer_tools |= {call.tool}
    elif kind.endswith("tool-return") or (kind == "retry-prompt" and tool):
        if part.get("outcome") not in _NEVER_RAN:
            failed = kind == "retry-prompt" or part.get("outcome") in _FAILED
            answered = builder.result(part.get("tool_call_id"), part.get("content"), failed, tool)
            if answered and answered.result == ANSWER_RECEIPT:
                builder.answer_with(answered, answered.args)
    elif kind in ("retry-prompt", "retry-feedback"):
        builder.answer = None
    elif tool or "part_kind" not in part:
        refuse(part)


def _read_message(message: Item, builder: TraceBuilder) -> None:
    if message.get("kind") not in ("request", "response"):
        refuse(message)
    before, is_reply = len(builder.calls), message["kind"] == "response"
    builder.prompted, results = True, builder.results
    if is_reply:
        for attempt in objects_in(message.get("failed_attempts")):
            if attempt.get("usage"):
                builder.meter.replies += 1
                builder.meter.add(attempt["usage"])
        builder.begin_reply()
        builder.meter.add(message.get("usage"))
    read_each(message.get("parts"), _read_part, builder, "parts")
    builder.group = None
    prompts = [part for part in message["parts"] if part.get("part_kind") == "user-prompt"]
    # A picture that a tool returns is sent as a user's prompt, beside the tool's result.
    if prompts and (builder.results == results or builder.answer is not None):
        builder.begin_turn(_text_of(prompts[-1].get("content")))
    if is_reply:
        builder.end_reply(before)
        read_stop(message.get("finish_reason"), builder, before)
    if message.get("state") in ("interrupted", "incomplete", "suspended"):
        builder.reply_error = f"the run was left {message['state']}."


def _text_of(content: object) -> str:
    pieces = content if isinstance(content, list) else [content]
    return "\n".join(piece for piece in pieces if isinstance(piece, str))


def _read_messages(messages: Any, builder: TraceBuilder) -> None:
    read_each(messages, _read_message, builder)
    # Older releases stamp a response as it starts, so they do not say when the run ended.
    stopwatch = Stopwatch()
    for message in messages:
        run = message.get("run_id")
        if message["kind"] == "request":
            stopwatch.note(run, moment(message.get("timestamp")))
        else:
            start, taken = (
                moment(message.get("request_timestamp")),
                duration(message.get("duration")),
            )
            stopwatch.note(run, None if start is None or taken is None else start + taken)
    builder.seconds = stopwatch.seconds


def _read_result(result: Item, builder: TraceBuilder) -> None:
    # In a list of results, each may repeat the conversation before it.
    is_later, spent, seconds = bool(builder.replies), builder.meter.copy(), builder.seconds
    new_index = result["new_message_index"]
    if not (isinstance(result["messages"], list) and type(new_index) is int):
        refuse(result)
    added = result["messages"][new_index:]
    read_under({"messages": added} if is_later else result, "messages", _read_messages, builder)
    if is_later:
        builder.seconds = total([seconds, builder.seconds])
    if _was_trimmed(result, added):
        builder.lose_calls("its usage counts more than its messages hold, as after trimming")
        builder.meter.replies += 1
    output = result.get("output")
    is_deferred = {"calls", "approvals"} <= as_object(output).keys()
    # pydantic-ai joins the commentary of OpenAI's models to their answer.
    parts = [part for message in result["messages"][-1:] for part in message["parts"]]
    has_commentary = isinstance(output, str) and any(map(_is_commentary, parts))
    if output is not None and not (is_deferred or has_commentary):
        builder.answer = answer_text(output)
    # The run's usage takes in the agents that it delegated to, but not the earlier runs.
    if (is_later or not new_index) and builder.meter.counted > spent.counted:
        if (tokens_in(result.get("usage")) or 0) > builder.meter.tokens - spent.tokens:
            builder.meter.priced = 0
        builder.meter.add(result.get("usage"), since=spent)


def _was_trimmed(result: Item, added: list[Item]) -> bool:
    """A history processor may drop messages of the run itself.

    A live result tells its own `run_steps`. A saved one has only a count of calls, which takes in
    those of the agents that it delegated to.
    """
    if (steps := amount(result.get("run_steps"))) is not None:
        return steps > sum(message["kind"] == "response" for message in added)
    parts = [part.get("part_kind") for message in added for part in message["parts"]]
    counted = amount(as_object(result.get("usage")).get("tool_calls")) or 0
    return counted > parts.count("tool-return")


def _is_message(item: Item) -> bool:
    return item["kind"] in ("request", "response") and isinstance(item.get("parts"), list)


FORMAT = LogFormat(
    items=shapes(Shape("new_message_index", _read_result, lambda item: "messages" in item)),
    logs=shapes(Shape("kind", _read_messages, _is_message)),
)
