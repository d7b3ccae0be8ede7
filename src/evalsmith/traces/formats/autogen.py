"""The messages and events of AutoGen's AgentChat, and the results that hold them."""

from typing import Any

from evalsmith.traces.builder import TraceBuilder
from evalsmith.traces.messages import read_call, read_result
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    as_object,
    member,
    objects_in,
    read_each,
    refuse,
    shapes,
)
from evalsmith.traces.trace import answer_text
from evalsmith.traces.usage import Stopwatch, moment

_USUAL_TYPES = ("TextMessage", "ToolCallRequestEvent", "ToolCallExecutionEvent")
_ASIDES = (
    *("ThoughtEvent", "ModelClientStreamingChunkEvent", "MemoryQueryEvent"),
    *("SelectSpeakerEvent", "SelectorEvent", "StopMessage"),
)


class _Chat:
    def __init__(self) -> None:
        self.users = {"user"}
        self.seen: set[str] = set()
        self.stopwatch = Stopwatch()
        self.starts_with_task = False

    def read(self, message: Item, builder: TraceBuilder) -> None:
        # A stream ends with a result that repeats its messages.
        if "messages" in message:
            read_each(message["messages"], self.read, builder, "messages")
        elif "chat_message" in message:
            read_each(message.get("inner_messages") or [], self.read, builder, "inner_messages")
            self.read(member(message, "chat_message"), builder)
        elif (key := str(message.get("id") or len(self.seen))) not in self.seen:
            if not self.seen:
                self.starts_with_task = message.get("source") == "user"
            self.seen.add(key)
            self.stopwatch.note(None, moment(message.get("created_at")))
            self._read_message(message, builder)

    def _read_message(self, message: Item, builder: TraceBuilder) -> None:
        kind, content = str(message.get("type")), message.get("content")
        source, usage = str(message.get("source")), message.get("models_usage")
        if kind == "UserInputRequestedEvent":
            self.users.add(source)
        elif kind == "ToolCallExecutionEvent":
            read_each(content, read_result, builder, "content")
        elif kind == "ToolCallSummaryMessage":
            # An agent that does not reflect answers with its tools' results.
            if not builder.calls:
                builder.lose_calls("it sums up calls that it does not list")
            builder.replies += 1
            builder.answer = answer_text(content)
        elif kind == "CodeExecutionEvent":
            outcome = as_object(message.get("result"))
            builder.result(None, outcome.get("output"), outcome.get("exit_code"), "code_execution")
        elif source in self.users:
            builder.begin_turn(content)
        elif kind == "HandoffMessage":
            builder.answer = None
        elif kind not in _ASIDES:
            builder.begin_reply()
            builder.meter.add(usage)
            _read_reply(message, kind, builder)


def _read_reply(message: Item, kind: str, builder: TraceBuilder) -> None:
    content = message.get("content")
    if kind == "ToolCallRequestEvent":
        read_each(content, read_call, builder, "content")
    elif kind == "CodeGenerationEvent":
        builder.call("code_execution", {"code_blocks": message.get("code_blocks")})
    elif kind == "MultiModalMessage" and isinstance(content, list):
        builder.answer = "".join(part for part in content if isinstance(part, str))
    elif kind == "TextMessage" or kind.startswith("StructuredMessage"):
        builder.answer = answer_text(content)
    else:
        refuse(message)


def _read_messages(messages: list[Any], builder: TraceBuilder) -> None:
    chat, builder.prompted = _Chat(), True
    read_each(messages, chat.read, builder)
    builder.seconds = chat.stopwatch.seconds if chat.starts_with_task else None


def _is_message(item: Item) -> bool:
    return "source" in item and ("models_usage" in item or item.get("type") in _USUAL_TYPES)


def _is_result(item: Item) -> bool:
    held = objects_in(item.get("messages")) or [as_object(item.get("chat_message"))]
    return _is_message(held[0])


FORMAT = LogFormat(
    logs=shapes(
        Shape("source", _read_messages, _is_message),
        Shape("messages", _read_messages, _is_result),
        Shape("chat_message", _read_messages, _is_result),
    )
)
