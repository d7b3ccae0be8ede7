"""Which config is better, and is the gap real?"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalsmith import limits
from evalsmith.base import ResultWarning
from evalsmith.base.results import (
    FLOAT_NOISE,
    Delta,
    Interval,
    p_text,
    round_difference,
    round_score,
)
from evalsmith.compare.results import Compared, ComparisonResult, ConfigResult, Pair
from evalsmith.compare.score_table import Bootstrap, QueryTable
from evalsmith.errors import InputError
from evalsmith.stats.bootstrap import percentile_interval, resampled_means
from evalsmith.stats.sign_flip import (
    TIE,
    Hurdle,
    detectable_gap,
    draws_for,
    fewest_differing,
    holm,
    queries_needed,
    sign_flip_p_values,
)
from evalsmith.text import clip, count, quote

Scores = NDArray[np.float64]


class Gap(NamedTuple):
    delta: Delta
    significant: bool
    conclusive: bool
    wins: int
    ties: int
    losses: int


def measure_gap(gaps: Scores, resampled: Scores, p_value: float, confidence: float) -> Gap:
    """`gaps` has a difference per query, and `resampled` the bootstrap's means of them."""
    mean, low, high = (
        value if abs(value) > FLOAT_NOISE else 0.0
        for value in (float(gaps.mean()), *percentile_interval(resampled, confidence))
    )
    significant = low > 0 or high < 0
    wins, losses = int(np.count_nonzero(gaps > TIE)), int(np.count_nonzero(gaps < -TIE))
    conclusive = significant and p_value <= 1 - confidence + FLOAT_NOISE
    delta = Delta(mean=mean, low=low, high=high)
    return Gap(delta, significant, conclusive, wins, len(gaps) - wins - losses, losses)


def check_names(names: Sequence[str]) -> None:
    if not 2 <= len(names) <= limits.CONFIGS:
        raise InputError(f"configs: give from 2 to {limits.CONFIGS} to compare, not {len(names)}.")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"configs: the name {quote(name)} is used twice. Names must be unique.")


def rank_configs(
    tables: dict[str, QueryTable],
    metric: str,
    settings: Bootstrap,
    warnings: list[ResultWarning],
    of: Compared = "retrieval",
) -> ComparisonResult:
    """`tables` have the same rows, and go by the configs' names."""
    level = 1 - settings.confidence
    # Rounded, so that floating-point error does not come between equal means.
    ranked = sorted(tables, key=lambda name: (-tables[name].scores[metric].mean().round(12), name))
    scores = np.stack([tables[name].scores[metric] for name in ranked])
    resampled = resampled_means(scores, settings.samples, settings.seed)
    positions = list(combinations(range(len(ranked)), 2))
    draws = draws_for(scores.shape[1], len(positions), level)
    p_values = holm(sign_flip_p_values(scores, positions, draws, settings.seed))
    if len(positions) / (draws + 1) > level:
        message = (
            f"{draws:,} draws cannot resolve the level that {len(positions):,} pairs need, so a "
            "real gap may not show as conclusive. Compare fewer configs or lower the confidence."
        )
        warnings.append(ResultWarning(code="unresolved_p_values", message=message))
    gaps = [
        measure_gap(scores[a] - scores[b], resampled[a] - resampled[b], p, settings.confidence)
        for (a, b), p in zip(positions, p_values, strict=True)
    ]
    lead, lead_by_query = gaps[0], scores[0] - scores[1]
    # Holm holds the lead to the level shared among the pairs that are still open.
    still_open = [pair for pair, p in zip(positions[1:], p_values[1:], strict=True) if p > level]
    hurdle = Hurdle(level / (1 + len(still_open)), 1 + sum(a == 1 for a, _ in still_open))
    result = ComparisonResult(
        of=of,
        metric=metric,
        bootstrap=settings,
        queries=scores.shape[1] if of == "retrieval" else None,
        cases=None if of == "retrieval" else scores.shape[1],
        configs=[
            _config_result(name, at + 1, tables[name], scores[at], resampled[at], settings)
            for at, name in enumerate(ranked)
        ],
        winner=ranked[0],
        runner_up=ranked[1],
        delta=lead.delta,
        significant=lead.significant,
        p_value=p_values[0],
        conclusive=lead.conclusive,
        detectable_gap=detectable_gap(lead_by_query, hurdle),
        queries_needed=None if lead.conclusive else queries_needed(lead_by_query, hurdle),
        pairs=[
            Pair(a=ranked[a], b=ranked[b], p_value=p, **gap._asdict())
            for (a, b), p, gap in zip(positions, p_values, gaps, strict=True)
        ],
        summary="",
        warnings=warnings,
    )
    result.summary = _summary(result, scores.shape[1], p_values[0], fewest_differing(hurdle.level))
    return result


def add_usage(result: ComparisonResult, figures: Mapping[str, Mapping[str, list[float]]]) -> None:
    """`figures` has each config's cost, tokens and seconds, from the trials that record them."""
    for config in result.configs:
        cost, tokens, seconds = map(figures[config.name].get, ("cost", "tokens", "seconds"))
        config.cost = float(np.mean(cost)) if cost else None
        config.tokens = float(np.mean(tokens)) if tokens else None
        if seconds:
            config.median_seconds, config.p95_seconds = np.percentile(seconds, [50, 95]).tolist()
    for config in result.configs:
        config.beaten_by = [each.name for each in result.configs if _beats(each, config)] or None


def _beats(one: ConfigResult, other: ConfigResult) -> bool:
    spent = ((one.cost, other.cost), (one.median_seconds, other.median_seconds))
    is_leaner = all(a is not None and b is not None and a < b - TIE for a, b in spent)
    return is_leaner and one.interval.mean > other.interval.mean + TIE


def _config_result(
    name: str,
    rank: int,
    table: QueryTable,
    scores: Scores,
    resampled: Scores,
    settings: Bootstrap,
) -> ConfigResult:
    low, high = percentile_interval(resampled, settings.confidence)
    interval = Interval(mean=scores.mean(), low=low, high=high)
    metrics = {metric: float(column.mean()) for metric, column in table.scores.items()}
    return ConfigResult(name=name, rank=rank, metrics=metrics, interval=interval, per_query=table)


def _summary(result: ComparisonResult, queries: int, p_value: float, fewest: int) -> str:
    winner, runner_up, delta = clip(result.winner), clip(result.runner_up), result.delta
    score = f"{result.metric} ({round_score(result.configs[0].interval.mean):.4f})"
    gap, low, high = map(round_difference, (delta.mean, delta.low, delta.high))
    evidence = f"{result.bootstrap.level} interval [{low:.4f}, {high:.4f}], {p_text(p_value)}"
    if len(result.pairs) > 1:
        evidence += f" allowing for all {len(result.pairs):,} pairs"
    if result.conclusive:
        return f"{winner} wins on {score}, {gap:+.4f} over {runner_up}; {evidence}."
    if not delta.mean:
        return f"{winner} and {runner_up} tie on {score}; any order between them may be chance."
    summary = (
        f"{winner} leads on {score}, {gap:+.4f} over {runner_up}, but the lead may be chance; "
        f"{evidence}."
    )
    these = count(queries, *result.nouns)
    if result.detectable_gap is not None:
        summary += f" {these} can show a gap of {round_difference(result.detectable_gap):.4f}."
    elif queries < fewest:
        summary += f" {these} cannot show any gap: that takes at least {fewest}."
    if result.queries_needed:
        summary += f" A gap of this size needs about {result.queries_needed:,} {result.nouns[1]}."
    return summary
