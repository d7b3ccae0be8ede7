"""Cut a result down to what a conversation can hold, worst rows kept, verdict unchanged."""

import json
import zlib
from collections.abc import Callable
from functools import cache, partial
from typing import Annotated, Any, TypeAlias

from mcp import types
from pydantic import Field

from evalsmith import limits
from evalsmith.api.suites import Explanation
from evalsmith.base import Result
from evalsmith.base.shortening import Ids, Shortenable, largest_that_fits
from evalsmith.cases.details import CallDetail, TraceDetail
from evalsmith.report import render
from evalsmith.report.markdown import render_markdown
from evalsmith.retrieval.detail_models import LabelCheck
from evalsmith.suite.results import SuiteResult

Json: TypeAlias = dict[str, Any]
Reply: TypeAlias = Callable[[Json], types.CallToolResult]

DEFAULT_LIMIT = 50

_ENVELOPE_CHARACTERS = 1000
# How many ids a list may hold. Each is about three quarters of the one before.
_SIZES = (None, 400, 300, 225, 170, 128, 96, 72, 54, 40, 30, 22, 16, 12, 8, 4, 1)
_NARROWEST_TEXT = 80
_LONGEST_SENTENCE = 500
# A reply holds its report twice.
_MARKDOWN_BYTES = 22_000


def fit(shortened: Callable[[int | None], Json], limit: int, reply: Reply) -> types.CallToolResult:
    """The `reply` to the longest form of a result that fits. A raised `limit` lifts the cap."""
    sizes = _SIZES if limit <= DEFAULT_LIMIT else (None,)
    return largest_that_fits(sizes, lambda size: reply(shortened(size)), _fits)


def fit_result(result: Shortenable, limit: int, reply: Reply) -> types.CallToolResult:
    return fit(partial(_short_json, result.shortened(limit), limit), limit, reply)


def _short_json(limited: Shortenable | SuiteResult, limit: int, size: int | None) -> Json:
    return _as_json(limited if size is None else limited.shortened(limit, size), size)


def fit_report(
    result: SuiteResult, limit: int, format: str, reply: Reply, *, with_suite: bool
) -> types.CallToolResult:
    """The content is a `report` and, if wanted, the `suite`. The verdict was decided on all."""
    limited = result.shortened(limit)
    markdown = cache(partial(render_markdown, limited))

    def shortened(size: int | None) -> Json:
        suite = _short_json(limited, limit, size)
        if format == "markdown":
            # It picks its own rows, and is what gets read, so it shrinks after the rest has.
            most = _MARKDOWN_BYTES // 2 if with_suite else _MARKDOWN_BYTES
            report = markdown(size and min(most, 700 * size))
        else:
            report = render(SuiteResult.model_validate(suite), format)
        return {"report": report, "suite": suite} if with_suite else {"content": report}

    return fit(shortened, limit, reply)


class ListedLabels(LabelCheck, Shortenable):
    pass


class ListedCall(CallDetail):
    index: int = Field(description="Its place in the trace, from 0.")


class ListedTrace(TraceDetail, Shortenable):
    calls: Annotated[list[ListedCall], Ids(lambda call: not call.failed)]  # type: ignore[assignment]


def short_trace(trace: TraceDetail, limit: int, size: int | None) -> Json:
    """The calls' results shrink before any call is left out."""
    calls = [ListedCall(**dict(call), index=index) for index, call in enumerate(trace.calls)]
    listed = ListedTrace(**dict(trace) | {"calls": calls}).shortened(limit, size)
    content = _as_json(listed, size)
    if size:
        for shown, call in zip(content["calls"], listed.calls, strict=True):
            if call.result:
                shown["result"] = _clipped(call.result, max(size, _NARROWEST_TEXT))
            # Arguments may hold lists of any length, which no cut of their strings would shorten.
            if _length(shown["args"]) > max(12 * size, _LONGEST_SENTENCE):
                shown["args"] = _clipped(json.dumps(shown["args"]), _width(size))
    return content


class ListedExplanation(Explanation, Shortenable):
    pass


def short_explanation(found: Explanation, size: int | None) -> Json:
    """The report says what the details do, failing trials first, so the details go first."""
    if size is None:
        return _as_json(found, size)
    name, report = _clipped(found.id, _width(size)), _clipped(found.report, 55 * size + 80)
    return {"id": name, "details": {}, "report": report, "omitted": {"details": len(found.details)}}


def _as_json(result: Result, size: int | None) -> Json:
    content: Json = _clipped(result.model_dump(mode="json"), _width(size))
    return content


def _length(value: object) -> int:
    """With escapes, as the wordiest client would write it; that also tracks the cost in tokens."""
    return len(json.dumps(value))


def _fits(answer: types.CallToolResult) -> bool:
    texts = [block.text for block in answer.content if isinstance(block, types.TextContent)]
    length = _length(texts) + _length(answer.structured_content)
    return length + _ENVELOPE_CHARACTERS < limits.RESULT_CHARACTERS


def _width(size: int | None) -> int | None:
    """Our own sentences stay whole until hardly a row is left."""
    return size and max(3 * size, min(_NARROWEST_TEXT * size, _LONGEST_SENTENCE))


def _clipped(value: Any, width: int | None) -> Any:
    """Long text loses its middle. A checksum keeps two long ids apart."""
    if width is None:
        return value
    if isinstance(value, dict):
        return {_clipped(key, width): _clipped(child, width) for key, child in value.items()}
    if isinstance(value, list):
        return [_clipped(item, width) for item in value]
    if not isinstance(value, str) or _length(value[:width]) <= width:
        return value
    end = (width - 40) // 2
    while _length(value[:end] + value[-end:]) > width - 38:
        end = end * 3 // 4
    checksum = zlib.crc32(value.encode(errors="replace"))
    return f"{value[:end]}...({len(value):,} characters, {checksum:08x})...{value[-end:]}"
