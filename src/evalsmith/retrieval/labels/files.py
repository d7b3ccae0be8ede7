"""Turn the files that were named as `qrels` into labels of the right kind."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from evalsmith.errors import InputError
from evalsmith.files.documents import load
from evalsmith.files.sources import Inline, Source
from evalsmith.retrieval.labels import Labels, Queries
from evalsmith.retrieval.labels.qrels import Qrels
from evalsmith.retrieval.labels.question_rows import QuestionRows
from evalsmith.retrieval.labels.side_files import describe_query, id_text, read_queries
from evalsmith.retrieval.readers import format_of
from evalsmith.text import quote

_QUESTION_SET = re.compile(r'\s*\{\s*"(queries|corpus|relevant_docs|mode)"')


def make_labels(
    sources: Sequence[Source], rows: Sequence[QuestionRows | None], wanted: str | None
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


def _serves_evidence(rows: QuestionRows, wanted: str | None) -> bool:
    if rows.has_qrels:
        return wanted == "evidence"
    return not (rows.has("relevant") and (wanted == "ids" or not rows.has("evidence")))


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
