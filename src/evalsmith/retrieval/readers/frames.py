"""Parquet files, and polars and pandas frames."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl

from evalsmith import progress
from evalsmith.errors import InputError
from evalsmith.files.reading import read_bytes
from evalsmith.files.sources import File
from evalsmith.retrieval.readers.records import ERROR, Fields, batch_size, first_row, row_place
from evalsmith.retrieval.readers.roles import Reading
from evalsmith.retrieval.readers.rows import POLARS_REFUSALS, Job, Rows
from evalsmith.text import clip, quote


def is_frame(value: object) -> bool:
    return type(value).__name__ in ("DataFrame", "LazyFrame")


def frame_records(frame: Any, start: int = 0, size: int | None = None) -> list[dict[Any, Any]]:
    """The rows of a polars frame, eager or lazy, or of a pandas one."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().slice(start, size).collect().to_dicts()
    part = frame.iloc[start:][:size]
    columns = [part.iloc[:, at].tolist() for at in range(len(part.columns))]
    return [dict(zip(part.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def frame_jobs(frame: Any, reading: Reading) -> Iterator[Job]:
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


def parquet_jobs(file: File, reading: Reading) -> Iterator[Job]:
    def guarded(job: Job) -> Rows:
        with whole_parquet(file):
            return job()

    with whole_parquet(file):
        for job in frame_jobs(scan_parquet(file), reading):
            yield partial(guarded, job)


def scan_parquet(file: File) -> pl.LazyFrame:
    """Polars gets bytes, never a name that it might take for a pattern or an address."""
    return pl.scan_parquet(io.BytesIO(read_bytes(file)))


@contextmanager
def whole_parquet(file: File) -> Iterator[None]:
    """Polars' complaints about a damaged file become our own."""
    try:
        yield
    except (*POLARS_REFUSALS, pl.exceptions.PanicException) as error:
        problem = f"is not a whole Parquet file ({clip(str(error))})"
        raise InputError(f"{file.label}: {problem}.") from None
