"""What the page's sections share: its limits, its links, and the outline's blocks as JSON."""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from evalsmith.base.results import Interval, round_score
from evalsmith.base.section import Finding, Gate
from evalsmith.base.tags import split_tag, tag_key
from evalsmith.report.outline.blocks import Block, Table, as_text
from evalsmith.text import abridge, printable

Data = dict[str, Any]

_LINE_LENGTH = 1000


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


class Run(NamedTuple):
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
    if content.rows is None:
        return link(section)
    metric, tag = split_tag(gate.score_name)
    own = content.tags.get(tag_key(tag or ""))
    show = "fell" if gate.kind else None
    if content.rows == "queries":
        return link("queries", metric=metric, tag=own, show=show, sort=None if show else "score")
    return link(content.rows, tag=own, show=show)


def bounds(interval: Interval | None) -> tuple[float, float] | None:
    return (round_score(interval.low), round_score(interval.high)) if interval else None


def blocks(items: Iterable[Block], links: Mapping[str, Data] = {}) -> list[Data]:
    """`links` go by the text of a table's first cell."""
    return [
        _table(item, links) if isinstance(item, Table) else {"text": printable(item.text)}
        for item in items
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
