"""Is retrieval good enough? Score one run, by slice and against a baseline."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from evalsmith.base import ResultWarning
from evalsmith.base.section import Reread
from evalsmith.base.tags import group_by_tag, split_tag
from evalsmith.compare.score_table import Bootstrap, QueryTable
from evalsmith.errors import InputError
from evalsmith.retrieval.details import Sources, query_details
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.options import OwnRun, RetrievalOptions, baseline_run
from evalsmith.retrieval.results import MetricChange, RetrievalResult, Slice
from evalsmith.retrieval.scoring import Scorer, Scores, Truth, means
from evalsmith.retrieval.warnings import (
    label_warnings,
    query_warnings,
    run_warnings,
    short_lists,
    uneven_judging,
)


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
    from evalsmith.retrieval.change import measure_change, shared_rows
    from evalsmith.retrieval.metric_names import parse_metric

    label, scored = before.run.source.label, before.truth.scored
    limits = [
        Limit(
            name,
            parse_metric(split_tag(name).metric),
            scored[shared_rows(before, name, slices)],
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
    return measure_change(before, after, scores, options, texts, slices), warnings


def _answered_scores(scorer: Scorer, names: Iterable[str]) -> dict[str, Scores]:
    has_list = scorer.lists.sizes[scorer.truth.scored] > 0
    return {name: np.where(has_list, c, np.nan) for name, c in scorer.scores(names).items()}


def _slices(members: Mapping[str, list[int]], scores: Mapping[str, Scores]) -> list[Slice]:
    return [
        Slice(
            tag=tag,
            queries=len(rows),
            metrics=means({n: c[at] for n, c in scores.items()}),
            rows=rows,
        )
        for tag, rows in members.items()
        for at in [np.array(rows)]
    ]
