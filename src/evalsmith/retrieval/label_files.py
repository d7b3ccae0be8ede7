"""Tell the kinds of label file apart: ids, quoted evidence, and other tools' data sets.

A ragas or DeepEval data set holds labels and a run in one file. Its question is a row's id.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from evalsmith.errors import InputError
from evalsmith.files.documents import load
from evalsmith.files.sources import File, Inline, Source
from evalsmith.files.tables import assign_roles, find_header
from evalsmith.retrieval.labels import Labels, Queries
from evalsmith.retrieval.qrels import Qrels
from evalsmith.retrieval.readers import format_of
from evalsmith.retrieval.readers.frames import is_frame
from evalsmith.retrieval.readers.line_by_line import list_in
from evalsmith.retrieval.readers.roles import QRELS
from evalsmith.retrieval.readers.side_records import Record, by_role, named_records
from evalsmith.retrieval.side_files import QUERY_ROLES, describe_query, id_text, read_queries
from evalsmith.text import fold, quote

_ROLES = {
    **QUERY_ROLES,
    "text": (*QUERY_ROLES["text"], "userinput", "input"),
    "evidence": ("evidence", "quotes", "quote", "referencecontexts"),
    "doc": ("doc",),
    "context": ("context",),
    "relevant": ("referencecontextids",),
    "passages": ("retrievedcontexts", "retrievalcontext"),
    "retrieved": ("retrievedcontextids",),
}
_NAMES = {"query", *QUERY_ROLES}
_LISTS = ("evidence", "context", "relevant", "passages", "retrieved")
# A file that has none of these near its start needs no closer look.
_LABEL_SIGNS = re.compile(r"(?i)evidence|quote|context")
_RUN_SIGNS = re.compile(r"(?i)retriev\w\w[ _]?context")
_QUESTION_SET = re.compile(r'\s*\{\s*"(queries|corpus|relevant_docs|mode)"')
# What ragas puts before each context of a question that needs several, and DeepEval before a
# context whose source it knows.
_MARKER = re.compile(r"\A(<\d+-hop>\s*|deepeval_source=.*?,deepeval_context=)")


@dataclass(frozen=True)
class LabelRows:
    """The rows of a file of evidence or of a data set, each by role."""

    records: list[Record]
    is_data_set: bool
    # The file also judges documents by id, in columns that the reader of qrels knows.
    has_qrels: bool

    def has(self, role: str) -> bool:
        return any(record.get(role) for _, record in self.records)


def read_rows(source: Source, *, as_run: bool = False) -> LabelRows | None:
    """None if `source` is neither evidence nor a data set."""
    columns = source.columns
    names_evidence = isinstance(columns, dict) and "evidence" in columns and not as_run
    if isinstance(columns, dict) and (names_evidence or not (as_run or columns.keys() - _NAMES)):
        source = replace(source, columns={_own_role(r): name for r, name in columns.items()})
    elif columns:
        return None
    signs = None if names_evidence else _RUN_SIGNS if as_run else _LABEL_SIGNS
    records = _records_if_likely(source, signs)
    first = next(records, None)
    if first is None:
        return None
    names = [fold(name) for name in first[1]]
    own = {"referencecontexts", "referencecontextids", *_ROLES["passages"], *_ROLES["retrieved"]}
    is_data_set = bool(own.intersection(names)) or {"input", "context"} <= set(names)
    quoted = [v for name, v in first[1].items() if fold(name) in _ROLES["evidence"]]
    has_quotes = names_evidence or any(not isinstance(v, int | float) for v in quoted)
    has_qrels = not names_evidence and _judges_ids(first[1])
    if (is_data_set and has_qrels) or not (is_data_set or (has_quotes and not as_run)):
        return None
    rows = by_role(chain([first], records), _ROLES, source.columns, ())
    is_table = isinstance(source, File) and format_of(source)[0] == "table"
    return LabelRows(
        list(_tidied(rows, is_table=is_table, is_data_set=is_data_set)), is_data_set, has_qrels
    )


def _own_role(role: str) -> str:
    return "id" if role == "query" else role


def _records_if_likely(source: Source, signs: re.Pattern[str] | None) -> Iterator[Record]:
    if isinstance(source, Inline):
        value = _samples_of(source.value)
        is_records = (
            isinstance(value, list | tuple)
            and value
            and not isinstance(value[0], str | list | tuple | int | float)
        )
        if not (is_records or isinstance(value, Mapping) or is_frame(value)):
            return iter(())
        return named_records(replace(source, value=value), _ROLES, ())
    format, head = format_of(source)
    if signs and format != "parquet" and not signs.search(head):
        return iter(())
    if format == "table":
        header = None
        with suppress(InputError):
            header = find_header(
                head, _ROLES, source, lambda r: len(r) > 1 and bool({*r} & {*_LISTS})
            )
        if header is None:
            return iter(())
        every_column = {
            f"column {at}": (fold(name),)
            for at, name in enumerate(header.names)
            if name and at not in header.roles.values()
        }
        return named_records(source, {**_ROLES, **every_column}, tuple(header.roles))
    return named_records(source, _ROLES, ())


def _samples_of(value: Any) -> Any:
    """The rows of a live data set of ragas, DeepEval or Hugging Face."""
    if isinstance(value, Mapping | list | tuple) or is_frame(value):
        return value
    for name in ("samples", "test_cases", "goldens"):
        if isinstance(rows := getattr(value, name, None), list) and rows:
            return rows
    return (
        value.to_list() if hasattr(value, "column_names") and hasattr(value, "to_list") else value
    )


def _judges_ids(record: Mapping[Any, Any]) -> bool:
    roles: dict[str, int] = {}
    vocabulary = {"doc": QRELS.vocabulary["doc"][:-1], "grade": QRELS.vocabulary["grade"]}
    with suppress(InputError):
        roles = assign_roles(list(map(str, record)), vocabulary, None, "")
    if "doc" not in roles:
        return False
    docs = list(record.values())[roles["doc"]]
    return "grade" in roles or isinstance(docs, list | dict) or str(docs).startswith("[")


def _tidied(rows: Iterator[Record], *, is_table: bool, is_data_set: bool) -> Iterator[Record]:
    asked: Counter[str] = Counter()
    for place, row in rows:
        record = {role: None if _is_blank(value) else value for role, value in row.items()}
        for role in record.keys() & _LISTS:
            record[role] = _as_list(record[role], is_table=is_table, is_data_set=is_data_set)
        if is_data_set:
            record["evidence"] = record.get("evidence") or record.get("context")
        if record.get("id") is None and isinstance(question := record.get("text"), str):
            asked[question] += is_data_set
            record["id"] = question if asked[question] < 2 else f"{question} ({asked[question]})"
        yield place, record


def _is_blank(value: object) -> bool:
    return isinstance(value, str | float) and (value == "" or value != value)


def _as_list(value: Any, *, is_table: bool, is_data_set: bool) -> Any:
    if hasattr(value, "tolist") or isinstance(value, tuple):
        value = list(value)
    if isinstance(value, str) and is_table and value.startswith("["):
        value = found if (found := list_in(value)) is not None else value
    if not is_data_set:
        return value
    # DeepEval joins the items with bars in CSV and JSON Lines.
    items = value.split("|") if isinstance(value, str) else value
    return [_unmarked(item) for item in items] if isinstance(items, list) else items


def _unmarked(item: Any) -> Any:
    if not isinstance(item, str):
        return getattr(item, "context", item)
    return _MARKER.sub("", item) if item.startswith(("<", "deepeval_")) else item


def run_in(source: Source, rows: LabelRows, labels: Labels) -> Inline:
    """The retrieved side of a data set, as a run."""
    role, name = ("passages", "texts") if "text" in labels.needs else ("retrieved", "doc_ids")
    if not rows.has(role):
        wanted = "retrieved_context_ids" if role == "retrieved" else "retrieved_contexts"
        raise InputError(
            f"{source.label}: no row has {wanted}, or DeepEval's retrieval_context, to score "
            f"against {labels.label}. Fill them in, or name a run."
        )
    beside = ("retrieved", "doc_ids") if role == "passages" else ("passages", "texts")
    run = {
        id_text(record.get("id"), place): {name: record[role], beside[1]: record.get(beside[0])}
        for place, record in rows.records
        if record.get(role) is not None
    }
    return Inline(run, source.label, order_by=source.order_by)


def make_labels(
    sources: Sequence[Source], rows: Sequence[LabelRows | None], wanted: str | None
) -> Labels:
    """`wanted` is "ids" or "evidence" if the metrics say which, and settles a file with both."""
    quoting = [each for each in rows if each and _serves_evidence(each, wanted)]
    if quoting:
        if len(quoting) < len(rows):
            other = next(
                s
                for s, r in zip(sources, rows, strict=True)
                if not (r and _serves_evidence(r, wanted))
            )
            raise InputError(
                f"{other.label}: judges documents by id, so it cannot be merged with evidence."
            )
        from evalsmith.retrieval.evidence.labels import Evidence

        return Evidence(sources, [record for each in quoting for record in each.records])
    parts = [_id_labels(source, each) for source, each in zip(sources, rows, strict=True)]
    qrels = Qrels(sources, [data for data, _ in parts])
    qrels.described = next((queries for _, queries in parts if queries), None)
    return qrels


def _serves_evidence(rows: LabelRows, wanted: str | None) -> bool:
    if rows.has_qrels:
        return wanted == "evidence"
    return not (rows.has("relevant") and (wanted == "ids" or not rows.has("evidence")))


def _id_labels(source: Source, rows: LabelRows | None) -> tuple[Source, Queries | None]:
    """What to read as qrels, and the queries if the file describes them too."""
    if rows and rows.is_data_set:
        queries, judged = Queries(source.label), {}
        for place, record in rows.records:
            query = id_text(record.get("id"), place)
            if query in judged:
                raise InputError(f"{place}: query {quote(query)} is given twice. Keep one.")
            describe_query(queries, query, record, place)
            judged[query] = record.get("relevant") or []
        return Inline(judged, source.label), queries
    if questions := question_set(source):
        queries = read_queries(Inline(questions["queries"], source.label))
        return Inline(questions["relevant_docs"], source.label), queries
    return source, None


def question_set(source: Source) -> Mapping[str, Any] | None:
    """LlamaIndex's questions with their relevant documents and its corpus, live or saved."""
    if isinstance(source, Inline):
        value = getattr(source.value, "__dict__", source.value)
    elif source.columns is None and _QUESTION_SET.match(format_of(source)[1]):
        value = load(source).value
    else:
        return None
    keys = ("queries", "relevant_docs")
    is_one = isinstance(value, dict) and all(isinstance(value.get(key), dict) for key in keys)
    return value if is_one else None
