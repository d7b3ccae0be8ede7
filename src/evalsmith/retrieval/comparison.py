"""Score each retriever config on the same queries, and rank them."""

from collections.abc import Mapping

from evalsmith.base.section import Reread
from evalsmith.compare.ranking import rank_configs
from evalsmith.compare.results import ComparisonResult
from evalsmith.compare.score_table import QueryTable
from evalsmith.retrieval.details import Sources, query_details
from evalsmith.retrieval.loader import Loader
from evalsmith.retrieval.options import OwnRun, ScoringOptions
from evalsmith.retrieval.results import text_gap
from evalsmith.retrieval.warnings import (
    label_warnings,
    query_warnings,
    run_warnings,
    short_lists,
    uneven_judging,
)
from evalsmith.text import quote

_CONFIGS_IN_DETAIL = 4


def compare_runs(
    loader: Loader,
    qrels: object,
    runs: Mapping[str, OwnRun],
    queries: object,
    options: ScoringOptions,
    metric: str | None,
) -> ComparisonResult:
    asked = [*options.metrics, *filter(None, [metric])]
    truth = loader.truth(qrels, options, asked)
    metric = metric or truth.headline
    ids = truth.ids(truth.scored)
    described = loader.queries(queries, truth.labels)
    warnings = [
        *label_warnings(truth, judged_only=options.judged_only, has_limits=False),
        *query_warnings(described, ids, has_tag_gates=False),
    ]
    names = [*truth.default_metrics(options.k), *options.metrics, metric]
    texts = described.texts if described else {}
    scorers, tables = {}, {}
    for name, run in runs.items():
        label = f"config {quote(name)}"
        scorer = loader.scorer(truth, loader.run(run, label, truth.labels, options))
        warnings += run_warnings(label, scorer, "idle") + short_lists(
            label, scorer, [*asked, metric]
        )
        scorers[name] = scorer
        tables[name] = QueryTable(ids, scorer.scores(names), texts)
    result = rank_configs(tables, metric, options.bootstrap, warnings + uneven_judging(scorers))
    for ranked in result.configs:
        ranked.characters = scorers[ranked.name].characters(names)
    winner, runner_up = result.configs[:2]
    result.summary += text_gap(
        metric, quote(runner_up.name), runner_up.characters, quote(winner.name), winner.characters
    )
    shown = {config.name: runs[config.name] for config in result.configs[:_CONFIGS_IN_DETAIL]}
    sources = Sources(loader.folder, qrels, queries, shown, options, [metric, *asked])
    result.reread = Reread(query_details, sources)
    return result
