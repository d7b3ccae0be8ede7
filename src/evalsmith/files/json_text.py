"""Strict JSON: no NaN, no repeated key, and a bounded depth."""

import gc
import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NoReturn

import msgspec

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.reading import decode
from evalsmith.text import quote

# JavaScript writes half an emoji as a lone surrogate when it cuts a string. Escaped backslashes
# and whole pairs are matched only so that they are stepped over.
_SURROGATE_ESCAPE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
_CONTAINERS = frozenset((dict, list))


class _RefusedError(ValueError):
    """Text that Python's decoder would accept, with a pattern that finds its line."""

    def __init__(self, message: str, pattern: str) -> None:
        super().__init__(message)
        self.pattern = pattern


def _refuse_constant(name: str) -> NoReturn:
    raise _RefusedError(f"{name} is not a JSON number. Write a finite one", rf"[:,\[]\s*{name}")


def _unique_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        repeated = {key for key, times in Counter(key for key, _ in pairs).items() if times > 1}
        for key, value in pairs:
            if key in repeated and repr(value) != repr(merged[key]):
                raise _RefusedError(
                    f"the key {quote(key)} is given twice, as {quote(value, 30)} and "
                    f"{quote(merged[key], 30)}. Keep one",
                    "",
                )
    return merged


_STRICT = json.JSONDecoder(object_pairs_hook=_unique_object, parse_constant=_refuse_constant)
_STRICT_BUT_NAN = json.JSONDecoder(object_pairs_hook=_unique_object)
_LOG = json.JSONDecoder()


def parse_json(
    text: str, label: str, first_line: int | None = 1, *, log: bool = False, nan: bool = False
) -> Any:
    """A `log` was written by a program and is read as that program would read it back.

    `nan` lets NaN through, for a reader that checks the numbers it uses and ignores the rest.
    `first_line` is None for an excerpt whose place in the file is not known.
    """
    try:
        value = msgspec.json.decode(text)
        # msgspec drops a repeated key without a word, and that key's colon with it.
        is_whole = log or (
            msgspec.json.encode(value).count(b":") == text.count(":") and "\\u003" not in text
        )
    except (ValueError, RecursionError):
        is_whole = False
    if not is_whole:
        decoder = _LOG if log else _STRICT_BUT_NAN if nan else _STRICT
        value = _parse_carefully(text, label, first_line, decoder)
    depth = limits.NESTING_DEPTH
    if len(text) > 2 * depth and text.count("[") + text.count("{") > depth:
        check_depth(value, label)
    return value


def parse_log_bytes(data: bytes, label: str, first_line: int | None = 1) -> Any:
    """As `parse_json` reads a log, without the cost of first making text of a large input."""
    try:
        value = msgspec.json.decode(data)
    except (ValueError, RecursionError):
        return parse_json(decode(data, label, first_line or 1), label, first_line, log=True)
    check_depth(value, label)
    return value


def _parse_carefully(
    text: str, label: str, first_line: int | None, decoder: json.JSONDecoder
) -> Any:
    """Python's decoder is slower, but says where a fault is and shows every key."""
    text = _SURROGATE_ESCAPE.sub(lambda found: found[1] or r"\ufffd", text)
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        line = (first_line or 1) + error.lineno - 1
        raise InputError(f"{label}:{line}: is not valid JSON: {_syntax(error)}.") from None
    except _RefusedError as error:
        found = re.search(error.pattern, text)
        line = (first_line or 1) + text.count("\n", 0, found.end() if found else 0)
        known = first_line and (error.pattern or "\n" not in text.strip())
        raise InputError(f"{label}{f':{line}' if known else ''}: {error}.") from None
    except RecursionError:
        raise too_deep(label) from None
    except ValueError:
        raise InputError(f"{label}: holds a number with too many digits.") from None


def _syntax(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 200].lstrip()
    if not rest or error.msg.startswith("Unterminated"):
        return "it ends too early, as if cut off"
    if rest.startswith(("//", "/*")):
        return "JSON has no comments. Remove this one"
    if "trailing comma" in error.msg or (
        rest[0] in "]}" and error.doc[: error.pos].rstrip().endswith(",")
    ):
        return f"remove the comma before the closing bracket (column {error.colno})"
    return f"{error.msg.removesuffix(' at').lower()} at {quote(rest, 24)} (column {error.colno})"


def check_depth(value: object, label: str) -> None:
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for depth in range(1, limits.NESTING_DEPTH + 1):
        # The collector lists the members of many containers at once, in C. What it does not track
        # holds no container, and so can only be the one level too many.
        members: Iterable[Any] = gc.get_referents(*level)
        if depth < limits.NESTING_DEPTH:
            members = filter(gc.is_tracked, members)
        level = [child for child in members if type(child) in _CONTAINERS]
        if not level:
            return
    raise too_deep(label)


def too_deep(label: str) -> InputError:
    return InputError(f"{label}: is nested deeper than the limit of {limits.NESTING_DEPTH} levels.")
