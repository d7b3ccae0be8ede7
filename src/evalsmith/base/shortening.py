"""Shorten a result: a mark on a field says which of its rows matter most, and the rest go."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

from pydantic.alias_generators import to_snake

from evalsmith.base.results import Result, optional
from evalsmith.text import camel_case

T = TypeVar("T")
S = TypeVar("S")
R = TypeVar("R", bound=Result)
Rank = Callable[[Any], Any]

# Counts in `omitted` may come back from a caller, and so are not trusted to be few.
_MOST_COUNTS = 40


@dataclass(frozen=True)
class Rows:
    """Marks a list or a mapping that keeps at most `limit` rows, and `share` of the `size`.

    Rows of the lowest `rank` are kept, in their own order. A mapping is ranked by its keys.
    """

    rank: Rank | None = None
    share: float = 0.125
    # Gives the rank, where that depends on the section that holds the field.
    ranking: Callable[[Any], Rank] | None = None
    # The field in which a kept row is told its place in the whole list.
    position: str | None = None
    # Under a `size`, only the worst of the rows that have this field keeps anything in it.
    of_worst_only: bool = False

    def most(self, limit: int, size: int | None) -> int | None:
        return min(limit, max(int(size * self.share), 1)) if size else limit


@dataclass(frozen=True)
class Ids(Rows):
    """An id is smaller than a row, and is all that it takes to look the row up."""

    share: float = 1


@dataclass(frozen=True)
class Summaries(Rows):
    """Tags, metrics and the like, which `limit` leaves whole."""

    share: float = 0.5

    def most(self, limit: int, size: int | None) -> int | None:
        return size and max(int(size * self.share), 2)


# Marks a field that holds positions in a list that may be cut. A shortened result has None there.
WHOLE_ONLY = Rows(share=0)


@runtime_checkable
class Columns(Protocol):
    """Rows that are too many to rank one by one."""

    def worst(self, most: int) -> list[int]: ...

    @classmethod
    def from_rows(cls, rows: list[Any]) -> Self: ...


class Shortenable(Result):
    omitted: dict[str, int] | None = optional("Rows left out of each shortened list, by its key.")

    def shortened(self, limit: int, size: int | None = None) -> Self:
        short, omitted = shorten(self, limit, size)
        omitted.update(dict(list((self.omitted or {}).items())[:_MOST_COUNTS]))
        return short.model_copy(update={"omitted": dict(omitted) or None})

    def left_out(self, key: str) -> int:
        return (self.omitted or {}).get(key, 0)

    def total(self, key: str) -> int:
        """The length of a list before any shortening, by its key in JSON."""
        return len(getattr(self, to_snake(key)) or ()) + self.left_out(key)


def shorten(result: R, limit: int, size: int | None) -> tuple[R, Counter[str]]:
    """A copy with each marked list cut down, and how many rows each lost.

    `size` is how many ids a list may hold, when `limit` alone leaves the result too long.
    """
    walker = _Walker(result, limit, size)
    return walker.fields(result, "", is_worst=True), walker.omitted


class _Walker:
    def __init__(self, whole: Result, limit: int, size: int | None) -> None:
        self.whole, self.limit, self.size = whole, limit, size
        self.omitted: Counter[str] = Counter()

    def fields(self, row: Any, prefix: str, *, is_worst: bool) -> Any:
        if not isinstance(row, Result):
            return row
        marks = _marks(type(row))
        short: dict[str, Any] = {}
        for name, value in row:
            if marks.get(name) is WHOLE_ONLY:
                short[name] = None
            elif isinstance(value, Shortenable):
                short[name] = value.shortened(self.limit, self.size)
            elif isinstance(value, Result):
                short[name] = self.fields(value, f"{prefix}{camel_case(name)}.", is_worst=is_worst)
            elif value and name in marks:
                short[name] = self._cut(value, marks[name], prefix + camel_case(name), is_worst)
        return row.model_copy(update=short) if short else row

    def _cut(self, rows: Any, mark: Rows, key: str, is_worst: bool) -> Any:
        most = mark.most(self.limit, self.size) or len(rows)
        if mark.of_worst_only and self.size and not is_worst:
            most = 0
        if len(rows) > most:
            self.omitted[key] += len(rows) - most
        items = list(rows) if isinstance(rows, dict) else rows
        worst = rows.worst(most) if isinstance(rows, Columns) else self._worst(items, mark, most)
        if isinstance(rows, dict):
            return {items[at]: rows[items[at]] for at in sorted(worst)}
        kept = []
        for at in sorted(worst):
            row = self.fields(items[at], f"{key}.", is_worst=at == worst[0])
            if mark.position and len(rows) > most and getattr(row, mark.position) is None:
                row = row.model_copy(update={mark.position: at})
            kept.append(row)
        return rows.from_rows(kept) if isinstance(rows, Columns) else kept

    def _worst(self, rows: list[Any], mark: Rows, most: int) -> list[int]:
        rank = mark.ranking(self.whole) if mark.ranking else mark.rank
        return heapq.nsmallest(most, range(len(rows)), lambda at: rank(rows[at]) if rank else 0)


@cache
def _marks(model: type[Result]) -> dict[str, Rows]:
    """A subclass that narrows a field's type keeps the field's mark."""
    return {name: mark for base in reversed(model.__mro__) for name, mark in _own_marks(base)}


def _own_marks(model: type) -> Iterator[tuple[str, Rows]]:
    for name, field in getattr(model, "__pydantic_fields__", {}).items():
        yield from ((name, mark) for mark in field.metadata if isinstance(mark, Rows))


def largest_that_fits(sizes: Iterable[S], build: Callable[[S], T], fits: Callable[[T], bool]) -> T:
    """What is built at the first of `sizes` that fits, or else at the last."""
    for size in sizes:
        if fits(built := build(size)):
            break
    return built
