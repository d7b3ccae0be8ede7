"""The one shape that every qrels and run format becomes."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalsmith.errors import InputError
from evalsmith.retrieval.readers.roles import QRELS, Kind, Order, Reading
from evalsmith.text import fold, quote, well_formed

BATCH_ROWS = 150_000
# Python looks through this many ids sooner than polars gets started.
_FEW = 10_000
# Polars takes bytes that start with "x^" for zlib, and then raises OSError.
POLARS_REFUSALS = (pl.exceptions.PolarsError, OSError)

Numbers = NDArray[np.float64]
Texts = NDArray[np.object_]
# Gives the place of a row, for a message.
Where = Callable[[int], str]


@dataclass(frozen=True)
class Rows:
    """`queries[i]` owns the next `counts[i]` rows. In a run, a higher value ranks first."""

    queries: pl.Series
    counts: NDArray[np.int64]
    docs: pl.Series
    values: Numbers
    # Each entry is a query's entire list, not a stretch of lines.
    whole: bool = False
    # Another order that the run gives, higher first, which `values` must not contradict.
    second_order: Numbers | None = None
    # In TREC text, only a second order that is contradicted throughout is an error.
    is_trec: bool = False
    texts: Texts | None = None
    # The error of each query whose retrieval failed, by its position in `queries`.
    failures: Mapping[int, str] = field(default_factory=dict)


# Reading yields these rather than rows, so that worker threads do the parsing.
Job = Callable[[], Rows]


def row_per_hit(
    reading: Reading, order: Order, columns: Mapping[str, Any], start: int, counts: Any = None
) -> Rows:
    """Rows from checked columns by role. `start` orders them among the rest of the source.

    With `counts`, the query column has one entry for each whole list.
    """
    size = len(columns[reading.needs[0]])
    docs = columns["doc"] if "doc" in columns else no_ids(size)
    by, against = (None if role is None else columns[role] * reading.sign(role) for role in order)
    values = implied_values(reading.kind, size, start) if by is None else by
    queries, whole = columns["query"].rechunk(), counts is not None
    if not whole:
        changes = np.flatnonzero((queries[1:] != queries[:-1]).to_numpy()) + 1
        starts = np.concatenate([[0], changes]) if size else changes
        queries, counts = queries[starts], np.diff(starts, append=size)
    return Rows(queries, counts, docs, values, whole, against, texts=columns.get("text"))


def implied_values(kind: Kind, count: int, start: int = 0) -> Numbers:
    """A listed document is relevant in qrels, and ranks where it stands in a run."""
    return np.ones(count) if kind is QRELS else -np.arange(start, start + count, dtype=np.float64)


def check_no_late_grade(records: Sequence[Any], known: Collection[str], where: Where) -> None:
    """The first record has no grade, so all would be relevant, even one that is graded 0."""
    for key in {key for record in records for key in record}.difference(known):
        if fold(key) in QRELS.vocabulary["grade"]:
            at = next(at for at, record in enumerate(records) if key in record)
            raise InputError(f"{where(at)}: only some documents have a {quote(key)}. Grade all.")


def composed(ids: pl.Series) -> pl.Series:
    """`text.canonical` over a column."""
    if ids.str.len_bytes().sum() == ids.str.len_chars().sum():
        return ids
    return ids.str.normalize("NFC")


def no_ids(count: int) -> pl.Series:
    return pl.Series([None] * count, dtype=pl.String)


def id_column(ids: Sequence[Any], where: Where, *, needed: bool = True) -> pl.Series:
    """Python values as ids. Where they are not `needed`, what is no id becomes null."""
    types = set(map(type, ids))
    if not types <= {str}:
        odd = {t for t in types if issubclass(t, bool) or not issubclass(t, str | Integral | UUID)}
        if odd and needed:
            at = next(at for at, value in enumerate(ids) if type(value) in odd)
            problem = f"an id should be text or a whole number, not {quote(ids[at])}"
            raise InputError(f"{where(at)}: {problem}.")
        ids = [None if type(value) in odd else str(value) for value in ids]
    try:
        column = pl.Series(ids, dtype=pl.String)
        return (
            column if len(ids) < _FEW and "".join(filter(None, ids)).isascii() else composed(column)
        )
    except UnicodeEncodeError as error:
        if not needed:
            return id_column([each and well_formed(each) for each in ids], where, needed=False)
        raise InputError(f"{where(ids.index(error.object))}: an id is not valid Unicode.") from None


def text_column(texts: Sequence[Any], where: Where, *, needed: bool = True) -> Texts:
    """Passages stay Python's own strings: they are matched one by one, and copying is slow."""
    if not all(issubclass(t, str) for t in set(map(type, texts))):
        if needed:
            at = next(at for at, text in enumerate(texts) if not isinstance(text, str))
            raise InputError(
                f"{where(at)}: a passage should be text, not {quote(texts[at])}. Evidence labels "
                "are matched on each passage's text."
            )
        texts = [text if isinstance(text, str) else None for text in texts]
    return np.fromiter(texts, dtype=object, count=len(texts))


def value_column(values: Sequence[Any], role: str, where: Where) -> Numbers:
    """Python values as finite doubles."""
    odd = {t for t in set(map(type, values)) if not is_number_type(t)}
    try:
        if not odd and np.isfinite(column := np.array(values, dtype=np.float64)).all():
            return column
    except OverflowError:
        pass
    at = next(at for at, v in enumerate(values) if type(v) in odd or not _is_finite(v))
    raise InputError(f"{where(at)}: the {role} should be a finite number, not {quote(values[at])}.")


def numbers_among(values: Sequence[Any]) -> Numbers:
    """For a column that only checks the order: what is no finite number becomes NaN."""
    if not set(map(type, values)) <= {float, type(None)}:
        values = [v if is_number_type(type(v)) and _is_finite(v) else None for v in values]
    return np.array(values, dtype=np.float64)


def checked_columns(
    reading: Reading, order: Order, given: Mapping[str, Sequence[Any]], where: Where
) -> dict[str, Any]:
    """Python values by role, as the columns that `row_per_hit` takes."""
    columns: dict[str, Any] = {"query": id_column(given["query"], where)}
    for role, convert in (("doc", id_column), ("text", text_column)):
        if role in given:
            columns[role] = convert(given[role], where, needed=role in reading.needs)
    if order.by:
        columns[order.by] = value_column(given[order.by], order.by, where)
    if order.against:
        second = columns[order.against] = numbers_among(given[order.against])
        if order.against != "rank" and len(filled := np.flatnonzero(~np.isnan(second))):
            raise InputError(
                f"{where(filled[0])}: has a {order.against}, where the first row has none. "
                "Give every row one, or set `orderBy: position`."
            )
    return columns


def is_number_type(kind: type) -> bool:
    return kind is float or (issubclass(kind, Real) and not issubclass(kind, bool))


def _is_finite(number: float) -> bool:
    try:
        return math.isfinite(number)
    except OverflowError:
        return False
