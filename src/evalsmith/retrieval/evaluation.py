"""Is retrieval good enough? Score one run, by slice and against a baseline."""

from collections.abc import Collection, Mapping

import numpy as np

from evalsmith.base.section import Reread
from evalsmith.base.tags import group_by_tag, split_tag
from evalsmith.compare.score_table import Bootstrap, QueryTable
from evalsmith.errors import InputError
from evalsmith.files.sources import Source
from evalsmith.retrieval.change import Baseline, MainsLabels, measure_change
from evalsmith.retrieval.detail_models import QuoteProblem
from evalsmith.retrieval.details import Sources, query_details
from evalsmith.retrieval.labels import Queries
from evalsmith.retrieval.labels.side_files import read_seconds
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.options import OwnRun, RetrievalOptions, baseline_run
from evalsmith.retrieval.results import (
    KnownFailure,
    RetrievalResult,
    Slice,
    SlowQuery,
)
from evalsmith.retrieval.scoring import Scorer, Scores, means
from evalsmith.retrieval.warnings import (
    label_warnings,
    outdated_labels,
    query_warnings,
    run_warnings,
    short_lists,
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
    *,
    corpus: object = None,
    mains_labels: MainsLabels | None = None,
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
    warnings += run_warnings(label, scorer, "run", [split_tag(name).metric for name in gates])
    warnings += short_lists(label, scorer, asked)
    scores = scorer.scores([*truth.default_metrics(options.k), *asked])
    slices = group_by_tag(described.tags.get(query, ()) for query in ids) if described else {}
    outdated = _outdated(scorer, loader.folder.optional(corpus, "corpus"))
    warnings += outdated_labels(truth.labels.label, outdated)
    before, change = None, None
    if baseline is not None:
        runs["baseline"] = baseline_run(baseline, options.chunks)
        before = Baseline(loader, truth, runs["baseline"], options)
        if mains_labels:
            before.add_own_labels(mains_labels, asked, texts)
        before.leave_out({problem.query_id for problem in outdated})
        change = measure_change(before, scorer, scores, options, texts, slices)
        warnings += before.warnings(scorer, slices, asked)
    is_set = "bootstrap" in options.model_fields_set
    bootstrap = options.bootstrap if is_set or not shared_bootstrap else shared_bootstrap
    table = QueryTable(ids, scores, texts)
    return RetrievalResult(
        queries=len(ids),
        skipped_queries=truth.ids(truth.skipped),
        missing_from_run=truth.ids(truth.scored[~scorer.lists.answered[truth.scored]]),
        failed_queries=truth.ids(scorer.failed()) or None,
        known_failures=_known_failures(ids, described, truth.labels.described) or None,
        outdated_quotes=outdated or None,
        relabelled_queries=list(before.relabelled) if before and before.relabelled else None,
        max_seconds=options.max_seconds,
        slow_queries=_slow_queries(scorer, options.max_seconds) or None,
        metrics=means(scores),
        characters=scorer.characters(scores),
        baseline_characters=before.scorer.characters(scores) if before else None,
        intervals=table.intervals(scores, bootstrap),
        per_query=table,
        baseline_per_query=QueryTable(ids, before.scores(scores)) if before else None,
        slices=_slices(slices, scores) if described else None,
        change=change,
        bootstrap=bootstrap,
        warnings=warnings,
        reread=Reread(query_details, Sources(loader.folder, qrels, queries, runs, options, asked)),
    )


def _known_failures(ids: list[str], *described: Queries | None) -> list[KnownFailure]:
    reasons = {q: why for each in described if each for q, why in each.known_failures.items()}
    return (
        [KnownFailure(query_id=q, reason=reasons[q]) for q in ids if q in reasons]
        if reasons
        else []
    )


def _outdated(scorer: Scorer, corpus: Source | None) -> list[QuoteProblem]:
    """Only what the run did not find whole is looked for in the documents."""
    if corpus is None:
        return []
    from evalsmith.retrieval.evidence import Evidence
    from evalsmith.retrieval.evidence.label_check import outdated_quotes

    labels = scorer.truth.labels
    if not isinstance(labels, Evidence):
        raise InputError(f"`corpus` checks quotes, but {labels.label} judges ids. Remove it.")
    return outdated_quotes(labels, np.flatnonzero(scorer.credits(None) < 1).tolist(), corpus)


def _slow_queries(scorer: Scorer, most: float | None) -> list[SlowQuery]:
    """The slowest come first. A query whose time is unknown has not kept the budget."""
    if most is None:
        return []
    source = scorer.run.source
    if scorer.lists.is_trec or not (seconds := read_seconds(source)):
        raise InputError(
            f"{source.label}: no row has `seconds`, which `maxSeconds` needs. `evalsmith record` "
            "saves them."
        )
    slow = [
        SlowQuery(query_id=query, seconds=seconds.get(query))
        for query in scorer.truth.labels.query_names
        if not seconds.get(query, np.inf) <= most
    ]
    return sorted(slow, key=lambda query: -(query.seconds or 0))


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
