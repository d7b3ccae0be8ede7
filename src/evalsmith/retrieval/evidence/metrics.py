"""Each evidence metric, for every query at once."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from evalsmith.errors import InputError
from evalsmith.retrieval.detail_models import Hit
from evalsmith.retrieval.evidence import Evidence
from evalsmith.retrieval.evidence.ranking import EvidenceRanking, match_run
from evalsmith.retrieval.labels import stretch_starts
from evalsmith.retrieval.metric_names import DEFAULT_SIZE, EVIDENCE_FAMILIES, Cutoff, Metric
from evalsmith.retrieval.ranking.streaming import Run
from evalsmith.retrieval.scoring import Places, Scorer, Scores, Truth, ratio

# The share of a quote's characters at which it counts as found.
NEARLY_WHOLE = 0.9
_INSTEAD = {"precision": "evidence_precision", "f1": "evidence_iou"}


class EvidenceTruth(Truth):
    headline = f"evidence_recall@{DEFAULT_SIZE}"

    def __init__(self, evidence: Evidence, *, keep_empty: bool) -> None:
        grades = np.ones(len(evidence.queries))
        super().__init__(evidence, evidence.queries, grades, keep_empty=keep_empty)
        self.evidence = evidence
        self.characters = self.per_query(evidence.queries, evidence.sizes)
        self.worth = evidence.sizes

    def describe(self, target: int) -> dict[str, Any]:
        quote, *others = self.evidence.all_facts[target]
        return {
            "quote": quote.text,
            "doc_id": quote.doc,
            "or_quotes": [o.text for o in others] or None,
        }

    def rank(
        self, run: Run, top_depth: int, only: Collection[int] | None = None
    ) -> EvidenceRanking:
        return match_run(run, self.evidence, 0 if only is None else top_depth, only)

    def scorer(self, run: Run, ranking: EvidenceRanking) -> "EvidenceScorer":
        return EvidenceScorer(self, run, ranking)

    def default_metrics(self, cutoffs: list[int]) -> list[str]:
        families = (*EVIDENCE_FAMILIES, "hit_rate")
        at = [*sorted(set(cutoffs)), DEFAULT_SIZE]
        return [*(f"{family}@{cutoff}" for cutoff in at for family in families), "mrr"]

    def check_metric(self, metric: Metric) -> None:
        if metric.family not in _DEFINITIONS:
            instead = Metric(
                _INSTEAD.get(metric.family, "evidence_recall"), metric.cutoff or Cutoff(10)
            )
            raise InputError(
                f"{metric} counts judged documents, but {self.labels.label} quotes evidence and "
                f"has no document ids. Use {instead}, another evidence metric, mrr or hit_rate."
            )


class EvidenceScorer(Scorer):
    """Each method gives a score for every query of the labels. No cut-off is the whole list."""

    truth: EvidenceTruth

    def __init__(self, truth: EvidenceTruth, run: Run, ranking: EvidenceRanking) -> None:
        self.truth, self.run, self.ranking, self.lists = truth, run, ranking, ranking.lists
        self._matches = ranking.matches
        self._queries = truth.queries[ranking.matches["fact"]]

    def score(self, metric: Metric) -> Scores:
        return _DEFINITIONS[metric.family](self, metric.cutoff)

    def _seen(self, cutoff: Cutoff | None) -> Scores:
        """How many of each match's characters are within the cut-off."""
        seen = self._matches
        if cutoff is None:
            return seen["size"].astype(np.float64)
        share = seen["rank"] <= cutoff.number
        if cutoff.is_size:
            share = np.clip((cutoff.number - seen["start"]) / (seen["end"] - seen["start"]), 0, 1)
        counted: Scores = seen["size"] * share.astype(np.float64)
        return counted

    def retrieved(self, cutoff: Cutoff | None) -> Scores:
        passages = self.ranking.passages
        if cutoff is not None and cutoff.is_size:
            return np.minimum(self.retrieved(None), cutoff.number)
        within = True if cutoff is None else passages["rank"] <= cutoff.number
        return self.truth.per_query(passages["query"], passages["size"] * within)

    def _found(self, cutoff: Cutoff | None) -> Scores:
        return self.truth.per_query(self._queries, self._seen(cutoff))

    def credits(self, cutoff: Cutoff | None) -> Scores:
        sizes = self.truth.evidence.sizes
        found = np.bincount(self._matches["fact"], self._seen(cutoff), minlength=len(sizes))
        return ratio(found, sizes)

    def recall(self, cutoff: Cutoff | None) -> Scores:
        return ratio(self._found(cutoff), self.truth.characters)

    def _found_in_passages(self, cutoff: Cutoff | None) -> Scores:
        """A quote may have more white space than the passage that holds it."""
        return np.minimum(self._found(cutoff), self.retrieved(cutoff))

    def precision(self, cutoff: Cutoff | None) -> Scores:
        return ratio(self._found_in_passages(cutoff), self.retrieved(cutoff))

    def iou(self, cutoff: Cutoff | None) -> Scores:
        missed = self.truth.characters - self._found(cutoff)
        return ratio(self._found_in_passages(cutoff), self.retrieved(cutoff) + missed)

    def complete(self, cutoff: Cutoff | None) -> Scores:
        lacking = self.truth.per_query(self.truth.queries, self.credits(cutoff) < NEARLY_WHOLE)
        return np.where((lacking == 0) & (self.truth.characters > 0), 1.0, 0.0)

    def hit_rate(self, cutoff: Cutoff | None) -> Scores:
        return (self._found(cutoff) > 0).astype(np.float64)

    def mrr(self, cutoff: Cutoff | None) -> Scores:
        best = np.zeros(self.truth.size)
        np.maximum.at(best, self._queries, (self._seen(cutoff) > 0) / self._matches["rank"])
        return best

    def places(self, metric: Metric) -> Places:
        """A quote's rank is that of the passage which makes it nearly whole."""
        # A quote's matches are together, by rank.
        quotes, sizes = self._matches["fact"], self._matches["size"]
        totals = np.cumsum(sizes)
        starts = stretch_starts(quotes)
        so_far = totals - np.repeat((totals - sizes)[starts], np.diff(starts, append=len(quotes)))
        enough = so_far / self.truth.evidence.sizes[quotes] >= NEARLY_WHOLE
        found, first = np.unique(quotes[enough], return_index=True)
        ranks = np.zeros(len(self.truth.queries), dtype=np.int64)
        ranks[found] = self._matches["rank"][enough][first]
        return Places(ranks, self.credits(metric.cutoff) >= NEARLY_WHOLE)

    def top_hits(self) -> dict[int, list[Hit]]:
        return self.ranking.top

    def pieces(self, target: int) -> list[tuple[int, float]]:
        own, size = (
            self._matches[self._matches["fact"] == target],
            self.truth.evidence.sizes[target],
        )
        added = np.bincount(own["rank"], own["size"])
        return [(rank, float(added[rank] / size)) for rank in np.flatnonzero(added).tolist()]

    def last_inside(self, query: int, cutoff: Cutoff | None) -> tuple[int, int | None]:
        sizes = self.ranking.passages["size"][self.ranking.passages["query"] == query]
        if cutoff is None or not cutoff.is_size:
            return min(len(sizes), cutoff.number if cutoff else len(sizes)), None
        ends = np.cumsum(sizes)
        if (last := int(ends.searchsorted(cutoff.number))) == len(sizes):
            return last, None
        beyond = int(ends[last]) - cutoff.number
        return last + 1, int(sizes[last]) - beyond if beyond else None

    def reversed(self) -> "EvidenceScorer":
        seen, passages = self._matches.copy(), self.ranking.passages.copy()
        counts = np.bincount(passages["query"], minlength=self.truth.size)
        totals = self.retrieved(None)[self._queries]
        seen["rank"] = counts[self._queries] + 1 - seen["rank"]
        seen["start"], seen["end"] = totals - seen["end"], totals - seen["start"]
        passages["rank"] = counts[passages["query"]] + 1 - passages["rank"]
        return EvidenceScorer(self.truth, self.run, EvidenceRanking(self.lists, seen, passages, {}))


_DEFINITIONS: dict[str, Callable[[EvidenceScorer, Cutoff | None], Scores]] = {
    "evidence_recall": EvidenceScorer.recall,
    "evidence_precision": EvidenceScorer.precision,
    "evidence_iou": EvidenceScorer.iou,
    "evidence_complete": EvidenceScorer.complete,
    "hit_rate": EvidenceScorer.hit_rate,
    "mrr": EvidenceScorer.mrr,
}
