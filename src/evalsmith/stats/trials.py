"""Tests on cases that were each tried several times, on the baseline and on the candidate.

If nothing changed, a case's passes fall on the two sides at random: given their total, the
candidate's share is hypergeometric. Cases with the same counts are handled together.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import accumulate, count
from typing import NamedTuple

# The two tests are one-sided, and share a 5% budget for false alarms. A p-value of exactly 1 in
# 40 is within it, whatever the rounding error.
LEVEL = 0.025 + 1e-12
# Past this many possible totals, the saddlepoint approximation takes over.
EXACT_UP_TO = 1000

_Z_95 = 1.959964


class Counts(NamedTuple):
    """One case's passes and trials on the baseline, and now."""

    passes_before: int
    trials_before: int
    passes: int
    trials: int


Cases = Mapping[Counts, int]
# A case's score from its passes and trials.
CaseScore = Callable[[int, int], float]


@lru_cache(maxsize=4096)
def _by_chance(total: int, trials_before: int, trials: int) -> tuple[int, list[float]]:
    """The fewest passes that the candidate could have, and the chance of each number from there."""
    fewest, most = max(0, total - trials_before), min(total, trials)
    ratios = (
        (total - k) * (trials - k) / ((k + 1) * (trials_before - total + k + 1))
        for k in range(fewest, most)
    )
    logs = list(accumulate(map(math.log, ratios), initial=0.0))
    peak = max(logs)
    weights = [math.exp(log - peak) for log in logs]
    whole = math.fsum(weights)
    return fewest, [weight / whole for weight in weights]


def _observed(case: Counts) -> tuple[int, list[float]]:
    """Where the candidate's passes stand among the possible numbers, and the chance of each."""
    fewest, chances = _by_chance(case.passes_before + case.passes, case.trials_before, case.trials)
    return case.passes - fewest, chances


def overall_test(cases: Cases, level: float = LEVEL) -> tuple[float, bool]:
    """The two-sided p-value of the change, and whether it is a conclusive decline.

    With one trial a side, this is McNemar's exact test.
    """
    varying = [(*_observed(case), times) for case, times in cases.items()]
    varying = [entry for entry in varying if len(entry[1]) > 1]
    fell = sum(times * (at - _moments(chances)[1]) for at, chances, times in varying) < 0
    if not fell:
        varying = [(len(chances) - 1 - at, chances[::-1], times) for at, chances, times in varying]
    observed = sum(at * times for at, _, times in varying)
    is_small = sum((len(chances) - 1) * times for _, chances, times in varying) <= EXACT_UP_TO
    tail = (_exact_tail if is_small else _saddlepoint_tail)([e[1:] for e in varying], observed)
    return min(1.0, 2 * tail), fell and tail <= level


def _exact_tail(groups: list[tuple[list[float], int]], observed: int) -> float:
    """The chance of a total of at most `observed`. Larger totals are never needed."""
    totals = [1.0] + [0.0] * observed
    for chances, times in groups:
        for _ in range(times):
            mixed = [chances[0] * total for total in totals]
            for shift, chance in enumerate(chances[1 : observed + 1], 1):
                mixed[shift:] = [
                    m + chance * t for m, t in zip(mixed[shift:], totals, strict=False)
                ]
            totals = mixed
    return math.fsum(totals)


def _saddlepoint_tail(groups: list[tuple[list[float], int]], observed: int) -> float:
    """Lugannani and Rice's formula, with Daniels' (1987) second correction for whole numbers."""
    target, tilt = observed + 0.5, 0.0
    for _ in range(200):
        moments = [[times * m for m in _moments(chances, tilt)] for chances, times in groups]
        cumulant, mean, variance = map(math.fsum, zip(*moments, strict=True))
        if abs(step := (target - mean) / variance) < 1e-10:
            break
        tilt += max(-0.5, min(0.5, step))
    w = math.copysign(math.sqrt(max(2 * (tilt * target - cumulant), 0)), tilt)
    normal = math.erfc(-w / math.sqrt(2)) / 2
    if abs(w) < 1e-3:
        return normal
    u = 2 * math.sinh(tilt / 2) * math.sqrt(variance)
    return max(0.0, normal + math.exp(-w * w / 2) / math.sqrt(2 * math.pi) * (1 / w - 1 / u))


def _moments(chances: list[float], tilt: float = 0.0) -> tuple[float, float, float]:
    """The cumulant generating function at `tilt`, and the tilted mean and variance."""
    logs = {k: math.log(chance) + tilt * k for k, chance in enumerate(chances) if chance}
    peak = max(logs.values())
    weights = {k: math.exp(log - peak) for k, log in logs.items()}
    whole = sum(weights.values())
    mean = sum(k * weight for k, weight in weights.items()) / whole
    variance = sum((k - mean) ** 2 * weight for k, weight in weights.items()) / whole
    return peak + math.log(whole), mean, variance


def conclusive_falls(cases: Cases) -> set[Counts]:
    """The cases that fell by more than chance would make any of the cases fall.

    Each has Fisher's exact p-value. The correction adds up every case's own chance of a p-value
    as small, so a case that could never reach one costs nothing.
    """
    own: dict[Counts, float] = {}
    chance_of: dict[float, float] = {}
    for case, times in cases.items():
        at, chances = _observed(case)
        # Equal p-values must meet, whatever their rounding errors.
        p_values = [float(f"{p:.10g}") for p in accumulate(chances)]
        own[case] = p_values[at]
        for p_value, chance in zip(p_values, chances, strict=True):
            chance_of[p_value] = chance_of.get(p_value, 0) + times * chance
    ordered = sorted(chance_of)
    adjusted = dict(zip(ordered, accumulate(map(chance_of.__getitem__, ordered)), strict=True))
    return {case for case, p_value in own.items() if adjusted[p_value] <= LEVEL}


def trials_needed(cases: Cases) -> int | None:
    """Trials a side that would show one steady case that always fails now; None if these do."""
    usual = Counter[tuple[int, int]]()
    for case, times in cases.items():
        usual[case.trials_before, case.trials] += times
    before, now = usual.most_common(1)[0][0]
    broken = Counts(before, before, 0, now)
    if broken in conclusive_falls({broken: 1, **cases}):
        return None
    rivals = sum(times for case, times in cases.items() if len(_observed(case)[1]) > 1)
    enough = (n for n in count(min(before, now) + 1) if (rivals + 1) / math.comb(2 * n, n) <= LEVEL)
    return next(enough)


def mean_change(cases: Iterable[tuple[Counts, CaseScore, int]]) -> tuple[float, float, float]:
    """The mean score before and now, and the reach of the 95% interval of their difference.

    The spread is what dealing each case's passes to the two sides at random would give.
    """
    before = now = variance = step = 0.0
    size = 0
    for case, score, times in cases:
        at, chances = _observed(case)
        gaps = [
            score(case.passes + moved, case.trials)
            - score(case.passes_before - moved, case.trials_before)
            for moved in range(-at, len(chances) - at)
        ]
        mean = sum(chance * gap for chance, gap in zip(chances, gaps, strict=True))
        variance += times * sum(c * (gap - mean) ** 2 for c, gap in zip(chances, gaps, strict=True))
        step = max(step, (gaps[-1] - gaps[0]) / max(len(gaps) - 1, 1))
        before += times * score(case.passes_before, case.trials_before)
        now += times * score(case.passes, case.trials)
        size += times
    return before / size, now / size, (_Z_95 * math.sqrt(variance) + step / 2) / size
