"""What the page's sections share: limits, links, tables, and the texts behind their rows."""

import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from evalsmith.base.results import Interval, round_score
from evalsmith.base.section import Finding, Gate, Section
from evalsmith.base.tags import split_tag, tag_key
from evalsmith.cases.options import is_check_rate
from evalsmith.errors import EvalsmithError
from evalsmith.report.outline.blocks import Block, Table, as_text, shown
from evalsmith.text import abridge, count, printable, well_formed

Data = dict[str, Any]

_LINE_LENGTH = 1000
Span = tuple[int, int]

# A row is tried at each size until it fits: the characters of a text, and the items of a list.
_SIZES = ((100_000, 500), (10_000, 100), (1500, 20))
_ROW_SHARE = 0.1
_MOST_SPANS, _WHOLE_SPAN, _LEAST_CONTEXT = 100, 5000, 20
# A text of this length is stored once, however many rows have it.
_POOLED_LENGTH = 100

_SAVED = "This page was made from a saved result, which holds no texts."
_UNREADABLE = "The run's files could not be read again, so this page has none of their texts."
_CHANGED = "The run's files have changed since it ran, so this page has none of their texts."


class Limits(NamedTuple):
    """These keep each section quick to write and to open. The worst rows are the last to go."""

    rows: int = 20_000
    scores: int = 1_000_000
    table_rows: int = 500
    # How many queries, and how many trials of cases, are read again for their texts.
    opened_queries: int = 1000
    opened_trials: int = 6000
    characters: int = 5_000_000


class Content(NamedTuple):
    """A section's data for its script, and the key of the list that its causes lead to."""

    data: Data
    rows: str | None = None
    # The spelling that the list has for each tag, by `tag_key`.
    tags: Mapping[str, str] = {}
    lists_falls: bool = True


class SectionContext(NamedTuple):
    """What a section needs to know of the whole run: its own gates and findings."""

    gates: list[Gate]
    findings: list[Finding]
    limits: Limits


def label(text: str) -> str:
    """An id or a tag, as the page shows it and links to it. A checksum keeps long ones apart."""
    if len(text) > _LINE_LENGTH:
        text = f"{abridge(text, _LINE_LENGTH)} ({zlib.crc32(text.encode(errors='replace')):08x})"
    return printable(text)


def line(text: str, width: int = _LINE_LENGTH) -> str:
    return printable(abridge(text, width))


def link(place: str, **view: str | None) -> Data:
    """A section or a list, and the view that the list should take."""
    return {"place": place, "view": {key: value for key, value in view.items() if value}}


def tag_spellings(tags: Iterable[str]) -> dict[str, str]:
    return {tag_key(tag): label(tag) for tag in tags}


def gate_link(gate: Gate, section: str, content: Content) -> Data:
    """The rows behind a gate: those that fell for a drop limit, and the lowest for a minimum."""
    if content.rows is None or (gate.kind and not content.lists_falls):
        return link(section)
    metric, tag = split_tag(gate.score_name)
    own = content.tags.get(tag_key(tag or ""))
    if tag and own is None:
        # A list of all rows would pass for the tag's.
        return link(section)
    show = "fell" if gate.kind else None
    if content.rows == "queries":
        return link("queries", metric=metric, tag=own, show=show, sort=None if show else "score")
    if is_check_rate(metric):
        return link(content.rows, tag=own, show="all", check=label(metric.removeprefix("check.")))
    return link(content.rows, tag=own, show=show)


def bounds(interval: Interval | None) -> tuple[float, float] | None:
    return (round_score(interval.low), round_score(interval.high)) if interval else None


def blocks(items: Iterable[Block], links: Mapping[str, Data] = {}) -> list[Data]:
    """`links` go by the text of a table's first cell."""
    return [
        _table(item, links) if isinstance(item, Table) else {"text": printable(item.text)}
        for item in shown(items)
        if not isinstance(item, Table) or item.rows
    ]


def _table(table: Table, links: Mapping[str, Data]) -> Data:
    return {
        "title": printable(table.title),
        "columns": [{"title": printable(title), "kind": kind} for title, kind in table.columns],
        "rows": [
            {
                "cells": [[printable(text), tone] for text, tone in map(as_text, row.cells)],
                "details": list(map(printable, row.details)),
                "link": links.get(as_text(row.cells[0]).text),
            }
            for row in table.rows
        ],
        "total": max(table.total, len(table.rows)),
    }


class RowBudget:
    """The characters of a text and the items of a list that one opened row may show.

    `added` collects the long texts that this row is the first to use.
    """

    def __init__(self, width: int, items: int, pool: dict[str, int]) -> None:
        self.width, self.items, self._pool = width, items, pool
        self.added: dict[str, int] = {}

    def text(self, text: str, share: float = 1, around: Iterable[int] = ()) -> Any:
        return self.marked(text, (), share, around)["text"]

    def marked(
        self, text: str, spans: Sequence[Span], share: float = 1, around: Iterable[int] = ()
    ) -> Data:
        """Cut a text to `share` of the width, keeping what is near `spans` and `around`."""
        text, spans = excerpt(well_formed(text), max(int(self.width * share), 300), spans, around)
        if len(text) < _POOLED_LENGTH:
            return {"text": text, "marks": spans}
        place = self._pool.get(text)
        if place is None:
            place = self.added.setdefault(text, len(self._pool) + len(self.added))
        return {"text": {"pooled": place}, "marks": spans}


def excerpt(
    text: str, width: int, spans: Sequence[Span], around: Iterable[int]
) -> tuple[str, Sequence[Span]]:
    """About `width` characters, with each cut spelt out, and `spans` at their new places.

    A span is cut only if it is far longer than any quote.
    """
    if len(text) <= width:
        return text, spans
    spans = spans[:_MOST_SPANS]
    edges = [edge for span in spans for edge in span]
    windows = {(at, at) for at in (0, len(text), *around, *edges)}
    windows |= {(start, end) for start, end in spans if end - start <= _WHOLE_SPAN}
    reach = max(width // (2 * len(windows) - 2), _LEAST_CONTEXT)
    kept, reached, shifts = "", 0, []
    for first, last in sorted(windows):
        start, end = max(first - reach, reached), max(min(last + reach, len(text)), reached)
        if start > reached:
            kept += f"\n[{count(start - reached, 'character')} left out]\n"
        shifts.append((start, end, len(kept) - start))
        kept, reached = kept + text[start:end], end

    def moved(edge: int) -> int:
        return next(edge + by for start, end, by in shifts if start <= edge <= end)

    return kept, [(moved(start), moved(end)) for start, end in spans]


def read_again(
    section: Section, ids: Sequence[str], agrees: Callable[[Any], bool]
) -> tuple[dict[str, Any], str | None]:
    """The details of `ids`, in their order, or why there are none.

    `agrees` says that a detail fits the result: texts from another run would mislead.
    """
    if section.reread is None:
        return {}, _SAVED
    try:
        details = section.details(ids)
    except EvalsmithError:
        return {}, _UNREADABLE
    if not all(row_id in details and agrees(details[row_id]) for row_id in ids):
        return {}, _CHANGED
    return {row_id: details[row_id] for row_id in ids}, None


def bodies(
    details: Iterable[tuple[str, Any]], build: Callable[[Any, RowBudget], Data], characters: int
) -> Data:
    """Build the opened view of each row, most urgent first, until `characters` are spent."""
    pool: dict[str, int] = {}
    built, left = [], characters
    for row_id, detail in details:
        for width, items in _SIZES:
            budget = RowBudget(width, items, pool)
            body = build(detail, budget)
            size = len(json.dumps(body, ensure_ascii=False)) + sum(map(len, budget.added))
            if size <= characters * _ROW_SHARE:
                break
        if size > left:
            # Stop here, so that a less urgent row never has texts that this one lacks.
            break
        left -= size
        pool |= budget.added
        built.append((label(row_id), body))
    return {"bodies": built, "pool": list(pool)}
