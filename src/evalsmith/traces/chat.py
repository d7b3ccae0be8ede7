"""A quick way through the commonest log: a tidy list of OpenAI chat messages.

`messages.py` defines the format. A list with anything unusual in it is left to that.
"""

from typing import Any

import msgspec

from evalsmith import limits
from evalsmith.text import well_formed
from evalsmith.traces.messages import SIGN_OFF, USUAL_KEYS
from evalsmith.traces.shapes import decoded
from evalsmith.traces.trace import Call, Trace

# The SDK's dump of a message has these too, as nulls.
_NULL_KEYS = ("function_call", "audio")
# Text this short cannot be nested too deeply, so the quick decoder alone will do.
_SHORT = 2 * limits.NESTING_DEPTH
_decode_json = msgspec.json.Decoder().decode


def read_tidy_chat(messages: list[Any]) -> Trace | None:
    """None if the list is in any doubt."""
    try:
        return _read(messages)
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _read(messages: list[Any]) -> Trace | None:
    calls: list[Call] = []
    waiting: dict[str, Call] = {}
    answer, group = None, 0
    for message in messages:
        role = message["role"]
        if not USUAL_KEYS.issuperset(message) and any(
            key not in _NULL_KEYS or message[key] is not None for key in message.keys() - USUAL_KEYS
        ):
            return None
        content = message.get("content")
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
            answer = content
        elif role not in ("user", "system") or "tool_calls" in message or content is None:
            return None
        elif answer is not None and role == "user" and not SIGN_OFF.search(content):
            answer = None
    if answer is None:
        return Trace(calls) if calls else None
    return Trace(calls, well_formed(answer))
