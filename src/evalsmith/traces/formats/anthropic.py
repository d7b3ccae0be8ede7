"""Anthropic's content blocks, and the logs of Claude Code and the Claude Agent SDK."""

from typing import Any

from evalsmith.traces.builder import TraceBuilder, failure
from evalsmith.traces.messages import read_call, read_content, read_message, read_result
from evalsmith.traces.shapes import (
    Item,
    LogFormat,
    Shape,
    as_object,
    first,
    holds_arguments,
    member,
    objects_in,
    read_each,
    refuse,
    shapes,
    skip,
)
from evalsmith.traces.trace import answer_text
from evalsmith.traces.usage import amount, moment, tokens_in, total

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_NOT_CALLS = ("tool_addition", "tool_removal", "mcp_tool_listing", "container_upload", "fallback")

FORMAT = LogFormat(
    parts={
        "tool_result": read_result,
        "*_result": read_result,
        **dict.fromkeys(_CALLS, read_call),
        **dict.fromkeys(_NOT_CALLS, skip),
    },
)


# The SDK's dataclasses have no `type`. Each is known by a field of its own.
_SDK_TYPES = {
    "duration_api_ms": "result",
    "subtype": "system",
    "event": "stream_event",
    "rate_limit_info": "rate_limit_event",
    "new_conversation_id": "conversation_reset",
    "model": "assistant",
    "parent_tool_use_id": "user",
}
_SDK_BLOCKS = {"input": "tool_use", "tool_use_id": "tool_result", "thinking": "thinking"}
_ANSWER_TOOL = "StructuredOutput"


def _as_line(item: Item) -> Item:
    """One of the SDK's messages, as the command line would have printed it."""
    kind = next((kind for key, kind in _SDK_TYPES.items() if key in item), None)
    if "type" in item or kind is None:
        return item
    content = item.get("content")
    if isinstance(content, list):
        content = list(map(_as_block, content))
    message = {"id": item.get("message_id"), "content": content}
    return item | {"type": kind, "message": message}


def _as_block(block: object) -> object:
    if not isinstance(block, dict):
        return block
    return {"type": next((kind for key, kind in _SDK_BLOCKS.items() if key in block), None)} | block


def _is_sub_agents(line: Item) -> bool:
    return bool(line.get("isSidechain") or line.get("parent_tool_use_id"))


def _is_foreign(line: Item) -> bool:
    """Lines of unknown types are skipped, unless they may be another format's calls."""
    if "sessionId" in line:
        return False
    holds_message = first(line, "role", "tool_calls") or as_object(line.get("message")).get(
        "content"
    )
    is_call = first(line, "tool", "function") or str(line["type"]).endswith("_call")
    return bool(holds_message or is_call or holds_arguments(line))


def _read_attachment(attachment: Item, builder: TraceBuilder) -> None:
    """A transcript has no result line. These notes say how the run ended."""
    if attachment.get("type") == "structured_output":
        _take_structured_answer(attachment.get("data"), builder)
    elif attachment.get("type") == "max_turns_reached":
        builder.reply_error = "the run reached its limit of turns."


def _take_structured_answer(value: object, builder: TraceBuilder) -> None:
    builder.answer_tools |= {_ANSWER_TOOL}
    builder.answer = answer_text(value)


class _Transcript:
    """There is a line per block, so the lines of one reply share `message.id`."""

    def __init__(self, lines: list[Item]) -> None:
        turns = [line for line in lines if line.get("type") in ("assistant", "user")]
        self.has_main_agent = not all(map(_is_sub_agents, turns))
        self.has_sub_agents = any(map(_is_sub_agents, turns))
        self.seen: set[str] = set()
        self.started: set[str] = set()
        self.reply_id: object = None
        self.tokens: dict[object, int | None] = {}
        # When each prompt was sent, and when its last line was written.
        self.exchanges: list[list[float | None]] = []
        self.results: list[Item] = []

    def read_line(self, line: Item, builder: TraceBuilder) -> None:
        kind = line.get("type")
        is_turn = kind in ("assistant", "user")
        if kind is None or (not is_turn and _is_foreign(line)):
            refuse(line)
        uuid = str(line.get("uuid") or "")
        if uuid in self.seen:
            return
        if uuid:
            self.seen.add(uuid)
        if kind == "result":
            self._read_result(line, builder)
        elif kind == "call-started":
            self.started.add(str(line.get("toolUseId")))
        elif kind == "attachment":
            _read_attachment(as_object(line.get("attachment")), builder)
        elif is_turn:
            ending = builder.answer, builder.reply_error
            is_aside = self.has_main_agent and _is_sub_agents(line)
            if kind == "assistant":
                self._read_reply(line, builder, is_aside)
            else:
                is_aside = self._read_user(line, builder, is_aside)
            if is_aside:
                builder.answer, builder.reply_error = ending

    def _read_reply(self, line: Item, builder: TraceBuilder, is_aside: bool) -> None:
        message = member(line, "message")
        reply_id, before = message.get("id"), len(builder.calls)
        if reply_id is None or reply_id != self.reply_id:
            builder.begin_reply()
        if not is_aside:
            self.reply_id = reply_id
        builder.group = builder.group_named(reply_id)
        read_content(message, builder)
        builder.end_reply(before)
        builder.cut_off = message.get("stop_reason") == "max_tokens"
        if line.get("error") or line.get("isApiErrorMessage"):
            builder.reply_error = failure("the request failed", line.get("error") or builder.answer)
        else:
            # Only a saved transcript has a reply's final count. A stream has its first.
            tokens = tokens_in(message.get("usage")) if "parentUuid" in line else None
            self.tokens[str(reply_id or len(self.tokens))] = tokens
        if self.exchanges:
            self.exchanges[-1][1] = moment(line.get("timestamp"))

    def _read_user(self, line: Item, builder: TraceBuilder, is_aside: bool) -> bool:
        """Returns whether the line lies outside the main conversation."""
        message = {"role": "user"} | member(line, "message")
        user_messages = len(builder.user_messages)
        read_message(message, builder)
        content = message.get("content")
        # Commands typed at the terminal, such as /exit, are logged as tagged text.
        is_command = isinstance(content, str) and content.startswith(
            ("<command-", "<local-", "<bash-")
        )
        is_aside = bool(is_aside or is_command or line.get("isMeta"))
        if is_aside or line.get("isCompactSummary"):
            del builder.user_messages[user_messages:]
        if not is_aside and not any("tool_use_id" in block for block in objects_in(content)):
            self.exchanges.append([moment(line.get("timestamp"))] * 2)
        delegated = as_object(first(line, "toolUseResult", "tool_use_result"))
        if "totalToolUseCount" in delegated and not self.has_sub_agents:
            # The sub-agent's lines are in a file of their own.
            self.tokens[None] = None
            if delegated["totalToolUseCount"]:
                builder.lose_calls("a sub-agent's calls are in a file of their own")
        return is_aside

    def _read_result(self, line: Item, builder: TraceBuilder) -> None:
        if line.get("is_error") or str(line.get("subtype")).startswith("error"):
            cause = line.get("result") or line.get("errors") or line.get("subtype")
            builder.error = failure("the run ended in an error", cause or "is_error")
        elif line.get("structured_output") is not None:
            _take_structured_answer(line["structured_output"], builder)
        elif isinstance(line.get("result"), str) and not line.get("deferred_tool_use"):
            builder.answer = line["result"]
        # A result by itself, as `--output-format json` prints it, shows no call after turn one.
        if not self.tokens and line.get("num_turns") != 1 and not builder.error:
            builder.lose_calls("it is only the run's result")
        builder.replies += 1
        self.results.append(line)

    def finish(self, builder: TraceBuilder) -> None:
        if self.started - {call.id for call in builder.calls}:
            builder.lose_calls("a call was started that no message records")
        if not self.results:
            tokens = total(self.tokens.values())
            builder.seconds = total(
                None if start is None or end is None else amount(end - start)
                for start, end in self.exchanges
            )
        else:
            # The cost and the usage by model run on through a session, and include sub-agents.
            last = self.results[-1]
            tokens = total(
                map(tokens_in, as_object(first(last, "modelUsage", "model_usage")).values())
            )
            if tokens is None and not self.has_sub_agents:
                tokens = total(tokens_in(result.get("usage")) for result in self.results)
            builder.cost = amount(last.get("total_cost_usd"))
            milliseconds = total(amount(result.get("duration_ms")) for result in self.results)
            builder.seconds = None if milliseconds is None else milliseconds / 1000
        builder.tokens = None if tokens is None else round(tokens)


def _read_transcript(items: list[Any], builder: TraceBuilder) -> None:
    lines = [_as_line(item) if type(item) is dict else item for item in items]
    transcript = _Transcript(objects_in(lines))
    builder.prompted = True
    read_each(lines, transcript.read_line, builder)
    transcript.finish(builder)


def _is_message(item: Item) -> bool:
    return item.get("type") in ("assistant", "user") and isinstance(item["message"], dict)


CLAUDE_CODE = LogFormat(
    logs=shapes(
        Shape("message", _read_transcript, _is_message),
        Shape("is_error", _read_transcript, lambda item: item.get("type") == "result"),
        Shape("duration_api_ms", _read_transcript, lambda item: "num_turns" in item),
        Shape("parent_tool_use_id", _read_transcript, lambda item: "content" in item),
    )
)
