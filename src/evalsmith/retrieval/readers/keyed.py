"""Data keyed by query: {query: [doc, ...]}, {query: {doc: value}} and their relatives."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial
from itertools import accumulate, repeat
from typing import Any

import numpy as np

from evalsmith.errors import InputError
from evalsmith.retrieval.readers.hits import Failure, read_hits
from evalsmith.retrieval.readers.roles import Order, Reading
from evalsmith.retrieval.readers.rows import (
    BATCH_ROWS,
    Job,
    Numbers,
    Rows,
    id_column,
    implied_values,
    no_ids,
    numbers_among,
    text_column,
    value_column,
)
from evalsmith.text import quote

Entry = tuple[Any, Any]


def keyed_jobs(data: Mapping[Any, Any], reading: Reading) -> Iterator[Job]:
    for batch in batched(data.items(), BATCH_ROWS):
        yield partial(entry_rows, batch, reading)


def batched(entries: Iterable[Entry], size: int) -> Iterator[list[Entry]]:
    """Entries in groups whose lengths add up to about `size`."""
    batch: list[Entry] = []
    filled = 0
    for entry in entries:
        batch.append(entry)
        filled += len(entry[1]) + 1 if isinstance(entry[1], Sized) else 1
        if filled >= size:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch


def query_place(label: str, query: object) -> str:
    return f"{label}: query {quote(query)}"


class _Numbers:
    """The numbers of those lists that have any, each list's with its sign."""

    def __init__(self) -> None:
        self.given: list[Any] = []
        self.signs: list[float] = []
        self.role = ""

    def add(self, columns: Mapping[str, Any], role: str | None, reading: Reading) -> None:
        self.signs.append(reading.sign(role) if role else 0)
        if role:
            self.given.extend(columns[role])
            self.role = role

    def fill(self, column: Numbers, counts: Any, convert: Callable[[Any], Numbers]) -> Numbers:
        """Write the numbers over their rows of `column`. `convert` is given those rows."""
        if self.given:
            signs = np.repeat(self.signs, counts)
            rows = np.flatnonzero(signs)
            column[rows] = convert(rows) * signs[rows]
        return column


def entry_rows(entries: Sequence[Entry], reading: Reading) -> Rows:
    """Rows from (query, what was returned for it) pairs."""
    given: dict[str, list[Any]] = {role: [] for role in reading.wanted}
    by, against = _Numbers(), _Numbers()
    counts, failures = [], {}
    orders: dict[object, Order] = {}
    for at, (query, result) in enumerate(entries):
        hits = read_hits(result, reading, partial(query_place, reading.label, query))
        if isinstance(hits, Failure):
            failures[at], size, order, columns = hits.error, 0, Order(None), {}
        else:
            columns, shape = hits.columns, (*hits.columns, hits.listing)
            size = len(columns[reading.needs[0]])
            order = orders.get(shape) or orders.setdefault(shape, reading.order(*hits))
        for role, values in given.items():
            values.extend(columns[role] if role in columns else repeat(None, size))
        by.add(columns, order.by, reading)
        against.add(columns, order.against, reading)
        counts.append(size)
    ends, total = list(accumulate(counts)), sum(counts)

    def where(row: int) -> str:
        return query_place(reading.label, entries[bisect_right(ends, row)][0])

    def checked(rows: Any) -> Numbers:
        names = given[reading.needs[0]]
        return value_column(
            by.given, by.role, lambda at: f"{where(rows[at])}, document {quote(names[rows[at]])}"
        )

    def second(rows: Any) -> Numbers:
        """A score may be null or NaN here, but one that is text could hide a contradiction."""
        for at, value in enumerate(against.given if str in set(map(type, against.given)) else ()):
            if isinstance(value, str) and against.role != "rank":
                raise InputError(
                    f"{where(rows[at])}: the {against.role} should be a number, not {quote(value)}."
                )
        return numbers_among(against.given)

    texts, second_order = None, None
    docs = (
        id_column(given["doc"], where, needed="doc" in reading.needs)
        if "doc" in given
        else no_ids(total)
    )
    if "text" in given:
        texts = text_column(given["text"], where, needed="text" in reading.needs)
    if against.given:
        unknown = np.full(total, np.nan)
        second_order = against.fill(unknown, counts, second)
    return Rows(
        id_column([query for query, _ in entries], lambda _: reading.label),
        np.array(counts, dtype=np.int64),
        docs,
        by.fill(implied_values(reading.kind, total), counts, checked),
        whole=True,
        second_order=second_order,
        texts=texts,
        failures=failures,
    )
