"""What to show of single queries, and the documents that are still to be judged.

The sources are read again, and only what is shown is kept.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from evalsmith.errors import InputError
from evalsmith.files.sources import Folder
from evalsmith.retrieval.detail_models import (
    Expected,
    Outcome,
    QueryDetail,
    RunDetail,
    UnjudgedDocument,
)
from evalsmith.retrieval.labels import Labels, Qrels
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.metric_names import Metric, parse_metric
from evalsmith.retrieval.options import OwnRun, ScoringOptions
from evalsmith.retrieval.ranking import rank_run
from evalsmith.retrieval.ranking.streaming import Run
from evalsmith.retrieval.scoring import Column, Scorer, Truth

_MOST_EXPECTED = 30
_FEWEST_HITS, _MOST_HITS = 10, 20


class Sources(NamedTuple):
    """What a section was scored from. `runs` go by name, and `metrics` were asked for."""

    folder: Folder
    qrels: object
    queries: object
    runs: Mapping[str, OwnRun]
    options: ScoringOptions
    metrics: Sequence[str]


def query_details(
    _result: object, ids: Collection[str], sources: Sources
) -> dict[str, QueryDetail]:
    """An id that the labels lack is left out."""
    loader, options, wanted = Loader(sources.folder), sources.options, set(ids)
    truth = loader.truth(sources.qrels, options, sources.metrics)
    queries = {at: name for at, name in enumerate(truth.labels.query_names) if name in wanted}
    if not queries:
        return {}
    described = loader.queries(sources.queries, truth.labels)
    metrics = [parse_metric(name) for name in dict.fromkeys([*sources.metrics, truth.headline])]
    cutoffs = [m.cutoff.number for m in metrics if m.cutoff and not m.cutoff.is_size]
    depth = min(max(_FEWEST_HITS, *options.k, *cutoffs), _MOST_HITS)
    sides = []
    for name, given in sources.runs.items():
        run = loader.run(given, name, truth.labels, options)
        sides.append(
            _Side(name, truth.scorer(run, truth.rank(run, depth, queries)), metrics, depth)
        )
    details = {}
    for query, targets in _targets(
        truth, np.stack([side.ranks for side in sides]), list(queries), depth
    ):
        name, shown = queries[query], targets[:_MOST_EXPECTED]
        details[name] = QueryDetail(
            query_id=name,
            text=described.texts.get(name) if described else None,
            tags=described.tags.get(name, []) if described else [],
            depth=depth,
            expected=[Expected(**truth.describe(target)) for target in shown],
            more_expected=len(targets) - len(shown),
            runs=[side.detail(query, shown) for side in sides],
        )
    return details


class _Side:
    """One of the runs that are shown beside each other."""

    def __init__(self, name: str, scorer: Scorer, metrics: Sequence[Metric], depth: int) -> None:
        self._name, self._lists, self._depth = name, scorer.lists, depth
        self._scores = {str(metric): scorer.score(metric) for metric in metrics}
        self._hits, self._shares = scorer.top_hits(), scorer.shares(depth)
        self.ranks = scorer.places(Metric("mrr", None)).ranks

    def detail(self, query: int, targets: Sequence[int]) -> RunDetail:
        return RunDetail(
            name=self._name,
            metrics={name: scores[query] for name, scores in self._scores.items()},
            retrieved=self._lists.sizes[query],
            error=self._lists.failures.get(query),
            outcomes=list(map(self._outcome, targets)),
            hits=self._hits.get(query, []),
        )

    def _outcome(self, target: int) -> Outcome:
        rank, share = (
            int(self.ranks[target]),
            None if self._shares is None else self._shares[target],
        )
        return Outcome(rank=rank or None, missed=not 0 < rank <= self._depth, share=share)


def _targets(
    truth: Truth, ranks: Column, queries: Sequence[int], depth: int
) -> Iterator[tuple[int, list[int]]]:
    """Each query's targets. Those that only some of the runs have in their top come first."""
    targets = np.flatnonzero(np.isin(truth.queries, queries) & (truth.grades > 0))
    ranks = np.where(ranks[:, targets] > 0, ranks[:, targets], np.iinfo(np.int32).max)
    inside = ranks <= depth
    is_alike = inside.all(axis=0) | ~inside.any(axis=0)
    keys = (ranks.min(axis=0), -truth.grades[targets], is_alike, truth.queries[targets])
    targets = targets[np.lexsort(keys)]
    owners = truth.queries[targets]
    starts, ends = owners.searchsorted(queries), owners.searchsorted(queries, "right")
    for query, start, end in zip(queries, starts, ends, strict=True):
        yield query, targets[start:end].tolist()


def list_unjudged(
    runs: Mapping[str, tuple[Labels, Run]], texts: Mapping[str, str], depth: int
) -> list[UnjudgedDocument]:
    """Each pair once, by query and then by its best rank in any run."""
    tables = []
    for name, (qrels, run) in runs.items():
        if not isinstance(qrels, Qrels):
            raise InputError(
                f"{qrels.label}: quotes evidence, so no document is judged or unjudged. "
                "`evalsmith explain ID` shows a query's passages."
            )
        top = rank_run(run, qrels, depth, with_texts=True).top.filter(pl.col("grade").is_null())
        tables.append(
            top.with_columns(query=qrels.query_ids.gather(top["query"]), run=pl.lit(name))
        )
    pairs = (
        pl.concat(tables)
        .group_by("query", "doc")
        .agg(pl.col("rank").min(), pl.col("run"), pl.col("text").drop_nulls().first())
        .sort("query", "rank", "doc")
    )
    return [
        UnjudgedDocument(query, doc, texts.get(query, ""), rank, names, passage or "")
        for query, doc, rank, names, passage in pairs.iter_rows()
    ]
