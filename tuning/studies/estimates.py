"""Statistics over seeds, with 95% intervals that keep their level when seeds are few."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.95
FEWEST_SEEDS = 3


class Estimate(NamedTuple):
    """The bounds are None when there are fewer than `FEWEST_SEEDS` seeds."""

    value: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        return self.text()

    def text(self, form: str = "z.3f") -> str:
        """The value, and its interval in brackets."""
        return f"{self.value:{form}}" + ("" if self.low is None else f" [{self.low:{form}}, {self.high:{form}}]")


def mean_interval(values: Sequence[float]) -> Estimate:
    """The mean over seeds, with Student's interval."""
    if len(values) < FEWEST_SEEDS:
        return Estimate(float(np.mean(values)), None, None)
    return _student(float(np.mean(values)), _variance_of_mean(values), len(values) - 1)


def interquartile_mean(values: Sequence[float]) -> Estimate:
    """The mean without the lowest and the highest quarter of the seeds, rounded down, with Yuen's (1974) interval."""
    ordered, cut = np.sort(values), len(values) // 4
    kept = ordered[cut : len(values) - cut]
    if len(kept) < FEWEST_SEEDS:
        return Estimate(float(kept.mean()), None, None)
    squares = len(values) * ordered.clip(kept[0], kept[-1]).var()
    return _student(kept.mean(), squares / (len(kept) * (len(kept) - 1)), len(kept) - 1)


def difference(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The first mean minus the second, with Welch's interval."""
    gap = float(np.mean(first) - np.mean(second))
    if min(len(first), len(second)) < FEWEST_SEEDS:
        return Estimate(gap, None, None)
    variances = [_variance_of_mean(first), _variance_of_mean(second)]
    spread = sum(each**2 / (len(sample) - 1) for each, sample in zip(variances, (first, second), strict=True))
    return _student(gap, sum(variances), sum(variances) ** 2 / spread if spread else 1)


def chance_of_beating(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """How often a seed of the first method scores above one of the second, with Newcombe's (2006) score interval.

    A tie counts as half.
    """
    value = float((np.sign(np.subtract.outer(first, second)).mean() + 1) / 2)
    if min(len(first), len(second)) < FEWEST_SEEDS:
        return Estimate(value, None, None)
    true, others = np.linspace(0, 1, 2001), (len(first) + len(second)) / 2 - 1
    variance = true * (1 - true) * (1 + others * ((1 - true) / (2 - true) + true / (1 + true)))
    plausible = true[(true - value) ** 2 <= stats.chi2.ppf(LEVEL, 1) * variance / (len(first) * len(second))]
    return Estimate(value, float(plausible[0]), float(plausible[-1]))


def correlation(first: Sequence[float], second: Sequence[float]) -> Estimate | None:
    """Pearson's, with Fisher's interval. None unless both vary, over four or more pairs."""
    if len(first) < 4 or min(np.ptp(first), np.ptp(second)) == 0:
        return None
    result = stats.pearsonr(first, second)
    return Estimate(float(result.statistic), *map(float, result.confidence_interval(LEVEL)))


def _variance_of_mean(values: Sequence[float]) -> float:
    return float(np.var(values, ddof=1)) / len(values)


def _student(value: float, variance: float, freedom: float) -> Estimate:
    reach = stats.t.ppf((1 + LEVEL) / 2, freedom) * math.sqrt(variance)
    return Estimate(float(value), float(value - reach), float(value + reach))
