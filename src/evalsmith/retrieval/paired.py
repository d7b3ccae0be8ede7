"""The statistics of one paired difference, shared by comparisons and baselines."""

from typing import NamedTuple

import numpy as np

from evalsmith.base.results import FLOAT_NOISE
from evalsmith.retrieval.metrics import Scores
from evalsmith.retrieval.results import Delta
from evalsmith.stats.bootstrap import percentile_interval
from evalsmith.stats.sign_flip import TIE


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
