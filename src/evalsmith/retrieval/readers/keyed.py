"""Data keyed by query: {query: [doc, ...]}, {query: {doc: value}} and their relatives."""

import codecs
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial
from itertools import accumulate, repeat
from typing import Any

import msgspec
import numpy as np
import polars as pl

from evalsmith import progress
from evalsmith.errors import InputError
from evalsmith.files.json_text import parse_json, parse_log_bytes
from evalsmith.files.reading import BLOCK_BYTES, decode, read_bytes
from evalsmith.files.records import MOST_COLUMNS, known_names, table_rows
from evalsmith.files.sources import File
from evalsmith.files.tables import Vocabulary
from evalsmith.retrieval.readers.hits import Failure, is_container, read_hits
from evalsmith.retrieval.readers.roles import QRELS, RUN, Order, Reading
from evalsmith.retrieval.readers.rows import (
    BATCH_ROWS,
    Job,
    Numbers,
    Rows,
    composed,
    id_column,
    implied_values,
    no_ids,
    numbers_among,
    text_column,
    value_column,
)
from evalsmith.text import fold, quote

Entry = tuple[Any, Any]

_PADDING = " \t\r\n"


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


class _Key:
    """Hashed by identity, so that a query given twice is seen twice."""

    __slots__ = ("text",)

    def __init__(self, _type: type, text: str) -> None:
        self.text = text


_SPLITTER = msgspec.json.Decoder(dict[_Key, msgspec.Raw], dec_hook=_Key)


def keyed_json_jobs(file: File, reading: Reading) -> Iterator[Job] | None:
    """Reads the file without making a Python object of each document.

    None leaves it to the strict decoder, which names the line of a fault.
    """
    data = read_bytes(file).removeprefix(codecs.BOM_UTF8)
    try:
        entries = [(key.text, raw) for key, raw in _SPLITTER.decode(data).items()]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if entries:
        first = entries[0][0], parse_log_bytes(bytes(entries[0][1]), file.label, None)
        if _may_be_a_table([key for key, _ in entries], first, reading):
            return None
    return _jobs(entries, reading)


def _jobs(entries: list[Entry], reading: Reading) -> Iterator[Job]:
    done = 0
    for batch in batched(entries, BLOCK_BYTES):
        yield partial(_rows, batch, reading)
        done += len(batch)
        progress.report(f"Reading {reading.label}", done, len(entries))


def _rows(batch: list[Entry], reading: Reading) -> Rows:
    if "text" not in reading.needs and (rows := _as_table(batch, reading)):
        return rows
    data, label = b"[%b]" % b",".join(raw for _, raw in batch), reading.label
    # In {document: value}, a repeated key would lose a value, and only the strict decoder tells.
    if reading.kind is RUN and all(memoryview(raw)[0] == ord("[") for _, raw in batch):
        values = parse_log_bytes(data, label, None)
    else:
        values = parse_json(decode(data, label), label, None)
    return entry_rows([(q, v) for (q, _), v in zip(batch, values, strict=True)], reading)


def _as_table(batch: list[Entry], reading: Reading) -> Rows | None:
    """Read valid JSON as a table whose lines end at commas and whose fields end at quotes.

    `{"a": 1, "b": 2}` has the lines ({, a, : 1) and ( , b, : 2}). Anything less plain, such as an
    escape, a comma in an id, nesting or an empty list, gives None.
    """
    data = b",".join(raw for _, raw in batch)
    opening, closing = ("{", "}") if data.startswith(b"{") else ("[", "]")
    if b"\\" in data:
        return None
    try:
        table = pl.read_csv(
            data,
            has_header=False,
            separator='"',
            eol_char=",",
            quote_char=None,
            schema=dict.fromkeys(("before", "doc", "after"), pl.String),
            empty_string_is_null=False,
        )
    except pl.exceptions.PolarsError:
        return None
    before, docs = table["before"].str.strip_chars(_PADDING), table["doc"]
    starts = (before == opening).arg_true().to_numpy().astype(np.int64)
    plain = len(starts) == len(batch) == before.str.len_bytes().sum() and not docs.has_nulls()
    after = table["after"].str.strip_chars(f"{_PADDING}{closing}:")
    if not plain or after.has_nulls() or data.count(b'"') != 2 * len(docs):
        return None
    values = implied_values(reading.kind, len(docs))
    if opening == "{":
        numbers = after.cast(pl.Float64, strict=False).to_numpy()
        if not np.isfinite(numbers).all():
            return None
        if role := reading.order(reading.kind.value_roles[:1]).by:
            values = numbers * reading.sign(role)
    queries = id_column([query for query, _ in batch], lambda _: reading.label)
    return Rows(queries, np.diff(starts, append=len(docs)), composed(docs), values, whole=True)


def _vocabulary(reading: Reading) -> Vocabulary:
    """The names that a table's columns may have."""
    usual = {**RUN.vocabulary, **QRELS.vocabulary, **reading.kind.vocabulary}
    return usual | {role: (*usual[role], fold(name)) for role, name in reading.named.items()}


def _is_a_row(key: object, value: object, vocabulary: Vocabulary) -> bool:
    """Whether an entry is a row under its index, and not a query with its hits."""
    if not isinstance(value, Mapping) or len(value) > MOST_COLUMNS:
        return False
    known = list(map(fold, known_names(value, vocabulary)))
    names_an_id = any(name.endswith(("id", "docno")) and name != "id" for name in known)
    if any(map(is_container, value.values())):
        has_query = any(name in vocabulary["query"] for name in known)
        return str(key) == "0" and has_query and names_an_id
    return names_an_id or (str(key) == "0" and len(known) > 1)


def _may_be_a_table(keys: Collection[Any], first: Entry, reading: Reading) -> bool:
    """A quick look at the keys and the first entry, before the rest is decoded."""
    vocabulary = _vocabulary(reading)
    has_columns = len(keys) <= MOST_COLUMNS and ("data" in keys or known_names(keys, vocabulary))
    return bool(has_columns) or _is_a_row(*first, vocabulary)


def table_records(data: Mapping[Any, Any], reading: Reading) -> list[Any] | None:
    """The rows of a table that pandas saved as one object; None if `data` is keyed by query.

    The two look alike, and with numbers for ids such a table would even score.
    """
    vocabulary, first = _vocabulary(reading), next(iter(data.items()), None)
    if first and _is_a_row(*first, vocabulary):
        return list(data.values())
    # Queries may well be called "score" and "label".
    telling = {role: vocabulary[role] for role in ("query", "doc", "text")}
    return table_rows(data, telling, reading.label)
