"""Cut a result down to what a conversation can hold, worst rows kept, verdict unchanged."""

import json
import zlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

from mcp import types
from pydantic import Field

from evalsmith import limits
from evalsmith.api import Explanation
from evalsmith.base import Result, optional
from evalsmith.base.section import Cut, Section
from evalsmith.cases.trial import CallDetail, TraceDetail
from evalsmith.report import render
from evalsmith.report.markdown import render_markdown
from evalsmith.retrieval.label_results import LabelCheck
from evalsmith.suite.results import SuiteResult

Json: TypeAlias = dict[str, Any]
Reply: TypeAlias = Callable[[Json], types.CallToolResult]

DEFAULT_LIMIT = 50

_ENVELOPE_CHARACTERS = 1000
# Each room is about three quarters of the one before.
_ROOMS = (400, 300, 225, 170, 128, 96, 72, 54, 40, 30, 22, 16, 12, 8, 4, 1)
_NARROWEST_TEXT = 80
_LONGEST_SENTENCE = 500
# A reply holds its report twice.
_MARKDOWN_BYTES = 22_000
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


def fit_verdict(result: Section, limit: int, reply: Reply) -> types.CallToolResult:
    return fit(partial(_short_verdict, result.shortened(limit), limit), limit, reply)


def _short_verdict(limited: Section | SuiteResult, limit: int, room: int | None) -> Json:
    return _as_json(limited if room is None else limited.shortened(limit, room), room)


def fit_report(
    result: SuiteResult, limit: int, format: str, reply: Reply, *, with_suite: bool
) -> types.CallToolResult:
    """The content is a `report` and, if wanted, the `suite`. The verdict was decided on all."""
    limited = result.shortened(limit)
    markdown = cache(partial(render_markdown, limited))

    def shortened(room: int | None) -> Json:
        suite = _short_verdict(limited, limit, room)
        if format == "markdown":
            # It picks its own rows, and is what gets read, so it shrinks after the rest has.
            most = _MARKDOWN_BYTES // 2 if with_suite else _MARKDOWN_BYTES
            report = markdown(room and min(most, 700 * room))
        else:
            report = render(SuiteResult.model_validate(suite), format)
        return {"report": report, "suite": suite} if with_suite else {"content": report}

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
    calls = [ListedCall(**dict(call), index=index) for index, call in kept]
    listed = ListedTrace(**dict(trace) | {"calls": calls}, omitted=dict(cut.omitted) or None)
    content = _as_json(listed, room)
    if room:
        for shown, call in zip(content["calls"], calls, strict=True):
            if call.result:
                shown["result"] = _clipped(call.result, max(room, _NARROWEST_TEXT))
            # Arguments may hold lists of any length, which no cut of their strings would shorten.
            if _size(shown["args"]) > max(12 * room, _LONGEST_SENTENCE):
                shown["args"] = _clipped(json.dumps(shown["args"]), _width(room))
    return content


class ListedExplanation(Explanation):
    omitted: dict[str, int] | None = optional(_OMITTED)


def short_explanation(found: Explanation, _limit: int, room: int | None) -> Json:
    """The report says what the details do, failing trials first, so the details go first."""
    if room is None:
        return _as_json(found, room)
    name, report = _clipped(found.id, _width(room)), _clipped(found.report, 55 * room + 80)
    return {"id": name, "details": {}, "report": report, "omitted": {"details": len(found.details)}}


def _as_json(result: Result, room: int | None) -> Json:
    content: Json = _clipped(result.model_dump(mode="json"), _width(room))
    return content


def _size(value: object) -> int:
    """With escapes, as the wordiest client would write it; that also tracks the cost in tokens."""
    return len(json.dumps(value))


def _fits(answer: types.CallToolResult) -> bool:
    texts = [block.text for block in answer.content if isinstance(block, types.TextContent)]
    size = _size(texts) + _size(answer.structured_content)
    return size + _ENVELOPE_CHARACTERS < limits.RESULT_CHARACTERS


def _width(room: int | None) -> int | None:
    """Our own sentences stay whole until hardly a row is left."""
    return room and max(3 * room, min(_NARROWEST_TEXT * room, _LONGEST_SENTENCE))


def _clipped(value: Any, width: int | None) -> Any:
    """Long text loses its middle. A checksum keeps two long ids apart."""
    if width is None:
        return value
    if isinstance(value, dict):
        return {_clipped(key, width): _clipped(child, width) for key, child in value.items()}
    if isinstance(value, list):
        return [_clipped(item, width) for item in value]
    if not isinstance(value, str) or _size(value[:width]) <= width:
        return value
    end = (width - 40) // 2
    while _size(value[:end] + value[-end:]) > width - 38:
        end = end * 3 // 4
    checksum = zlib.crc32(value.encode(errors="replace"))
    return f"{value[:end]}...({len(value):,} characters, {checksum:08x})...{value[-end:]}"
