"""CSV that is safe to open in a spreadsheet: the report, and the sheet of unjudged documents."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from evalsmith.base.results import round_score
from evalsmith.base.section import Section
from evalsmith.compare.results import ComparisonResult
from evalsmith.compare.score_table import QueryTable
from evalsmith.files.writing import BYTE_ORDER_MARK, guarded
from evalsmith.report.outline import VIEWS
from evalsmith.report.outline.blocks import shortened
from evalsmith.retrieval.detail_models import UnjudgedDocument
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.suite.results import SuiteResult
from evalsmith.text import clip, printable

# A spreadsheet's cell holds little more.
_CELL_LENGTH = 30_000
_FIRST = ("section", "config", "id", "text", "tags", "status", "passed")
_LAST = ("known_failure", "failures", "notes")

Record = dict[str, Any]


class _Queries(NamedTuple):
    """A row for each query of `table`, all of which share the cells in `shared`."""

    shared: Record
    table: QueryTable


def render_csv(result: SuiteResult) -> str:
    items = [item for entry in result.sections().items() for item in _section_items(*entry)]
    items = items or [{"section": "run", "notes": " ".join(result.reasons)}]
    used = dict.fromkeys(column for item in items for column in _columns(item))
    middle = [column for column in used if column not in _FIRST + _LAST]
    columns = [c for c in (*_FIRST, *middle, *_LAST) if c in used or c in ("section", "id")]
    out = io.StringIO()
    out.write(BYTE_ORDER_MARK)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_safe, columns))
    for item in items:
        if isinstance(item, _Queries):
            out.write(_query_lines(item, columns))
        else:
            writer.writerow(_safe(item.get(column)) for column in columns)
    return out.getvalue()


def _safe(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return guarded(clip(printable(value), _CELL_LENGTH)) or None
    return value


def _columns(item: Record | _Queries) -> list[str]:
    if isinstance(item, _Queries):
        texts = ["text"] if item.table.texts else []
        return [*_columns(item.shared), "id", *texts, *item.table.scores]
    return [column for column, value in item.items() if value is not None]


def _query_lines(queries: _Queries, columns: list[str]) -> str:
    import polars as pl

    table = queries.table
    known = {metric: pl.Series(table.rounded(metric)) for metric in table.scores}
    known["id"] = pl.Series(list(map(_safe, table.ids)), dtype=pl.String)
    if table.texts:
        known["text"] = pl.Series([_safe(table.texts.get(q)) for q in table.ids], dtype=pl.String)
    constant = {
        c: pl.lit(_safe(queries.shared.get(c)), pl.String) for c in columns if c not in known
    }
    frame = pl.DataFrame(known).with_columns(**constant)
    return frame[columns].write_csv(include_header=False)


def _section_items(key: str, section: Section) -> list[Record | _Queries]:
    """Warnings go in the first row's `notes`, so that every row is still a query or a case."""
    items: list[Record | _Queries] = list(_rows(section))
    notes = [w.message for w in section.warnings] + [note.text for note in shortened(section)]
    if notes:
        first = items.pop(0) if items else {}
        if isinstance(first, _Queries):
            items.insert(0, _Queries(dict(first.shared), first.table[1:]))
            first = _Queries(first.shared, first.table[:1])
        _shared(first)["notes"] = " ".join(notes)
        items.insert(0, first)
    for item in items:
        _shared(item)["section"] = VIEWS[key].title.lower().replace(" ", "_")
    return items


def _shared(item: Record | _Queries) -> Record:
    return item.shared if isinstance(item, _Queries) else item


def _rows(section: Section) -> Iterator[Record | _Queries]:
    """Queries are written from their columns: there may be a million."""
    yield from (dict(row.cells) for row in section.rows())
    if isinstance(section, RetrievalResult) and section.per_query:
        yield _Queries({}, section.per_query)
    for config in section.configs if isinstance(section, ComparisonResult) else ():
        if config.per_query:
            yield _Queries({"config": config.name}, config.per_query)
        else:
            # A comparison that came back from JSON has only its means.
            yield {"config": config.name} | {m: round_score(v) for m, v in config.metrics.items()}


def render_unjudged(documents: Iterable[UnjudgedDocument]) -> str:
    """A sheet to grade, which then reads back as qrels."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(("query_id", "doc_id", "relevance", "text", "best_rank", "found_by", "passage"))
    for document in documents:
        cells = (
            document.query_id,
            document.doc_id,
            "",
            document.text,
            document.best_rank,
            ", ".join(document.runs),
            clip(" ".join(document.passage.split()), _CELL_LENGTH),
        )
        writer.writerow(guarded(printable(str(cell))) for cell in cells)
    return out.getvalue()
