"""What reports say of retrieval scores and of a comparison."""

from collections.abc import Collection, Iterable

from evalsmith.base.results import difference_text, interval_text, score_text
from evalsmith.base.tags import split_tag
from evalsmith.report.outline.blocks import (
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
from evalsmith.retrieval.metric_names import DEFAULT_FAMILIES
from evalsmith.retrieval.query_table import QueryTable
from evalsmith.retrieval.results import (
    ComparisonResult,
    MetricChange,
    MovedDocument,
    RetrievalResult,
)
from evalsmith.text import count

_WORST_QUERIES = 5
_TIE_WEIGHT = 1e-9


def by_cutoff(metrics: Iterable[str]) -> dict[str, dict[int, str]]:
    """Metric names by family and then by k. Whole-list metrics are not among them."""
    families: dict[str, dict[int, str]] = {}
    for metric in metrics:
        family, _, cutoff = metric.partition("@")
        if cutoff.isdecimal():
            families.setdefault(family, {})[int(cutoff)] = metric
    return {family: dict(sorted(names.items())) for family, names in families.items()}


def key_metrics(metrics: Collection[str], first: Iterable[str]) -> list[str]:
    """For tables with no room for all: `first`, a few usual ones, and any that were asked for."""
    families = by_cutoff(metrics)
    usual = [
        names.get(10) or names[max(names)]
        for family in ("ndcg", "recall")
        if (names := families.get(family))
    ]
    extra = [m for m in metrics if "@" not in m or m.partition("@")[0] not in DEFAULT_FAMILIES]
    chosen = [metric for metric in dict.fromkeys([*first, *usual, *extra]) if metric in metrics]
    return chosen or list(metrics)


def scores(result: RetrievalResult, gated: list[str], most: int) -> list[Block]:
    changes = ordered_changes(result, gated)
    # Metrics mostly lose on the same queries, so one list of them is enough.
    fallen = [change for change in changes if change.worst_queries][:1]
    return [
        Text(f"{count(result.queries, 'query', 'queries')} scored."),
        change_table(result, changes[: max(most // 2, len(set(gated)))]),
        *(_lost_most(change, most // 2) for change in fallen),
        *_metric_tables(result.metrics),
        _interval_table(result, gated),
        slice_table(result, key_metrics(result.metrics, gated), most),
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


def direction(change: MetricChange) -> Text:
    if change.conclusive:
        return Text("worse", "fail") if change.delta.mean < 0 else Text("better", "pass")
    return Text("chance?" if change.wins or change.losses else "same")


def change_table(result: RetrievalResult, changes: list[MetricChange]) -> Table:
    rows = [
        Row(
            [
                change.metric,
                score_text(change.baseline),
                score_text(change.candidate),
                difference_text(change.delta.mean),
                interval_text(change.delta),
                p_value(change.p_value),
                direction(change),
            ]
        )
        for change in changes
    ]
    numbers = map(Column, ("baseline", "run", "change", "interval", "p"))
    columns = [Column("metric", "name"), *numbers, Column("real?", "word")]
    title, shared = "Against the baseline", result.coverage().compared
    if shared not in (None, result.queries):
        title += f", on the {shared:,} of {result.queries:,} queries that it has"
    return Table(title, columns, rows, len(result.change or ()) + result.left_out("change"))


def movement(document: MovedDocument) -> str:
    before, after = (
        "not retrieved" if rank is None else f"rank {rank:,}"
        for rank in (document.before, document.after)
    )
    return f"{name(document.doc_id)} (grade {document.grade:g}): {before} -> {after}"


def _lost_most(change: MetricChange, most: int) -> Table:
    rows = [
        Row(
            [
                name(q.query_id),
                score_text(q.baseline),
                score_text(q.candidate),
                difference_text(q.delta),
            ],
            details([*filter(None, [q.text]), *map(movement, q.moved)]),
        )
        for q in change.worst_queries[:most]
    ]
    columns = [Column("query", "name"), *map(Column, ("baseline", "run", "change"))]
    title = f"Queries that lost most {change.metric} ({tally(change)})"
    return Table(title, columns, rows, change.losses)


def tally(change: MetricChange) -> str:
    return f"{change.losses:,} fell, {change.wins:,} rose, {change.ties:,} level"


def _metric_tables(metrics: dict[str, float]) -> list[Table]:
    """Families with several cut-offs make a grid; the other metrics make a list."""
    grid = {family: names for family, names in by_cutoff(metrics).items() if len(names) > 1}
    cutoffs = sorted({k for names in grid.values() for k in names})
    rows = [
        Row([str(k), *(score_text(metrics.get(names.get(k, ""))) for names in grid.values())])
        for k in cutoffs
    ]
    in_grid = {metric for names in grid.values() for metric in names.values()}
    others = [Row([m, score_text(value)]) for m, value in metrics.items() if m not in in_grid]
    return [
        Table("", [Column("k"), *(Column(f"{family}@k") for family in grid)], rows),
        Table("", [Column("metric", "name"), Column("score")], others),
    ]


def _interval_table(result: RetrievalResult, gated: list[str]) -> Table:
    intervals = result.intervals or {}
    rows = [
        Row([metric, score_text(intervals[metric].mean), span(intervals[metric])])
        for metric in (key_metrics(intervals, gated) if intervals else ())
    ]
    return Table(
        "", [Column("metric", "name"), Column("score"), Column(result.interval_label())], rows
    )


def slice_table(result: RetrievalResult, metrics: list[str], most: int) -> Table:
    slices = sorted(result.slices or (), key=lambda s: [s.metrics.get(m, 0) for m in metrics])
    rows = [
        Row([name(s.tag), f"{s.queries:,}", *(score_text(s.metrics.get(m)) for m in metrics)])
        for s in slices[:most]
    ]
    columns = [Column("tag", "name"), *map(Column, ("queries", *metrics))]
    return Table("Slices, worst first", columns, rows, len(slices) + result.left_out("slices"))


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


def unscored(result: RetrievalResult, most: int) -> list[Text]:
    missing, skipped = result.left_out("missingFromRun"), result.left_out("skippedQueries")
    return [
        *id_list("Missing from the run, scored 0", result.missing_from_run, missing, most),
        *id_list("Skipped, with nothing relevant", result.skipped_queries, skipped, most),
    ]


def comparison(result: ComparisonResult, gated: list[str], most: int) -> list[Block]:
    others = key_metrics(result.configs[0].metrics, [result.metric])
    others = [metric for metric in others if metric != result.metric]
    ranking = [
        Row(
            [
                str(config.rank),
                name(config.name),
                score_text(config.interval.mean),
                span(config.interval),
            ]
        )
        for config in result.configs[: max(most, 2)]
    ]
    level = f"{result.bootstrap.level} interval"
    columns = [Column("rank"), Column("config", "name"), Column(result.metric), Column(level)]
    return [
        Text(result.summary, "pass" if result.conclusive else "warn"),
        Table("", columns, ranking, len(result.configs) + result.left_out("configs"), keys=2),
        pair_table(result, most),
        *([config_table(result, others, most)] if others else []),
        *resolution(result),
    ]


def config_table(result: ComparisonResult, metrics: list[str], most: int) -> Table:
    rows = [
        Row([name(config.name), *(score_text(config.metrics.get(metric)) for metric in metrics)])
        for config in result.configs[:most]
    ]
    total = len(result.configs) + result.left_out("configs")
    return Table(
        "Metrics by config", [Column("config", "name"), *map(Column, metrics)], rows, total
    )


def pair_table(result: ComparisonResult, most: int) -> Table:
    rows = [
        Row(
            [
                f"{name(pair.a)} over {name(pair.b)}",
                difference_text(pair.delta.mean),
                interval_text(pair.delta),
                p_value(pair.p_value),
                f"{pair.wins}/{pair.ties}/{pair.losses}",
                Text("yes", "pass") if pair.conclusive else Text("chance?"),
            ]
        )
        for pair in result.pairs[:most]
    ]
    numbers = map(Column, ("gap", "interval", "p", "+/=/-"))
    columns = [Column("pair", "name"), *numbers, Column("real?", "word")]
    title = "Pairs (p is Holm-adjusted; +/=/- counts queries ahead, level and behind)"
    return Table(title, columns, rows, len(result.pairs) + result.left_out("pairs"))


def resolution(result: ComparisonResult) -> list[Text]:
    """The summary of a lead that may be chance says this already."""
    if result.detectable_gap is None or not result.conclusive:
        return []
    gap = difference_text(result.detectable_gap).removeprefix("+")
    return [Text(f"Smallest gap these queries can detect, with 80% power: {gap}.")]
