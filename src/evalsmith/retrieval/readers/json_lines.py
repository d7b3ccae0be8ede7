"""JSON Lines, a block at a time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import polars as pl

from evalsmith.errors import InputError
from evalsmith.files.blocks import Block, line_blocks
from evalsmith.files.documents import json_lines
from evalsmith.files.json_text import check_depth
from evalsmith.files.sources import File
from evalsmith.retrieval.readers.hits import failure_in
from evalsmith.retrieval.readers.records import ERROR, Fields, first_row
from evalsmith.retrieval.readers.roles import RUN, Reading
from evalsmith.retrieval.readers.rows import POLARS_REFUSALS, Job, Rows, Where

_DECODER = msgspec.json.Decoder()


def block_records(block: Block, *, log: bool) -> tuple[list[Any], Where]:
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
        records, where = block_records(Block(start, file, block.offset), log=False)
        if records and isinstance(records[0], dict) and failure_in(records[0]):
            records, where = block_records(block, log=reading.kind is RUN)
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
    records, where = block_records(block, log=fields.reading.kind is RUN)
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
