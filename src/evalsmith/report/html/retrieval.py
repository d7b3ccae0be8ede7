"""The page's data on retrieval scores and on a comparison."""

from collections.abc import Iterable

from evalsmith.base.results import round_difference, round_score
from evalsmith.base.section import Gate
from evalsmith.report.html.data import (
    MOST_IDS,
    MOST_ROWS,
    MOST_SCORES,
    MOST_TABLE_ROWS,
    Data,
    blocks,
    bounds,
    label,
)
from evalsmith.report.outline import gated_metrics, retrieval
from evalsmith.report.outline.blocks import Table, p_value
from evalsmith.retrieval.query_table import QueryTable
from evalsmith.retrieval.results import ComparisonResult, MetricChange, RetrievalResult
from evalsmith.text import clip, printable

_QUERY_TEXT_LENGTH = 300
_GAIN_BARS = 240
_KEY_COLUMNS = 6


def scores(result: RetrievalResult, gates: list[Gate]) -> Data:
    gated = gated_metrics(gates)
    marks = {gate.metric: {"at": gate.threshold, "passed": gate.passed} for gate in gates}
    families = {
        f: names for f, names in retrieval.by_cutoff(result.metrics).items() if len(names) > 1
    }
    groups = {family: list(names.values()) for family, names in families.items()}
    grouped = {metric for names in groups.values() for metric in names}
    groups["other"] = [metric for metric in result.metrics if metric not in grouped]
    changes = retrieval.ordered_changes(result, gated)
    key = retrieval.key_metrics(result.metrics, gated)
    slices = retrieval.slice_table(result, _key_first(result.metrics, key), MOST_TABLE_ROWS)
    return {
        "queries": result.queries,
        "intervalLabel": result.interval_label() if result.intervals else "",
        "groups": [
            [
                {
                    "metric": metric,
                    "value": round_score(result.metrics[metric]),
                    "interval": bounds((result.intervals or {}).get(metric)),
                    "gate": marks.get(metric),
                }
                for metric in metrics
            ]
            for metrics in groups.values()
            if metrics
        ],
        "change": blocks([retrieval.change_table(result, changes)]),
        "deltas": [change.delta.model_dump(mode="json") for change in changes],
        "losses": [_losses(change) for change in changes if change.worst_queries],
        "slices": _folded(slices, len(result.metrics) - len(key)),
        "unscored": blocks([*retrieval.characters(result), *retrieval.unscored(result, MOST_IDS)]),
        "perQuery": _per_query(
            result.per_query, retrieval.key_metrics(result.per_query.scores, gated)
        ),
    }


def _key_first(metrics: Iterable[str], key: list[str]) -> list[str]:
    return list(dict.fromkeys([*key, *metrics]))


def _folded(table: Table, extra: int) -> list[Data]:
    """The last `extra` columns are shown on request."""
    return [block | {"extra": extra} for block in blocks([table])]


def _losses(change: MetricChange) -> Data:
    return {
        "metric": change.metric,
        "tally": retrieval.tally(change),
        "queries": [
            {
                "id": label(query.query_id),
                "text": _query_text(query.text),
                "baseline": round_score(query.baseline),
                "candidate": round_score(query.candidate),
                "delta": round_difference(query.delta),
                "moved": list(map(printable, retrieval.movements(query))),
            }
            for query in change.worst_queries
        ],
    }


def _query_text(text: str | None) -> str:
    return printable(clip(text or "", _QUERY_TEXT_LENGTH))


def _labels(table: QueryTable) -> Data:
    return {
        "ids": [label(query) for query in table.ids],
        "texts": [_query_text(table.texts.get(query)) for query in table.ids],
    }


def _per_query(table: QueryTable, key: list[str]) -> Data | None:
    if not table:
        return None
    kept = retrieval.worst_queries(table, key, min(MOST_ROWS, MOST_SCORES // len(table.scores)))
    return {
        **_labels(kept),
        "scores": {metric: kept.rounded(metric).tolist() for metric in kept.scores},
        "key": key[:_KEY_COLUMNS],
    }


def comparison(result: ComparisonResult, gates: list[Gate]) -> Data:
    metrics = result.configs[0].metrics
    key = retrieval.key_metrics(metrics, [result.metric])
    configs = retrieval.config_table(result, _key_first(metrics, key), MOST_TABLE_ROWS)
    return {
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
            *blocks([retrieval.pair_table(result, MOST_TABLE_ROWS)]),
            *_folded(configs, len(metrics) - len(key)),
            *blocks(retrieval.resolution(result)),
        ],
        "gains": _gains(result),
    }


def _gains(result: ComparisonResult) -> Data | None:
    """Each query's gain of the winner over the runner-up, from the worst loss up."""
    first, second = (config.per_query for config in result.configs[:2])
    if not first or not second:
        return None
    import numpy as np

    gains = first.scores[result.metric] - second.scores[result.metric]
    order = gains.argsort(kind="stable")
    kept = order[:MOST_ROWS].tolist()
    plotted = order[np.linspace(0, len(order) - 1, min(len(order), _GAIN_BARS)).round().astype(int)]
    tally = result.pairs[0].model_dump(include={"wins", "ties", "losses"}) if result.pairs else None
    return {
        **_labels(first.take(kept)),
        "total": len(order),
        "tally": tally,
        "winner": first.rounded(result.metric)[kept].tolist(),
        "runnerUp": second.rounded(result.metric)[kept].tolist(),
        "gain": list(map(round_difference, gains[kept].tolist())),
        "bars": [[label(first.ids[row]), round_difference(gains[row])] for row in plotted],
    }
