"""Cut a result down to what a conversation can hold, worst rows kept, verdict unchanged."""

import json
import zlib
from collections.abc import Callable
from typing import Any, TypeAlias

from mcp import types
from pydantic import Field

from evalsmith import limits
from evalsmith.api import Explanation
from evalsmith.base import Result, optional
from evalsmith.base.section import Cut, Section
from evalsmith.cases.trial import CallDetail, TraceDetail
from evalsmith.retrieval.label_results import LabelCheck
from evalsmith.suite.results import SuiteResult

Json: TypeAlias = dict[str, Any]
Reply: TypeAlias = Callable[[Json], types.CallToolResult]

DEFAULT_LIMIT = 50

_ENVELOPE_CHARACTERS = 1000
# Each room is about three quarters of the one before.
_ROOMS = (400, 300, 225, 170, 128, 96, 72, 54, 40, 30, 22, 16, 12, 8, 4, 1)
_NARROWEST_TEXT = 80
_OMITTED = "How much was left out of each shortened part, by its key."


def fit(shortened: Callable[[int | None], Json], limit: int, reply: Reply) -> types.CallToolResult:
    """The `reply` to the longest form of a result that fits. A raised `limit` lifts the cap.

    `shortened` gives the result in so much room, or with `limit` alone if the room is None.
    """
    answer = reply(shortened(None))
    for room in _ROOMS:
        if limit > DEFAULT_LIMIT or _fits(answer):
            break
        answer = reply(shortened(room))
    return answer


def fit_verdict(result: Section | SuiteResult, limit: int, reply: Reply) -> types.CallToolResult:
    limited = result.shortened(limit)

    def shortened(room: int | None) -> Json:
        return _as_json(limited if room is None else limited.shortened(limit, room), room)

    return fit(shortened, limit, reply)


class ListedLabels(LabelCheck):
    omitted: dict[str, int] | None = optional(_OMITTED)


def short_labels(check: LabelCheck, limit: int, room: int | None) -> Json:
    """Missing quotes come before common ones, since they can never be found."""
    cut = Cut(limit, room)
    problems = cut.rows("problems", check.problems, lambda row: row.problem != "missing")
    lists = {"problems": problems, "unread_files": cut.rows("unreadFiles", check.unread_files)}
    return _as_json(ListedLabels(**dict(check) | lists, omitted=dict(cut.omitted) or None), room)


class ListedCall(CallDetail):
    index: int = Field(description="Its place in the trace, from 0.")


class ListedTrace(TraceDetail):
    calls: list[ListedCall]  # type: ignore[assignment]
    omitted: dict[str, int] | None = optional(_OMITTED)


def short_trace(trace: TraceDetail, limit: int, room: int | None) -> Json:
    """The calls' results shrink before any call is left out. Failed calls are kept first."""
    cut = Cut(limit)
    most = min(limit, room or limit)
    kept = cut.keep("calls", list(enumerate(trace.calls)), lambda row: not row[1].failed, most)
    calls = [
        ListedCall(**dict(call) | {"result": _clipped(call.result, room, 1)}, index=index)
        for index, call in kept
    ]
    listed = ListedTrace(**dict(trace) | {"calls": calls}, omitted=dict(cut.omitted) or None)
    content = _as_json(listed, room)
    for call in content["calls"] if room else ():
        # Arguments may hold lists of any length, which no cut of their strings would shorten.
        if _size(call["args"]) > 4 * _width(room or 0):
            call["args"] = _clipped(json.dumps(call["args"], ensure_ascii=False), room)
    return content


class ListedExplanation(Explanation):
    omitted: dict[str, int] | None = optional(_OMITTED)


def short_explanation(found: Explanation, _limit: int, room: int | None) -> Json:
    """The report says what the details do, failing trials first, so the details go first."""
    if room is None:
        return _as_json(found, room)
    report, omitted = _clipped(found.report, room, 55), {"details": len(found.details)}
    short = ListedExplanation(id=_clipped(found.id, room), details={}, report=report)
    return _as_json(short, None) | {"omitted": omitted}


def _as_json(result: Result, room: int | None) -> Json:
    content: Json = _clipped(result.model_dump(mode="json"), room)
    return content


def _size(value: object) -> int:
    """With escapes, as the wordiest client would write it; that also tracks the cost in tokens."""
    return len(json.dumps(value))


def _fits(answer: types.CallToolResult) -> bool:
    texts = [block.text for block in answer.content if isinstance(block, types.TextContent)]
    size = _size(texts) + _size(answer.structured_content)
    return size + _ENVELOPE_CHARACTERS < limits.RESULT_CHARACTERS


def _width(room: int, scale: int = 3) -> int:
    return max(scale * room, _NARROWEST_TEXT)


def _clipped(value: Any, room: int | None, scale: int = 3) -> Any:
    """Long text loses its middle. A checksum keeps two long ids apart."""
    if room is None:
        return value
    if isinstance(value, dict):
        return {_clipped(key, room): _clipped(child, room) for key, child in value.items()}
    if isinstance(value, list):
        return [_clipped(item, room) for item in value]
    width = _width(room, scale)
    if not isinstance(value, str) or _size(value[:width]) <= width:
        return value
    end = (width - 40) // 2
    while _size(value[:end] + value[-end:]) > width - 38:
        end = end * 3 // 4
    checksum = zlib.crc32(value.encode(errors="replace"))
    return f"{value[:end]}...({len(value):,} characters, {checksum:08x})...{value[-end:]}"
