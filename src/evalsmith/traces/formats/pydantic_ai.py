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
from evalsmith.traces.usage import Stopwatch, cost_in, duration, moment, tokens_in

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
    elif kind in ("user-prompt", "retry-prompt", "retry-feedback"):
        builder.answer = None
    elif tool or "part_kind" not in part:
        refuse(part)


def _read_message(message: Item, builder: TraceBuilder) -> None:
    if message.get("kind") not in ("request", "response"):
        refuse(message)
    before, is_reply = len(builder.calls), message["kind"] == "response"
    builder.prompted = True
    if is_reply:
        for attempt in objects_in(message.get("failed_attempts")):
            if attempt.get("usage"):
                builder.meter.replies += 1
                builder.meter.add(attempt["usage"])
        builder.begin_reply()
        builder.meter.add(message.get("usage"))
    read_each(message.get("parts"), _read_part, builder, "parts")
    builder.group = None
    if is_reply:
        builder.end_reply(before)
        read_stop(message.get("finish_reason"), builder, before)
    if message.get("state") in ("interrupted", "incomplete", "suspended"):
        builder.reply_error = f"the run was left {message['state']}."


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
    read_under(result, "messages", _read_messages, builder)
    output = result.get("output")
    is_deferred = {"calls", "approvals"} <= as_object(output).keys()
    # pydantic-ai joins the commentary of OpenAI's models to their answer.
    parts = [part for message in result["messages"][-1:] for part in message["parts"]]
    has_commentary = isinstance(output, str) and any(map(_is_commentary, parts))
    if output is not None and not (is_deferred or has_commentary):
        builder.answer = answer_text(output)
    # The run's usage takes in the agents that it delegated to, but not the earlier runs.
    if not result["new_message_index"] and builder.meter.total_tokens:
        usage = result.get("usage")
        builder.tokens = tokens_in(usage)
        if builder.tokens and builder.tokens > builder.meter.tokens:
            builder.meter.priced = 0
        builder.cost = cost_in(usage)


def _is_message(item: Item) -> bool:
    return item["kind"] in ("request", "response") and isinstance(item.get("parts"), list)


FORMAT = LogFormat(
    items=shapes(Shape("new_message_index", _read_result, lambda item: "messages" in item)),
    logs=shapes(Shape("kind", _read_messages, _is_message)),
)
