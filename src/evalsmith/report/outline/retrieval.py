"""What reports say of retrieval scores and of a comparison."""

from collections.abc import Collection, Iterable

from evalsmith.base.results import difference_text, interval_text, score_text
from evalsmith.base.tags import split_tag
from evalsmith.cases.options import figure_text
from evalsmith.compare.results import ComparisonResult, ConfigResult
from evalsmith.compare.score_table import QueryTable
from evalsmith.report.outline.blocks import (
    MORE,
    Block,
    Column,
    Row,
    Table,
    Text,
    details,
    id_list,
    name,
    p_value,
    span,
)
from evalsmith.retrieval.metric_names import DEFAULT_FAMILIES, EVIDENCE_FAMILIES, USUAL_METRICS
from evalsmith.retrieval.results import MetricChange, MovedDocument, QueryChange, RetrievalResult
from evalsmith.text import count, sample

_WORST_QUERIES = 5
_TIE_WEIGHT = 1e-9
_MOVES = 4
_FEWEST_CONFIGS = 9


def by_cutoff(metrics: Iterable[str]) -> dict[str, dict[str, str]]:
    """Metric names by family and then by cut-off. Whole-list metrics are not among them."""
    families: dict[str, dict[str, str]] = {}
    for metric in metrics:
        family, _, cutoff = metric.partition("@")
        if cutoff.removesuffix("c").isdecimal():
            families.setdefault(family, {})[cutoff] = metric
    return {
        family: {cutoff: names[cutoff] for cutoff in sorted(names, key=_counts_then_sizes)}
        for family, names in families.items()
    }


def _counts_then_sizes(cutoff: str) -> tuple[bool, int]:
    return cutoff.endswith("c"), int(cutoff.removesuffix("c"))


def key_metrics(metrics: Collection[str], first: Iterable[str]) -> list[str]:
    """For narrow tables: `first`, a few usual ones, and any that were asked for."""
    families = by_cutoff(metrics)
    usual = [
        names.get(cutoff) or [*names.values()][-1]
        for family, cutoff in USUAL_METRICS
        if (names := families.get(family))
    ]
    defaults = (*DEFAULT_FAMILIES, *EVIDENCE_FAMILIES)
    extra = [m for m in metrics if "@" not in m or m.partition("@")[0] not in defaults]
    chosen = [metric for metric in dict.fromkeys([*first, *usual, *extra]) if metric in metrics]
    return chosen or list(metrics)


def scores(result: RetrievalResult, gated: list[str], most: int) -> list[Block]:
    """It leads with the gated metrics and a few usual ones, against the baseline if it has one."""
    key, changes = key_metrics(result.metrics, gated), ordered_changes(result, gated)
    leading = [c for c in changes if split_tag(c.metric).metric in key]
    means = _score_table(result, key)
    return [
        Text(f"{count(result.queries, 'query', 'queries')} scored."),
        change_table(result, leading, with_p=False) if leading else means,
        set_aside(result, most),
        MORE,
        *([means] if leading else []),
        change_table(result, changes[: max(most // 2, len(leading))], result.total("change")),
        *lost_most(changes, most // 2),
        *_metric_tables(result, key),
        slice_table(result, key, most),
        _weakest(result, gated, min(most, _WORST_QUERIES)),
        *unscored(result, min(most, _WORST_QUERIES)),
    ]


def ordered_changes(result: RetrievalResult, gated: list[str]) -> list[MetricChange]:
    """Gated metrics in the order of `gated`, then the rest by how far they fell."""

    def urgency(change: MetricChange) -> tuple[float, ...]:
        metric = split_tag(change.metric).metric
        place = gated.index(metric) if metric in gated else len(gated)
        return place, *change.urgency()

    return sorted(result.change or (), key=urgency)


def _direction(change: MetricChange) -> Text:
    if change.conclusive:
        return Text("worse", "fail") if change.delta.mean < 0 else Text("better", "pass")
    return Text("chance?" if change.wins or change.losses else "same")


def change_table(
    result: RetrievalResult, changes: list[MetricChange], total: int = 0, *, with_p: bool = True
) -> Table:
    rows = [
        Row(
            [
                change.metric,
                score_text(change.baseline),
                score_text(change.candidate),
                difference_text(change.delta.mean),
                interval_text(change.delta),
                _direction(change),
                p_value(change.p_value) if with_p else None,
            ]
        )
        for change in changes
    ]
    numbers = map(Column, ("baseline", "run", "change", "interval"))
    columns = [Column("metric", "name"), *numbers, Column("real?", "word"), Column("p")]
    title, shared = "Against the baseline", result.coverage().compared
    if shared not in (None, result.queries):
        title += f", on the {shared:,} of {result.queries:,} queries that it has"
    return Table(title, columns, rows, total)


def _movement(document: MovedDocument) -> str:
    absent = "not found whole" if document.is_quote else "not retrieved"
    before, after = (
        absent if rank is None else f"rank {rank:,}" for rank in (document.before, document.after)
    )
    if document.is_quote:
        return f'"{name(document.doc_id)}": {before} -> {after}'
    return f"{name(document.doc_id)} (grade {document.grade:g}): {before} -> {after}"


def lost_most(changes: list[MetricChange], most: int) -> list[Table]:
    """Metrics mostly lose on the same queries, so the list of the first that fell is enough."""
    change = next((change for change in changes if change.worst_queries), None)
    if change is None:
        return []
    columns = [Column("query", "name"), *map(Column, ("baseline", "run", "change"))]
    tally = f"{change.losses:,} fell, {change.wins:,} rose, {change.ties:,} level"
    rows = list(map(_fallen, change.worst_queries[:most]))
    return [
        Table(f"Queries that lost most {change.metric} ({tally})", columns, rows, change.losses)
    ]


def _fallen(query: QueryChange) -> Row:
    scores = (score_text(query.baseline), score_text(query.candidate), difference_text(query.delta))
    lines = [*details([query.text] if query.text else []), *map(_movement, query.moved[:_MOVES])]
    if rest := len(query.moved[_MOVES:]) + (query.more_moved or 0):
        lines.append(f"... and {rest:,} more moved")
    return Row([name(query.query_id), *scores], lines)


def _characters_text(characters: dict[str, float] | None, cutoff: str) -> str:
    return f"{characters[cutoff]:,.0f}" if characters and cutoff in characters else "-"


def characters(result: RetrievalResult) -> list[Text]:
    """The characters retrieved at each cut-off, for a report that has no grid of metrics."""
    sides = {
        "Characters retrieved": result.characters,
        "By the baseline": result.baseline_characters,
    }
    return [
        Text(f"{title}: {', '.join(f'{size:,.0f} at @{k}' for k, size in known.items())}.")
        for title, known in sides.items()
        if known
    ]


def _metric_tables(result: RetrievalResult, listed: list[str]) -> list[Table]:
    """Families with several cut-offs make a grid; the others, unless `listed` already, a list."""
    metrics = result.metrics
    grid = {family: names for family, names in by_cutoff(metrics).items() if len(names) > 1}
    cutoffs = sorted({k for names in grid.values() for k in names}, key=_counts_then_sizes)
    sizes = {"characters": result.characters, "baseline's": result.baseline_characters}
    sizes = {title: known for title, known in sizes.items() if known}
    rows = [
        Row(
            [
                k,
                *(_characters_text(known, k) for known in sizes.values()),
                *(score_text(metrics.get(names.get(k, ""))) for names in grid.values()),
            ]
        )
        for k in cutoffs
    ]
    done = {metric for names in grid.values() for metric in names.values()}.union(listed)
    others = [Row([m, score_text(value)]) for m, value in metrics.items() if m not in done]
    return [
        Table("", [*map(Column, ("k", *sizes, *(f"{family}@k" for family in grid)))], rows),
        Table("", [Column("metric", "name"), Column("score")], others),
    ]


def _score_table(result: RetrievalResult, metrics: list[str]) -> Table:
    spans = {metric: span(interval) for metric, interval in (result.intervals or {}).items()}
    rows = [Row([m, score_text(result.metrics[m]), spans.get(m)]) for m in metrics]
    columns = [Column("metric", "name"), Column("score"), Column(result.interval_label())]
    return Table("", columns, rows)


def slice_table(result: RetrievalResult, metrics: list[str], most: int) -> Table:
    slices = sorted(result.slices or (), key=lambda s: [s.metrics.get(m, 0) for m in metrics])
    rows = [
        Row([name(s.tag), f"{s.queries:,}", *(score_text(s.metrics.get(m)) for m in metrics)])
        for s in slices[:most]
    ]
    columns = [Column("tag", "name"), *map(Column, ("queries", *metrics))]
    return Table("Slices, worst first", columns, rows, result.total("slices"))


def worst_queries(table: QueryTable, metrics: list[str], most: int) -> QueryTable:
    """Lowest on the first metric; the others only break its ties."""
    weighted = {m: table.scores[m] * (_TIE_WEIGHT if at else 1) for at, m in enumerate(metrics)}
    return table.take(QueryTable(table.ids, weighted).worst(most))


def _weakest(result: RetrievalResult, gated: list[str], most: int) -> Table:
    table = result.per_query
    metrics = key_metrics(table.scores, gated)[:4]
    rows = [
        Row(
            [name(query.query_id), *(score_text(query.metrics[metric]) for metric in metrics)],
            details([query.text] if query.text else []),
        )
        for query in worst_queries(table, metrics, most)
    ]
    columns = [Column("query", "name"), *map(Column, metrics)]
    return Table("Weakest queries", columns, rows, result.queries)


def set_aside(result: RetrievalResult, most: int) -> Table:
    """The queries that are over their budget, or that gates leave out."""
    listed = [
        *(("over budget", q.query_id, q.problem()) for q in result.slow_queries or ()),
        *(("outdated quote", q.query_id, f'"{q.quote}"') for q in result.outdated_quotes or ()),
        *(("known failure", q.query_id, q.reason) for q in result.known_failures or ()),
    ]
    rows = [Row([name(query), what], details([why])) for what, query, why in listed[:most]]
    total = sum(map(result.total, ("slowQueries", "outdatedQuotes", "knownFailures")))
    return Table("", [Column("query", "name"), Column("note", "word")], rows, total)


def unscored(result: RetrievalResult, most: int) -> list[Text]:
    lists = {
        "missingFromRun": ("Missing from the run, scored 0", result.missing_from_run),
        "failedQueries": ("Failed, scored 0", result.failed_queries),
        "relabelledQueries": (
            "Relabelled, so main has its better score",
            result.relabelled_queries,
        ),
        "skippedQueries": ("Skipped, with nothing relevant", result.skipped_queries),
    }
    return [
        text
        for key, (title, ids) in lists.items()
        for text in id_list(title, ids or [], result.left_out(key), most)
    ]


def comparison(result: ComparisonResult, gated: list[str], most: int) -> list[Block]:
    others = key_metrics(result.configs[0].metrics, [result.metric])
    others = [metric for metric in others if metric != result.metric]
    cutoff = result.metric.partition("@")[2]
    has_sizes = cutoff in (result.configs[0].characters or ())
    ranking = [
        Row(
            [
                str(config.rank),
                name(config.name),
                score_text(config.interval.mean),
                span(config.interval),
                _characters_text(config.characters, cutoff) if has_sizes else None,
                *_figures(config.cost, config.median_seconds),
            ],
            _beaten(config),
        )
        for config in result.configs[: max(most, _FEWEST_CONFIGS)]
    ]
    level = f"{result.bootstrap.level} interval"
    columns = [
        Column("rank"),
        Column("config", "name"),
        *map(Column, (result.metric, level, "characters", "cost", "seconds")),
    ]
    return [
        Text(result.summary, "pass" if result.conclusive else "warn"),
        Table("", columns, ranking, result.total("configs"), keys=2),
        MORE,
        cost_table(result, most),
        pair_table(result, most),
        *([config_table(result, others, most)] if others else []),
        *resolution(result),
    ]


def _figures(*values: float | None) -> list[str | None]:
    return [None if value is None else figure_text(float(f"{value:.4g}")) for value in values]


def _beaten(config: ConfigResult) -> list[str]:
    better = sample(config.beaten_by or ())
    return [f"beaten on quality, cost and time by {better}"] if better else []


def cost_table(result: ComparisonResult, most: int) -> Table:
    figures = {
        config.name: _figures(config.cost, config.tokens, config.median_seconds, config.p95_seconds)
        for config in result.configs[:most]
    }
    rows = [Row([name(config), *own]) for config, own in figures.items() if any(own)]
    titles = ("mean cost", "mean tokens", "median seconds", "95th percentile")
    return Table("For one trial", [Column("config", "name"), *map(Column, titles)], rows)


def config_table(result: ComparisonResult, metrics: list[str], most: int) -> Table:
    """With evidence labels, the characters retrieved follow the metrics, for each top k."""
    cutoffs = dict.fromkeys(metric.partition("@")[2] for metric in metrics)
    sized = [k for k in cutoffs if k.isdecimal() and k in (result.configs[0].characters or ())]
    rows = [
        Row(
            [
                name(config.name),
                *(score_text(config.metrics.get(metric)) for metric in metrics),
                *(_characters_text(config.characters, k) for k in sized),
            ]
        )
        for config in result.configs[:most]
    ]
    titles = [*metrics, *(f"characters@{k}" for k in sized)]
    columns = [Column("config", "name"), *map(Column, titles)]
    return Table("Metrics by config", columns, rows, result.total("configs"))


def pair_table(result: ComparisonResult, most: int) -> Table:
    rows = [
        Row(
            [
                name(pair.a),
                name(pair.b),
                difference_text(pair.delta.mean),
                interval_text(pair.delta),
                p_value(pair.p_value),
                f"{pair.wins}/{pair.ties}/{pair.losses}",
                Text("yes", "pass") if pair.conclusive else Text("chance?"),
            ]
        )
        for pair in result.pairs[:most]
    ]
    numbers = map(Column, ("gap", "own interval", "adj. p", "+/=/-"))
    columns = [Column("config", "name"), Column("over", "name"), *numbers, Column("real?", "word")]
    total = result.total("pairs")
    title = (
        f"Pairs (each interval is for its pair alone, while p allows for all {total:,} and decides;"
        " +/=/- counts those ahead, level and behind)"
    )
    return Table(title, columns, rows, total, keys=2)


def resolution(result: ComparisonResult) -> list[Text]:
    """The smallest detectable gap. For an inconclusive lead, the summary gives it already."""
    if result.detectable_gap is None or not result.conclusive:
        return []
    gap = difference_text(result.detectable_gap).removeprefix("+")
    return [Text(f"Smallest gap these {result.nouns[1]} can detect, with 80% power: {gap}.")]
