"""One message of a conversation and its parts, as far as all providers spell them alike."""

import re

from evalsmith.text import quote
from evalsmith.traces.builder import TraceBuilder
from evalsmith.traces.shapes import (
    Item,
    ShapeError,
    as_object,
    first,
    holds_arguments,
    member,
    objects_in,
    read_each,
    refuse,
    refuse_unread_calls,
)

MODEL_ROLES = ("assistant", "model", "ai", "chatbot")
USER_ROLES = ("user", "human")
ROLES = (*MODEL_ROLES, *USER_ROLES, "system", "developer", "tool", "function")
USAGE_KEYS = ("usage", "usage_metadata", "usageMetadata", "token_usage")
ARGUMENT_KEYS = ("args", "arguments", "input", "tool_input", "parameters", "params", "kwargs")

USUAL_KEYS = frozenset(
    ("role", "content", "tool_calls", "tool_call_id", "name", "refusal", "annotations")
)
_READ_KEYS = frozenset(
    (
        *("role", "content", "parts", "tool_calls", "invalid_tool_calls"),
        *("function_call", "toolInvocations"),
    )
)
_CONTENT_KEYS = ("content", "parts", "audio")
# Blocks that LangChain also lists under `tool_calls`.
_COPIES = (
    *("tool_use", "function_call", "custom_tool_call"),
    *("tool_call", "invalid_tool_call", "tool_call_chunk"),
)
_SOUNDS_LIKE_A_CALL = re.compile("tool|call|function|executable", re.IGNORECASE)
_OTHER_CONTENT = re.compile(
    r"(input_|output_)?(image|image_url|audio|video|file|document|refusal)|(redacted_)?thinking"
    r"|input_text|reasoning|thought|compaction|search_result|data-.*"
)
# With this, the simulated user of tau-bench ends a conversation. It asks for no reply.
SIGN_OFF = re.compile("###(STOP|TRANSFER|OUT-OF-SCOPE)###")
_STOP_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason")
_DETAIL_KEYS = frozenset(
    (*USAGE_KEYS, *_STOP_KEYS, "response_metadata", "metadata", "cost", "phase")
)
STOPPED_TO_CALL = re.compile("tool.(call|use)|function_call")
_STOPPED_BY_FAULT = re.compile(
    r"malformed_.*|.*safety|.*recitation|.*prohibited_content|content.filter(ed)?|refusal|error"
    r"|blocklist|spii|language|other|image_other|no_image|model_armor|escalation|cancelled"
    r"|unexpected_tool_call|too_many_tool_calls|missing_thought_signature|pup_limited_disabled"
    r"|pause_turn|server_timeout|schema_enforcement_failed|limit_.*"
)
_GROUNDING = {
    "google_search": ("webSearchQueries", "web_search_queries"),
    "retrieval": ("retrievalQueries", "retrieval_queries"),
}
_STOPPED_AT_LENGTH = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")


def read_message(message: Item, builder: TraceBuilder) -> None:
    usual = USUAL_KEYS.issuperset(message)
    if not usual:
        for key, respell in builder.format.spellings.items():
            if key in message:
                message = respell(message)
    role = message.get("role")
    if role in MODEL_ROLES:
        builder.begin_reply()
        before = len(builder.calls)
        read_content(message, builder, usual)
        if builder.answer is not None:
            builder.end_reply(before)
        if not usual and not _DETAIL_KEYS.isdisjoint(message):
            _read_reply_details(message, builder, before)
    elif role in ("tool", "function") and ("tool_call_id" in message or _is_one_result(message)):
        builder.prompted = True
        if usual:
            call_id, tool = message.get("tool_call_id"), message.get("name")
            builder.result(call_id, message.get("content"), False, tool)
        else:
            _read_tool_message(message, builder)
    elif role in ROLES:
        builder.prompted = True
        _read_prompt(message, builder, usual)
    else:
        raise ShapeError(f"the role {quote(role)} is unknown. Use user, assistant, tool or system.")
    builder.group = None


def read_content(message: Item, builder: TraceBuilder, usual: bool = False) -> None:
    """A message's text, calls and results. A `usual` message has only the common keys."""
    before, content = len(builder.calls), message.get("content")
    if type(content) is str:
        # Vercel's UI messages repeat their parts' text as `content`.
        if usual or not message.get("parts"):
            builder.answer = content if builder.answer is None else builder.answer + content
    elif content is not None:
        _read_blocks(message, "content", builder)
    if listed := message.get("tool_calls"):
        read_each(listed, builder.format.parts.get("function", refuse), builder, "tool_calls")
    if not usual:
        _read_other_keys(message, builder, before)


def _read_reply_details(message: Item, builder: TraceBuilder, before: int) -> None:
    metadata = as_object(first(message, "response_metadata", "metadata"))
    usage = first(message, *USAGE_KEYS) or first(metadata, *USAGE_KEYS)
    builder.meter.add(usage, message.get("cost"))
    if message.get("phase") == "commentary":
        builder.answer = None
    read_stop(stop_reason(message) or stop_reason(metadata), builder, before)


def read_grounding(reply: Item, builder: TraceBuilder) -> None:
    """Gemini reports the searches that it ran itself here, unless they are parts of its message."""
    grounding = as_object(first(reply, "groundingMetadata", "grounding_metadata"))
    parts = objects_in(as_object(reply.get("content")).get("parts")) if grounding else []
    if not grounding or any(first(part, "toolCall", "tool_call") for part in parts):
        return
    for tool, keys in _GROUNDING.items():
        if queries := first(grounding, *keys):
            call = builder.call(tool, {"queries": queries})
            call.hosted, builder.group = True, None
            call.settle(None)


def stop_reason(reply: Item) -> object:
    return first(reply, *_STOP_KEYS)


def read_stop(reason: object, builder: TraceBuilder, calls_before: int) -> None:
    """Note why the model's reply ended."""
    if not isinstance(reason, str):
        return
    word, made_calls = reason.lower(), len(builder.calls) > calls_before
    gave_nothing = not (made_calls or builder.answer)
    if _STOPPED_BY_FAULT.fullmatch(word) or (gave_nothing and word in _STOPPED_AT_LENGTH):
        builder.reply_error = f"the model stopped with {quote(reason)}."
    elif word in _STOPPED_AT_LENGTH:
        builder.cut_off = True
    elif not made_calls and STOPPED_TO_CALL.match(word):
        raise ShapeError("the model stopped to call a tool, but the call is not in the log.")


def _read_prompt(message: Item, builder: TraceBuilder, usual: bool) -> None:
    """A message to the model. A user's begins a turn, unless it only carries tools' results."""
    answer, before, results = builder.answer, len(builder.calls), builder.results
    builder.group = builder.answer = None
    answer_tools = builder.answer_tools
    read_content(message, builder, usual)
    text, made_calls = builder.answer, len(builder.calls) > before
    if message["role"] in USER_ROLES:
        # A simulated user has tools of its own. Its calls still take their results.
        del builder.calls[before:]
    if builder.answer_tools is not answer_tools:
        return
    builder.answer = answer
    if message["role"] not in USER_ROLES or (text and SIGN_OFF.search(text)):
        return
    is_picture = text is None and (answer is not None or not builder.replies)
    if builder.results == results and not made_calls and (text is not None or is_picture):
        builder.begin_turn(text)
    elif text is not None:
        builder.answer = None


def _is_one_result(message: Item) -> bool:
    """Whether a tool's message is itself a result, and no list of results."""
    kinds = (str(part.get("type")) for part in objects_in(message.get("content")))
    return "parts" not in message and not any(k.startswith(("tool-", "tool_result")) for k in kinds)


def _read_tool_message(message: Item, builder: TraceBuilder) -> None:
    if "tool_call_id" not in message and _is_itself_a_call(message):
        refuse(message)
    if "tool_messages" in message:
        read_each(message["tool_messages"], read_message, builder, "tool_messages")
        return
    # tau2-bench gives the call's id as `id`.
    call_id = message.get("id" if "requestor" in message else "tool_call_id")
    failed = message.get("status") == "error" or first(message, "is_error", "error")
    builder.result(call_id, message.get("content"), failed, message.get("name"))


def _read_blocks(message: Item, key: str, builder: TraceBuilder) -> None:
    blocks = message[key]
    blocks = [blocks] if isinstance(blocks, (dict, str)) else blocks
    if isinstance(blocks, list):
        if str in map(type, blocks):
            blocks = [{"text": block} if type(block) is str else block for block in blocks]
        if message.get("tool_calls") or message.get("invalid_tool_calls"):
            listed = _listed_tools(message)
            blocks = [{} if _is_copy(block, listed) else block for block in blocks]
    read_each(blocks, read_block, builder, key)


def _listed_tools(message: Item) -> list[object]:
    entries = objects_in(message.get("tool_calls")) + objects_in(message.get("invalid_tool_calls"))
    return [as_object(first(entry, "function", "custom") or entry).get("name") for entry in entries]


def _is_copy(block: object, listed: list[object]) -> bool:
    return isinstance(block, dict) and block.get("type") in _COPIES and block.get("name") in listed


def _read_other_keys(message: Item, builder: TraceBuilder, before: int) -> None:
    read_listed = builder.format.parts.get("function", refuse)
    if message.get("parts") is not None:
        _read_blocks(message, "parts", builder)
    if message.get("invalid_tool_calls"):
        read_each(message["invalid_tool_calls"], read_listed, builder, "invalid_tool_calls")
    if len(builder.calls) > before:
        return
    # These are older spellings, which may sit beside the newer one as a copy.
    if message.get("function_call"):
        read_listed({"function": member(message, "function_call")}, builder)
    elif message.get("toolInvocations"):
        answer, read = builder.answer, builder.format.parts.get("tool-invocation", refuse)
        read_each(message["toolInvocations"], read, builder, "toolInvocations")
        builder.answer = answer
    elif message.get("additional_kwargs"):
        read_content(
            member(message, "additional_kwargs") | {"role": "ai", "content": None}, builder
        )
    if len(builder.calls) == before:
        if not (unread := message.keys() - _READ_KEYS):
            return
        refuse_unread_calls(message, unread)
        nests = any(value and isinstance(value, list | dict) for value in message.values())
        if _is_itself_a_call(message) or (nests and message.keys().isdisjoint(_CONTENT_KEYS)):
            refuse(message)


def _is_itself_a_call(message: Item) -> bool:
    """Home-made logs give a role to what is really a call."""
    names_tool = any(message.get(key) for key in ("tool", "tool_name", "toolName", "function"))
    has_arguments = not message.keys().isdisjoint(ARGUMENT_KEYS)
    is_result = message.get("role") == "tool"
    return holds_arguments(message) or (names_tool and (has_arguments or not is_result))


def read_part(part: Item, builder: TraceBuilder) -> bool:
    """Read a block of a message, or a flat item of a list. Returns whether it was understood."""
    kind, parts = part.get("type"), builder.format.parts
    if type(kind) is str:
        if kind in ("text", "output_text"):
            builder.say(
                first(part, "text", "content") if part.get("phase") != "commentary" else None
            )
            return True
        read = parts.get(kind)
        if not read:
            if _OTHER_CONTENT.fullmatch(kind):
                return True
            prefix, suffix = kind.partition("-")[0], kind.rpartition("_")[2]
            read = parts.get(f"{prefix}-*") or parts.get(f"*_{suffix}")
        if read:
            read(part, builder)
            return True
    understood = False
    for key in part:
        if key in builder.format.keys and part[key] is not None:
            builder.format.keys[key](member(part, key), builder)
            understood = True
    if part.get("text") is None:
        return understood
    if kind is None and not part.get("thought"):
        builder.say(part["text"])
    return understood or sum(value is not None for value in part.values()) == 1


def read_block(part: Item, builder: TraceBuilder) -> None:
    """Providers keep adding kinds of content. Only one that might be a call is refused."""
    if not read_part(part, builder):
        names = [str(part.get("type")), *(key for key, value in part.items() if value)]
        if _SOUNDS_LIKE_A_CALL.search(" ".join(names)) or holds_arguments(part):
            refuse(part)


def read_call(part: Item, builder: TraceBuilder) -> None:
    """OpenAI Responses, Anthropic, LangChain and OpenTelemetry differ only in their keys."""
    args = first(part, "arguments", "input", "args")
    call = builder.call(part.get("name"), args, first(part, "call_id", "id"))
    call.hosted = str(part.get("type")).startswith(("server_", "mcp_"))
    call.namespace = namespace_of(part)


def namespace_of(part: Item) -> str | None:
    name = first(part, "namespace", "toolset_name", "server_label", "server_name")
    return name if name and isinstance(name, str) else None


def read_result(part: Item, builder: TraceBuilder) -> None:
    status = part.get("status")
    if status in ("running", "in_progress"):
        builder.group = None
        return
    value = first(part, "content", "output", "result", "response")
    # Anthropic's hosted tools report a failure by the type of their content.
    hosted_error = isinstance(value, dict) and str(value.get("type")).endswith("_result_error")
    failed = part.get("is_error") or hosted_error or status in ("failed", "error")
    call_id = first(part, "tool_use_id", "tool_call_id", "call_id", "id")
    builder.result(call_id, value, failed, part.get("name"))
