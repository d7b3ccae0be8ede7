"""The content blocks of Bedrock's Converse API."""

from evalsmith.logs.trace import Format, Item, Recorder


def _call(body: Item, recorder: Recorder) -> None:
    call = recorder.call(body.get("name"), body.get("input"), body.get("toolUseId"))
    call.hosted = body.get("type") == "server_tool_use"


def _result(body: Item, recorder: Recorder) -> None:
    recorder.result(body.get("toolUseId"), body.get("content"), body.get("status") == "error")


FORMAT = Format(keys={"toolUse": _call, "toolResult": _result})
