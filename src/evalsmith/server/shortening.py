"""Cut a result down to what a conversation can hold, worst rows kept, verdict unchanged."""

import json
import zlib
from collections.abc import Callable
from typing import Any, TypeAlias

from mcp import types

from evalsmith import limits
from evalsmith.base.section import Section
from evalsmith.suite.results import SuiteResult

Json: TypeAlias = dict[str, Any]

DEFAULT_LIMIT = 50

_ENVELOPE_CHARACTERS = 1000
# Each room is about three quarters of the one before.
_ROOMS = (400, 300, 225, 170, 128, 96, 72, 54, 40, 30, 22, 16, 12, 8, 4, 1)
_NARROWEST_TEXT = 80


def fit(
    result: Section | SuiteResult, limit: int, reply: Callable[[Json], types.CallToolResult]
) -> types.CallToolResult:
    """The `reply` to the longest form of `result` that fits. A raised `limit` lifts the cap."""
    limited = result.shortened(limit)
    answer = reply(limited.model_dump(mode="json"))
    for room in _ROOMS:
        if limit > DEFAULT_LIMIT or _fits(answer):
            break
        short = limited.shortened(limit, room).model_dump(mode="json")
        answer = reply(_clipped(short, max(3 * room, _NARROWEST_TEXT)))
    return answer


def fit_data(content: Json, limit: int, text_of: Callable[[Json], str]) -> types.CallToolResult:
    """The same for data without a verdict. Each list keeps its first rows, and says so."""
    for room in (None, *_ROOMS):
        short = (
            content if room is None else _clipped(content, max(10 * room, _NARROWEST_TEXT), room)
        )
        text = types.TextContent(text=text_of(short))
        answer = types.CallToolResult(content=[text], structured_content=short)
        if limit > DEFAULT_LIMIT or _fits(answer):
            break
    return answer


def _size(value: object) -> int:
    """With escapes, as the wordiest client would write it; that also tracks the cost in tokens."""
    return len(json.dumps(value))


def _fits(answer: types.CallToolResult) -> bool:
    texts = [block.text for block in answer.content if isinstance(block, types.TextContent)]
    size = _size(texts) + _size(answer.structured_content)
    return size + _ENVELOPE_CHARACTERS < limits.RESULT_CHARACTERS


def _clipped(value: Any, width: int, rows: int | None = None) -> Any:
    """Long text loses its middle. A checksum keeps two long ids apart."""
    if isinstance(value, dict):
        short = {_clipped(key, width): _clipped(child, width, rows) for key, child in value.items()}
        lists = {key: child for key, child in value.items() if rows and isinstance(child, list)}
        omitted = {key: len(row) - (rows or 0) for key, row in lists.items() if row[rows:]}
        return short | {"omitted": omitted} if omitted else short
    if isinstance(value, list):
        return [_clipped(item, width, rows) for item in value[:rows]]
    if not isinstance(value, str) or _size(value[:width]) <= width:
        return value
    end = (width - 40) // 2
    while _size(value[:end] + value[-end:]) > width - 38:
        end //= 2
    checksum = zlib.crc32(value.encode(errors="replace"))
    return f"{value[:end]}...({len(value):,} characters, {checksum:08x})...{value[-end:]}"
