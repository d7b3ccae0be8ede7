"""One message of a conversation and its parts, as far as all providers spell them alike."""

import re

from evalsmith.text import quote
from evalsmith.traces.recorder import Recorder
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
_STOPPED_AT_LENGTH = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")


def read_message(message: Item, recorder: Recorder) -> None:
    usual = USUAL_KEYS.issuperset(message)
    if not usual:
        for key, respell in recorder.format.spellings.items():
            if key in message:
                message = respell(message)
    role = message.get("role")
    if role in MODEL_ROLES:
        recorder.begin_reply()
        before = len(recorder.calls)
        read_content(message, recorder, usual)
        if recorder.answer is not None:
            recorder.end_reply(before)
        if not usual and not _DETAIL_KEYS.isdisjoint(message):
            _read_reply_details(message, recorder, before)
    elif role in ("tool", "function") and ("tool_call_id" in message or _is_one_result(message)):
        _read_tool_message(message, recorder, usual)
    elif role in ROLES:
        _read_prompt(message, recorder, usual)
    else:
        raise ShapeError(f"the role {quote(role)} is unknown. Use user, assistant, tool or system.")
    recorder.group = None


def read_content(message: Item, recorder: Recorder, usual: bool = False) -> None:
    """A message's text, calls and results. A `usual` message has only the common keys."""
    before, content = len(recorder.calls), message.get("content")
    if type(content) is str:
        # Vercel's UI messages repeat their parts' text as `content`.
        if usual or not message.get("parts"):
            recorder.say(content)
    elif content is not None:
        _read_blocks(message, "content", recorder)
    if listed := message.get("tool_calls"):
        read_each(listed, recorder.format.parts.get("function", refuse), recorder, "tool_calls")
    if not usual:
        _read_other_keys(message, recorder, before)


def _read_reply_details(message: Item, recorder: Recorder, before: int) -> None:
    metadata = as_object(first(message, "response_metadata", "metadata"))
    usage = first(message, *USAGE_KEYS) or first(metadata, *USAGE_KEYS)
    recorder.meter.add(usage, message.get("cost"))
    if message.get("phase") == "commentary":
        recorder.answer = None
    read_stop(stop_reason(message) or stop_reason(metadata), recorder, before)


def stop_reason(reply: Item) -> object:
    return first(reply, *_STOP_KEYS)


def read_stop(reason: object, recorder: Recorder, calls_before: int) -> None:
    """Note why the model's reply ended."""
    if not isinstance(reason, str):
        return
    word, made_calls = reason.lower(), len(recorder.calls) > calls_before
    gave_nothing = not (made_calls or recorder.answer)
    if _STOPPED_BY_FAULT.fullmatch(word) or (gave_nothing and word in _STOPPED_AT_LENGTH):
        recorder.reply_error = f"the model stopped with {quote(reason)}."
    elif not made_calls and STOPPED_TO_CALL.match(word):
        raise ShapeError("the model stopped to call a tool, but the call is not in the log.")


def _read_prompt(message: Item, recorder: Recorder, usual: bool) -> None:
    """A message to the model, which may hold results."""
    answer, before = recorder.answer, len(recorder.calls)
    recorder.group = recorder.answer = None
    recorder.prompted = True
    answer_tools = recorder.answer_tools
    read_content(message, recorder, usual)
    if message["role"] in USER_ROLES:
        # A simulated user has tools of its own. Its calls still take their results.
        del recorder.calls[before:]
        if recorder.answer is not None and not SIGN_OFF.search(recorder.answer):
            answer = None
    if recorder.answer_tools is answer_tools:
        recorder.answer = answer


def _is_one_result(message: Item) -> bool:
    """Whether a tool's message is itself a result, and no list of results."""
    kinds = (str(part.get("type")) for part in objects_in(message.get("content")))
    return "parts" not in message and not any(k.startswith(("tool-", "tool_result")) for k in kinds)


def _read_tool_message(message: Item, recorder: Recorder, usual: bool) -> None:
    call_id, failed = message.get("tool_call_id"), False
    recorder.prompted = True
    if not usual:
        if "tool_call_id" not in message and _is_itself_a_call(message):
            refuse(message)
        if "tool_messages" in message:
            read_each(message["tool_messages"], read_message, recorder, "tool_messages")
            return
        # tau2-bench gives the call's id as `id`.
        if "requestor" in message:
            call_id = message.get("id")
        failed = bool(message.get("status") == "error" or first(message, "is_error", "error"))
    recorder.result(call_id, message.get("content"), failed, message.get("name"))


def _read_blocks(message: Item, key: str, recorder: Recorder) -> None:
    blocks = message[key]
    blocks = [blocks] if isinstance(blocks, (dict, str)) else blocks
    if isinstance(blocks, list):
        if str in map(type, blocks):
            blocks = [{"text": block} if type(block) is str else block for block in blocks]
        if message.get("tool_calls") or message.get("invalid_tool_calls"):
            listed = _listed_tools(message)
            blocks = [{} if _is_copy(block, listed) else block for block in blocks]
    read_each(blocks, read_block, recorder, key)


def _listed_tools(message: Item) -> list[object]:
    entries = objects_in(message.get("tool_calls")) + objects_in(message.get("invalid_tool_calls"))
    return [as_object(first(entry, "function", "custom") or entry).get("name") for entry in entries]


def _is_copy(block: object, listed: list[object]) -> bool:
    return isinstance(block, dict) and block.get("type") in _COPIES and block.get("name") in listed


def _read_other_keys(message: Item, recorder: Recorder, before: int) -> None:
    read_listed = recorder.format.parts.get("function", refuse)
    if message.get("parts") is not None:
        _read_blocks(message, "parts", recorder)
    if message.get("invalid_tool_calls"):
        read_each(message["invalid_tool_calls"], read_listed, recorder, "invalid_tool_calls")
    if len(recorder.calls) > before:
        return
    # These are older spellings, which may sit beside the newer one as a copy.
    if message.get("function_call"):
        read_listed({"function": member(message, "function_call")}, recorder)
    elif message.get("toolInvocations"):
        answer, read = recorder.answer, recorder.format.parts.get("tool-invocation", refuse)
        read_each(message["toolInvocations"], read, recorder, "toolInvocations")
        recorder.answer = answer
    elif message.get("additional_kwargs"):
        read_content(
            member(message, "additional_kwargs") | {"role": "ai", "content": None}, recorder
        )
    if len(recorder.calls) == before:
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


def read_part(part: Item, recorder: Recorder) -> bool:
    """Read a block of a message, or a flat item of a list. Returns whether it was understood."""
    kind, parts = part.get("type"), recorder.format.parts
    if type(kind) is str:
        if kind in ("text", "output_text"):
            recorder.say(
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
            read(part, recorder)
            return True
    understood = False
    for key in part:
        if key in recorder.format.keys and part[key] is not None:
            recorder.format.keys[key](member(part, key), recorder)
            understood = True
    if part.get("text") is None:
        return understood
    if kind is None and not part.get("thought"):
        recorder.say(part["text"])
    return understood or sum(value is not None for value in part.values()) == 1


def read_block(part: Item, recorder: Recorder) -> None:
    """Providers keep adding kinds of content. Only one that might be a call is refused."""
    if not read_part(part, recorder):
        names = [str(part.get("type")), *(key for key, value in part.items() if value)]
        if _SOUNDS_LIKE_A_CALL.search(" ".join(names)) or holds_arguments(part):
            refuse(part)


def read_call(part: Item, recorder: Recorder) -> None:
    """OpenAI Responses, Anthropic, LangChain and OpenTelemetry differ only in their keys."""
    args = first(part, "arguments", "input", "args")
    call = recorder.call(part.get("name"), args, first(part, "call_id", "id"))
    call.hosted = str(part.get("type")).startswith(("server_", "mcp_"))
    call.namespace = namespace_of(part)


def namespace_of(part: Item) -> str | None:
    name = first(part, "namespace", "toolset_name", "server_label", "server_name")
    return name if name and isinstance(name, str) else None


def read_result(part: Item, recorder: Recorder) -> None:
    status = part.get("status")
    if status in ("running", "in_progress"):
        recorder.group = None
        return
    value = first(part, "content", "output", "result", "response")
    # Anthropic's hosted tools report a failure by the type of their content.
    hosted_error = isinstance(value, dict) and str(value.get("type")).endswith("_result_error")
    failed = part.get("is_error") or hosted_error or status in ("failed", "error")
    call_id = first(part, "tool_use_id", "tool_call_id", "call_id", "id")
    recorder.result(call_id, value, failed, part.get("name"))
