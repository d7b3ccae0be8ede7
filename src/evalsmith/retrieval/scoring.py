"""What gates, slices, baselines and comparisons ask of a run, whatever the kind of labels."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalsmith.retrieval.detail_models import Hit
from evalsmith.retrieval.labels import Labels
from evalsmith.retrieval.metric_names import Cutoff, Metric, parse_metric
from evalsmith.retrieval.ranking.streaming import Lists, Run

Scores = NDArray[np.float64]
Column = NDArray[Any]


def ratio(top: Column, bottom: Column) -> Scores:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)


def means(scores: dict[str, Scores]) -> dict[str, float]:
    return {name: float(column.mean()) for name, column in scores.items()}


class Truth(ABC):
    """What the labels say of each query, under one set of options.

    A target is one thing to find: a judged document or a quote. `queries` and `grades` have an
    entry for each.
    """

    # What each target counts for in recall, beside the others of its query.
    worth: Column

    def __init__(
        self, labels: Labels, queries: Column, grades: Scores, *, keep_empty: bool
    ) -> None:
        self.labels, self.queries, self.grades = labels, queries, grades
        self.size = len(labels.query_ids)
        is_scored = np.full(self.size, keep_empty)
        is_scored[queries[grades > 0]] = True
        self.scored, self.skipped = np.flatnonzero(is_scored), np.flatnonzero(~is_scored)

    def per_query(self, queries: Column, weights: Column | None = None) -> Scores:
        return np.bincount(queries, weights, minlength=self.size).astype(np.float64, copy=False)

    def ids(self, queries: Column) -> list[str]:
        return self.labels.query_ids.gather(queries).to_list()

    @abstractmethod
    def describe(self, target: int) -> dict[str, Any]:
        """A target's `doc_id` and `grade`, or its `quote`."""

    @abstractmethod
    def rank(self, run: Run, top_depth: int, only: Collection[int] | None = None) -> Any:
        """Read the run, and keep what `scorer` needs. It does not depend on the options.

        With `only`, it keeps those queries alone, with the texts of their top hits.
        """

    @abstractmethod
    def scorer(self, run: Run, ranking: Any) -> "Scorer": ...

    @abstractmethod
    def default_metrics(self, cutoffs: list[int]) -> list[str]: ...

    @property
    @abstractmethod
    def headline(self) -> str:
        """The metric that ranks configs unless another is named."""

    @abstractmethod
    def check_metric(self, metric: Metric) -> None:
        """Refuse a metric that these labels cannot give."""


class Places(NamedTuple):
    """For each target, its place in the list (0 if absent) and whether that is within a cut-off."""

    ranks: Column
    inside: NDArray[np.bool_]


class Scorer(ABC):
    """One run's metrics."""

    truth: Truth
    run: Run
    lists: Lists

    def scores(self, names: Iterable[str]) -> dict[str, Scores]:
        """Each metric over the scored queries."""
        return {name: self.score(parse_metric(name))[self.truth.scored] for name in names}

    @abstractmethod
    def score(self, metric: Metric) -> Scores:
        """The metric for every query of the labels."""

    @abstractmethod
    def places(self, metric: Metric) -> Places: ...

    def ranks(self) -> Column:
        """For each target, the rank that scores count, or 0."""
        return self.places(Metric("mrr", None)).ranks

    @abstractmethod
    def top_hits(self) -> dict[int, list[Hit]]:
        """The top hits that were kept, by query."""

    @abstractmethod
    def credits(self, cutoff: Cutoff | None) -> Scores:
        """How much of each target is within a cut-off, from 0 to 1, as recall counts it."""

    @abstractmethod
    def last_inside(self, query: int, cutoff: Cutoff | None) -> tuple[int, int | None]:
        """The last rank within a cut-off and, if that hit is cut, how much of its text counts."""

    def pieces(self, target: int) -> list[tuple[int, float]] | None:
        """Where a target can be found in parts: each rank that adds to it, and its share."""
        return None

    @abstractmethod
    def reversed(self) -> "Scorer":
        """The same run with each list turned round."""

    def both_ways(self, metric: Metric) -> tuple[Scores, Scores]:
        return self.score(metric), self.reversed().score(metric)

    def failed(self) -> Column:
        """The scored queries for which the retriever gave an error."""
        failed = np.array(list(self.lists.failures), dtype=np.int64)
        return np.intersect1d(failed, self.truth.scored) if len(failed) else failed

    def retrieved(self, cutoff: Cutoff | None) -> Scores | None:
        """How many characters each query has within a cut-off, where hits are passages."""
        return None

    def characters(self, names: Iterable[str]) -> dict[str, float] | None:
        """The mean number of characters retrieved at each cut-off of these metrics."""
        cutoffs = {metric.cutoff for metric in map(parse_metric, names) if metric.cutoff}
        means = {
            str(cutoff): round(float(retrieved[self.truth.scored].mean()), 1)
            for cutoff in sorted(cutoffs, key=lambda cutoff: (cutoff.is_size, cutoff.number))
            if (retrieved := self.retrieved(cutoff)) is not None
        }
        return means or None
