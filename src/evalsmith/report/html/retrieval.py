"""The page's data on retrieval scores and on a comparison."""

from collections.abc import Iterable, Iterator

import numpy as np

from evalsmith.base.results import round_difference, round_score, score_text
from evalsmith.base.section import Gate
from evalsmith.base.tags import split_tag, tag_key
from evalsmith.compare.results import ComparisonResult
from evalsmith.compare.score_table import QueryTable
from evalsmith.report.html.data import (
    Content,
    Data,
    SectionContext,
    blocks,
    bounds,
    label,
    link,
    tag_spellings,
)
from evalsmith.report.html.queries import Focus, Queries
from evalsmith.report.outline import gated_metrics, retrieval
from evalsmith.report.outline.blocks import Table, name, p_value
from evalsmith.retrieval.results import RetrievalResult
from evalsmith.text import count, printable

_GAIN_BARS = 240
_MOST_IDS = 20
_SUMMARY_METRICS = 3


def scores(result: RetrievalResult, run: SectionContext) -> Content:
    gated = gated_metrics(run.gates)
    changes = retrieval.ordered_changes(result, gated)
    key = retrieval.key_metrics(result.metrics, gated)
    slices = retrieval.slice_table(result, _key_first(result.metrics, key), run.limits.table_rows)
    queries = _query_list(result, run) if result.per_query else None
    listed = queries["scores"] if queries else ()
    # A saved result does not say which queries have which tag.
    tagged = [piece.tag for piece in result.slices or () if piece.rows]
    tags = tag_spellings(tagged)
    change_links = {}
    for change in changes:
        metric, tag = split_tag(change.metric)
        if metric in listed:
            own = tags.get(tag_key(tag or ""))
            change_links[change.metric] = link("queries", metric=metric, tag=own)
    tag_links = {name(tag): link("queries", tag=label(tag)) for tag in tagged}
    main = ", ".join(f"{m} {score_text(result.metrics[m])}" for m in key[:_SUMMARY_METRICS])
    data = {
        "kind": "retrieval",
        "summary": f"{main} over {count(result.queries, 'query', 'queries')}.",
        "total": result.queries,
        "intervalLabel": result.interval_label() if result.intervals else "",
        "groups": _bars(result, run.gates),
        "change": blocks([retrieval.change_table(result, changes)], change_links),
        "deltas": [change.delta.model_dump(mode="json") for change in changes],
        "slices": _folded(blocks([slices], tag_links), slices, 2 + len(key)),
        "unscored": blocks([*retrieval.characters(result), *retrieval.unscored(result, _MOST_IDS)]),
        "list": queries,
    }
    return Content(data, "queries" if queries else None, tags)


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
    queries = Queries.of(result.per_query, result.baseline_per_query)
    if result.change and queries.before is None:
        queries = _largest_falls(result)
    key = retrieval.key_metrics(queries.now.scores, gated_metrics(run.gates))
    tags = {piece.tag: piece.rows for piece in result.slices or () if piece.rows}
    named = {example.id for finding in run.findings for example in finding.examples}
    views = [Focus(metric, None, queries.before is not None, metric == key[0]) for metric in key]
    order = queries.urgent_first([*views, *_gate_views(run.gates, queries, tags)], named)
    changes = result.change or []
    return {
        "key": "queries",
        "total": result.queries,
        "isSaved": bool(changes) and result.baseline_per_query is None,
        "keyMetrics": key,
        "tallies": {c.metric: {"fell": c.losses, "rose": c.wins, "level": c.ties} for c in changes},
        "moved": [
            (split_tag(change.metric).metric, label(query.query_id), list(map(printable, moves)))
            for change in changes
            for query in change.worst_queries
            if (moves := retrieval.movements(query))
        ],
        **queries.data(result, order, tags, run.limits),
    }


def _gate_views(gates: list[Gate], queries: Queries, tags: dict[str, list[int]]) -> Iterator[Focus]:
    members = {tag_key(tag): rows for tag, rows in tags.items()}
    for gate in gates:
        metric, tag = split_tag(gate.score_name)
        if metric in queries.now.scores:
            by_fall = gate.kind is not None and queries.before is not None
            yield Focus(metric, members.get(tag_key(tag or "")), by_fall, not gate.passed)


def _largest_falls(result: RetrievalResult) -> Queries:
    """A saved result has the baseline's score only for the queries that fell most."""
    table = result.per_query
    falls = [(split_tag(c.metric).metric, q) for c in result.change or () for q in c.worst_queries]
    ids = list(dict.fromkeys([*table.ids, *(query.query_id for _, query in falls)]))
    rows = {query: at for at, query in enumerate(ids)}
    before, gaps = ({m: np.full(len(ids), np.nan) for m in table.scores} for _ in range(2))
    now = {m: np.append(own, before[m][len(own) :]) for m, own in table.scores.items()}
    for metric, query in falls:
        if metric in now:
            row = rows[query.query_id]
            before[metric][row], now[metric][row] = query.baseline, query.candidate
            gaps[metric][row] = query.delta
    texts = {query.query_id: query.text for _, query in falls if query.text} | table.texts
    return Queries(QueryTable(ids, now, texts), QueryTable(ids, before), gaps)


def comparison(result: ComparisonResult, run: SectionContext) -> Content:
    metrics, most = result.configs[0].metrics, run.limits.table_rows
    key = retrieval.key_metrics(metrics, [result.metric])
    configs = retrieval.config_table(result, _key_first(metrics, key), most)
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
            "pValue": None if result.p_value is None else p_value(result.p_value),
            "configs": [
                {"name": label(config.name), **config.interval.model_dump(mode="json")}
                for config in result.configs
            ],
            "blocks": [
                *blocks([retrieval.pair_table(result, most)]),
                *_folded(blocks([configs]), configs, 1 + len(key)),
                *blocks(retrieval.resolution(result)),
            ],
            **_top_two(result, key, run),
        }
    )


def _top_two(result: ComparisonResult, key: list[str], run: SectionContext) -> Data:
    """Each query's gain of the winner over the runner-up."""
    first, second = (
        table and QueryTable(table.ids, {m: table.scores[m] for m in key}, table.texts)
        for table in (config.per_query for config in result.configs[:2])
    )
    if not first or not second:
        return {}
    queries = Queries.of(first, second)
    gains = queries.gaps[result.metric]
    rising = gains.argsort(kind="stable")
    spaced = np.linspace(0, len(gains) - 1, min(len(gains), _GAIN_BARS)).round().astype(int)
    # The queries that part the two most come first, whichever way they go.
    order = (-np.abs(gains)).argsort(kind="stable").tolist()
    pair = result.pairs[0]
    # A comparison fails no run, so it keeps fewer texts than the sections that can.
    limits = run.limits._replace(
        opened_queries=run.limits.opened_queries // 2, characters=run.limits.characters // 2
    )
    return {
        "bars": [[label(first.ids[row]), round_difference(gains[row])] for row in rising[spaced]],
        "list": {
            "key": "top-two",
            "total": len(gains),
            "keyMetrics": key,
            "tallies": {
                result.metric: {"fell": pair.losses, "rose": pair.wins, "level": pair.ties}
            },
            "moved": [],
            **queries.data(result, order, {}, limits),
        },
    }
