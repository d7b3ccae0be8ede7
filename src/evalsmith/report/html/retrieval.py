"""The page's data on retrieval scores and on a comparison."""

from collections.abc import Iterable

import numpy as np

from evalsmith.base.results import p_text, round_difference, round_score, score_text
from evalsmith.base.section import Gate
from evalsmith.base.tags import split_tag, tag_key
from evalsmith.compare.results import ComparisonResult, Pair
from evalsmith.compare.score_table import QueryTable
from evalsmith.report.html.cases import case_grid
from evalsmith.report.html.data import (
    Content,
    Data,
    Limits,
    SectionContext,
    blocks,
    bounds,
    label,
    link,
    tag_spellings,
)
from evalsmith.report.html.queries import query_list
from evalsmith.report.outline import gated_metrics, retrieval
from evalsmith.report.outline.blocks import Table, name
from evalsmith.retrieval.results import MetricChange, RetrievalResult
from evalsmith.text import count, printable

_GAIN_BARS = 240
_MOST_IDS = 20
_SUMMARY_METRICS = 3


def scores(result: RetrievalResult, run: SectionContext) -> Content:
    gated, most = gated_metrics(run.gates), run.limits.table_rows
    # A saved result has the baseline's scores only for the queries that fell most.
    has_baseline = result.baseline_per_query is not None
    changes = retrieval.ordered_changes(result, gated)
    key = retrieval.key_metrics(result.metrics, gated)
    slices = retrieval.slice_table(result, _key_first(result.metrics, key), most)
    queries = _query_list(result, run) if result.per_query else None
    listed = queries["scores"] if queries else ()
    # A shortened result does not say which queries have which tag.
    tagged = [piece.tag for piece in result.slices or () if piece.rows]
    tags = tag_spellings(tagged)
    change_links = {}
    for change in changes:
        metric, tag = split_tag(change.metric)
        if metric in listed:
            own = tags.get(tag_key(tag or ""))
            change_links[change.metric] = link("queries", metric=metric, tag=own)
    tag_links = {name(tag): link("queries", tag=label(tag)) for tag in tagged}
    falls = [] if has_baseline else retrieval.lost_most(changes, most)
    aside = retrieval.set_aside(result, most)
    opening = {str(row.cells[0]): link("queries", open=str(row.cells[0])) for row in aside.rows}
    main = ", ".join(f"{m} {score_text(result.metrics[m])}" for m in key[:_SUMMARY_METRICS])
    data = {
        "kind": "retrieval",
        "summary": f"{main} over {count(result.queries, 'query', 'queries')}.",
        "total": result.queries,
        "intervalLabel": result.interval_label() if result.intervals else "",
        "groups": _bars(result, run.gates),
        "change": blocks(
            [retrieval.change_table(result, changes, result.total("change"))], change_links
        ),
        "falls": blocks([*falls, aside], opening),
        "deltas": [change.delta.model_dump(mode="json") for change in changes],
        "slices": _folded(blocks([slices], tag_links), slices, 2 + len(key)),
        "unscored": blocks([*retrieval.characters(result), *retrieval.unscored(result, _MOST_IDS)]),
        "list": queries,
    }
    return Content(data, "queries" if queries else None, tags, has_baseline)


def _bars(result: RetrievalResult, gates: list[Gate]) -> list[list[Data]]:
    """A group for each family with several cut-offs, and one for the other metrics."""
    marks = {gate.metric: {"at": gate.threshold, "passed": gate.passed} for gate in gates}
    families = retrieval.by_cutoff(result.metrics).values()
    groups = [list(names.values()) for names in families if len(names) > 1]
    grouped = {metric for group in groups for metric in group}
    groups.append([metric for metric in result.metrics if metric not in grouped])
    return [
        [
            {
                "metric": metric,
                "value": round_score(result.metrics[metric]),
                "interval": bounds((result.intervals or {}).get(metric)),
                "gate": marks.get(metric),
            }
            for metric in group
        ]
        for group in filter(None, groups)
    ]


def _key_first(metrics: Iterable[str], key: list[str]) -> list[str]:
    return list(dict.fromkeys([*key, *metrics]))


def _folded(tables: list[Data], table: Table, shown: int) -> list[Data]:
    """The columns after the first `shown` appear on request."""
    return [block | {"extra": max(len(table.columns) - shown, 0)} for block in tables]


def _query_list(result: RetrievalResult, run: SectionContext) -> Data:
    now, before = result.per_query, result.baseline_per_query
    key = retrieval.key_metrics(now.scores, gated_metrics(run.gates))
    tags = {piece.tag: piece.rows for piece in result.slices or () if piece.rows}
    # The queries that causes name come first, then the worst of the list and of each failed gate.
    urgency = np.full(len(now), np.inf)
    failed = [(g.score_name, g.kind is not None) for g in run.gates if not g.passed]
    for score, by_fall in [(key[0], True), *failed]:
        metric, tag = split_tag(score)
        if metric in now.scores:
            values = now.scores[metric] - (before.scores[metric] if before and by_fall else 0)
            own = [rows for spelt, rows in tags.items() if tag_key(spelt) == tag_key(tag or "")]
            rows = np.array(own[0]) if own else np.arange(len(now))
            rows = rows[values[rows].argsort(kind="stable")]
            urgency[rows] = np.minimum(urgency[rows], np.arange(len(rows)))
    if named := {example.id for finding in run.findings for example in finding.examples}:
        urgency[[at for at, query in enumerate(now.ids) if query in named]] = -1
    order = urgency.argsort(kind="stable").tolist()
    return {
        "key": "queries",
        "total": result.queries,
        "keyMetrics": key,
        "tallies": {change.metric: _tally(change) for change in result.change or ()},
        **query_list(result, now, before, order, tags, run.limits),
    }


def _tally(counts: MetricChange | Pair) -> Data:
    return {"fell": counts.losses, "rose": counts.wins, "level": counts.ties}


def comparison(result: ComparisonResult, run: SectionContext) -> Content:
    metrics, most = result.configs[0].metrics, run.limits.table_rows
    key = retrieval.key_metrics(metrics, [result.metric])
    configs = retrieval.config_table(result, _key_first(metrics, key), most)
    adjusted = f"allowing for {pairs:,} pairs, " if (pairs := result.total("pairs")) > 1 else ""
    # A comparison fails no run, so it keeps fewer texts than the sections that can.
    limits = run.limits._replace(
        opened_queries=run.limits.opened_queries // 2, characters=run.limits.characters // 2
    )
    of_queries = result.of == "retrieval"
    return Content(
        {
            "kind": "comparison",
            "metric": result.metric,
            "summary": printable(result.summary),
            "conclusive": result.conclusive,
            "level": result.bootstrap.level,
            "winner": label(result.winner),
            "runnerUp": label(result.runner_up),
            "delta": result.delta.model_dump(mode="json"),
            "pValue": None if result.p_value is None else f"{adjusted}{p_text(result.p_value)}",
            "configs": [
                {"name": label(config.name), **config.interval.model_dump(mode="json")}
                | config.model_dump(include={"cost", "tokens", "median_seconds", "beaten_by"})
                for config in result.configs
            ],
            "blocks": [
                *blocks([retrieval.pair_table(result, most)]),
                *_folded(blocks([configs]), configs, 1 + len(key)),
                *blocks(retrieval.resolution(result)),
            ],
            "costs": blocks([retrieval.cost_table(result, most)]),
            **(
                _top_two(result, key, limits) if of_queries else {"grid": case_grid(result, limits)}
            ),
        }
    )


def _top_two(result: ComparisonResult, key: list[str], limits: Limits) -> Data:
    """Each query's gain of the winner over the runner-up."""
    first, second = (
        table and QueryTable(table.ids, {m: table.scores[m] for m in key}, table.texts)
        for table in (config.per_query for config in result.configs[:2])
    )
    if not first or not second:
        return {}
    gains = first.scores[result.metric] - second.scores[result.metric]
    rising = gains.argsort(kind="stable")
    spaced = np.linspace(0, len(gains) - 1, min(len(gains), _GAIN_BARS)).round().astype(int)
    # The queries that part the two most come first, whichever way they go.
    order = (-np.abs(gains)).argsort(kind="stable").tolist()
    return {
        "bars": [[label(first.ids[row]), round_difference(gains[row])] for row in rising[spaced]],
        "list": {
            "key": "top-two",
            "total": len(gains),
            "keyMetrics": key,
            "tallies": {result.metric: _tally(result.pairs[0])},
            **query_list(result, first, second, order, {}, limits),
        },
    }
