"""The JSON-RPC messages of an MCP session."""

from typing import Any

from evalsmith.logs.trace import Format, Item, Recorder, ShapeError, member, read_each, refuse

_MCP_TOPICS = {
    *("initialize", "ping", "server", "notifications", "subscriptions", "logging", "completion"),
    *("tools", "resources", "prompts", "sampling", "roots", "elicitation", "tasks"),
}


def _is_json_rpc(item: Item) -> bool:
    return "jsonrpc" in item or item.get("method") == "tools/call"


def _read_session(messages: list[Any], recorder: Recorder) -> None:
    """Calls that are sent before any of them is answered are parallel."""
    # Each side numbers its own requests, so a reply goes to the latest request with its id.
    is_call: dict[str, list[bool]] = {}
    has_replies = any(isinstance(item, dict) and "method" not in item for item in messages)

    def read_rpc(message: Item, recorder: Recorder) -> None:
        if not _is_json_rpc(message) and message.keys().isdisjoint(("method", "result", "error")):
            refuse(message)
        method, key = message.get("method"), str(message.get("id"))
        if method == "tools/call":
            params = member(message, "params")
            args = params.get("arguments")
            recorder.call(params.get("name"), {} if args is None else args, key)
            if not has_replies:
                recorder.group = None
        if method is not None:
            is_call.setdefault(key, []).append(method == "tools/call")
        elif is_call.get(key) and is_call[key].pop():
            result, error = message.get("result"), message.get("error")
            failed = error is not None or (isinstance(result, dict) and result.get("isError"))
            if isinstance(error, dict):
                error = error.get("message", error)
            recorder.result(key, result if error is None else error, failed)

    read_each(messages, read_rpc, recorder)
    topics = {str(item["method"]).partition("/")[0] for item in messages if "method" in item}
    if not recorder.calls and not (topics and topics <= _MCP_TOPICS):
        raise ShapeError("this is JSON-RPC, but does not hold the requests of an MCP session.")


FORMAT = Format(logs={_is_json_rpc: _read_session})
