"""The files beside qrels and runs: query texts with tags, and chunk maps."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import tee
from typing import Any

import numpy as np
import polars as pl

from evalsmith.errors import InputError
from evalsmith.files.records import Record, by_role, named_records, records_by_role
from evalsmith.files.sources import Source, refuse_order
from evalsmith.files.tables import Vocabulary
from evalsmith.retrieval.labels import IdIndex, Queries
from evalsmith.retrieval.ranking.streaming import ChunkMapper
from evalsmith.retrieval.readers.roles import DOC_NAMES
from evalsmith.text import canonical, fold, quote, well_formed

QUERY_ROLES = {
    "id": ("id", "queryid", "qid", "questionid", "topicid"),
    "text": ("text", "query", "question", "querytext"),
    "tags": ("tags", "tag"),
}
# Among a row's values by role, this key has the row as it was written.
AS_WRITTEN = "as written"
_KNOWN_FAILURE = ("knownFailure", "known_failure", "Known failure", "Known Failure")
_NO = ("", "no", "false", "0", "none", "null", "n/a", "-")
_SEQUENCES = (list, tuple, np.ndarray)
_RUN_ROW = {"id": QUERY_ROLES["id"], "hits": ("hits",), "text": ("query", "question", "userinput")}
_CHUNK_MAP = {"chunk": ("chunk", "chunkid", "id"), "doc": (*DOC_NAMES, "parentid", "parent")}


def read_queries(source: Source) -> Queries:
    refuse_order(source)
    queries = Queries(source.label)
    for place, row in rows_by_role(source, QUERY_ROLES, ("id",)):
        query = id_text(row.get("id"), place)
        if query in queries.tags:
            raise InputError(f"{place}: query {quote(query)} is given twice. Keep one.")
        describe_query(queries, query, row, place)
    return queries


def rows_by_role(
    source: Source, vocabulary: Vocabulary, required: tuple[str, ...] = ()
) -> Iterator[Record]:
    """As `records_by_role`, with each row kept under `AS_WRITTEN` too."""
    written, named = tee(named_records(source, vocabulary, required))
    rows = by_role(named, vocabulary, required, source.columns)
    for (place, row), (_, original) in zip(rows, written, strict=True):
        yield place, {**row, AS_WRITTEN: original}


def describe_query(queries: Queries, query: str, row: Mapping[str, Any], place: object) -> None:
    """Add a row's text and tags. A query may have several rows, if they agree on its text."""
    text, tags = _unless_nan(row.get("text")), _unless_nan(row.get("tags"))
    if not isinstance(text, str | None):
        raise InputError(f"{place}: the query's text should be text, not {quote(text)}.")
    if isinstance(tags, str):
        tags = [tag.strip(" '\"") for tag in re.split("[,;|]", tags.strip("[] "))]
    if tags is not None and not isinstance(tags, _SEQUENCES):
        raise InputError(f"{place}: tags should be a list, not {quote(tags)}.")
    if text:
        text = canonical(well_formed(text.strip()))
        if queries.texts.setdefault(query, text) != text:
            raise InputError(f"{place}: query {quote(query)} is given twice, with two texts.")
    added = [id_text(tag, place) for tag in (() if tags is None else tags) if tag != ""]
    queries.tags[query] = list(dict.fromkeys([*queries.tags.get(query, ()), *added]))
    written = row[AS_WRITTEN]
    if reason := _known_failure(written, place):
        queries.known_failures[query] = reason
    if query in queries.rows:
        place, earlier = queries.rows[query]
        filled = {k: v for k, v in earlier.items() if not (isinstance(v, str) and not v)}
        written = {**written, **filled}
    queries.rows[query] = str(place), written


def _known_failure(row: Mapping[Any, Any], place: object) -> str | None:
    reason = _unless_nan(next((row[key] for key in _KNOWN_FAILURE if key in row), None))
    if reason is None or reason is False:
        return None
    if not isinstance(reason, str):
        raise InputError(f"{place}: `knownFailure` should say why, not {quote(reason)}.")
    # A sheet may fill the column for every row.
    return None if reason.strip().lower() in _NO else well_formed(reason.strip())


def _unless_nan(value: Any) -> Any:
    """pandas fills an empty cell with NaN."""
    return None if isinstance(value, float) and value != value else value


def run_rows(run: Source) -> Iterator[tuple[str, Record]]:
    """Each row of a run that has one for each query, as it was written, with its query's id."""
    named = run.columns.get("query") if isinstance(run.columns, dict) else None
    source = replace(run, columns={"id": named} if named else None, order_by=None)
    for place, row in rows_by_role(source, _RUN_ROW):
        yield id_text(row.get("id", row.get("text")), place), (place, row[AS_WRITTEN])


def read_seconds(run: Source) -> dict[str, float]:
    """How long each query took, where the run's rows say."""
    seconds = {}
    for query, (place, row) in run_rows(run):
        taken = _unless_nan(next((row[key] for key in row if fold(key) == "seconds"), None))
        if taken not in (None, ""):
            try:
                seconds[query] = float(taken)
            except (TypeError, ValueError, OverflowError):
                raise InputError(f"{place}: `seconds` is not a number: {quote(taken)}.") from None
    return seconds


def by_separator(separator: str) -> ChunkMapper:
    """An id without the separator is a whole document."""
    escaped = pl.escape_regex(separator)
    if len(separator) == 1:
        return lambda ids: ids.str.replace(f"{escaped}[^{escaped}]*$", "")
    return lambda ids: ids.str.extract(f"(?s)^(.*){escaped}").fill_null(ids)


def by_map(source: Source) -> ChunkMapper:
    refuse_order(source)
    documents: dict[str, str] = {}
    for place, row in records_by_role(source, _CHUNK_MAP, ("chunk", "doc")):
        chunk, doc = id_text(row.get("chunk"), place), id_text(row.get("doc"), place)
        if documents.setdefault(chunk, doc) != doc:
            raise InputError(f"{place}: chunk {quote(chunk)} is mapped to two documents.")
    if not documents:
        raise InputError(f"{source.label}: maps no chunk.")
    # Documents map to themselves; -1, for an unknown id, takes the null at the end.
    known = {doc: doc for doc in documents.values()} | documents
    index = IdIndex(pl.Series(list(known), dtype=pl.String))
    targets = pl.Series([*known.values(), None], dtype=pl.String)
    return lambda ids: targets.gather(np.mod(index.find_all(ids), len(targets)))


def id_text(value: object, place: object) -> str:
    if type(value) is int:
        return str(value)
    if isinstance(value, str) and value:
        return canonical(well_formed(value))
    raise InputError(f"{place}: an id or tag should be text, not {quote(value)}.")
