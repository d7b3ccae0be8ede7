"""The requests to a model that spans record, each counted once."""

import re
from dataclasses import dataclass
from typing import Any

from evalsmith.traces.builder import TraceBuilder
from evalsmith.traces.conversations import read_items, require_same_calls
from evalsmith.traces.formats import gemini
from evalsmith.traces.formats.spans.tree import (
    FINISH_REASON,
    OUTPUT,
    Node,
    TraceSpan,
    cost_of,
    output_messages,
    tokens_of,
)
from evalsmith.traces.messages import read_message
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    ShapeError,
    as_object,
    decoded,
    objects_in,
    read_each,
)
from evalsmith.traces.trace import Call, answer_text

# OpenLLMetry and OpenInference spread a reply over an attribute for each of its fields.
_FLAT_REPLY = re.compile(
    r"(?:gen_ai\.completion|llm\.output_messages)\.(\d{1,9})\.(?:message\.)?(.*)"
)
_FLAT_CALL = re.compile(
    r"(?:tool_calls\.(\d{1,9})\.(?:tool_call\.)?(?:function\.)?|function_call[._])"
    r"(id|name|arguments)(?:_json)?"
)
_FLAT_TEXT = re.compile(r"content|contents\.\d+\.message_content\.text")
_HOSTED_CALL = re.compile(r'"type": ?"(?!function_call|\w*tool_call)\w+_call"')
_FLAT_ROLE = re.compile(r"(?:llm\.input_messages|gen_ai\.prompt)\.(\d{1,9})\.(?:message\.)?role")
_MENTIONS_A_CALL = re.compile(r"(tool|function).?(call|use)", re.IGNORECASE)


@dataclass(slots=True, eq=False)
class ModelRequest:
    """`reply` is None if no span records what the model said."""

    node: Node
    reply: TraceBuilder | None
    finish_reason: object
    tokens: float | None
    cost: float | None

    @property
    def calls(self) -> list[Call]:
        return self.reply.calls if self.reply else []


def requests_in(nodes: list[Node], format: LogFormat) -> list[ModelRequest]:
    """The requests in order of their start."""
    inside: dict[Node | None, list[ModelRequest]] = {}
    for node in reversed(nodes):
        if node.kind == "model":
            found = _combine(_request(node, format), inside.pop(node, []))
            inside.setdefault(node.wrapper, []).extend(found)
    found = inside.get(None, [])
    found += _replies_elsewhere(nodes, found, format)
    # Of two that start together, the longer comes first.
    found.sort(key=lambda request: (request.node.span.start, -request.node.span.end))
    requests: list[ModelRequest] = []
    for request in found:
        if not (requests and _is_duplicate(request, requests[-1])):
            requests.append(request)
    return requests


def _replies_elsewhere(
    nodes: list[Node], known: list[ModelRequest], format: LogFormat
) -> list[ModelRequest]:
    """Replies that only another span records, such as an agent's."""
    asked = {_identity(call) for request in known for call in request.calls}
    found: list[ModelRequest] = []
    for node in reversed(nodes):
        if node.kind not in ("model", "tool") and node.span.get("gen_ai.output.messages"):
            request = _request(node, format)
            if request.reply:
                request.reply.calls = [c for c in request.calls if _identity(c) not in asked]
            if request.calls or not (known or found):
                asked.update(map(_identity, request.calls))
                found.append(request)
    return found


def _identity(call: Call) -> tuple[str, str]:
    return call.tool, call.id or answer_text(call.args)


def _request(node: Node, format: LogFormat) -> ModelRequest:
    span = node.span
    reason = decoded(span.get(*FINISH_REASON))
    reason = reason[0] if reason and isinstance(reason, list) else reason
    return ModelRequest(node, _reply_of(node, format), reason, tokens_of(span), cost_of(span))


def _combine(outer: ModelRequest, inner: list[ModelRequest]) -> list[ModelRequest]:
    """Layers of instrumentation record one request on nested spans. Each may know a part."""
    asked_inside = {call.tool for request in inner for call in request.calls}
    asks_more = any(call.tool not in asked_inside for call in outer.calls)
    if len(inner) == 1 and not (asks_more and inner[0].reply):
        [own] = inner
        own.reply, own.tokens = own.reply or outer.reply, own.tokens or outer.tokens
        own.finish_reason = own.finish_reason or outer.finish_reason
        own.cost = outer.cost if own.cost is None else own.cost
        return inner
    return [*inner, outer] if asks_more or not inner else inner


def _is_duplicate(request: ModelRequest, earlier: ModelRequest) -> bool:
    """Whether a second instrumentation recorded the same request, without nesting its span."""
    span, other = request.node.span, earlier.node.span
    if not (request.reply and earlier.reply and 0 < span.end <= other.end):
        return False
    said = [(r.answer, [(c.id, c.tool) for c in r.calls]) for r in (request.reply, earlier.reply)]
    return said[0] == said[1] and span.name != other.name


def user_text(span: TraceSpan) -> str | None:
    """The text of a request's last message, if that is the user's."""
    if messages := objects_in(decoded(span.get("gen_ai.input.messages"))):
        role, parts = messages[-1].get("role"), objects_in(messages[-1].get("parts"))
        text = "".join(str(part.get("content")) for part in parts if part.get("type") == "text")
    elif roles := list(filter(None, map(_FLAT_ROLE.fullmatch, span.attributes))):
        last = max(roles, key=lambda found: int(found[1]))[0].removesuffix("role")
        role = span.get(last + "role")
        text = span.get(last + "content", last + "contents.0.message_content.text")
    else:
        return None
    return str(text) if role == "user" and text else None


def _reply_of(node: Node, format: LogFormat) -> TraceBuilder | None:
    span = node.span
    # OpenInference leaves most hosted calls out of its own account of a reply.
    if _HOSTED_CALL.search(text := str(span.get("output.value"))):
        return _read_output(decoded(text), format)
    messages = (
        output_messages(span)
        or _flat_messages(span)
        or _choice_messages(span)
        or _vercel_reply(span)
    )
    if messages:
        return _read_choices(node, messages, format)
    if response := as_object(decoded(span.get("gcp.vertex.agent.llm_response"))):
        gemini.read_adk_response(response, reply := TraceBuilder(format))
        return reply
    output = span.get(*OUTPUT)
    return None if output is None else _read_output(decoded(output), format)


def _read_choices(node: Node, messages: object, format: LogFormat) -> TraceBuilder:
    """A model's output messages are its choices, unless they hold a conversation."""
    if isinstance(messages, str):
        raise ShapeError(
            f"gen_ai.output.messages of span {node.span.id[:32]} is not valid JSON. Raise the "
            "exporter's limit on the length of attributes."
        )
    roles = [message.get("role") for message in objects_in(messages)]
    is_conversation = node.kind != "model" or "tool" in roles or "user" in roles
    readings = [TraceBuilder(format)]

    def read(message: Item, _: TraceBuilder) -> None:
        if readings[-1].replies and not is_conversation:
            readings.append(TraceBuilder(format))
        # Only the tools' spans can say whether a call is missing.
        read_message({"role": "assistant"} | message | {"finish_reason": None}, readings[-1])

    read_each(messages, read, readings[0])
    require_same_calls(readings, "choices")
    return readings[0]


def _flat_messages(span: TraceSpan) -> list[Item]:
    texts: dict[int, dict[str, None]] = {}
    calls: dict[int, dict[int, Item]] = {}
    is_openinference = "openinference.span.kind" in span.attributes
    for key, value in span.attributes.items():
        if found := _FLAT_REPLY.match(key):
            index, field = int(found[1]), found[2]
            kind = span.attributes.get(key.removesuffix("text") + "type", "text")
            if part := _FLAT_CALL.fullmatch(field):
                # OpenInference leaves out arguments that are empty.
                empty = {"arguments": "{}"} if is_openinference else {}
                calls.setdefault(index, {}).setdefault(int(part[1] or 0), empty)[part[2]] = value
            elif _FLAT_TEXT.fullmatch(field) and kind in ("text", "output_text"):
                # The same text may be given both whole and as a block.
                texts.setdefault(index, {})[str(value)] = None
    messages: list[Item] = [
        {
            "content": "".join(texts[index]) if index in texts else None,
            "tool_calls": [call for _, call in sorted(calls.get(index, {}).items())],
        }
        for index in sorted(texts.keys() | calls.keys())
    ]
    if len(messages) > 1 and is_openinference and '"choices"' not in str(span.get("output.value")):
        # These are the items of one response, of which the last text is the answer.
        listed = [call for message in messages for call in message["tool_calls"]]
        return [messages[-1] | {"tool_calls": listed}]
    return messages


def _choice_messages(span: TraceSpan) -> list[Item]:
    """The messages of `gen_ai.choice` events, in which Strands keeps only the content."""
    messages = []
    for event in span.events("gen_ai.choice"):
        message = decoded(event.get("message"))
        if as_object(message).keys().isdisjoint(("content", "tool_calls")):
            message = {"content": message if objects_in(message) else event.get("message")}
        messages.append({"content": None} | message)
    return messages


def _vercel_reply(span: TraceSpan) -> list[Item]:
    text = span.get("ai.response.object", "ai.response.text")
    calls = [
        {"type": "tool-call"} | c for c in objects_in(decoded(span.get("ai.response.toolCalls")))
    ]
    return [{"content": [{"type": "text", "text": text}, *calls]}] if calls or text else []


def _read_output(output: Any, format: LogFormat) -> TraceBuilder:
    """Langfuse and MLflow keep whatever the model's client returned."""
    items = output if isinstance(output, list) else [output]
    generations = as_object(output).get("generations")
    if generations and isinstance(generations, list):
        items = [
            c.get("message") or {"text": c.get("text")} for c in objects_in(generations[0])[:1]
        ]
    reply = TraceBuilder(format)
    try:
        read_items(items, reply)
        if reply.calls or reply.replies or reply.answer:
            return reply
    except ShapeError:
        reply = TraceBuilder(format)
    if not isinstance(output, str) and _MENTIONS_A_CALL.search(answer_text(output)):
        reply.lose_calls("a model's output mentions calls that cannot be read")
    else:
        reply.answer = answer_text(output)
    return reply
