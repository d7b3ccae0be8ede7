"""A run against its baseline: how far each metric moved, and where."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evalsmith.base.results import FLOAT_NOISE, Delta
from evalsmith.base.tags import split_tag
from evalsmith.errors import InputError
from evalsmith.retrieval.metrics import Column, Scorer, Scores
from evalsmith.retrieval.options import RetrievalOptions
from evalsmith.retrieval.results import TAG_HOLDER, MetricChange, MovedDocument, QueryChange
from evalsmith.stats.bootstrap import percentile_interval, resampled_means
from evalsmith.stats.sign_flip import TIE, draws_for, sign_flip_p_values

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
    answered = np.flatnonzero(before.ranking.lengths[before.truth.scored])
    whole = [name for name in names if name in scores]
    changes = _changes(before, after, scores, whole, answered, options, texts)
    for name in (name for name in names if name not in scores):
        rows = np.intersect1d(answered, split_tag(name).pick(slices, TAG_HOLDER))
        if not len(rows):
            raise InputError(f"maxDrop: the baseline ranks no document for any query of {name}.")
        changes += _changes(before, after, scores, [name], rows, options, texts)
    return sorted(changes, key=lambda change: names.index(change.metric))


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
    movement = _Movement(before, after)
    changes = []
    for row, name in enumerate(names):
        gap = measure_gap(gaps[row], resampled[row], p_values[row], settings.confidence)
        losers = np.flatnonzero(gaps[row] < -TIE)
        most = _WORST_GATED if name in options.max_drop else _WORST_OTHERS
        worst = [
            QueryChange(
                query_id=(query := before.truth.qrels.query_ids[int(queries[at])]),
                text=texts.get(query),
                baseline=old[row, at],
                candidate=new[row, at],
                delta=gaps[row, at],
                moved=movement.of(int(queries[at])),
            )
            for at in losers[np.argsort(gaps[row, losers], kind="stable")[:most]]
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
    """Each judged document's rank in two runs; 0 where it was not retrieved."""

    def __init__(self, before: Scorer, after: Scorer) -> None:
        self._qrels = before.truth.qrels
        self._ranks = np.zeros((2, len(self._qrels.grades)), dtype=np.int32)
        for ranks, ranking in zip(self._ranks, (before.ranking, after.ranking), strict=True):
            ranks[ranking.judgements] = ranking.ranks
        self._moved = np.flatnonzero((self._ranks[0] != self._ranks[1]) & (self._qrels.grades > 0))
        self._moved_queries = self._qrels.queries[self._moved]

    def of(self, query: int) -> list[MovedDocument]:
        """Those that lost the most discounted gain come first."""
        moved = self._moved[self._moved_queries == query]
        before, after = self._ranks[:, moved]
        gain = self._qrels.grades[moved] * (_discount(after) - _discount(before))
        return [
            MovedDocument(
                doc_id=self._qrels.docs[int(moved[at])],
                grade=self._qrels.grades[moved[at]],
                before=int(before[at]) or None,
                after=int(after[at]) or None,
            )
            for at in np.lexsort((before, gain))[:_MOVED_DOCUMENTS]
        ]


def _discount(ranks: Column) -> Scores:
    discounts: Scores = (ranks > 0) / np.log2(np.maximum(ranks, 1) + 1.0)
    return discounts


class Gap(NamedTuple):
    delta: Delta
    significant: bool
    conclusive: bool
    wins: int
    ties: int
    losses: int


def measure_gap(gaps: Scores, resampled: Scores, p_value: float, confidence: float) -> Gap:
    """`gaps` has a difference per query, and `resampled` the bootstrap's means of them."""
    mean, low, high = (
        value if abs(value) > FLOAT_NOISE else 0.0
        for value in (float(gaps.mean()), *percentile_interval(resampled, confidence))
    )
    significant = low > 0 or high < 0
    wins, losses = int(np.count_nonzero(gaps > TIE)), int(np.count_nonzero(gaps < -TIE))
    conclusive = significant and p_value <= 1 - confidence + FLOAT_NOISE
    delta = Delta(mean=mean, low=low, high=high)
    return Gap(delta, significant, conclusive, wins, len(gaps) - wins - losses, losses)
