"""The texts behind a section's rows: read again, cut to size, and kept for the worst rows first."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from evalsmith.base.section import Section
from evalsmith.errors import EvalsmithError
from evalsmith.report.html.data import Data, label
from evalsmith.text import count, well_formed

Span = tuple[int, int]

# A row is tried at each size until it fits: the characters of a text, and the items of a list.
_SIZES = ((100_000, 500), (10_000, 100), (1500, 20))
_ROW_SHARE = 0.1
_MOST_WINDOWS = 12
# A text of this length is stored once, however many rows have it.
_POOLED_LENGTH = 100

_SAVED = "This page was made from a saved result, which holds no texts."
_UNREADABLE = "The run's files could not be read again, so this page has none of their texts."
_CHANGED = "The run's files have changed since it ran, so this page has none of their texts."


class Room:
    """How much one row may show. `added` are its long texts that no earlier row has."""

    def __init__(self, width: int, items: int, pool: dict[str, int]) -> None:
        self.width, self.items, self._pool = width, items, pool
        self.added: dict[str, int] = {}

    def text(self, text: str, share: float = 1, around: Iterable[int] = ()) -> Any:
        return self.marked(text, (), share, around)["text"]

    def marked(
        self, text: str, spans: Sequence[Span], share: float = 1, around: Iterable[int] = ()
    ) -> Data:
        """A text in `share` of the width. What is near `spans` and `around` is the last to go."""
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
    """About `width` characters, with each cut spelt out, and `spans` at their new places."""
    if len(text) <= width:
        return text, spans
    edges = [*(edge for span in spans for edge in span), *around]
    points = sorted({0, len(text), *islice(edges, _MOST_WINDOWS)})
    reach = width // (2 * len(points) - 2)
    kept, reached, shifts = "", 0, []
    for point in points:
        start, end = max(point - reach, reached), min(point + reach, len(text))
        if start > reached:
            kept += f"\n[{count(start - reached, 'character')} left out]\n"
        shifts.append((start, end, len(kept) - start))
        kept, reached = kept + text[start:end], end

    def moved(edge: int) -> int | None:
        return next((edge + by for start, end, by in shifts if start <= edge <= end), None)

    ends = ((moved(start), moved(end)) for start, end in spans)
    return kept, [(start, end) for start, end in ends if start is not None and end is not None]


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
    details: Iterable[tuple[str, Any]], build: Callable[[Any, Room], Data], characters: int
) -> Data:
    """What each row opens to, in order of urgency, until `characters` are spent."""
    pool: dict[str, int] = {}
    built, left = [], characters
    for row_id, detail in details:
        for width, items in _SIZES:
            room = Room(width, items, pool)
            body = build(detail, room)
            size = len(json.dumps(body, ensure_ascii=False)) + sum(map(len, room.added))
            if size <= characters * _ROW_SHARE:
                break
        if size > left:
            # Nothing less urgent takes its place.
            break
        left -= size
        pool |= room.added
        built.append((label(row_id), body))
    return {"bodies": built, "pool": list(pool)}
