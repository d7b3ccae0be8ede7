"""The page's list of queries, for a run against its baseline and for the top two configs."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from evalsmith.base.results import FLOAT_NOISE, round_score
from evalsmith.base.section import Section
from evalsmith.compare.score_table import QueryTable
from evalsmith.report.html.data import Data, Limits, RowBudget, bodies, label, line, read_again
from evalsmith.retrieval.detail_models import Hit, QueryDetail, RunDetail
from evalsmith.text import clip, printable

Scores = NDArray[np.float64]

_QUESTION_LENGTH = 300
_PASSAGE_SHARE = 0.1


def query_list(
    section: Section,
    now: QueryTable,
    before: QueryTable | None,
    order: list[int],
    tags: Mapping[str, Sequence[int]],
    limits: Limits,
) -> Data:
    """`order` has the rows by urgency. The least urgent lose their texts, then their place.

    `before` has the same rows and metrics as `now`, with NaN for a query that it lacks.
    """
    columns = len(now.scores) * (1 if before is None else 3)
    urgent = order[: min(limits.rows, limits.scores // columns)]
    kept = sorted(urgent)
    listed, places = now.take(kept), {row: at for at, row in enumerate(kept)}
    data = {
        "ids": list(map(label, listed.ids)),
        "texts": [printable(clip(listed.texts.get(q, ""), _QUESTION_LENGTH)) for q in listed.ids],
        "tags": [(label(t), [places[r] for r in rows if r in places]) for t, rows in tags.items()],
        "scores": _columns(listed),
        **_bodies(section, now.take(urgent[: limits.opened_queries]), limits),
    }
    if before is not None:
        earlier = before.take(kept)
        data["before"] = _columns(earlier)
        data["changes"] = {m: _changes(listed.scores[m] - own) for m, own in earlier.scores.items()}
    return data


def _columns(table: QueryTable) -> Data:
    return {metric: _whole(np.rint(table.rounded(metric) * 10_000)) for metric in table.scores}


def _changes(gaps: Scores) -> list[float | None]:
    """A change that rounds to nothing keeps its sign, so that it counts as the result counts it."""
    rounded = np.floor((gaps + FLOAT_NOISE) * 10_000 + 0.5)
    column = _whole(rounded)
    for at in np.flatnonzero((rounded == 0) & (np.abs(gaps) > FLOAT_NOISE)):
        column[at] = 0.1 if gaps[at] > 0 else -0.1
    return column


def _whole(values: Scores) -> list[float | None]:
    """Scores travel as ten-thousandths, which are half as long in JSON."""
    unknown = np.isnan(values)
    column: list[float | None] = np.where(unknown, 0, values).astype(int).tolist()
    for at in np.flatnonzero(unknown):
        column[at] = None
    return column


def _bodies(section: Section, opened: QueryTable, limits: Limits) -> Data:
    rows = {query: at for at, query in enumerate(opened.ids)}

    def agrees(detail: QueryDetail) -> bool:
        return all(
            round_score(opened.scores[metric][rows[detail.query_id]]) == round_score(score)
            for metric, score in detail.runs[0].metrics.items()
            if metric in opened.scores
        )

    details, lacking = read_again(section, opened.ids, agrees)
    return bodies(details.items(), _query, limits.characters) | {"lacking": lacking}


def _query(detail: QueryDetail, budget: RowBudget) -> Data:
    is_cut = len(detail.text or "") > _QUESTION_LENGTH
    return {
        "question": budget.text(detail.text or "", _PASSAGE_SHARE) if is_cut else None,
        "depth": detail.depth,
        "expected": [
            _document(item.doc_id, item.grade if item.quote is None else None)
            | {"quote": item.quote and budget.text(item.quote), "weight": _share(item.weight)}
            | {"others": [{"quote": budget.text(quote)} for quote in item.or_quotes or ()]}
            for item in detail.expected
        ],
        "moreExpected": detail.more_expected,
        "runs": [_run(run, budget) for run in detail.runs],
    }


def _document(doc_id: str | None, grade: float | None) -> Data:
    known = {"id": doc_id and line(doc_id), "grade": None if grade is None else f"{grade:g}"}
    return {key: value for key, value in known.items() if value}


def _share(value: float) -> int:
    return round(round_score(value) * 10_000)


def _run(run: RunDetail, budget: RowBudget) -> Data:
    return {
        "name": line(run.name),
        "retrieved": run.retrieved,
        "error": run.error and line(run.error),
        "hasOwnLabels": bool(run.own_label_metrics),
        "ranks": [outcome.rank for outcome in run.outcomes],
        "pieces": [[(rank, _share(s)) for rank, s in each.pieces or ()] for each in run.outcomes],
        "at": {
            cutoff: [at.last_rank, at.last_length, *map(_share, at.credits)]
            for cutoff, at in run.at.items()
        },
        "hits": [_hit(hit, budget) for hit in run.hits],
    }


def _hit(hit: Hit, budget: RowBudget) -> Data:
    data = {"rank": hit.rank} | _document(hit.doc_id, hit.grade)
    if hit.relevant:
        data["relevant"] = True
    if hit.text is not None:
        data |= budget.marked(hit.text, hit.evidence or (), _PASSAGE_SHARE)
        data["size"] = len(hit.text)
    return data
