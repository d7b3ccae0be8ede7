"""One message of a conversation, in any provider's or framework's spelling."""

from evalsmith.logs.parts import (
    holds_arguments,
    read_block,
    read_tool_call,
    read_vercel_ui_call,
    refuse_unread_calls,
)
from evalsmith.logs.trace import (
    Item,
    Recorder,
    ShapeError,
    first,
    member,
    not_understood,
    read_each,
)
from evalsmith.text import quote

_SPEAKERS = ("assistant", "user", "system", "developer", "model", "ai", "human")
_LANGCHAIN_ROLES = {
    "AIMessage": "ai",
    "HumanMessage": "human",
    "SystemMessage": "system",
    "ToolMessage": "tool",
    "FunctionMessage": "function",
}
_USUAL_KEYS = frozenset(("role", "content", "tool_calls"))
_READ_KEYS = _USUAL_KEYS | {"invalid_tool_calls", "function_call", "toolInvocations"}
_CONTENT_KEYS = ("content", "parts", "audio")
_ARGUMENT_KEYS = ("args", "arguments", "input", "tool_input", "parameters", "params", "kwargs")
# Blocks that LangChain also lists under `tool_calls`.
_COPIES = ("tool_use", "function_call", "custom_tool_call", "tool_call", "invalid_tool_call")


def read_message(message: Item, recorder: Recorder, group: int | None = None) -> None:
    """Its calls are one turn: a new one, or the one numbered `group`."""
    recorder.group = group
    role, content = message.get("role"), message.get("content")
    if role == "tool" or role == "function":
        if "tool_call_id" in message or ("parts" not in message and not _holds_results(content)):
            if "tool_call_id" not in message and _is_itself_a_call(message):
                raise not_understood(message)
            failed = message.get("status") == "error" or message.get("is_error")
            recorder.result(message.get("tool_call_id"), content, failed, message.get("name"))
            return
    elif role not in _SPEAKERS:
        raise ShapeError(f"the role {quote(role)} is unknown. Use user, assistant, tool or system.")
    before, listed = len(recorder.calls), message.get("tool_calls")
    if content is not None and type(content) is not str:
        _read_blocks(message, "content", recorder)
    if listed:
        read_each(listed, read_tool_call, recorder, "tool_calls")
    if not message.keys() <= _USUAL_KEYS:
        _read_other_keys(message, recorder, before)
    recorder.group = None


def _holds_results(content: object) -> bool:
    return isinstance(content, list) and any(
        isinstance(part, dict) and str(part.get("type")).startswith(("tool-", "tool_result"))
        for part in content
    )


def _read_blocks(message: Item, key: str, recorder: Recorder) -> None:
    blocks = message[key]
    blocks = [blocks] if isinstance(blocks, dict | str) else blocks
    if isinstance(blocks, list):
        blocks = [{} if isinstance(b, str) or _is_copy(b, message) else b for b in blocks]
    read_each(blocks, read_block, recorder, key)


def _is_copy(block: object, message: Item) -> bool:
    """Whether it is a call to a tool that the message also lists."""
    if not isinstance(block, dict) or block.get("type") not in _COPIES:
        return False
    lists = (message.get("tool_calls"), message.get("invalid_tool_calls"))
    entries = [e for held in lists if isinstance(held, list) for e in held if isinstance(e, dict)]
    named = (first(entry, "function", "custom") or entry for entry in entries)
    return any(isinstance(e, dict) and e.get("name") == block.get("name") for e in named)


def _read_other_keys(message: Item, recorder: Recorder, before: int) -> None:
    if message.get("parts") is not None:
        _read_blocks(message, "parts", recorder)
    if message.get("invalid_tool_calls"):
        read_each(message["invalid_tool_calls"], read_tool_call, recorder, "invalid_tool_calls")
    if len(recorder.calls) > before:
        return
    # These are older spellings, which may sit beside the newer one as a copy.
    if message.get("function_call"):
        read_tool_call({"function": member(message, "function_call")}, recorder)
    elif message.get("toolInvocations"):
        read_each(message["toolInvocations"], read_vercel_ui_call, recorder, "toolInvocations")
    elif message.get("additional_kwargs"):
        read_message(member(message, "additional_kwargs") | {"role": "ai", "content": ""}, recorder)
    if len(recorder.calls) == before:
        refuse_unread_calls(message, message.keys() - _READ_KEYS)
        nests = any(value and isinstance(value, list | dict) for value in message.values())
        if _is_itself_a_call(message) or (nests and message.keys().isdisjoint(_CONTENT_KEYS)):
            raise not_understood(message)


def _is_itself_a_call(message: Item) -> bool:
    """Home-made logs give a role to what is really a call."""
    names_tool = any(message.get(key) for key in ("tool", "tool_name", "toolName", "function"))
    has_arguments = not message.keys().isdisjoint(_ARGUMENT_KEYS)
    return holds_arguments(message) or (names_tool and (has_arguments or message["role"] != "tool"))


def is_langchain(item: Item) -> bool:
    if "lc" in item:
        return "kwargs" in item
    return item.get("type") in _LANGCHAIN_ROLES.values() and ("content" in item or "data" in item)


def read_langchain(item: Item, recorder: Recorder) -> None:
    """A message as `model_dump`, `messages_to_dict` or `dumpd` writes it."""
    role = item.get("type")
    if "lc" in item:
        path = item.get("id")
        kind = str(path[-1] if isinstance(path, list) and path else path)
        role, item = _LANGCHAIN_ROLES.get(kind, kind), member(item, "kwargs")
    elif "data" in item:
        item = member(item, "data")
    read_message(item | {"role": role}, recorder)


def read_plain_call(item: Item, recorder: Recorder) -> None:
    """`{tool, args}`, which may also give `group`, `result` and `failed`."""
    args = first(item, *_ARGUMENT_KEYS)
    if args is None and "args" not in item:
        # No arguments, unless they might be under a key that is not read.
        elsewhere = any(isinstance(item[key], dict) for key in item.keys() - {"result"})
        args = None if elsewhere else {}
    recorder.group = recorder.group_named(item.get("group"))
    call = recorder.call(item.get("tool", item.get("name")), args)
    recorder.group = None
    failed = any(item.get(key) is True for key in ("failed", "is_error", "isError"))
    if failed or not item.keys().isdisjoint(("result", "output", "error", "failed")):
        call.settle(first(item, "result", "output", "error"), failed or item.get("error"))
