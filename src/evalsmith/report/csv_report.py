"""The CSV report: a row for every query, step and case, safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

from evalsmith.agent.results import AgentCasesResult, ToolCallResult
from evalsmith.base import Section, round_score
from evalsmith.files.spreadsheet import BYTE_ORDER_MARK, guarded
from evalsmith.prompts.results import RegressionResult
from evalsmith.report.outline import SECTIONS, agent, prompts
from evalsmith.report.outline.blocks import shortened
from evalsmith.retrieval.query_table import QueryTable
from evalsmith.retrieval.results import ComparisonResult, RetrievalResult
from evalsmith.suite.results import SuiteResult
from evalsmith.text import clip, printable

_CELL_LENGTH = 30_000
_FIRST = ("section", "config", "id", "text", "tags", "status", "passed")
_LAST = ("failures", "notes")

Record = dict[str, Any]


class _Queries(NamedTuple):
    """A row for each query of `table`, all of which share the cells in `shared`."""

    shared: Record
    table: QueryTable


def render_csv(result: SuiteResult) -> str:
    items = [item for key in SECTIONS for item in _section_items(key, getattr(result, key))]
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


def _safe_ids(ids: list[str]) -> list[str]:
    """Ids are nearly always safe as they are, and one pass over them all shows that quickly."""
    joined = ";".join(ids)
    plain = guarded(printable(joined)) == joined and max(map(len, ids), default=0) <= _CELL_LENGTH
    return ids if plain else list(map(_safe, ids))


def _columns(item: Record | _Queries) -> list[str]:
    if isinstance(item, _Queries):
        texts = ["text"] if item.table.texts else []
        return [*_columns(item.shared), "id", *texts, *item.table.scores]
    return [column for column, value in item.items() if value is not None]


def _query_lines(queries: _Queries, columns: list[str]) -> str:
    import polars as pl

    table = queries.table
    known = {metric: pl.Series(table.rounded(metric)) for metric in table.scores}
    known["id"] = pl.Series(_safe_ids(table.ids), dtype=pl.String)
    if table.texts:
        known["text"] = pl.Series([_safe(table.texts.get(q)) for q in table.ids], dtype=pl.String)
    constant = {
        c: pl.lit(_safe(queries.shared.get(c)), pl.String) for c in columns if c not in known
    }
    frame = pl.DataFrame(known).with_columns(**constant)
    return frame[columns].write_csv(include_header=False)


def _section_items(key: str, section: Section | None) -> list[Record | _Queries]:
    """Warnings go in the first row's `notes`, so that every row is still a query or a case."""
    if section is None:
        return []
    items: list[Record | _Queries] = list(_ROWS[key](section))
    notes = [w.message for w in section.warnings] + [note.text for note in shortened(section)]
    if notes:
        first = items.pop(0) if items else {}
        if isinstance(first, _Queries):
            items.insert(0, _Queries(dict(first.shared), first.table[1:]))
            first = _Queries(first.shared, first.table[:1])
        _shared(first)["notes"] = " ".join(notes)
        items.insert(0, first)
    for item in items:
        _shared(item)["section"] = SECTIONS[key][0].lower().replace(" ", "_")
    return items


def _shared(item: Record | _Queries) -> Record:
    return item.shared if isinstance(item, _Queries) else item


def _retrieval(result: RetrievalResult) -> Iterator[_Queries]:
    if result.per_query:
        yield _Queries({}, result.per_query)


def _comparison(result: ComparisonResult) -> Iterator[Record | _Queries]:
    for config in result.configs:
        if config.per_query:
            yield _Queries({"config": config.name}, config.per_query)
        else:
            # A comparison that came back from JSON has only its means.
            yield {"config": config.name} | {m: round_score(v) for m, v in config.metrics.items()}


def _tool_calls(result: ToolCallResult) -> Iterator[Record]:
    for index, step in enumerate(result.steps):
        yield {
            "id": f"step {result.step_number(index)}",
            "status": (step.kind or "failed").replace("_", " ") if not step.passed else "passed",
            "passed": step.passed,
            "tool": step.expected,
            "call": None if step.matched_index is None else step.matched_index + 1,
            "failures": "; ".join(step.reasons),
        }
    for broken in result.violations:
        yield {
            "id": "rule",
            "status": broken.kind.replace("_", " "),
            "passed": False,
            "tool": broken.tool,
            "call": None if broken.index is None else broken.index + 1,
            "failures": broken.message,
        }


def _agent_cases(result: AgentCasesResult) -> Iterator[Record]:
    for case in result.per_case:
        yield {
            "id": case.id,
            "tags": ", ".join(case.tags or ()) or None,
            "status": agent.case_status(case),
            "passed": case.passed,
            "trials": case.trials,
            "passes": case.passes,
            "baseline_trials": case.baseline_trials,
            "baseline_passes": case.baseline_passes,
            "failures": "; ".join(case.failures),
        }


def _prompt_cases(result: RegressionResult) -> Iterator[Record]:
    for case in result.per_case:
        yield {
            "id": case.id,
            "tags": ", ".join(case.tags or ()) or None,
            "status": prompts.case_status(case),
            "passed": case.candidate.passed,
            "baseline_passed": case.baseline and case.baseline.passed,
            "samples": case.candidate.samples,
            "passes": case.candidate.passes,
            "judge": case.judge and case.judge.preferred,
            "failures": "; ".join(case.candidate.failures),
        }


_ROWS: dict[str, Any] = {
    "retrieval": _retrieval,
    "comparison": _comparison,
    "tool_calls": _tool_calls,
    "agent_cases": _agent_cases,
    "regression": _prompt_cases,
}
