"""LangChain's messages, and the updates that a LangGraph graph streams."""

import re
from itertools import pairwise
from typing import Any

from evalsmith.traces.builder import TraceBuilder, failure
from evalsmith.traces.conversations import TUPLE, read_item, read_items
from evalsmith.traces.messages import read_call, read_message, read_result
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    ShapeError,
    as_object,
    member,
    objects_in,
    read_each,
    refusal,
    refuse_unread_calls,
    shapes,
)
from evalsmith.traces.trace import answer_text

_CLASSES = {
    "AIMessage": "ai",
    "HumanMessage": "human",
    "SystemMessage": "system",
    "ToolMessage": "tool",
    "FunctionMessage": "function",
    "ChatMessage": "chat",
}
_ROLES = {
    **{role: role for role in _CLASSES.values()},
    **{f"{name}Chunk": role for name, role in _CLASSES.items()},
}
# Keys that hold messages in other formats.
_NOT_NODES = ("request", "messages", TUPLE)
# LangGraph's prebuilt agent puts this in place of the model's reply at its step limit.
_OUT_OF_STEPS = "Sorry, need more steps to process this request."
# LangChain's middleware puts these in place of a reply when it gives up.
_GAVE_UP = re.compile(
    r"Model call (limits exceeded: |failed after \d+ attempts? with )"
    r"|(Tool|'[^'\n]*' tool) call limit reached: "
)
# The result of a call that was the structured answer.
_ANSWER_RECEIPT = "Returning structured response: "


def is_message(item: Item) -> bool:
    """Whether it is a message as `model_dump`, `messages_to_dict` or `dumpd` writes one."""
    if "lc" in item:
        return "kwargs" in item
    has_body = "content" in item or "data" in item
    return str(item.get("type")) in _ROLES and has_body and "tool" not in item


def unwrap(item: Item) -> Item:
    """The message's own fields, with its `role`."""
    kind = str(item.get("type"))
    if "lc" in item:
        path = item.get("id")
        kind = str(path[-1] if isinstance(path, list) and path else path)
        kind, item = _CLASSES.get(kind, kind), member(item, "kwargs")
    elif "data" in item:
        item = member(item, "data")
    return item if kind == "chat" else item | {"role": _ROLES.get(kind, kind)}


def _read_message(item: Item, builder: TraceBuilder) -> None:
    message = unwrap(item)
    if as_object(message.get("additional_kwargs")).get("lc_source") == "summarization":
        builder.lose_calls("LangChain replaced its earlier messages with a summary")
        # The usage of those messages went with them.
        builder.meter.replies += 1
        return
    read_message(message, builder)
    if builder.answer == _OUT_OF_STEPS:
        builder.reply_error = "the graph reached its step limit."
    elif builder.answer and not message.get("usage_metadata") and _GAVE_UP.match(builder.answer):
        builder.reply_error = failure("the agent gave up", builder.answer)
    elif message.get("role") == "tool" and str(message.get("content"))[:50].startswith(
        _ANSWER_RECEIPT
    ):
        for call in builder.calls:
            if call.id == message.get("tool_call_id"):
                builder.answer_with(call, call.args)


def _is_chunk(item: Item) -> bool:
    path = item.get("id") if "lc" in item else None
    return item.get("type") == "AIMessageChunk" or (
        isinstance(path, list) and "AIMessageChunk" in path
    )


def _read_chunks(items: list[Any], builder: TraceBuilder) -> None:
    """A chunk is a whole message only if it is the sum of its stream."""
    for one, other in pairwise(objects_in(items)):
        if _is_chunk(one) and _is_chunk(other) and unwrap(one).get("id") == unwrap(other).get("id"):
            raise ShapeError(
                "holds the pieces of a streamed LangChain message. Add them up with +, or give "
                "the graph's final state."
            )
    read_each(items, read_item, builder)


def _states(event: Item) -> list[Item]:
    """What each node returned. A node may return several updates."""
    if event.get("type") == "updates":
        event = as_object(event.get("data"))
    return [s for v in event.values() for s in ([v] if type(v) is dict else objects_in(v))]


def _messages_in(state: Item) -> list[Any]:
    messages = state.get("messages")
    return messages if isinstance(messages, list) else [] if messages is None else [messages]


def is_update(event: Item) -> bool:
    for key, value in event.items():
        is_node = value is None or (type(value) in (dict, list) and key not in _NOT_NODES)
        if not is_node and event.get("type") != "updates":
            return False
    return any(any(map(is_message, objects_in(_messages_in(s)))) for s in _states(event))


def _read_updates(events: list[Any], builder: TraceBuilder) -> None:
    """As in the graph's state, a message replaces the one with its id. Subgraphs repeat theirs."""
    states: list[Item] = []
    read_each(events, lambda event, _: states.extend(_states(event)), builder)
    messages: dict[object, object] = {}
    for message in (message for state in states for message in _messages_in(state)):
        if isinstance(message, list) and len(message) == 2:
            message = {"role": message[0], "content": message[1]}
        elif isinstance(message, str):
            message = {"role": "user", "content": message}
        fields = as_object(message)
        if fields.get("type") != "remove":
            key = (unwrap(fields) if is_message(fields) else fields).get("id")
            messages[str(key) if key else len(messages)] = message
    builder.prompted = True
    read_items(list(messages.values()), builder)
    for state in states:
        if state.get("structured_response") is not None:
            builder.answer = answer_text(state["structured_response"])
        if not builder.calls:
            refuse_unread_calls(state, state.keys())


def _read_values(event: Item, builder: TraceBuilder) -> None:
    read_item(member(event, "data"), builder)


def _is_stream_part(item: Item) -> bool:
    """A message with its metadata, or an update or a state with its mode or its subgraph."""
    data = as_object(item[TUPLE][-1]) if len(item[TUPLE]) in (2, 3) else {}
    return "langgraph_node" in data or "messages" in data or is_update(data)


_refuse_tuples = refusal(
    "a LangGraph stream of tuples", 'Give the final state, or a stream with the one mode "updates"'
)
_refuse_runs = refusal(
    "LangSmith's runs", "Save the graph's final state, or the root run's outputs"
)

FORMAT = LogFormat(
    parts={
        **dict.fromkeys(("tool_call", "invalid_tool_call", "server_tool_call"), read_call),
        "server_tool_result": read_result,
    },
    items=shapes(
        Shape("lc", _read_message, is_message),
        Shape("type", _read_message, is_message),
        Shape("ns", _read_values, lambda event: event.get("type") == "values"),
        Shape("run_type", _refuse_runs, lambda run: "tool" not in run),
    ),
    logs=shapes(
        Shape("type", _read_chunks, _is_chunk),
        Shape(None, _read_updates, is_update),
        Shape(TUPLE, _refuse_tuples, _is_stream_part),
    ),
)
