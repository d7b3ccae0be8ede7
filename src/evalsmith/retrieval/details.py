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
    AtCutoff,
    Expected,
    Outcome,
    QueryDetail,
    Retrieved,
    RunDetail,
    UnjudgedDocument,
)
from evalsmith.retrieval.labels import Labels, Qrels
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.metric_names import Cutoff, Metric, parse_metric
from evalsmith.retrieval.options import OwnRun, ScoringOptions
from evalsmith.retrieval.ranking import rank_run
from evalsmith.retrieval.ranking.streaming import Run
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.retrieval.scoring import Column, Scorer, Truth

_MOST_EXPECTED = 30
_FEWEST_HITS, _MOST_HITS, _MOST_PASSAGES = 10, 20, 50


class Sources(NamedTuple):
    """What a section was scored from. `runs` go by name, and `metrics` were asked for."""

    folder: Folder
    qrels: object
    queries: object
    runs: Mapping[str, OwnRun]
    options: ScoringOptions
    metrics: Sequence[str]


def query_details(result: object, ids: Collection[str], sources: Sources) -> dict[str, QueryDetail]:
    """An id that the labels lack is left out."""
    loader, options, wanted = Loader(sources.folder), sources.options, set(ids)
    truth = loader.truth(sources.qrels, options, sources.metrics)
    queries = {at: name for at, name in enumerate(truth.labels.query_names) if name in wanted}
    if not queries:
        return {}
    described = loader.queries(sources.queries, truth.labels)
    metrics = [parse_metric(name) for name in dict.fromkeys([*sources.metrics, truth.headline])]
    reported = [*metrics, *map(parse_metric, truth.default_metrics(options.k))]
    cutoffs = list(dict.fromkeys(metric.cutoff for metric in reported))
    counts = [cutoff.number for cutoff in cutoffs if cutoff and not cutoff.is_size]
    sizes = [cutoff for cutoff in cutoffs if cutoff and cutoff.is_size]
    depth = min(max(_FEWEST_HITS, *counts), _MOST_HITS)
    runs = []
    for name, given in sources.runs.items():
        run = loader.run(given, name, truth.labels, options)
        ranking = truth.rank(run, _MOST_PASSAGES if sizes else depth, queries)
        runs.append(_ShownRun(name, truth.scorer(run, ranking), metrics, cutoffs))
    details = {}
    for query, targets in _targets(truth, np.stack([r.ranks for r in runs]), list(queries), depth):
        name, shown, total = queries[query], targets[:_MOST_EXPECTED], truth.worth[targets].sum()
        # Small chunks need more hits to fill a size.
        filling = [run.scorer.last_inside(query, size)[0] for run in runs for size in sizes]
        own_depth = min(max([depth, *filling]), _MOST_PASSAGES)
        details[name] = QueryDetail(
            query_id=name,
            text=described.texts.get(name) if described else None,
            tags=described.tags.get(name, []) if described else [],
            depth=own_depth,
            expected=[Expected(**truth.describe(t), weight=truth.worth[t] / total) for t in shown],
            more_expected=len(targets) - len(shown),
            runs=[run.detail(query, shown, own_depth) for run in runs],
        )
        if isinstance(result, RetrievalResult) and (better := result.under_own_labels(name)):
            main = details[name].runs[-1]
            raised = {m: better[m] for m, s in main.metrics.items() if better.get(m, 0) > s}
            main.own_label_metrics = raised or None
    return details


class _ShownRun:
    """One of the runs that are shown beside each other."""

    def __init__(
        self, name: str, scorer: Scorer, metrics: Sequence[Metric], cutoffs: list[Cutoff | None]
    ) -> None:
        self.name, self.scorer, self.ranks = name, scorer, scorer.ranks()
        self._scores = {str(metric): scorer.score(metric) for metric in metrics}
        self._credits = {cutoff: scorer.credits(cutoff) for cutoff in cutoffs}
        self._hits = scorer.top_hits()

    def detail(self, query: int, targets: list[int], depth: int) -> RunDetail:
        at = {}
        for cutoff, found in self._credits.items():
            rank, length = self.scorer.last_inside(query, cutoff)
            inside = AtCutoff(last_rank=rank, last_length=length, credits=found[targets].tolist())
            at[str(cutoff or "")] = inside
        return RunDetail(
            name=self.name,
            metrics={name: scores[query] for name, scores in self._scores.items()},
            retrieved=self.scorer.lists.sizes[query],
            error=self.scorer.lists.failures.get(query),
            outcomes=[self._outcome(target, depth) for target in targets],
            at=at,
            hits=self._hits.get(query, [])[:depth],
        )

    def _outcome(self, target: int, depth: int) -> Outcome:
        rank, pieces = int(self.ranks[target]), self.scorer.pieces(target)
        share = None if pieces is None else sum(added for at, added in pieces if at <= depth)
        return Outcome(rank=rank or None, missed=not 0 < rank <= depth, share=share, pieces=pieces)


def _targets(
    truth: Truth, ranks: Column, queries: Sequence[int], depth: int
) -> Iterator[tuple[int, list[int]]]:
    """Each query's targets. Those that only some of the runs have in their top come first."""
    targets = np.flatnonzero(np.isin(truth.queries, queries) & (truth.worth > 0))
    ranks = np.where(ranks[:, targets] > 0, ranks[:, targets], np.iinfo(np.int32).max)
    inside = ranks <= depth
    is_alike = inside.all(axis=0) | ~inside.any(axis=0)
    keys = (ranks.min(axis=0), -truth.grades[targets], is_alike, truth.queries[targets])
    targets = targets[np.lexsort(keys)]
    owners = truth.queries[targets]
    starts, ends = owners.searchsorted(queries), owners.searchsorted(queries, "right")
    for query, start, end in zip(queries, starts, ends, strict=True):
        yield query, targets[start:end].tolist()


def retrieved(
    loader: Loader, qrels: object, run: OwnRun, options: ScoringOptions
) -> dict[str, Retrieved]:
    """What a run has for each labelled query.

    Evidence is found if every quote is nearly whole, or if any relevant document is retrieved.
    """
    truth = loader.truth(qrels, options, options.metrics)
    scorer = loader.scorer(truth, loader.run(run, "run", truth.labels, options), with_hits=True)
    family = "hit_rate" if isinstance(truth.labels, Qrels) else "evidence_complete"
    found, hits = scorer.score(Metric(family, None)) > 0, scorer.top_hits()
    has_labels = truth.per_query(truth.queries, truth.worth) > 0
    return {
        name: Retrieved(hits.get(at, []), bool(found[at]) if has_labels[at] else None)
        for at, name in enumerate(truth.labels.query_names)
    }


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
        top = rank_run(run, qrels, depth, with_texts=True).top
        top = top.filter(pl.col("grade").is_null(), pl.col("depth") <= depth)
        tables.append(
            top.with_columns(
                query=qrels.query_ids.gather(top["query"]), rank="depth", run=pl.lit(name)
            )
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
