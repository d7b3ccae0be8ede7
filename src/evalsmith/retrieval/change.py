"""A run against its baseline: how far each metric moved, and where."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalsmith.base.tags import split_tag
from evalsmith.compare.ranking import measure_gap
from evalsmith.errors import InputError
from evalsmith.retrieval.metric_names import parse_metric
from evalsmith.retrieval.options import RetrievalOptions
from evalsmith.retrieval.results import TAG_HOLDER, MetricChange, MovedDocument, QueryChange
from evalsmith.retrieval.scoring import Column, Scorer, Scores
from evalsmith.stats.bootstrap import resampled_means
from evalsmith.stats.sign_flip import TIE, draws_for, sign_flip_p_values
from evalsmith.text import clip

_WORST_GATED, _WORST_OTHERS = 10, 3
_MOVED_DOCUMENTS = 10


def measure_change(
    before: Scorer,
    after: Scorer,
    scores: Mapping[str, Scores],
    options: RetrievalOptions,
    texts: Mapping[str, str],
    slices: Mapping[str, list[int]],
) -> list[MetricChange]:
    """Gated scores come first. `scores` are those of `after`, and `slices` each tag's rows.

    Queries that the baseline lacks are left out: counted as 0, they would hide a real drop.
    """
    names = list(dict.fromkeys([*options.max_drop, *scores]))
    whole = [name for name in names if name in scores]
    groups = [whole, *([name] for name in names if name not in scores)]
    changes = [
        change
        for group in groups
        for rows in [shared_rows(before, group[0], slices)]
        for change in _changes(before, after, scores, group, rows, options, texts)
    ]
    return sorted(changes, key=lambda change: names.index(change.metric))


def shared_rows(before: Scorer, name: str, slices: Mapping[str, list[int]]) -> Column:
    """The scored queries that a score's change is measured on, as positions among them."""
    rows = np.flatnonzero(before.lists.sizes[before.truth.scored])
    if (score := split_tag(name)).tag is not None:
        rows = np.intersect1d(rows, score.pick(slices, TAG_HOLDER))
    if not len(rows):
        raise InputError(f"maxDrop: the baseline ranks no document for any query of {name}.")
    return rows


def _changes(
    before: Scorer,
    after: Scorer,
    scores: Mapping[str, Scores],
    names: list[str],
    shared: Column,
    options: RetrievalOptions,
    texts: Mapping[str, str],
) -> list[MetricChange]:
    metrics = [split_tag(name).metric for name in names]
    queries = before.truth.scored[shared]
    old = np.stack([column[shared] for column in before.scores(metrics).values()])
    new = np.stack([scores[metric][shared] for metric in metrics])
    gaps, settings = new - old, options.bootstrap
    resampled = resampled_means(gaps, settings.samples, settings.seed)
    p_values = sign_flip_p_values(
        np.vstack([np.zeros(len(queries)), gaps]),
        [(row + 1, 0) for row in range(len(names))],
        draws_for(len(queries), 1, 1 - settings.confidence),
        settings.seed,
    )
    changes = []
    for row, name in enumerate(names):
        gap = measure_gap(gaps[row], resampled[row], p_values[row], settings.confidence)
        most = _WORST_GATED if name in options.max_drop else _WORST_OTHERS
        losers = np.flatnonzero(gaps[row] < -TIE)
        losers = losers[np.argsort(gaps[row, losers], kind="stable")[:most]]
        movement = _Movement(before, after, metrics[row], queries[losers])
        worst = [
            QueryChange(
                query_id=(query := before.truth.labels.query_ids[int(queries[at])]),
                text=texts.get(query),
                baseline=old[row, at],
                candidate=new[row, at],
                delta=gaps[row, at],
                **movement.of(int(queries[at])),
            )
            for at in losers
        ]
        changes.append(
            MetricChange(
                metric=name,
                queries=len(queries),
                baseline=old[row].mean(),
                candidate=new[row].mean(),
                delta=gap.delta,
                p_value=p_values[row],
                conclusive=gap.conclusive,
                wins=gap.wins,
                ties=gap.ties,
                losses=gap.losses,
                max_drop=options.max_drop.get(name),
                worst_queries=worst,
            )
        )
    return changes


class _Movement:
    """Where the relevant documents, or the quotes, of some queries are in two runs."""

    def __init__(self, before: Scorer, after: Scorer, metric: str, queries: Column) -> None:
        self._truth = truth = before.truth
        wanted = np.zeros(truth.size, dtype=bool)
        wanted[queries] = True
        self._targets = np.flatnonzero(wanted[truth.queries])
        self._targets = self._targets[truth.grades[self._targets] > 0]
        old, new = (side.places(parse_metric(metric)) for side in (before, after))
        self._ranks = np.stack([old.ranks[self._targets], new.ranks[self._targets]])
        self._crossed = old.inside[self._targets] != new.inside[self._targets]

    def of(self, query: int) -> dict[str, Any]:
        """Moves across the metric's cut-off come first, and then those that lost the most gain."""
        has_moved = self._crossed | (self._ranks[0] != self._ranks[1])
        rows = np.flatnonzero(has_moved & (self._truth.queries[self._targets] == query))
        targets, (before, after) = self._targets[rows], self._ranks[:, rows]
        gain = self._truth.grades[targets] * (_discount(after) - _discount(before))
        order = np.lexsort((before, gain, ~self._crossed[rows]))
        shown = max(_MOVED_DOCUMENTS, min(self._crossed[rows].sum(), 2 * _MOVED_DOCUMENTS))
        moved = [
            MovedDocument(
                doc_id=clip(target["quote"]) if "quote" in target else target["doc_id"],
                is_quote="quote" in target or None,
                grade=self._truth.grades[targets[at]],
                before=int(before[at]) or None,
                after=int(after[at]) or None,
            )
            for at in order[:shown]
            for target in [self._truth.describe(int(targets[at]))]
        ]
        return {"moved": moved, "more_moved": len(rows) - len(moved) or None}


def _discount(ranks: Column) -> Scores:
    discounts: Scores = (ranks > 0) / np.log2(np.maximum(ranks, 1) + 1.0)
    return discounts
