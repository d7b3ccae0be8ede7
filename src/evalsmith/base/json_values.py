"""JSON values: their text, equality, containment and pointers.

120 equals 120.0, true is not 1, key order is free, and text is compared in canonical form.
"""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from evalsmith.base import KeyPath
from evalsmith.text import canonical, clip, well_formed

_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")


def as_text(value: object) -> str:
    """Text as it is, and anything else as its JSON. Raises ValueError if it has none."""
    return well_formed(value if isinstance(value, str) else as_json(value))


def plain_json(value: object) -> Any:
    """`value` as it would be read back from a file. Raises ValueError if none could hold it."""
    return json.loads(well_formed(as_json(value)))


def as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"should be text or JSON data ({clip(str(error))}).") from None


@lru_cache(maxsize=1024)
def pointer_steps(pointer: str) -> tuple[str, ...]:
    """The keys of a JSON pointer (RFC 6901)."""
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])


def follow(value: Any, steps: Iterable[str | int]) -> Any:
    """The value that `steps` lead to. Raises LookupError with the first step that leads nowhere."""
    for step in steps:
        if isinstance(value, dict) and step not in value:
            value, step = _canonical_keys(value), canonical(str(step))
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and _INDEX.fullmatch(str(step)) and int(step) < len(value):
            value = value[int(step)]
        else:
            raise LookupError(step)
    return value


def json_equal(expected: object, actual: object) -> bool:
    return first_difference(expected, actual) is None


def is_subset(expected: object, actual: object) -> bool:
    """Every expected key is present, and every expected item matches some actual item."""
    return first_missing(expected, actual) is None


def first_difference(expected: object, actual: object) -> KeyPath | None:
    """None if the values are equal, else where they first differ: `()` is the whole value.

    The last step may be a key or an index that only one side has.
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        if expected.keys() != actual.keys():
            expected, actual = _canonical_keys(expected), _canonical_keys(actual)
        for key, value in expected.items():
            path = first_difference(value, actual[key]) if key in actual else ()
            if path is not None:
                return (key, *path)
        return next(((key,) for key in actual if key not in expected), None)
    if isinstance(expected, list) and isinstance(actual, list):
        for index, pair in enumerate(zip(expected, actual, strict=False)):
            if (path := first_difference(*pair)) is not None:
                return (index, *path)
        return None if len(expected) == len(actual) else (min(len(expected), len(actual)),)
    return None if _same_scalar(expected, actual) else ()


def first_missing(expected: object, actual: object) -> KeyPath | None:
    """None if `expected` is a subset of `actual`, else the path in `expected` that is not met."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        if not expected.keys() <= actual.keys():
            expected, actual = _canonical_keys(expected), _canonical_keys(actual)
        for key, value in expected.items():
            path = first_missing(value, actual[key]) if key in actual else ()
            if path is not None:
                return (key, *path)
        return None
    if isinstance(expected, list) and isinstance(actual, list):
        for index, item in enumerate(expected):
            # The item in the same place is the likeliest match, and explains a failure best.
            path = first_missing(item, actual[index]) if index < len(actual) else ()
            if path is not None and not any(
                is_subset(item, other) for at, other in enumerate(actual) if at != index
            ):
                return (index, *path)
        return None
    return None if _same_scalar(expected, actual) else ()


def _same_scalar(expected: object, actual: object) -> bool:
    if isinstance(expected, str) and isinstance(actual, str):
        return expected == actual or canonical(expected) == canonical(actual)
    return isinstance(expected, bool) == isinstance(actual, bool) and expected == actual


def _canonical_keys(members: dict[Any, Any]) -> dict[Any, Any]:
    respelt = {canonical(k) if isinstance(k, str) else k: v for k, v in members.items()}
    # An object that holds both spellings of a key keeps both.
    return respelt if len(respelt) == len(members) else members
