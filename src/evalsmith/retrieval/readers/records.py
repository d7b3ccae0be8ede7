"""Records with named fields: lists of objects, and the rows of frames and JSON Lines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np
import polars as pl

from evalsmith.errors import InputError
from evalsmith.files.documents import json_lines
from evalsmith.files.json_text import check_depth
from evalsmith.files.reading import Block, line_blocks
from evalsmith.files.records import Path, dotted, locate, members, pluck
from evalsmith.files.sources import File
from evalsmith.files.tables import check_chosen
from evalsmith.retrieval.readers.hits import Failure, failure_in, from_lists, is_container, lists_in
from evalsmith.retrieval.readers.keyed import entry_rows
from evalsmith.retrieval.readers.roles import QRELS, RUN, Order, Reading
from evalsmith.retrieval.readers.rows import (
    BATCH_ROWS,
    POLARS_REFUSALS,
    Job,
    Rows,
    Where,
    check_no_late_grade,
    checked_columns,
    composed,
    row_per_hit,
)
from evalsmith.text import fold, quote

ERROR = "error"

_DECODER = msgspec.json.Decoder()


@dataclass(frozen=True)
class Fields:
    """Where a record keeps each role, and whether it holds one hit or all of a query's."""

    reading: Reading
    paths: dict[str, Path]
    order: Order
    has_lists: bool

    @classmethod
    def of(cls, row: Mapping[Any, Any], reading: Reading) -> "Fields":
        """Worked out from the first row that did not fail."""
        label = reading.label
        if isinstance(reading.columns, list):
            raise InputError(f"{label}: its columns have names. Write `columns: {{role: NAME}}`.")
        lists = lists_in(row, reading, label)
        has_lists = bool(lists) or (reading.kind is RUN and failure_in(row) is not None)
        paths = _single_values(row, reading, only_query=has_lists) | lists
        names = list(map(str, row))
        # A role that is named may be inside each hit, unless the hits are bare ids.
        if not has_lists or (lists and _holds_bare_values(row, lists)):
            check_chosen(names, paths, reading.named, label)
        reading.check_has_roles([*paths, *reading.needs * has_lists], names, label)
        order = reading.order(paths, "listed" if has_lists else "unordered")
        is_scored = order.by in ("score", "distance") and not has_lists
        if is_scored and _is_null(pluck([row], paths[order.by or ""])[0]):
            # Scores that are null throughout leave the rank, or the order of the rows.
            order = Order(order.against, order.by)
        if order == Order(None) and not paths.keys() & set(reading.kind.value_roles):
            used = {path[0] for path in paths.values()}
            others = {name: value for name, value in row.items() if name not in used}
            reading.check_nothing_is_a_value(others, names, label, has_lists=has_lists)
        unused = set(reading.kind.value_roles).difference(order)
        return cls(reading, {r: p for r, p in paths.items() if r not in unused}, order, has_lists)

    @property
    def names(self) -> list[Any]:
        """The columns that are read."""
        return list(dict.fromkeys(path[0] for path in self.paths.values()))

    @property
    def implies_grades(self) -> bool:
        return self.reading.kind is QRELS and self.reading.reads("grade") and not self.order.by

    def from_records(self, records: Sequence[Any], start: int, where: Where) -> Rows:
        """`start` orders this batch among the source's."""
        if not set(map(type, records)) <= {dict}:
            records = [members(record) or {} for record in records]
        failures = [failure_in(record) for record in records] if self.may_fail else []
        # Only a column that decides the score must be in every record.
        optional = (*self.reading.extras, self.order.against)
        required = {path[0] for role, path in self.paths.items() if role not in optional}
        for at in (at for at, record in enumerate(records) if not record.keys() >= required):
            if not (failures and failures[at] and self.paths["query"][0] in records[at]):
                keys = ", ".join(quote(name) for name in self.names if name in required)
                raise InputError(f"{where(at)}: should be an object with {keys}.")
        if self.implies_grades:
            check_no_late_grade(records, self.names, where)
        return self.from_columns(lambda name: pluck(records, (name,)), start, where, failures)

    @property
    def may_fail(self) -> bool:
        return self.has_lists and self.reading.kind is RUN

    def from_columns(
        self,
        column: Callable[[Any], Sequence[Any]],
        start: int,
        where: Where,
        failures: Sequence[Failure | None] = (),
    ) -> Rows:
        """`column` gives the Python values under a name."""
        given = {role: pluck(column(path[0]), path[1:]) for role, path in self.paths.items()}
        if not self.has_lists:
            columns = checked_columns(self.reading, self.order, given, where)
            return row_per_hit(self.reading, self.order, columns, start)
        entries = []
        for at, query in enumerate(given.pop("query")):
            lists = {role: values[at] for role, values in given.items()}
            failure = failures[at] if failures else None
            entries.append((query, failure or from_lists(lists, self.reading, partial(where, at))))
        return entry_rows(entries, self.reading)

    @property
    def is_flat(self) -> bool:
        """Whether polars could read it: no path goes inside a value, and no passage is wanted."""
        return self.reading.wanted == ("doc",) and all(len(p) == 1 for p in self.paths.values())

    def from_table(self, table: pl.DataFrame, start: int) -> Rows | None:
        """Columns that are clean as they stand; None leaves them to `from_columns`."""
        if not self.is_flat:
            return None
        columns: dict[str, Any] = {role: table[path[0]] for role, path in self.paths.items()}
        if "hits" in columns:
            columns.setdefault("doc", columns.pop("hits"))
        counts = None
        if self.has_lists:
            lists = {role: column for role, column in columns.items() if role != "query"}
            if any(not isinstance(c.dtype, pl.List) or c.has_nulls() for c in lists.values()):
                return None
            counts, *rest = (c.list.len().to_numpy().astype(np.int64) for c in lists.values())
            if not counts.all() or any((other != counts).any() for other in rest):
                return None
            columns |= {role: column.explode() for role, column in lists.items()}
        for role, column in columns.items():
            if role in ("query", "doc") and _holds_ids(column):
                columns[role] = composed(column.cast(pl.String))
            elif role in self.order and _holds_numbers(column):
                columns[role] = column.cast(pl.Float64).to_numpy()
            else:
                return None
        return row_per_hit(self.reading, self.order, columns, start, counts)


def _single_values(
    row: Mapping[Any, Any], reading: Reading, *, only_query: bool
) -> dict[str, Path]:
    paths: dict[str, Path] = {str(key): (key,) for key in row if not is_container(row[key])}
    vocabulary, named = reading.kind.vocabulary, dict(reading.named)
    if only_query:
        vocabulary = {"query": vocabulary["query"]}
        named = {role: name for role, name in named.items() if role == "query"}
        if not named and any(fold(name) == "id" for name in paths):
            # Beside its id, a row may hold the question itself.
            paths = {n: p for n, p in paths.items() if fold(n) not in ("query", "question")}
    for role, name in named.items():
        if path := locate(row, name):
            named[role] = dotted(path)
            paths[dotted(path)] = path
    names = list(paths)
    roles = reading.roles_of(names, vocabulary, named, reading.label)
    return {role: paths[names[at]] for role, at in roles.items()}


def _holds_bare_values(row: Mapping[Any, Any], lists: Mapping[str, Path]) -> bool:
    values = (pluck([row], path)[0] for path in lists.values())
    return all(isinstance(v, list) and v and not is_container(v[0]) for v in values)


def _is_null(value: object) -> bool:
    return value is None or value != value


def _holds_ids(column: pl.Series) -> bool:
    textual = isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)
    return (textual or column.dtype.is_integer()) and not column.has_nulls()


def _holds_numbers(column: pl.Series) -> bool:
    if not column.dtype.is_numeric() or column.has_nulls():
        return False
    return column.cast(pl.Float64).is_finite().all()


def row_place(label: str, start: int) -> Where:
    return lambda at: f"{label}: row {start + at + 1}"


def first_row(records: Sequence[Any], reading: Reading, where: Where) -> Mapping[Any, Any]:
    """The record to take the fields from: a failed query's has no hits."""
    first = members(records[0])
    if first is None:
        raise InputError(
            f"{where(0)}: should be an object with a query and a doc, not {quote(records[0])}."
        )
    rows = (members(record) for record in records if reading.kind is RUN)
    return next((row for row in rows if row and not failure_in(row)), first)


def record_jobs(records: Sequence[Any], reading: Reading) -> Iterator[Job]:
    if not records:
        return
    fields = Fields.of(first_row(records, reading, row_place(reading.label, 0)), reading)
    size = batch_size(fields)
    for start in range(0, len(records), size):
        batch = records[start : start + size]
        yield partial(fields.from_records, batch, start, row_place(reading.label, start))


def record_rows(records: Sequence[Any], reading: Reading, where: Where) -> Rows:
    """Rows from records that each hold a query's whole list, and so stand by themselves."""
    if not records:
        return entry_rows([], reading)
    return Fields.of(first_row(records, reading, where), reading).from_records(records, 0, where)


def batch_size(fields: Fields) -> int:
    return BATCH_ROWS // 100 if fields.has_lists else BATCH_ROWS


def _block_records(block: Block, *, log: bool) -> tuple[list[Any], Where]:
    """The value on each line that is not blank, and a function that gives its place."""

    def where(at: int) -> str:
        lines = enumerate(block.data.split(b"\n"), 1)
        filled = [number for number, line in lines if line.strip()]
        return block.place(filled[min(at, len(filled) - 1)])

    if log:
        with suppress(ValueError, RecursionError):
            records = _DECODER.decode_lines(block.data)
            check_depth(records, block.file.label)
            return records, where
    text, label = block.text(), block.file.label
    try:
        return [value for _, value in json_lines(text, label, log=log, nan=True)], where
    except InputError:
        # Counting the lines before this block is put off until a message needs them.
        list(json_lines(text, label, block.line_number(1), log=log, nan=True))
        raise


@dataclass(frozen=True)
class _Tidy:
    """What polars needs to read lines that are shaped like the first."""

    schema: dict[str, Any]
    # The quote marks on a line, besides those around the ids in its list.
    quotes: int


def json_lines_jobs(file: File, reading: Reading) -> Iterator[Job]:
    fields, tidy = None, None
    for block in line_blocks(file):
        if fields is not None:
            yield partial(_block_rows, block, fields, tidy)
            continue
        line = block.data.lstrip().partition(b"\n")[0]
        start = block.data[: block.data.index(line) + len(line)]
        records, where = _block_records(Block(start, file, block.offset), log=False)
        if records and isinstance(records[0], dict) and failure_in(records[0]):
            records, where = _block_records(block, log=reading.kind is RUN)
        if records:
            row = first_row(records, reading, where)
            found = Fields.of(row, reading)
            if not (found.may_fail and failure_in(row)):
                fields, tidy = found, _tidy(row, line, found)
            yield partial(_block_rows, block, found, tidy)


def _tidy(row: Any, line: bytes, fields: Fields) -> _Tidy | None:
    if not fields.is_flat:
        return None
    schema = {
        path[0]: _column_type(row[path[0]], role in fields.order)
        for role, path in fields.paths.items()
    }
    listed = sum(len(row[name]) for name, kind in schema.items() if kind == pl.List(pl.String))
    return None if None in schema.values() else _Tidy(schema, line.count(b'"') - 2 * listed)


def _column_type(sample: object, is_number: bool) -> pl.DataType | None:
    if isinstance(sample, list):
        item = _column_type(sample[0], is_number) if sample else None
        return None if item is None else pl.List(item)
    return pl.Float64() if is_number else {str: pl.String(), int: pl.Int64()}.get(type(sample))


def _block_rows(block: Block, fields: Fields, tidy: _Tidy | None) -> Rows:
    """Polars reads lines shaped like the first. Python reads the rest, or names a fault."""
    if tidy and not (fields.may_fail and f'"{ERROR}"'.encode() in block.data):
        with suppress(*POLARS_REFUSALS):
            table = pl.read_ndjson(block.data, schema=tidy.schema)
            if _is_as_written(table, block.data, tidy) and (
                rows := fields.from_table(table, block.offset)
            ):
                return rows
    records, where = _block_records(block, log=fields.reading.kind is RUN)
    return fields.from_records(records, block.offset, where)


def _is_as_written(table: pl.DataFrame, data: bytes, tidy: _Tidy) -> bool:
    """Polars turns 1.5 or {"a": 1} into text, and overlooks a key that the first line lacks.

    A line with either has another number of quote marks, or an id that starts with a bracket.
    """
    ids = [c.explode() if c.dtype == pl.List else c for c in table if c.dtype in _TEXT_TYPES]
    listed = sum(c.list.len().sum() for c in table if c.dtype == pl.List(pl.String))
    return data.count(b'"') == tidy.quotes * len(table) + 2 * listed and not any(
        column.str.starts_with(bracket).any() for column in ids for bracket in "[{"
    )


_TEXT_TYPES = (pl.String(), pl.List(pl.String))
