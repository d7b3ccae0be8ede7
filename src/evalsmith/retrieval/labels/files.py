"""Turn the files that were named as `qrels` into labels of the right kind.

Some have a row for each question: quoted evidence, and the data sets of ragas and DeepEval. A data
set holds labels and a run together, and its rows go by their questions.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from evalsmith.errors import InputError
from evalsmith.files.documents import format_of, load
from evalsmith.files.records import Record, is_frame, members, named_records
from evalsmith.files.sources import File, Inline, Source
from evalsmith.files.tables import find_header, list_in
from evalsmith.retrieval.labels import Labels, Qrels, Queries
from evalsmith.retrieval.labels.side_files import (
    QUERY_ROLES,
    describe_query,
    id_text,
    read_queries,
    rows_by_role,
)
from evalsmith.retrieval.readers.roles import QRELS, RUN, Kind, names_a_list
from evalsmith.text import fold, quote

_QUESTION_SET = re.compile(r'\s*\{\s*"(queries|corpus|relevant_docs|mode)"')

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
_LABEL_KEYS = {"knownfailure", *(name for names in _ROLES.values() for name in names)}
_LISTS = {"evidence", "context", "relevant", "passages", "retrieved"}
_DATA_SET_NAMES = {
    "referencecontexts",
    *_ROLES["relevant"],
    *_ROLES["passages"],
    *_ROLES["retrieved"],
}
# A file that does not have this near its start needs no closer look.
_SIGNS = {
    QRELS: re.compile("evidence|quote|context"),
    RUN: re.compile(r"retriev\w\w[ _]?context"),
}
# What ragas puts before each context of a question that needs several, and DeepEval before a
# context whose source it knows.
_MARKER = re.compile(r"\A(<\d+-hop>\s*|deepeval_source=.*?,deepeval_context=)")


@dataclass(frozen=True)
class QuestionRows:
    """The rows of a file of evidence or of a data set, each by role."""

    records: list[Record]
    is_data_set: bool
    # The file also has document ids, in columns that the usual reader knows.
    has_qrels: bool

    def has(self, role: str) -> bool:
        return any(record.get(role) for _, record in self.records)

    def serves_evidence(self, wanted: str | None) -> bool:
        """`wanted` is "ids" or "evidence" if the metrics say which. It settles a file with both."""
        if self.has_qrels:
            return wanted == "evidence"
        return not (self.has("relevant") and (wanted == "ids" or not self.has("evidence")))


def is_label_key(key: object) -> bool:
    """Whether retrieval reads this key of a question's row."""
    return fold(key) in _LABEL_KEYS


def make_labels(
    sources: Sequence[Source], rows: Sequence[QuestionRows | None], is_quoted: list[bool]
) -> Labels:
    if all(is_quoted):
        from evalsmith.retrieval.evidence import Evidence

        return Evidence(sources, [record for each in rows if each for record in each.records])
    if any(is_quoted):
        other = sources[is_quoted.index(False)].label
        raise InputError(f"{other}: judges documents by id, so it cannot be merged with evidence.")
    parts = [_id_labels(source, each) for source, each in zip(sources, rows, strict=True)]
    qrels = Qrels(sources, [data for data, _ in parts])
    qrels.described = next((queries for _, queries in parts if queries), None)
    return qrels


def _id_labels(source: Source, rows: QuestionRows | None) -> tuple[Source, Queries | None]:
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


def read_rows(source: Source, kind: Kind) -> QuestionRows | None:
    """None if `source`, given as qrels or as a run, is neither evidence nor a data set."""
    named = source.columns if isinstance(source.columns, dict) and kind is QRELS else {}
    names_evidence = "evidence" in named
    if source.columns and not (names_evidence or {"query", *QUERY_ROLES} >= named.keys() > set()):
        return None
    columns = {"id" if role == "query" else role: name for role, name in named.items()}
    source = replace(source, columns=columns or None)
    if isinstance(source, Inline):
        source = replace(source, value=_samples_of(source.value))
    first = _first_row(source, None if names_evidence else _SIGNS[kind])
    row = {fold(name): value for name, value in first.items()}
    # In a run, these two keys are LangChain's response.
    is_golden = kind is QRELS and row.keys() >= {"input", "context"}
    is_data_set = bool(row.keys() & _DATA_SET_NAMES) or is_golden
    has_ids = not names_evidence and _has_ids(row, kind)
    if is_data_set:
        is_ours = not has_ids
    else:
        # In {query: {document: grade}}, a document may be called "evidence".
        quotes = [row[name] for name in row.keys() & _ROLES["evidence"]]
        has_quotes = any(not isinstance(value, int | float) for value in quotes)
        is_ours = kind is QRELS and (names_evidence or has_quotes)
    if not is_ours:
        return None
    is_table = isinstance(source, File) and format_of(source)[0] == "table"
    rows = _tidied(rows_by_role(source, _ROLES), is_table=is_table, is_data_set=is_data_set)
    return QuestionRows(list(rows), is_data_set, has_ids)


def _first_row(source: Source, sign: re.Pattern[str] | None) -> Mapping[Any, Any]:
    """Empty if there is none, or the file lacks `sign`. A table's row has only its names."""
    if isinstance(source, File):
        format, head = format_of(source)
        if sign and format != "parquet" and not sign.search(head.lower()):
            return {}
        if format == "table":
            with suppress(InputError):
                if header := find_header(
                    head, _ROLES, source, lambda r: len(r) > 1 and bool({*r} & _LISTS)
                ):
                    return dict.fromkeys(header.names, "")
            return {}
    elif isinstance(source.value, list | tuple):
        return (source.value and members(source.value[0])) or {}
    elif not (isinstance(source.value, Mapping) or is_frame(source.value)):
        return {}
    return next((row for _, row in named_records(source, _ROLES, ())), {})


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


def _has_ids(row: Mapping[str, Any], kind: Kind) -> bool:
    """Whether the row lists or grades documents under the usual names of qrels or runs."""
    columns = row.keys() & {*kind.lists["doc"], *kind.lists.get("hits", ())} - {"id"}
    is_graded = kind is QRELS and bool(row.keys() & kind.vocabulary["grade"])
    return any(is_graded or names_a_list(c) or isinstance(row[c], list | dict) for c in columns)


def _tidied(rows: Iterator[Record], *, is_table: bool, is_data_set: bool) -> Iterator[Record]:
    asked: Counter[str] = Counter()
    for place, row in rows:
        record = {role: None if _is_blank(value) else value for role, value in row.items()}
        for role in record.keys() & _LISTS:
            record[role] = _as_list(record[role], place, is_table=is_table, is_data_set=is_data_set)
        if is_data_set:
            record["evidence"] = record.get("evidence") or record.get("context")
        if record.get("id") is None and isinstance(question := record.get("text"), str):
            asked[question] += is_data_set
            record["id"] = question if asked[question] < 2 else f"{question} ({asked[question]})"
        yield place, record


def _is_blank(value: object) -> bool:
    return isinstance(value, str | float) and (value == "" or value != value)


def _as_list(value: Any, place: str, *, is_table: bool, is_data_set: bool) -> Any:
    if hasattr(value, "tolist") or isinstance(value, tuple):
        value = list(value)
    if isinstance(value, str) and is_table and value.startswith("["):
        if (found := list_in(value)) is not None:
            value = found
        elif value.startswith(("['", '["')):
            raise InputError(f"{place}: a list is cut short: {quote(value)}. Save it as JSON.")
    if not is_data_set:
        return value
    # DeepEval joins the items with bars in CSV and JSON Lines.
    items = value.split("|") if isinstance(value, str) else value
    return [_unmarked(item) for item in items] if isinstance(items, list) else items


def _unmarked(item: Any) -> Any:
    if not isinstance(item, str):
        return getattr(item, "context", item)
    return _MARKER.sub("", item) if item.startswith(("<", "deepeval_")) else item


def run_in(source: Source, rows: QuestionRows, labels: Labels) -> Inline:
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
