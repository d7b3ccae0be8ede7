"""A trace and its calls: what every log is read into."""

import ast
import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from evalsmith.errors import InputError
from evalsmith.files.json_text import parse_json

# Why a call's arguments cannot be matched. Each follows the words "its arguments".
NOT_RECORDED = "were not recorded"
UNFINISHED = "were cut off"

# Warning codes.
CALLS_NOT_RECORDED = "calls_not_recorded"
RESULTS_WITHOUT_CALLS = "results_without_calls"

# "Error: declined" and "Error executing tool x: ...", but not "Error code E12 means low battery".
_ERROR_TEXT = re.compile(
    r"\s*(error\s*([-:!.(]|$)|error (?!code \w)[^\n.:]{1,100}:|an error (has )?occurred"
    r"|traceback \(|[\w.]{0,100}(error|exception):|tool '[^'\n]*' timed out)",
    re.IGNORECASE,
)
# Text without any of these cannot tell of a failure, and need not be decoded.
_MAY_TELL = re.compile("error|exception|traceback|timed out|false|failure", re.IGNORECASE)
# The keys under which frameworks wrap what a tool returned.
_WRAPPERS = ("result", "json", "text", "output", "content")


# A struct is several times quicker to make than a dataclass, and a large set has many calls.
class Call(msgspec.Struct):
    """One tool call. Calls that were made in parallel share a `group`."""

    tool: str
    args: Any
    group: int
    id: str = ""
    # Why `args` is not an object that matchers can look into.
    unreadable: str | None = None
    result: Any = None
    # Whether the log itself marks the call as failed.
    flagged: bool = False
    # Whether the log records how the call ended. It may do so without keeping the result.
    answered: bool = False
    # Run by the provider, so clients may leave it out when they replay the conversation.
    hosted: bool = False
    # The tool set or MCP server that the tool belongs to. It is no part of `tool`.
    namespace: str | None = None
    # What a user's own rule says of the call, in place of the usual one.
    ruled_failed: bool | None = None

    def settle(self, result: object, failed: object = False) -> None:
        self.result, self.flagged, self.answered = result, bool(failed), True

    @property
    def failed(self) -> bool:
        """The one rule for a failed call: the log flags it, or its result says so."""
        if self.ruled_failed is not None:
            return self.ruled_failed
        return self.flagged or _tells_of_failure(self.result)


class Turn(msgspec.Struct):
    """A message of the user's, and what the agent did about it."""

    input: str | None
    calls: list[Call] = msgspec.field(default_factory=list)
    answer: str | None = None
    whole: Any = None
    # Known only where the log gives them turn by turn.
    tokens: int | None = None
    cost: float | None = None


@dataclass(slots=True)
class Trace:
    """One recorded run of a model or an agent. None means that the log does not say."""

    calls: list[Call] = field(default_factory=list)
    answer: str | None = None
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    # Why the run crashed or gave nothing. Such a trial fails, whatever it did before.
    error: str | None = None
    # The codes of the warnings that this trace deserves.
    warnings: set[str] = field(default_factory=set)
    # The same calls, split at the user's messages. It is empty if the log has none of those.
    turns: list[Turn] = field(default_factory=list)
    # What was retrieved for the answer, as the target gave it.
    passages: list[Any] | None = None
    # The object that the answer's text was taken from, if there is more to it than that text.
    whole: Any = None
    # What the target says of its world after the run, such as its database.
    state: Any = None
    # Whether the last reply stopped at its token limit.
    cut_off: bool = False
    # Why the log is known to lack calls.
    lost_calls: str | None = None
    model_calls: int | None = None
    # The calls that the models asked for, as seen on the wire. A framework may log fewer.
    requested_calls: list[Call] | None = None

    def lose_calls(self, why: str) -> None:
        self.lost_calls = self.lost_calls or why
        self.warnings.add(CALLS_NOT_RECORDED)


def answer_text(value: object) -> str:
    """An answer as text. A structured one becomes compact JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


_as_json = json.JSONEncoder(ensure_ascii=False).encode


def result_text(result: object) -> str:
    """The text inside a result's content blocks, or else the result's JSON."""
    if isinstance(result, str):
        return result
    if isinstance(result, list) and result and all(isinstance(part, dict) for part in result):
        return "\n".join(map(result_text, result))
    if isinstance(result, dict):
        if isinstance(result.get("text"), str) and (len(result) == 1 or "type" in result):
            return str(result["text"])
        if isinstance(result.get("content"), list) and result["content"]:
            return result_text(result["content"])
    return _as_json(result)


def _tells_of_failure(result: object) -> bool:
    if isinstance(result, str):
        if _ERROR_TEXT.match(result):
            return True
        if not (result.lstrip().startswith("{") and _MAY_TELL.search(result)):
            return False
        return isinstance(data := data_in(result), dict) and _tells_of_failure(data)
    if isinstance(result, list):
        # Of lists, only content blocks count. Rows of data may be about errors.
        block = result[0] if result and isinstance(result[0], dict) else {}
        return ("text" in block or "json" in block) and _tells_of_failure(block)
    if not isinstance(result, dict):
        return False
    if isinstance(succeeded := result.get("success", result.get("ok")), bool):
        return not succeeded
    error = result.get("error")
    if result.get("isError") or result.get("is_error") or (error and type(error) is not float):
        return True
    if str(result.get("status")).lower() in ("error", "failure"):
        return True
    is_block = len(result) == 1 or result.get("type") in ("text", "input_text")
    is_mcp = isinstance(result.get("content"), list)
    return (is_block or is_mcp) and any(_tells_of_failure(result.get(key)) for key in _WRAPPERS)


def data_in(text: str) -> object:
    """What a result's text spells, as JSON or as Python prints it, or else the text."""
    with suppress(InputError):
        return parse_json(text, "", log=True)
    if text.lstrip().startswith(("{", "[")):
        unreadable = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
        with suppress(*unreadable), warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text.strip())
    return text
