"""The events of Google's Agent Development Kit, and a session that holds them."""

from typing import Any

from evalsmith.traces.messages import read_message
from evalsmith.traces.recorder import Recorder, failure
from evalsmith.traces.shapes import (
    Format,
    Item,
    Shape,
    decoded,
    first,
    member,
    read_each,
    read_under,
    refuse,
    shapes,
)
from evalsmith.traces.trace import answer_text
from evalsmith.traces.usage import Stopwatch, moment

_ANSWER_TOOL = "set_model_response"
# ADK asks its client for a confirmation or a credential through calls that no model made.
_OWN_CALLS = "adk_request_"


def read_response(response: Item, recorder: Recorder) -> None:
    """What an event shares with the model's response that it was made from."""
    usage = first(response, "usageMetadata", "usage_metadata")
    if response.get("content") is not None:
        before, replies = len(recorder.calls), recorder.meter.replies
        content = member(response, "content")
        role = "user" if response.get("author") == "user" else content.get("role") or "model"
        details = {
            "usage": usage,
            "finish_reason": first(response, "finishReason", "finish_reason"),
        }
        message = {"role": role, "parts": content.get("parts") or [], **details}
        had_answer_tool = bool(recorder.calls) and recorder.calls[-1].tool == _ANSWER_TOOL
        read_message(message, recorder)
        made = [call for call in recorder.calls[before:] if call.tool.startswith(_OWN_CALLS)]
        recorder.answer_tools |= {call.tool for call in made}
        if had_answer_tool:
            recorder.answer_tools |= {_ANSWER_TOOL}
            recorder.answer = recorder.answer and answer_text(decoded(recorder.answer))
        if usage is None and (made or had_answer_tool):
            # ADK wrote this reply itself.
            recorder.meter.replies = replies
    code = first(response, "errorCode", "error_code")
    # A reply that was only cut off at its token limit carries an error code too.
    if code and not (code == "MAX_TOKENS" and recorder.answer):
        cause = first(response, "errorMessage", "error_message") or code
        recorder.reply_error = failure("the run ended in an error", cause)


def _read_event(event: Item, recorder: Recorder) -> None:
    if "author" not in event:
        refuse(event)
    # The whole text follows its partial events.
    if not event.get("partial"):
        read_response(event, recorder)
        if event.get("output") is not None and event.get("content") is None:
            recorder.turns += 1
            recorder.answer = answer_text(event["output"])


def _read_events(events: Any, recorder: Recorder) -> None:
    recorder.prompted = True
    read_each(events, _read_event, recorder)
    # A runner does not yield the user's event, without which the first reply's time is unknown.
    if events and events[0]["author"] == "user":
        stopwatch = Stopwatch()
        for event in events:
            run = first(event, "invocationId", "invocation_id")
            stopwatch.note(run, moment(event.get("timestamp")))
        recorder.seconds = stopwatch.seconds


def _read_session(session: Item, recorder: Recorder) -> None:
    read_under(session, "events", _read_events, recorder)


def _is_event(item: Item) -> bool:
    return "invocationId" in item or "invocation_id" in item


FORMAT = Format(
    items=shapes(Shape("events", _read_session, lambda item: first(item, "appName", "app_name"))),
    logs=shapes(Shape("author", _read_events, _is_event)),
)
