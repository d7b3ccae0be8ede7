"""Each metric on judged ids, for every query at once. Definitions follow trec_eval's."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from evalsmith.errors import InputError
from evalsmith.retrieval.detail_models import Hit
from evalsmith.retrieval.labels import Qrels, places_within, stretch_starts
from evalsmith.retrieval.metric_names import DEFAULT_FAMILIES, Cutoff, Metric
from evalsmith.retrieval.ranking import Ranking, rank_run
from evalsmith.retrieval.ranking.streaming import Run
from evalsmith.retrieval.scoring import Column, Places, Scorer, Scores, Truth, ratio

Gain = Callable[[Scores], Scores]


def _linear(grades: Scores) -> Scores:
    return grades


def _exponential(grades: Scores) -> Scores:
    return np.exp2(grades) - 1


class IdTruth(Truth):
    headline = "ndcg@10"

    def __init__(self, qrels: Qrels, min_grade: int, *, keep_empty: bool) -> None:
        super().__init__(qrels, qrels.queries, qrels.grades, keep_empty=keep_empty)
        self.qrels, self._min_grade = qrels, min_grade
        self.is_relevant = self.worth = self.counts_as_relevant(qrels.grades)
        self.relevant = self.per_query(qrels.queries[self.is_relevant])
        self._ideal_dcgs: dict[tuple[Gain, float], Scores] = {}

    def counts_as_relevant(self, grades: Any) -> Any:
        """At the default, a fractional grade above 0 is relevant too."""
        return grades >= self._min_grade if self._min_grade > 1 else grades > 0

    @cached_property
    def has_misses(self) -> bool:
        return bool((self.grades <= 0).any())

    def describe(self, target: int) -> dict[str, Any]:
        return {"doc_id": self.qrels.docs[target], "grade": self.grades[target]}

    def rank(self, run: Run, top_depth: int, only: Collection[int] | None = None) -> Ranking:
        return rank_run(run, self.qrels, top_depth, with_texts=only is not None, only=only)

    def scorer(self, run: Run, ranking: Ranking) -> "IdScorer":
        return IdScorer(self, run, ranking)

    def default_metrics(self, cutoffs: list[int]) -> list[str]:
        return [*(f"{name}@{k}" for k in sorted(set(cutoffs)) for name in DEFAULT_FAMILIES), "mrr"]

    def check_metric(self, metric: Metric) -> None:
        if metric.needs == "evidence":
            raise InputError(
                f"{metric} needs labels that quote their evidence, but {self.labels.label} judges "
                "documents by id. See docs/rag.md."
            )

    def dcg(self, queries: Column, ranks: Column, grades: Scores, gain: Gain) -> Scores:
        return self.per_query(queries, np.maximum(gain(grades), 0) / np.log2(ranks + 1.0))

    def ideal_dcg(self, gain: Gain, k: float) -> Scores:
        if (gain, k) not in self._ideal_dcgs:
            self._ideal_dcgs[gain, k] = self.dcg(*self.qrels.ideal(k), gain)
        return self._ideal_dcgs[gain, k]


class IdScorer(Scorer):
    """Each method gives a score for every query in the qrels."""

    truth: IdTruth

    def __init__(self, truth: IdTruth, run: Run, ranking: Ranking) -> None:
        self.truth, self.run, self.ranking, self.lists = truth, run, ranking, ranking.lists
        judgements = ranking.judgements.astype(np.intp)
        self.queries = truth.queries.take(judgements)
        self.grades = truth.grades.take(judgements)
        self._is_relevant = truth.counts_as_relevant(self.grades)
        relevant = np.flatnonzero(self._is_relevant)
        self._relevant_queries = self.queries.take(relevant)
        self._relevant_ranks = self._relevant_depths = ranking.ranks.take(relevant)
        if ranking.repeat_places is not None:
            self._relevant_depths = ranking.depths.take(relevant)

    def score(self, metric: Metric) -> Scores:
        return _DEFINITIONS[metric.family](self, metric.cutoff.number if metric.cutoff else np.inf)

    def places(self, metric: Metric) -> Places:
        ranks = np.zeros(len(self.truth.grades), dtype=np.int32)
        ranks[self.ranking.judgements] = self.ranking.depths
        k = metric.cutoff.number if metric.cutoff else np.inf
        return Places(ranks, (ranks > 0) & (ranks <= k))

    def ranks(self) -> Column:
        ranks = np.zeros(len(self.truth.grades), dtype=np.int32)
        ranks[self.ranking.judgements] = self.ranking.ranks
        return ranks

    def credits(self, cutoff: Cutoff | None) -> Scores:
        return self.places(Metric("recall", cutoff)).inside.astype(np.float64)

    def last_inside(self, query: int, cutoff: Cutoff | None) -> tuple[int, None]:
        last = length = int(self.ranking.lengths[query])
        if cutoff is not None:
            last = cutoff.number
            if self.ranking.repeat_places is not None:
                queries, ranks = self.ranking.repeat_places
                last -= int(np.count_nonzero((queries == query) & (ranks <= cutoff.number)))
        return min(last, length), None

    def top_hits(self) -> dict[int, list[Hit]]:
        hits: dict[int, list[Hit]] = {}
        for query, rank, _, doc, grade, text in self.ranking.top.sort("query", "rank").iter_rows():
            relevant = grade is not None and bool(self.truth.counts_as_relevant(grade))
            hit = Hit(rank=rank, doc_id=doc, grade=grade, relevant=relevant, text=text)
            hits.setdefault(query, []).append(hit)
        return hits

    def with_ranks(self, ranks: Column) -> "IdScorer":
        """The same run with its judged documents placed otherwise."""
        order = np.lexsort((ranks, self.queries))
        moved = replace(self.ranking, ranks=ranks, repeat_places=None)
        return IdScorer(self.truth, self.run, moved.only(order))

    def _reversed_ranks(self) -> Column:
        reversed_ranks: Column = self.ranking.lengths[self.queries] + 1 - self.ranking.ranks
        return reversed_ranks

    def reversed(self) -> "IdScorer":
        return self.with_ranks(self._reversed_ranks())

    def both_ways(self, metric: Metric) -> tuple[Scores, Scores]:
        """For nDCG, which needs no sorting of the judged documents."""
        k = metric.cutoff.number if metric.cutoff else np.inf
        return self.ndcg(k, ranks=self.ranking.ranks), self.ndcg(k, ranks=self._reversed_ranks())

    def tie_orders(self, depth: float) -> tuple[Column, Column]:
        """The ranks under the luckiest and the unluckiest order of the ties near the top."""
        ranking = self.ranking
        is_tied = (ranking.tie_firsts < ranking.tie_lasts) & (ranking.tie_firsts <= depth)
        rows = np.flatnonzero(is_tied & (self.grades > 0))
        ties = self.queries[rows].astype(np.int64) << 32 | ranking.tie_firsts[rows]
        order = np.lexsort((-self.grades[rows], ties))
        rows, behind = rows[order], places_within(ties[order]) - 1
        luckiest, unluckiest = ranking.ranks.copy(), ranking.ranks.copy()
        luckiest[rows] = ranking.tie_firsts[rows] + behind
        unluckiest[rows] = ranking.tie_lasts[rows] - behind
        return luckiest, unluckiest

    @cached_property
    def _found_so_far(self) -> Column:
        return places_within(self._relevant_queries)

    def _found(self, k: float | Column) -> Scores:
        return self.truth.per_query(self._relevant_queries[self._relevant_depths <= k])

    def recall(self, k: float | Column) -> Scores:
        return ratio(self._found(k), self.truth.relevant)

    def precision(self, k: float) -> Scores:
        return self._found(k) / k

    def f1(self, k: float) -> Scores:
        return 2 * self._found(k) / (self.truth.relevant + k)

    def hit_rate(self, k: float) -> Scores:
        return np.minimum(self._found(k), 1)

    def mrr(self, k: float) -> Scores:
        first = stretch_starts(self._relevant_queries)
        first = first[self._relevant_depths[first] <= k]
        return self.truth.per_query(self._relevant_queries[first], 1 / self._relevant_ranks[first])

    def average_precision(self, k: float) -> Scores:
        precisions = (self._relevant_depths <= k) * self._found_so_far / self._relevant_ranks
        return ratio(self.truth.per_query(self._relevant_queries, precisions), self.truth.relevant)

    def r_precision(self, _k: float) -> Scores:
        return self.recall(self.truth.relevant[self._relevant_queries])

    def ndcg(self, k: float, gain: Gain = _linear, ranks: Column | None = None) -> Scores:
        """`ranks` asks what the score would be with the judged documents placed otherwise."""
        rows = np.flatnonzero((self.ranking.depths if ranks is None else ranks) <= k)
        ranks = self.ranking.ranks if ranks is None else ranks
        dcg = self.truth.dcg(self.queries[rows], ranks[rows], self.grades[rows], gain)
        return ratio(dcg, self.truth.ideal_dcg(gain, k))

    def ndcg_exp(self, k: float) -> Scores:
        return self.ndcg(k, _exponential)

    def bpref(self, _k: float) -> Scores:
        """Buckley and Voorhees (2004). As in trec_eval, a negative grade counts as unjudged."""
        truth, qrels = self.truth, self.truth.qrels
        graded = self.grades >= 0
        above = places_within(self.queries[graded])[self._is_relevant[graded]] - self._found_so_far
        irrelevant = truth.per_query(qrels.queries[qrels.grades >= 0]) - truth.relevant
        most = np.minimum(irrelevant, truth.relevant)[self._relevant_queries]
        credit = 1 - ratio(np.minimum(above, most), most)
        return ratio(truth.per_query(self._relevant_queries, credit), truth.relevant)

    def judged(self, k: float) -> Scores:
        """The share of the top k that has any grade. A short list is not held against the qrels."""
        judged = self.truth.per_query(self.queries, self.ranking.depths <= k)
        if self.ranking.repeat_places is None:
            return ratio(judged, np.minimum(self.ranking.lengths, k))
        queries, ranks = self.ranking.repeat_places
        chunks = np.minimum(self.ranking.lengths + self.truth.per_query(queries), k)
        return ratio(judged, chunks - self.truth.per_query(queries, ranks <= k))


_DEFINITIONS: dict[str, Callable[[IdScorer, float], Scores]] = {
    "recall": IdScorer.recall,
    "precision": IdScorer.precision,
    "f1": IdScorer.f1,
    "hit_rate": IdScorer.hit_rate,
    "mrr": IdScorer.mrr,
    "map": IdScorer.average_precision,
    "r_precision": IdScorer.r_precision,
    "ndcg": IdScorer.ndcg,
    "ndcg_exp": IdScorer.ndcg_exp,
    "bpref": IdScorer.bpref,
    "judged": IdScorer.judged,
}
