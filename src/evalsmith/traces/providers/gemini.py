"""Gemini's parts, streams and interactions. Its Python SDK writes the keys in snake_case."""

from typing import Any

from evalsmith.traces.conversations import read_body, read_item
from evalsmith.traces.messages import read_message, stop_reason
from evalsmith.traces.recorder import Recorder
from evalsmith.traces.shapes import (
    Format,
    Item,
    Shape,
    as_object,
    first,
    objects_in,
    read_each,
    shapes,
    skip,
)
from evalsmith.traces.trace import UNFINISHED

_HISTORY = ("automatic_function_calling_history", "automaticFunctionCallingHistory")


def _call(body: Item, recorder: Recorder) -> None:
    args = first(body, "args", "arguments")
    call = recorder.call(body.get("name"), {} if args is None else args, body.get("id"))
    if first(body, "willContinue", "will_continue", "partialArgs", "partial_args"):
        call.unreadable = UNFINISHED


def _hosted_call(body: Item, recorder: Recorder) -> None:
    tool = str(first(body, "toolType", "tool_type") or "").lower()
    recorder.call(tool, body.get("args") or {}, body.get("id")).hosted = True


def _result(body: Item, recorder: Recorder) -> None:
    if first(body, "willContinue", "will_continue"):
        return
    response = body.get("response")
    recorder.result(body.get("id"), response, is_failure(response), body.get("name"))


def is_failure(response: object) -> bool:
    """A function reports a failure under `error`, and an MCP tool under `isError`."""
    return bool(as_object(response).get("error") or as_object(response).get("isError"))


def _code(body: Item, recorder: Recorder) -> None:
    args = {key: body[key] for key in ("language", "code") if key in body}
    recorder.call("code_execution", args, body.get("id")).hosted = True


def _code_result(body: Item, recorder: Recorder) -> None:
    failed = body.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
    recorder.result(body.get("id"), body.get("output"), failed, "code_execution")


def _candidate(response: object) -> Item:
    """The only candidate of a response."""
    candidates = objects_in(as_object(response).get("candidates"))
    return candidates[0] if len(candidates) == 1 else {}


def is_unfinished(response: Item) -> bool:
    candidate = _candidate(response)
    return bool(candidate) and stop_reason(candidate) is None


def _read_streams(items: list[Any], recorder: Recorder) -> None:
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
    read_each(responses, read_item, recorder)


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


def _model_output(step: Item, recorder: Recorder) -> None:
    read_message({"role": "model", "content": step.get("content")}, recorder)


def _user_input(step: Item, recorder: Recorder) -> None:
    read_message({"role": "user", "content": step.get("content")}, recorder)


def _is_interaction(item: Item) -> bool:
    is_addressed = "model" in item or "agent" in item
    return is_addressed and "status" in item and all("type" in s for s in objects_in(item["steps"]))


def _read_interaction(body: Item, recorder: Recorder) -> None:
    response = {key: body.get(key) for key in ("status", "usage")}
    read_body(response | {"output": body["steps"] or [], "error": body.get("errors")}, recorder)


FORMAT = Format(
    parts={"model_output": _model_output, "user_input": _user_input, "system_input": skip},
    keys={
        **dict.fromkeys(("functionCall", "function_call"), _call),
        **dict.fromkeys(("toolCall", "tool_call"), _hosted_call),
        **dict.fromkeys(("functionResponse", "function_response"), _result),
        **dict.fromkeys(("toolResponse", "tool_response"), _result),
        **dict.fromkeys(("executableCode", "executable_code"), _code),
        **dict.fromkeys(("codeExecutionResult", "code_execution_result"), _code_result),
    },
    items=shapes(Shape("steps", _read_interaction, _is_interaction)),
    logs=shapes(Shape("candidates", _read_streams, lambda r: is_unfinished(r) or _history(r))),
)
