"""The table of trace formats, and how to tell a log from an answer that merely is JSON."""

from functools import reduce
from operator import or_

from evalsmith.traces.conversations import PLAIN
from evalsmith.traces.formats import (
    anthropic,
    autogen,
    bedrock,
    gemini,
    langchain,
    llamaindex,
    mcp,
    openai,
    pydantic_ai,
    smolagents,
    spans,
    vercel,
)
from evalsmith.traces.formats.spans.tree import holds_spans, is_span
from evalsmith.traces.messages import MODEL_ROLES, ROLES, stop_reason
from evalsmith.traces.shapes import Item, as_object, first, objects_in, shapes_in

# By the name that a reference's `format` gives, with the formats that each builds on.
FORMATS = {
    "plain": PLAIN,
    "openai": openai.FORMAT,
    "anthropic": anthropic.FORMAT,
    "gemini": gemini.FORMAT,
    "bedrock": bedrock.FORMAT,
    "vercel": vercel.FORMAT,
    "mcp": mcp.FORMAT,
    "otel": spans.FORMAT,
    "adk": gemini.ADK | gemini.FORMAT,
    "autogen": autogen.FORMAT,
    "claude-code": anthropic.CLAUDE_CODE,
    "langchain": langchain.FORMAT | openai.FORMAT | anthropic.FORMAT,
    "llamaindex": llamaindex.FORMAT | langchain.FORMAT | openai.FORMAT,
    "pydantic-ai": pydantic_ai.FORMAT,
    "smolagents": smolagents.FORMAT,
    "strands": bedrock.STRANDS | bedrock.FORMAT,
}
ANY = reduce(or_, FORMATS.values())


# No ordinary answer has these shapes. One might well look like a plain call or like JSON-RPC.
_OWN = (
    *(anthropic.CLAUDE_CODE, bedrock.STRANDS, gemini.ADK, autogen.FORMAT),
    *(llamaindex.FORMAT, pydantic_ai.FORMAT, smolagents.FORMAT, vercel.FORMAT),
)
_EVENTS = shapes_in(*(format.logs for format in _OWN))
_RESULTS = shapes_in(*(format.items for format in _OWN))
_OBJECTS = ("chat.completion", "text_completion", "response")


def is_log(value: object) -> bool:
    """Whether `value` is unmistakably a response, a conversation or a run."""
    if isinstance(value, list):
        items = objects_in(value)
        return len(items) == len(value) and any(_is_message(i) or is_log(i) for i in items)
    return isinstance(value, dict) and (is_whole(value) or _is_event(value))


def is_whole(item: Item) -> bool:
    """Whether it is a log that stands by itself, unlike one event of many."""
    histories = [item[key] for key in ("messages", "contents") if type(item.get(key)) is list]
    return (
        _is_reply(item)
        or item.get("object") in _OBJECTS
        or any(map(_is_choice, objects_in(first(item, "choices", "candidates"))))
        or any(is_log(item.get(key)) for key in ("trace", "response", "output", "message"))
        or any(map(is_log, histories))
        or _is_api_error(item)
        or any(shape.has(item) for shape in _RESULTS)
        or (holds_spans(item) and not is_span(item))
    )


def _is_event(item: Item) -> bool:
    return (
        item.get("object") == "chat.completion.chunk"
        or (item.get("type") == "function_call" and "call_id" in item)
        or is_span(item)
        or langchain.is_update(item)
        or ("ns" in item and is_log(item.get("data")))
        or any(shape.has(item) for shape in _EVENTS)
    )


def _is_message(item: Item) -> bool:
    """Whether it would be a message if it stood in a list."""
    if item.get("role") in ROLES:
        return not item.keys().isdisjoint(("content", "parts", "blocks", "tool_calls"))
    if "lc" in item:
        return "Message" in str(item.get("id"))
    return item.get("type") in ("ai", "human") and langchain.is_message(item)


def _is_reply(item: Item) -> bool:
    if "role" in item:
        return item["role"] in MODEL_ROLES and _is_message(item)
    if "lc" in item:
        return "AIMessage" in str(item.get("id"))
    # "ai" alone could be a category.
    has_own_keys = "additional_kwargs" in item or "additional_kwargs" in as_object(item.get("data"))
    return item.get("type") in ("ai", "AIMessageChunk") and (has_own_keys or "tool_calls" in item)


def _is_choice(choice: Item) -> bool:
    return (
        stop_reason(choice) is not None
        or "content" in as_object(choice.get("message"))
        or "tool_calls" in as_object(choice.get("message"))
        or "parts" in as_object(choice.get("content"))
    )


def _is_api_error(item: Item) -> bool:
    """The error bodies of Anthropic, OpenAI and Gemini, and Gemini's for a blocked prompt."""
    feedback = as_object(first(item, "promptFeedback", "prompt_feedback"))
    keys = as_object(item.get("error")).keys()
    return (
        first(feedback, "blockReason", "block_reason") is not None
        or (item.get("type") == "error" and keys >= {"type", "message"})
        or keys >= {"message", "type", "param", "code"}
        or (keys >= {"message", "code", "status"} and len(item) == 1)
    )
