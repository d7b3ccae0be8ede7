"""Is retrieval good enough? Score one run, by slice and against a baseline."""

from collections.abc import Mapping

import numpy as np

from evalsmith.base import ResultWarning
from evalsmith.base.tags import group_by_tag, split_tag
from evalsmith.errors import InputError
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.metric_names import default_metrics
from evalsmith.retrieval.metrics import Scorer, Scores, Truth, means
from evalsmith.retrieval.options import Bootstrap, RetrievalOptions
from evalsmith.retrieval.query_table import QueryTable
from evalsmith.retrieval.results import RetrievalResult, Slice
from evalsmith.retrieval.side_files import Queries
from evalsmith.retrieval.warnings import qrels_warnings, run_warnings, uneven_judging
from evalsmith.text import count, sample


def evaluate(
    loader: Loader,
    qrels: object,
    run: object,
    baseline: object,
    queries: object,
    options: RetrievalOptions,
    shared_bootstrap: Bootstrap | None = None,
) -> RetrievalResult:
    """With a comparison's `shared_bootstrap`, a run that is in both sections has one interval."""
    if options.max_drop and baseline is None:
        raise InputError("maxDrop needs a `baseline`: main's run, to measure the drop from.")
    truth = Truth(loader.qrels(qrels), options)
    ids = truth.qrels.query_ids.gather(truth.scored).to_list()
    described = loader.queries(queries)
    texts = described.texts if described else {}
    warnings = qrels_warnings(truth) + (check_queries(described, ids) if described else [])

    def scorer_of(given: object, label: str) -> Scorer:
        source = loader.folder.source(given, label)
        scorer = Scorer(truth, loader.ranking(truth.qrels, source, options.chunks))
        warnings.extend(run_warnings(source.label, scorer, chunked=bool(options.chunks)))
        return scorer

    scorer = scorer_of(run, "run")
    dropped = [split_tag(name).metric for name in options.max_drop]
    scores = scorer.scores([*default_metrics(options.k), *options.metrics, *dropped])
    slices = group_by_tag(described.tags.get(query, ()) for query in ids) if described else {}
    change = None
    if baseline is not None:
        from evalsmith.retrieval.change import measure_change

        before = scorer_of(baseline, "baseline")
        if not before.ranking.lengths[truth.scored].any():
            raise InputError("baseline: ranks no document for any scored query. Give main's run.")
        warnings += uneven_judging({"baseline": before, "run": scorer})
        change = measure_change(before, scorer, scores, options, texts, slices)
    missing = truth.scored[~scorer.ranking.answered[truth.scored]]
    is_set = "bootstrap" in options.model_fields_set
    bootstrap = options.bootstrap if is_set or not shared_bootstrap else shared_bootstrap
    table = QueryTable(ids, scores, texts)
    return RetrievalResult(
        queries=len(ids),
        skipped_queries=truth.qrels.query_ids.gather(truth.skipped).to_list(),
        missing_from_run=truth.qrels.query_ids.gather(missing).to_list(),
        metrics=means(scores),
        intervals=table.intervals(scores, bootstrap),
        per_query=table,
        slices=_slices(slices, scores) if described else None,
        change=change,
        bootstrap=bootstrap,
        warnings=warnings,
    )


def check_queries(queries: Queries, ids: list[str]) -> list[ResultWarning]:
    absent = [query for query in ids if query not in queries.tags]
    if len(absent) == len(ids):
        raise InputError(
            f"{queries.label}: shares no query with the qrels. It has "
            f"{sample(queries.tags) or 'none'}; the qrels have {sample(ids)}."
        )
    if not absent:
        return []
    lacking = count(len(absent), "scored query", "scored queries")
    message = f"{queries.label}: lacks {lacking} ({sample(absent)}), so no slice includes them."
    return [ResultWarning(code="missing_query_texts", message=message)]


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
