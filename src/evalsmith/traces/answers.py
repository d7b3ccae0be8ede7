"""A prompt's output that is a whole response or run, and no bare text."""

from typing import Any

from evalsmith.traces.builder import NO_REPLY
from evalsmith.traces.formats import gemini, is_log, is_whole
from evalsmith.traces.reading import read_trace
from evalsmith.traces.returned import find_answer
from evalsmith.traces.rows import batch_reply
from evalsmith.traces.shapes import ShapeError, as_object
from evalsmith.traces.trace import Trace


def read_answers(value: object) -> list[Trace] | None:
    """A trace for each choice or sample, or None if `value` is itself the answer.

    A log that cannot be read gives a trace whose `error` says why.
    """
    if isinstance(value, list) and value and all(map(_is_sample, value)):
        samples = [trace for sample in value for trace in read_answers(sample) or ()]
        # If any waits for a tool or for the model, they are the steps of one run.
        has_ended = (t.answer is not None or t.error not in (None, NO_REPLY) for t in samples)
        if isinstance(value[0], list) or all(has_ended):
            return samples
    is_read = is_log(value) or (isinstance(value, dict) and find_answer(value))
    return list(map(_read, _choices(value))) if is_read else None


def batch_answers(row: dict[str, Any]) -> list[Trace] | None:
    """A trace for each choice in a line of a batch's results, or None if `row` is no such line."""
    reply = batch_reply(row)
    if reply is None:
        return None
    if reply.failure:
        return [Trace(error=reply.failure)]
    body = as_object(reply.body)
    if "content" in body:
        return [_read({"role": "assistant"} | body, is_sure=True)]
    is_reply = any(isinstance(body.get(key), list) for key in ("choices", "output"))
    return [_read(choice, is_sure=True) for choice in _choices(body)] if is_reply else None


def _is_sample(value: object) -> bool:
    if isinstance(value, dict):
        is_chunk = gemini.is_unfinished(value) or value.get("done") is False
        return is_whole(value) and not is_chunk and value.get("object") != "chat.completion.chunk"
    return is_log(value)


def _choices(response: Any) -> list[Any]:
    """The response once for each of its choices. Each has the usage of all."""
    for key in ("choices", "candidates"):
        choices = as_object(response).get(key)
        if choices and isinstance(choices, list):
            return [response | {key: [choice]} for choice in choices]
    return [response]


def _read(log: object, *, is_sure: bool = False) -> Trace:
    """What `is_sure` to be a log is never taken for an answer that merely is JSON."""
    try:
        return read_trace(log, needs_calls=is_sure)
    except ShapeError as error:
        return Trace(error=f"the output cannot be read: {error}")
