"""Where a value lies in valid JSON text."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache

from evalsmith.base import KeyPath
from evalsmith.checks.values import Range
from evalsmith.text import canonical

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]]++', re.DOTALL)
_CHARACTER = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.", re.DOTALL | re.IGNORECASE)


@lru_cache(maxsize=1024)
def pointer_steps(pointer: str) -> tuple[str, ...]:
    """The keys of a JSON pointer (RFC 6901)."""
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])


def range_of_value(text: str, path: KeyPath) -> Range:
    """The value at `path`, or the last container on the way if the path leads nowhere."""
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    for step in path:
        members = dict(_members(text, start, end))
        composed = {canonical(key): place for key, place in members.items()}
        found = members.get(str(step)) or composed.get(canonical(str(step)))
        if found is None:
            break
        start, end = found
    return start, end


def _members(text: str, start: int, end: int) -> Iterator[tuple[str, Range]]:
    """The key or index of each member of a container, and its value's range."""
    if text[start] not in "{[":
        return
    children: list[Range] = []
    depth = opened = 0
    for token in _TOKEN.finditer(text, start + 1, end - 1):
        opened = opened if depth else token.start()
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if not depth:
            children.append((opened, token.end()))
    if text[start] == "[":
        yield from ((str(index), child) for index, child in enumerate(children))
    else:
        for key, value in zip(children[::2], children[1::2], strict=True):
            yield json.loads(text[key[0] : key[1]]), value


def range_in_source(source: str, copy: str, place: Range, *, is_string: bool) -> Range:
    """Where a range of `copy` lies in `source`, the JSON of one value.

    The copy is the value's own text if it `is_string`, and otherwise JSON with other spacing.
    """
    start, end = place
    if is_string:
        edges = [unit.start() for unit in _CHARACTER.finditer(source, 1)]
        return edges[start], edges[end]
    originals, copies = (list(_TOKEN.finditer(text)) for text in (source, copy))
    # A repeated key is copied only once, and then the tokens do not line up.
    pairs = zip(originals, copies, strict=True) if len(originals) == len(copies) else ()
    touched = [old for old, new in pairs if new.start() < end and start < new.end()]
    return (touched[0].start(), touched[-1].end()) if touched else (0, len(source))
