"""Gemini's parts. They are told apart by key, which its Python SDK writes in snake_case."""

from evalsmith.logs.trace import Format, Item, Recorder, first


def _call(body: Item, recorder: Recorder) -> None:
    args = first(body, "args", "arguments")
    recorder.call(body.get("name"), {} if args is None else args, body.get("id"))


def _hosted_call(body: Item, recorder: Recorder) -> None:
    tool = str(first(body, "toolType", "tool_type") or "").lower()
    recorder.call(tool, body.get("args") or {}, body.get("id")).hosted = True


def _result(body: Item, recorder: Recorder) -> None:
    recorder.result(body.get("id"), body.get("response"), tool=body.get("name"))


def _code(body: Item, recorder: Recorder) -> None:
    args = {key: body[key] for key in ("language", "code") if key in body}
    recorder.call("code_execution", args, body.get("id")).hosted = True


def _code_result(body: Item, recorder: Recorder) -> None:
    failed = body.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
    recorder.result(body.get("id"), body.get("output"), failed, "code_execution")


FORMAT = Format(
    keys=dict.fromkeys(("functionCall", "function_call"), _call)
    | dict.fromkeys(("toolCall", "tool_call"), _hosted_call)
    | dict.fromkeys(("functionResponse", "function_response"), _result)
    | dict.fromkeys(("toolResponse", "tool_response"), _result)
    | dict.fromkeys(("executableCode", "executable_code"), _code)
    | dict.fromkeys(("codeExecutionResult", "code_execution_result"), _code_result)
)
