"""LangChain's messages."""

from evalsmith.logs.messages import read_call, read_message
from evalsmith.logs.trace import Format, Item, Recorder, member

_ROLES = {
    "AIMessage": "ai",
    "HumanMessage": "human",
    "SystemMessage": "system",
    "ToolMessage": "tool",
    "FunctionMessage": "function",
}


def _is_message(item: Item) -> bool:
    if "lc" in item:
        return "kwargs" in item
    has_body = "content" in item or "data" in item
    return item.get("type") in _ROLES.values() and has_body and "tool" not in item


def _read(item: Item, recorder: Recorder) -> None:
    """A message as `model_dump`, `messages_to_dict` or `dumpd` writes it."""
    role = item.get("type")
    if "lc" in item:
        path = item.get("id")
        kind = str(path[-1] if isinstance(path, list) and path else path)
        role, item = _ROLES.get(kind, kind), member(item, "kwargs")
    elif "data" in item:
        item = member(item, "data")
    read_message(item | {"role": role}, recorder)


FORMAT = Format(
    parts=dict.fromkeys(("tool_call", "invalid_tool_call", "server_tool_call"), read_call),
    items={_is_message: _read},
)
