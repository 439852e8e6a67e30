"""Statistics over seeds, with 95% intervals that keep their level when seeds are few."""

import math
import re
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy import stats

from rllib_models.config.components.terms import RESERVED

LEVEL = 0.95
FEWEST_SEEDS = 3

Bounds = tuple[float, float]
RATE, SIGNED, POSITIVE, ANY = (0.0, 1.0), (-1.0, 1.0), (0.0, math.inf), (-math.inf, math.inf)
_NORMAL = NormalDist().inv_cdf((1 + LEVEL) / 2)
SCENES = 2048  # Of each seed's rate, unless a `Sample` says otherwise.


class Sample(list):
    """A figure for each seed, and how many distinct scenes lie behind them all."""

    def __init__(self, values: Iterable = (), scenes: int | None = None) -> None:
        super().__init__(values)
        self.scenes = scenes


class Estimate(NamedTuple):
    """The bounds are None when there are fewer than `FEWEST_SEEDS` seeds."""

    value: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        return self.text()

    def text(self, form: str = "z.3f") -> str:
        """The value, and its interval in brackets. One too narrow to show is rounded outwards."""
        if self.low is None or self.high is None:
            return f"{self.value:{form}}"
        if self.low == self.high:
            return f"{self.value:{form}} (every seed)"
        low, high = self.low, self.high
        if f"{low:{form}}" == f"{high:{form}}":
            scale = 10 ** int(form[-2])
            low, high = math.floor(low * scale) / scale, math.ceil(high * scale) / scale
        return f"{self.value:{form}} [{low:{form}}, {high:{form}}]"

    def within(self, bounds: Bounds) -> "Estimate":
        """Cut to its quantity's range. The truth lies there, so the interval holds it as often as before."""
        if self.low is None or self.high is None:
            return self
        return self._replace(
            low=max(self.low, min(bounds[0], self.value)), high=min(self.high, max(bounds[1], self.value))
        )


def bounds_of(key: str) -> Bounds:
    """The range of a figure of the log or of the evaluation. That of a user's own is not known."""
    if key not in RESERVED.split() or "return" in key:
        return ANY
    if key.startswith("topsim") or key in ("length_frequency_correlation", "mix"):
        return SIGNED
    return RATE if re.search("success|floor|area|share|by_task|dis$|agreement|independence", key) else POSITIVE


def student_interval(value: float, variance: float, freedom: float, among: int = 1) -> Estimate:
    """Student's interval. One `among` several is widened so that all of them hold together (Bonferroni)."""
    reach = stats.t.ppf(1 - (1 - LEVEL) / (2 * among), freedom) * math.sqrt(variance)
    return Estimate(float(value), float(value - reach), float(value + reach))


def mean_interval(values: Sequence[float], bounds: Bounds = ANY) -> Estimate:
    """The mean over seeds, with Student's interval."""
    if len(values) < FEWEST_SEEDS:
        return Estimate(float(np.mean(values)), None, None)
    return _bounded(
        student_interval(float(np.mean(values)), _variance_of_mean(values), len(values) - 1), bounds, _scenes(values)
    )


def interquartile_mean(values: Sequence[float], bounds: Bounds = ANY) -> Estimate:
    """The mean without the lowest and the highest quarter of the seeds, rounded down, with Yuen's (1974) interval."""
    ordered, cut = np.sort(values), len(values) // 4
    kept = ordered[cut : len(values) - cut]
    if len(kept) < FEWEST_SEEDS:
        return Estimate(float(kept.mean()), None, None)
    squares = len(values) * ordered.clip(kept[0], kept[-1]).var()
    estimate = student_interval(kept.mean(), squares / (len(kept) * (len(kept) - 1)), len(kept) - 1)
    return _bounded(estimate, bounds, min(_scenes(values), len(kept) * SCENES))


def difference(first: Sequence[float], second: Sequence[float], bounds: Bounds = ANY) -> Estimate:
    """The first mean minus the second, with Welch's interval. `bounds` are those of each."""
    gap = float(np.mean(first) - np.mean(second))
    if min(len(first), len(second)) < FEWEST_SEEDS:
        return Estimate(gap, None, None)
    variances = [_variance_of_mean(first), _variance_of_mean(second)]
    spread = sum(each**2 / (len(sample) - 1) for each, sample in zip(variances, (first, second), strict=True))
    return student_interval(gap, sum(variances), sum(variances) ** 2 / spread if spread else 1).within(
        gap_bounds(bounds)
    )


def paired_difference(first: Sequence[float], second: Sequence[float], bounds: Bounds = ANY) -> Estimate:
    """The mean of the differences on the same seeds, with Student's interval. `bounds` are those of each."""
    return mean_interval(np.subtract(first, second).tolist()).within(gap_bounds(bounds))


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


def gap_bounds(bounds: Bounds) -> Bounds:
    """The range of a difference between two figures."""
    return bounds[0] - bounds[1], bounds[1] - bounds[0]


def _scenes(values: Sequence[float]) -> int:
    return (values.scenes if isinstance(values, Sample) else None) or len(values) * SCENES


def _bounded(estimate: Estimate, bounds: Bounds, scenes: int) -> Estimate:
    value, low, high = estimate
    if bounds == RATE and low is not None and high is not None and 0 <= value <= 1:
        # Seeds that agree exactly still leave the luck of their scenes, which Wilson's interval measures.
        share = _NORMAL**2 / scenes
        centre, reach = value + share / 2, math.sqrt(share * (value * (1 - value) + share / 4))
        estimate = Estimate(value, min(low, (centre - reach) / (1 + share)), max(high, (centre + reach) / (1 + share)))
    return estimate.within(bounds)


def _variance_of_mean(values: Sequence[float]) -> float:
    return float(np.var(values, ddof=1)) / len(values)
