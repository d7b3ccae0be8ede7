"""Every qrels and run format, read as batches of rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from evalsmith import progress
from evalsmith.errors import InputError
from evalsmith.files.documents import format_of, load
from evalsmith.files.records import frame_records, is_frame, scan_parquet, whole_parquet
from evalsmith.files.sources import File, Inline, Source, refuse_order
from evalsmith.retrieval.readers.keyed import keyed_jobs, keyed_json_jobs, table_records
from evalsmith.retrieval.readers.records import (
    ERROR,
    Fields,
    batch_size,
    first_row,
    json_lines_jobs,
    record_jobs,
    row_place,
)
from evalsmith.retrieval.readers.roles import RUN, Kind, Reading
from evalsmith.retrieval.readers.rows import Job, Rows
from evalsmith.text import quote


def read(
    source: Source, kind: Kind, needs: tuple[str, ...] = ("doc",), extras: tuple[str, ...] = ()
) -> Iterator[Job]:
    """Each hit must have the roles in `needs`. Those in `extras` are read where it has them."""
    if kind is not RUN:
        refuse_order(source)
    reading = Reading(kind, source.label, source.columns, source.order_by, needs, extras)
    if isinstance(source, Inline):
        return _data_jobs(source.value, reading)
    format, head = format_of(source)
    if format == "parquet":
        return _parquet_jobs(source, reading)
    if format == "jsonl":
        return json_lines_jobs(source, reading)
    is_keyed = format == "json" and head.lstrip().startswith("{")
    if is_keyed and (jobs := keyed_json_jobs(source, reading)) is not None:
        return jobs
    if format in ("json", "yaml"):
        plain = replace(source, columns=None, order_by=None)
        return _data_jobs(load(plain, nan=True).value, reading)
    from evalsmith.retrieval.readers.delimited import delimited_jobs

    return delimited_jobs(source, reading, head)


def _data_jobs(value: object, reading: Reading) -> Iterator[Job]:
    if isinstance(value, list | tuple):
        return record_jobs(value, reading)
    if isinstance(value, Mapping):
        records = table_records(value, reading)
        return keyed_jobs(value, reading) if records is None else record_jobs(records, reading)
    if is_frame(value):
        return _frame_jobs(value, reading)
    raise InputError(
        f"{reading.label}: should be an object keyed by query id, or a list of rows, "
        f"not {quote(value)}."
    )


def _frame_jobs(frame: Any, reading: Reading) -> Iterator[Job]:
    label, is_polars = reading.label, isinstance(frame, pl.DataFrame | pl.LazyFrame)
    if is_polars:
        frame = frame.lazy()
        total, names = frame.select(pl.len()).collect().item(), frame.collect_schema().names()
    else:
        total, names = len(frame), list(frame.columns)
    if not total:
        raise InputError(f"{label}: has no rows.")
    head = frame_records(frame, size=None if ERROR in names else 1)
    fields = Fields.of(first_row(head, reading, row_place(label, 0)), reading)
    for name in fields.names:
        if names.count(name) > 1:
            raise InputError(f"{label}: has two columns named {quote(name)}. Keep one.")
    size = batch_size(fields)
    for start in range(0, total, size):
        where = row_place(label, start)
        if ERROR in names:
            yield partial(fields.from_records, head[start : start + size], start, where)
        elif is_polars:
            part = frame.select(fields.names).slice(start, size)
            yield partial(_polars_rows, part, fields, start)
        else:
            lists = {name: frame[name].iloc[start : start + size].tolist() for name in fields.names}
            yield partial(fields.from_columns, lists.__getitem__, start, where)
        progress.report(f"Reading {label}", min(start + size, total), total)


def _polars_rows(query: pl.LazyFrame, fields: Fields, start: int) -> Rows:
    table = query.collect()
    return fields.from_table(table, start) or fields.from_columns(
        lambda name: table[name].to_list(), start, row_place(fields.reading.label, start)
    )


def _parquet_jobs(file: File, reading: Reading) -> Iterator[Job]:
    def guarded(job: Job) -> Rows:
        with whole_parquet(file):
            return job()

    with whole_parquet(file):
        for job in _frame_jobs(scan_parquet(file), reading):
            yield partial(guarded, job)
