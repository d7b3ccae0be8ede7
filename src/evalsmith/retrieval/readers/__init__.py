"""Every qrels and run format, read as batches of rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from evalsmith import limits
from evalsmith.errors import InputError
from evalsmith.files.documents import FORMAT_BY_SUFFIX, TWO_RECORDS, load
from evalsmith.files.foreign import PARQUET
from evalsmith.files.reading import check_text, decode, open_bytes
from evalsmith.files.sources import File, Inline, Source, refuse_order
from evalsmith.retrieval.readers.delimited import delimited_jobs
from evalsmith.retrieval.readers.frames import frame_jobs, is_frame, parquet_jobs
from evalsmith.retrieval.readers.json_lines import json_lines_jobs
from evalsmith.retrieval.readers.keyed import keyed_jobs
from evalsmith.retrieval.readers.keyed_json import keyed_json_jobs
from evalsmith.retrieval.readers.orientations import table_records
from evalsmith.retrieval.readers.records import record_jobs
from evalsmith.retrieval.readers.roles import RUN, Kind, Reading
from evalsmith.retrieval.readers.rows import Job
from evalsmith.text import quote

FORMATS = ("trec", "msmarco", "beir", "csv", "tsv", "json", "jsonl", "yaml", "parquet")
_HEAD_BYTES = limits.MIB // 4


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
        return parquet_jobs(source, reading)
    if format == "jsonl":
        return json_lines_jobs(source, reading)
    is_keyed = format == "json" and head.lstrip().startswith("{")
    if is_keyed and (jobs := keyed_json_jobs(source, reading)) is not None:
        return jobs
    if format in ("json", "yaml"):
        plain = replace(source, columns=None, order_by=None)
        return _data_jobs(load(plain, nan=True).value, reading)
    return delimited_jobs(source, reading, head)


def format_of(file: File) -> tuple[str, str]:
    """The file's format (parquet, json, jsonl, yaml or table), and its first lines."""
    file.check_format(FORMATS)
    with open_bytes(file) as (stream, _):
        start = stream.read(_HEAD_BYTES)
    if file.format == "parquet" or start.startswith(PARQUET) or file.suffix == ".parquet":
        return "parquet", ""
    if len(start) == _HEAD_BYTES:
        # End at a line break or, failing that, between characters.
        start = start[: start.rfind(b"\n") + 1] or start.rstrip(bytes(range(128, 256)))
    head = check_text(decode(start, file.label), file.label)
    opening = head.lstrip()[0]
    format = file.format or FORMAT_BY_SUFFIX.get(file.suffix)
    looks_like_json = opening == "{" or (opening == "[" and file.suffix not in (".csv", ".tsv"))
    if format is None and (looks_like_json or (file.suffix == ".json" and opening == "/")):
        format = "jsonl" if TWO_RECORDS.match(head) else "json"
    if format == "jsonl" and opening == "[":
        format = "json"
    return format if format in ("json", "jsonl", "yaml") else "table", head


def _data_jobs(value: object, reading: Reading) -> Iterator[Job]:
    if isinstance(value, list | tuple):
        return record_jobs(value, reading)
    if isinstance(value, Mapping):
        records = table_records(value, reading)
        return keyed_jobs(value, reading) if records is None else record_jobs(records, reading)
    if is_frame(value):
        return frame_jobs(value, reading)
    raise InputError(
        f"{reading.label}: should be an object keyed by query id, or a list of rows, "
        f"not {quote(value)}."
    )
