"""A quick way through the commonest log: a tidy list of OpenAI chat messages.

`messages.py` defines the format, and takes any list with something unusual in it. This is three
times as fast, which is a sixth of a large run. A test holds the two to the same results.
"""

from typing import Any

import msgspec

from evalsmith import limits
from evalsmith.text import well_formed
from evalsmith.traces.messages import SIGN_OFF, USUAL_KEYS
from evalsmith.traces.shapes import decoded
from evalsmith.traces.trace import Call, Trace
from evalsmith.traces.turns import UserMessage, split_turns
from evalsmith.traces.usage import Meter

# The SDK's dump of a message has these too, as nulls.
_NULL_KEYS = ("function_call", "audio")
# Text this short cannot be nested too deeply, so the quick decoder alone will do.
_SHORT = 2 * limits.NESTING_DEPTH
_decode_json = msgspec.json.Decoder().decode
_NO_USAGE = Meter()


def read_tidy_chat(messages: list[Any]) -> Trace | None:
    """None if the list is in any doubt."""
    try:
        return _read(messages)
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _read(messages: list[Any]) -> Trace | None:
    calls: list[Call] = []
    waiting: dict[str, Call] = {}
    said: list[UserMessage] = []
    answer, group, replies = None, 0, 0
    for message in messages:
        role, content = message["role"], message.get("content")
        if not USUAL_KEYS.issuperset(message) and any(
            key not in _NULL_KEYS or message[key] is not None for key in message.keys() - USUAL_KEYS
        ):
            return None
        if role == "tool":
            call = waiting.pop(message["tool_call_id"])
            call.result, call.answered = content, True
        elif content is not None and type(content) is not str:
            return None
        elif role == "assistant" and (listed := message.get("tool_calls")):
            for entry in listed:
                function, call_id = entry["function"], entry["id"]
                tool, text = function["name"], function["arguments"]
                args = _decode_json(text) if len(text) <= _SHORT else decoded(text)
                is_tidy = tool and tool.isascii() and type(args) is dict and type(call_id) is str
                if not (is_tidy and call_id) or call_id in waiting:
                    return None
                waiting[call_id] = call = Call(tool, args, group, call_id)
                calls.append(call)
            answer, group = None, group + 1
        elif role == "assistant":
            answer, replies = content and well_formed(content), replies + 1
        elif role not in ("user", "system") or "tool_calls" in message or content is None:
            return None
        elif role == "user" and not SIGN_OFF.search(content):
            said.append(UserMessage(well_formed(content), len(calls), replies, answer, _NO_USAGE))
            answer = None
    if not (calls or replies):
        return None
    trace = Trace(calls, answer)
    if said:
        trace.turns = split_turns(said, calls, answer, _NO_USAGE)
    return trace
