"""A run against its baseline: how far each metric moved, and where."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalsmith.base import ResultWarning
from evalsmith.base.tags import split_tag
from evalsmith.compare.ranking import measure_gap
from evalsmith.errors import InputError
from evalsmith.retrieval.baseline_checks import Limit, check_baseline, top_depth
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.metric_names import parse_metric
from evalsmith.retrieval.options import OwnRun, RetrievalOptions
from evalsmith.retrieval.results import (
    TAG_HOLDER,
    MetricChange,
    MovedDocument,
    QueryChange,
)
from evalsmith.retrieval.scoring import Column, Scorer, Scores, Truth
from evalsmith.retrieval.warnings import (
    run_warnings,
    shallow_baseline,
    short_lists,
    uneven_judging,
)
from evalsmith.stats.bootstrap import resampled_means
from evalsmith.stats.sign_flip import TIE, draws_for, sign_flip_p_values
from evalsmith.text import clip

_WORST_GATED, _WORST_OTHERS = 10, 3
_MOVED_DOCUMENTS = 10


class MainsLabels(NamedTuple):
    """The labels that the baseline was made for, where they differ from today's."""

    loader: Loader
    qrels: object
    queries: object


class Baseline:
    """Main's run, scored so that a change of labels neither hides a drop nor makes one."""

    def __init__(
        self, loader: Loader, truth: Truth, run: OwnRun, options: RetrievalOptions
    ) -> None:
        self._loader, self._run, self._options = loader, run, options
        self.scorer = self._as_labelled = self._scorer(truth)
        # Counted as 0, the queries that it lacks would hide a real drop.
        self._is_compared = self.scorer.lists.sizes[truth.scored] > 0
        if not self._is_compared.any():
            raise InputError("baseline: ranks no document for any scored query. Give main's run.")
        # The queries that are scored under main's own labels too, each with its id there.
        self.relabelled: dict[str, str] = {}

    def _scorer(self, truth: Truth) -> Scorer:
        run = self._loader.run(self._run, "baseline", truth.labels, self._options)
        return self._loader.scorer(
            truth, run, top_depth(truth.size) if self._options.max_drop else 0
        )

    def add_own_labels(self, main: MainsLabels, asked: list[str], texts: Mapping[str, str]) -> None:
        """Today's labels may ask for what main could not have, or ask it under another id."""
        truth = self.scorer.truth
        # Labels of main's that cannot give today's metrics leave today's to score it.
        with suppress(InputError):
            own = main.loader.truth(main.qrels, self._options, [*asked, truth.headline])
            then, now = own.labels.relevant(), truth.labels.relevant(with_misses=True)
            described = main.loader.queries(main.queries, own.labels)
            old_texts = described.texts if described else {}
            gone = {text: q for q, text in old_texts.items() if then.get(q) and q not in now}
            ids = truth.ids(truth.scored)
            lost = {q: q for q in ids if q in then and then[q] - now[q]}
            renamed = {q: gone[texts[q]] for q in ids if q not in then and texts.get(q) in gone}
            if lost or renamed:
                self._as_labelled, self.relabelled = self._scorer(own), lost | renamed
                sizes = self._as_labelled.lists.sizes
                rows = truth.scored.searchsorted(_positions(self.scorer, renamed))
                self._is_compared[rows] = sizes[_positions(self._as_labelled, renamed.values())] > 0

    def leave_out(self, queries: Collection[str]) -> None:
        """Unless nothing would be left to compare."""
        if queries:
            kept = self._is_compared & ~np.isin(
                self.scorer.truth.scored, _positions(self.scorer, queries)
            )
            self._is_compared = kept if kept.any() else self._is_compared

    def scores(self, names: Iterable[str]) -> dict[str, Scores]:
        """Over the scored queries, with NaN for those that are not compared."""
        today = _positions(self.scorer, self.relabelled)
        own = _positions(self._as_labelled, self.relabelled.values())
        scores = {}
        for name in names:
            column = self.scorer.score(metric := parse_metric(name))
            if self.relabelled:
                column[today] = np.maximum(column[today], self._as_labelled.score(metric)[own])
            scores[name] = np.where(self._is_compared, column[self.scorer.truth.scored], np.nan)
        return scores

    def compared_rows(self, name: str, slices: Mapping[str, list[int]]) -> Column:
        """The scored queries that a score's change is measured on, as positions among them."""
        rows = np.flatnonzero(self._is_compared)
        if (score := split_tag(name)).tag is not None:
            rows = np.intersect1d(rows, score.pick(slices, TAG_HOLDER))
        if not len(rows):
            raise InputError(f"maxDrop: the baseline ranks no document for any query of {name}.")
        return rows

    def warnings(
        self, after: Scorer, slices: Mapping[str, list[int]], asked: list[str]
    ) -> list[ResultWarning]:
        before, label = self.scorer, self.scorer.run.source.label
        limits = [
            Limit(
                name,
                parse_metric(split_tag(name).metric),
                before.truth.scored[self.compared_rows(name, slices)],
                most,
            )
            for name, most in self._options.max_drop.items()
        ]
        signs = [
            *run_warnings(label, self._as_labelled, "baseline" if limits else "idle"),
            *uneven_judging({"baseline": before, "run": after}),
            *shallow_baseline(label, before, after),
            *short_lists(label, before, asked),
        ]
        blocking = list(check_baseline(before, after, limits, self._as_labelled))
        said = {each.message for each in blocking}
        return [*(each for each in signs if each.message not in said), *blocking]


def _positions(scorer: Scorer, queries: Collection[str]) -> Column:
    ids = pl.Series(list(queries), dtype=pl.String)
    return scorer.truth.labels.query_index.find_all(ids)


def measure_change(
    before: Baseline,
    after: Scorer,
    scores: Mapping[str, Scores],
    options: RetrievalOptions,
    texts: Mapping[str, str],
    slices: Mapping[str, list[int]],
) -> list[MetricChange]:
    """Gated scores come first. `scores` are those of `after`, and `slices` each tag's rows."""
    names = list(dict.fromkeys([*options.max_drop, *scores]))
    whole = [name for name in names if name in scores]
    groups = [whole, *([name] for name in names if name not in scores)]
    changes = []
    for group in groups:
        rows = before.compared_rows(group[0], slices)
        changes += _changes(before, after, scores, group, rows, options, texts)
    return sorted(changes, key=lambda change: names.index(change.metric))


def _changes(
    before: Baseline,
    after: Scorer,
    scores: Mapping[str, Scores],
    names: list[str],
    shared: Column,
    options: RetrievalOptions,
    texts: Mapping[str, str],
) -> list[MetricChange]:
    metrics = [split_tag(name).metric for name in names]
    queries = after.truth.scored[shared]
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
        movement = _Movement(before.scorer, after, metrics[row], queries[losers])
        worst = [
            QueryChange(
                query_id=(query := after.truth.labels.query_ids[int(queries[at])]),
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
            for at, target in zip(
                order[:shown], map(self._truth.describe, targets[order].tolist()), strict=False
            )
        ]
        return {"moved": moved, "more_moved": len(rows) - len(moved) or None}


def _discount(ranks: Column) -> Scores:
    discounts: Scores = (ranks > 0) / np.log2(np.maximum(ranks, 1) + 1.0)
    return discounts
