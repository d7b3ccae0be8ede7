"""Is retrieval good enough? Score one run, by slice and against a baseline."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from evalsmith.base import ResultWarning
from evalsmith.base.section import Reread
from evalsmith.base.tags import group_by_tag, split_tag
from evalsmith.compare.ranking import measure_gap
from evalsmith.compare.score_table import Bootstrap, QueryTable
from evalsmith.errors import InputError
from evalsmith.retrieval.details import Sources, query_details
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.metric_names import parse_metric
from evalsmith.retrieval.options import OwnRun, RetrievalOptions, baseline_run
from evalsmith.retrieval.results import (
    TAG_HOLDER,
    MetricChange,
    MovedDocument,
    QueryChange,
    RetrievalResult,
    Slice,
)
from evalsmith.retrieval.scoring import Column, Scorer, Scores, Truth, means
from evalsmith.retrieval.warnings import (
    label_warnings,
    query_warnings,
    run_warnings,
    short_lists,
    uneven_judging,
)
from evalsmith.stats.bootstrap import resampled_means
from evalsmith.stats.sign_flip import TIE, draws_for, sign_flip_p_values
from evalsmith.text import clip

_WORST_GATED, _WORST_OTHERS = 10, 3
_MOVED_DOCUMENTS = 10


def evaluate(
    loader: Loader,
    qrels: object,
    run: object,
    baseline: object,
    queries: object,
    options: RetrievalOptions,
    shared_bootstrap: Bootstrap | None = None,
    gates: Collection[str] = (),
) -> RetrievalResult:
    """`gates` are the scores that have a minimum.

    With a comparison's `shared_bootstrap`, a run that is in both sections has one interval.
    """
    if options.max_drop and baseline is None:
        raise InputError("maxDrop needs a `baseline`: main's run, to measure the drop from.")
    gated = [split_tag(name) for name in (*gates, *options.max_drop)]
    asked = [*options.metrics, *(name.metric for name in gated)]
    truth = loader.truth(qrels, options, asked)
    ids = truth.ids(truth.scored)
    described = loader.queries(queries, truth.labels)
    texts = described.texts if described else {}
    warnings = [
        *label_warnings(truth, judged_only=options.judged_only, has_limits=bool(options.max_drop)),
        *query_warnings(described, ids, has_tag_gates=any(name.tag for name in gated)),
    ]
    runs = {"run": OwnRun(run, options.chunks)}
    scorer = loader.scorer(truth, loader.run(runs["run"], "run", truth.labels, options))
    label = scorer.run.source.label
    warnings += [*run_warnings(label, scorer, "run"), *short_lists(label, scorer, asked)]
    scores = scorer.scores([*truth.default_metrics(options.k), *asked])
    slices = group_by_tag(described.tags.get(query, ()) for query in ids) if described else {}
    before, change = None, None
    if baseline is not None:
        runs["baseline"] = baseline_run(baseline, options.chunks)
        before = _baseline_scorer(loader, truth, runs["baseline"], options)
        change, doubts = _against_baseline(before, scorer, scores, options, texts, slices)
        warnings += [*doubts, *short_lists(before.run.source.label, before, asked)]
    is_set = "bootstrap" in options.model_fields_set
    bootstrap = options.bootstrap if is_set or not shared_bootstrap else shared_bootstrap
    table = QueryTable(ids, scores, texts)
    return RetrievalResult(
        queries=len(ids),
        skipped_queries=truth.ids(truth.skipped),
        missing_from_run=truth.ids(truth.scored[~scorer.lists.answered[truth.scored]]),
        failed_queries=truth.ids(scorer.failed()) or None,
        metrics=means(scores),
        characters=scorer.characters(scores),
        baseline_characters=before.characters(scores) if before else None,
        intervals=table.intervals(scores, bootstrap),
        per_query=table,
        baseline_per_query=QueryTable(ids, _answered_scores(before, scores)) if before else None,
        slices=_slices(slices, scores) if described else None,
        change=change,
        bootstrap=bootstrap,
        warnings=warnings,
        reread=Reread(query_details, Sources(loader.folder, qrels, queries, runs, options, asked)),
    )


def _baseline_scorer(
    loader: Loader, truth: Truth, baseline: OwnRun, options: RetrievalOptions
) -> Scorer:
    from evalsmith.retrieval.baseline_checks import top_depth

    run = loader.run(baseline, "baseline", truth.labels, options)
    before = loader.scorer(truth, run, top_depth(truth.size) if options.max_drop else 0)
    if not before.lists.sizes[truth.scored].any():
        raise InputError("baseline: ranks no document for any scored query. Give main's run.")
    return before


def _against_baseline(
    before: Scorer,
    after: Scorer,
    scores: Mapping[str, Scores],
    options: RetrievalOptions,
    texts: Mapping[str, str],
    slices: Mapping[str, list[int]],
) -> tuple[list[MetricChange], list[ResultWarning]]:
    from evalsmith.retrieval.baseline_checks import Limit, check_baseline

    label, scored = before.run.source.label, before.truth.scored
    limits = [
        Limit(
            name,
            parse_metric(split_tag(name).metric),
            scored[_shared_rows(before, name, slices)],
            most,
        )
        for name, most in options.max_drop.items()
    ]
    warnings = [
        *run_warnings(label, before, "baseline" if limits else "idle"),
        *uneven_judging({"baseline": before, "run": after}),
    ]
    if not any(each.blocking for each in warnings):
        warnings += check_baseline(label, before, after, limits)
    return _measure_change(before, after, scores, options, texts, slices), warnings


def _answered_scores(scorer: Scorer, names: Iterable[str]) -> dict[str, Scores]:
    has_list = scorer.lists.sizes[scorer.truth.scored] > 0
    return {name: np.where(has_list, c, np.nan) for name, c in scorer.scores(names).items()}


def _slices(members: Mapping[str, list[int]], scores: Mapping[str, Scores]) -> list[Slice]:
    return [
        Slice(
            tag=tag,
            queries=len(rows),
            metrics=means({name: column[rows] for name, column in scores.items()}),
            rows=rows,
        )
        for tag, rows in members.items()
    ]


def _measure_change(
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
    changes = []
    for group in groups:
        rows = _shared_rows(before, group[0], slices)
        changes += _changes(before, after, scores, group, rows, options, texts)
    return sorted(changes, key=lambda change: names.index(change.metric))


def _shared_rows(before: Scorer, name: str, slices: Mapping[str, list[int]]) -> Column:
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
            for at, target in zip(
                order[:shown], map(self._truth.describe, targets[order].tolist()), strict=False
            )
        ]
        return {"moved": moved, "more_moved": len(rows) - len(moved) or None}


def _discount(ranks: Column) -> Scores:
    discounts: Scores = (ranks > 0) / np.log2(np.maximum(ranks, 1) + 1.0)
    return discounts
