"""A JSON object keyed by query, read without making a Python object of each document."""

import codecs
from collections.abc import Iterator
from functools import partial

import msgspec
import numpy as np
import polars as pl

from evalsmith import progress
from evalsmith.files.blocks import BLOCK_BYTES
from evalsmith.files.json_text import parse_json, parse_log_bytes
from evalsmith.files.reading import decode, read_bytes
from evalsmith.files.sources import File
from evalsmith.retrieval.readers.keyed import Entry, batched, entry_rows
from evalsmith.retrieval.readers.orientations import may_be_a_table
from evalsmith.retrieval.readers.roles import RUN, Reading
from evalsmith.retrieval.readers.rows import Job, Rows, composed, id_column, implied_values

_PADDING = " \t\r\n"


class _Key:
    """Hashed by identity, so that a query given twice is seen twice."""

    __slots__ = ("text",)

    def __init__(self, _type: type, text: str) -> None:
        self.text = text


_SPLITTER = msgspec.json.Decoder(dict[_Key, msgspec.Raw], dec_hook=_Key)


def keyed_json_jobs(file: File, reading: Reading) -> Iterator[Job] | None:
    """None leaves the file to the strict decoder, which names the line of a fault."""
    data = read_bytes(file).removeprefix(codecs.BOM_UTF8)
    try:
        entries = [(key.text, raw) for key, raw in _SPLITTER.decode(data).items()]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if entries:
        first = entries[0][0], parse_log_bytes(bytes(entries[0][1]), file.label, None)
        if may_be_a_table([key for key, _ in entries], first, reading):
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
