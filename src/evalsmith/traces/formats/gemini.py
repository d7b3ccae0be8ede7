"""Gemini's parts and streams, and the events of Google's Agent Development Kit.

The Python SDKs write the keys in snake_case.
"""

from typing import Any

from evalsmith.traces.builder import TraceBuilder, failure
from evalsmith.traces.conversations import read_item
from evalsmith.traces.messages import read_grounding, read_message, stop_reason
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    as_object,
    decoded,
    first,
    member,
    objects_in,
    read_each,
    read_under,
    refuse,
    shapes,
)
from evalsmith.traces.trace import UNFINISHED, answer_text
from evalsmith.traces.usage import Stopwatch, moment

_HISTORY = ("automatic_function_calling_history", "automaticFunctionCallingHistory")


def _call(body: Item, builder: TraceBuilder) -> None:
    args = first(body, "args", "arguments")
    call = builder.call(body.get("name"), {} if args is None else args, body.get("id"))
    if first(body, "willContinue", "will_continue", "partialArgs", "partial_args"):
        call.unreadable = UNFINISHED


def _hosted_call(body: Item, builder: TraceBuilder) -> None:
    tool = str(first(body, "toolType", "tool_type") or "").lower()
    builder.call(tool, body.get("args") or {}, body.get("id")).hosted = True


def _result(body: Item, builder: TraceBuilder) -> None:
    if first(body, "willContinue", "will_continue"):
        return
    response = body.get("response")
    builder.result(body.get("id"), response, is_failure(response), body.get("name"))


def is_failure(response: object) -> bool:
    """A function reports a failure under `error`, and an MCP tool under `isError`."""
    return bool(as_object(response).get("error") or as_object(response).get("isError"))


def _code(body: Item, builder: TraceBuilder) -> None:
    args = {key: body[key] for key in ("language", "code") if key in body}
    builder.call("code_execution", args, body.get("id")).hosted = True


def _code_result(body: Item, builder: TraceBuilder) -> None:
    failed = body.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
    builder.result(body.get("id"), body.get("output"), failed, "code_execution")


def _candidate(response: object) -> Item:
    """The only candidate of a response."""
    candidates = objects_in(as_object(response).get("candidates"))
    return candidates[0] if len(candidates) == 1 else {}


def is_unfinished(response: Item) -> bool:
    candidate = _candidate(response)
    return bool(candidate) and stop_reason(candidate) is None


def _read_streams(items: list[Any], builder: TraceBuilder) -> None:
    """The chunks of a stream look like responses, but only the last says why it finished."""
    responses: list[Any] = []
    chunks: list[Item] = []
    for item in items:
        if chunks and (not _candidate(item) or _response_id(item) != _response_id(chunks[0])):
            responses += chunks
            chunks = []
        if is_unfinished(item):
            chunks.append(item)
        else:
            responses.append(_join([*chunks, item]) if chunks else item)
            chunks = []
    responses += chunks
    # With automatic calls, the SDK gives every chunk the one history that it goes on adding to.
    last = _history(responses[-1])
    for at, response in enumerate(responses[:-1]):
        if last and _history(response) == last:
            responses[at] = {key: response[key] for key in response.keys() - _HISTORY}
    read_each(responses, read_item, builder)


def _history(response: object) -> object:
    return first(as_object(response), *_HISTORY)


def _response_id(response: object) -> object:
    return first(as_object(response), "responseId", "response_id")


def _join(chunks: list[Item]) -> Item:
    contents = [as_object(_candidate(chunk).get("content")) for chunk in chunks]
    parts = [part for content in contents for part in objects_in(content.get("parts"))]
    if not parts:
        return chunks[-1]
    return chunks[-1] | {"candidates": [_candidate(chunks[-1]) | {"content": {"parts": parts}}]}


FORMAT = LogFormat(
    keys={
        **dict.fromkeys(("functionCall", "function_call"), _call),
        **dict.fromkeys(("toolCall", "tool_call"), _hosted_call),
        **dict.fromkeys(("functionResponse", "function_response"), _result),
        **dict.fromkeys(("toolResponse", "tool_response"), _result),
        **dict.fromkeys(("executableCode", "executable_code"), _code),
        **dict.fromkeys(("codeExecutionResult", "code_execution_result"), _code_result),
    },
    logs=shapes(Shape("candidates", _read_streams, lambda r: is_unfinished(r) or _history(r))),
)


_ANSWER_TOOL = "set_model_response"
# ADK asks its client for a confirmation or a credential through calls that no model made.
_OWN_CALLS = "adk_request_"


def read_adk_response(response: Item, builder: TraceBuilder) -> None:
    """What an event shares with the model's response that it was made from."""
    usage = first(response, "usageMetadata", "usage_metadata")
    read_grounding(response, builder)
    if response.get("content") is not None:
        before, replies = len(builder.calls), builder.meter.replies
        content = member(response, "content")
        role = "user" if response.get("author") == "user" else content.get("role") or "model"
        details = {
            "usage": usage,
            "finish_reason": first(response, "finishReason", "finish_reason"),
        }
        message = {"role": role, "parts": content.get("parts") or [], **details}
        had_answer_tool = bool(builder.calls) and builder.calls[-1].tool == _ANSWER_TOOL
        read_message(message, builder)
        made = [call for call in builder.calls[before:] if call.tool.startswith(_OWN_CALLS)]
        builder.answer_tools |= {call.tool for call in made}
        if had_answer_tool:
            builder.answer_tools |= {_ANSWER_TOOL}
            builder.answer = builder.answer and answer_text(decoded(builder.answer))
        if usage is None and (made or had_answer_tool):
            # ADK wrote this reply itself.
            builder.meter.replies = replies
    code = first(response, "errorCode", "error_code")
    # A reply that was only cut off at its token limit carries an error code too.
    if code and not (code == "MAX_TOKENS" and builder.answer):
        cause = first(response, "errorMessage", "error_message") or code
        builder.reply_error = failure("the run ended in an error", cause)


def _read_event(event: Item, builder: TraceBuilder) -> None:
    if "author" not in event:
        refuse(event)
    # The whole text follows its partial events.
    if not event.get("partial"):
        read_adk_response(event, builder)
        if event.get("output") is not None and event.get("content") is None:
            builder.replies += 1
            builder.answer = answer_text(event["output"])


def _read_events(events: Any, builder: TraceBuilder) -> None:
    builder.prompted = True
    read_each(events, _read_event, builder)
    # A runner does not yield the user's event, without which the first reply's time is unknown.
    if events and events[0]["author"] == "user":
        stopwatch = Stopwatch()
        for event in events:
            run = first(event, "invocationId", "invocation_id")
            stopwatch.note(run, moment(event.get("timestamp")))
        builder.seconds = stopwatch.seconds


def _read_session(session: Item, builder: TraceBuilder) -> None:
    read_under(session, "events", _read_events, builder)


def _is_event(item: Item) -> bool:
    return "invocationId" in item or "invocation_id" in item


ADK = LogFormat(
    items=shapes(Shape("events", _read_session, lambda item: first(item, "appName", "app_name"))),
    logs=shapes(Shape("author", _read_events, _is_event)),
)
