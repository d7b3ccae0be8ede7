"""The two-sided paired randomisation test, and Holm's correction."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalsmith.stats.random_stream import map_rows

# Scores closer than this are equal but for floating-point error.
TIE = 1e-12
EXACT_UP_TO = 24
_USUAL_DRAWS = 20_000
_FEWEST_DRAWS = 2_000
_MOST_DRAWS = 200_000
_ENOUGH_EXTREMES = 100
_MANY_SERIES = 40
_SIGN_BUDGET = 100_000_000
_CHUNK_SIGNS = 1 << 17


def draws_for(queries: int, pairs: int, level: float) -> int:
    """Enough that the smallest possible p-value is a tenth of the adjusted level, within reason."""
    affordable = max(_FEWEST_DRAWS, min(_USUAL_DRAWS, _SIGN_BUDGET // queries))
    return min(_MOST_DRAWS, max(affordable, math.ceil(10 * pairs / level)))


def sign_flip_p_values(
    scores: NDArray[np.float64], pairs: Sequence[tuple[int, int]], draws: int, seed: int
) -> list[float]:
    """A p-value for each pair of rows of `scores`, which has shape (series, queries)."""
    flipped = None
    p_values = []
    for a, b in pairs:
        gaps = scores[a] - scores[b]
        gaps = gaps[np.abs(gaps) > TIE]
        # A flip that reproduces the observed sum must count, whatever the order of addition.
        observed = abs(float(gaps.sum())) - 1e-9
        if observed <= 0:
            p_values.append(1.0)
        elif len(gaps) <= EXACT_UP_TO:
            p_values.append(_exact(gaps, observed))
        else:
            if flipped is None:
                flipped = _flipped_sums(scores, draws, seed)
            p_values.append(_share_as_extreme(flipped[a], flipped[b], observed))
    return p_values


def _share_as_extreme(a: NDArray[np.float64], b: NDArray[np.float64], observed: float) -> float:
    """The draws beyond the usual number serve to resolve small p-values, so others skip them."""
    used = min(len(a), _USUAL_DRAWS)
    extreme = int(np.count_nonzero(np.abs(a[:used] - b[:used]) >= observed))
    if extreme < _ENOUGH_EXTREMES:
        rest = a[used:] - b[used:]
        extreme, used = extreme + int(np.count_nonzero(np.abs(rest, out=rest) >= observed)), len(a)
    return (extreme + 1) / (used + 1)


def _exact(gaps: NDArray[np.float64], observed: float) -> float:
    """Meet in the middle: count the pairs of half-sums that reach `observed`."""
    left, right = _all_sums(gaps[::2]), np.sort(_all_sums(gaps[1::2]))
    reaching = int((len(right) - np.searchsorted(right, observed - left)).sum())
    return min(1.0, 2 * reaching / (len(left) * len(right)))


def _all_sums(gaps: NDArray[np.float64]) -> NDArray[np.float64]:
    sums = np.zeros(1)
    for gap in gaps:
        sums = np.concatenate([sums + gap, sums - gap])
    return sums


def _flipped_sums(scores: NDArray[np.float64], draws: int, seed: int) -> NDArray[np.float64]:
    """Sums of shape (series, draws) under random signs. Any pair's is the difference of two."""
    relative = scores[1:] - scores[0]
    relative = np.ascontiguousarray(relative[:, (np.abs(relative) > TIE).any(axis=0)])
    queries = relative.shape[1]

    def sums(words: NDArray[np.uint32]) -> NDArray[np.float64]:
        bits = np.unpackbits(words.astype("<u4").view(np.uint8), axis=1, count=queries)
        # BLAS pays only for many series. Its own threads spin, and can stall a busy machine.
        use_blas = len(relative) > _MANY_SERIES
        kept: NDArray[np.float64] = np.einsum(
            "rq,sq->rs", bits.astype(np.float64), relative, optimize=use_blas
        )
        return kept

    shape, rows = (draws, math.ceil(queries / 32)), max(1, _CHUNK_SIGNS // queries)
    flipped = np.zeros((len(scores), draws))
    np.multiply(map_rows("Testing", seed, shape, rows, sums).T, 2, out=flipped[1:])
    flipped[1:] -= relative.sum(axis=1, keepdims=True)
    return flipped


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted = [0.0] * len(p_values)
    highest = 0.0
    for position, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - position) * p_values[index]))
        adjusted[index] = highest
    return adjusted


# How large a gap the test can find, and how many queries a gap needs.

POWER = 0.8


class Hurdle(NamedTuple):
    """What a winner must clear: a test at `level`, against the best of `rivals` equal configs."""

    level: float
    rivals: int


def detectable_gap(gaps: NDArray[np.float64], hurdle: Hurdle) -> float | None:
    """None if no gap would do: the queries are too few, or give no spread to go by."""
    if len(gaps) < fewest_differing(hurdle.level):
        return None
    spread = float(gaps.std(ddof=1))
    return _gap_found(spread, len(gaps), hurdle) if spread > TIE else None


def queries_needed(gaps: NDArray[np.float64], hurdle: Hurdle) -> int | None:
    """For a gap of the observed size; always more than there are. None if there is no gap."""
    observed = abs(float(gaps.mean()))
    if observed <= TIE or len(gaps) < 2:
        return None
    spread = float(gaps.std(ddof=1))
    differing = np.count_nonzero(np.abs(gaps) > TIE) / len(gaps)
    sizes = range(max(len(gaps) + 1, math.ceil(fewest_differing(hurdle.level) / differing)), 10**15)
    enough = bisect_left(sizes, True, key=lambda size: _gap_found(spread, size, hurdle) <= observed)
    return sizes[enough] if enough < len(sizes) else None


def fewest_differing(level: float) -> int:
    """With m differing queries, the sign-flip test's smallest p-value is 2 / 2^m."""
    return math.ceil(math.log2(2 / level))


def _gap_found(spread: float, queries: int, hurdle: Hurdle) -> float:
    """The paired t-test's formula, which the sign-flip test approaches as queries are added."""
    # Beating every rival takes more power against each; less than if the tests were independent.
    power = POWER ** (hurdle.rivals**-0.5)
    quantiles = _student_t(1 - hurdle.level / 2, queries - 1) + _student_t(power, queries - 1)
    return quantiles * spread / math.sqrt(queries)


def _student_t(probability: float, freedom: int) -> float:
    """Cornish-Fisher expansion of the quantile (Abramowitz and Stegun 26.7.5)."""
    z = NormalDist().inv_cdf(min(probability, 1 - 1e-15))
    return (
        z
        + (z**3 + z) / (4 * freedom)
        + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
        + (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / (384 * freedom**3)
    )
