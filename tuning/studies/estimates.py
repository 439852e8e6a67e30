"""Statistics over seeds, with 95% percentile bootstrap intervals."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 10_000


class Estimate(NamedTuple):
    """The bounds are None when there are too few seeds to resample."""

    value: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        return self.text()

    def text(self, form: str = ".3f") -> str:
        """The value, and its interval in brackets."""
        return f"{self.value:{form}}" + ("" if self.low is None else f" [{self.low:{form}}, {self.high:{form}}]")


def mean_interval(values: Sequence[float]) -> Estimate:
    """The mean over seeds."""
    return _bootstrap(np.mean, values)


def interquartile_mean(values: Sequence[float]) -> Estimate:
    """The mean without the lowest and the highest quarter of the seeds, rounded down."""
    return _bootstrap(partial(stats.trim_mean, proportiontocut=0.25), values)


def difference(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The first mean minus the second."""
    return _bootstrap(lambda a, b, axis: a.mean(axis) - b.mean(axis), first, second)


def chance_of_beating(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """How often a seed of the first method scores above a seed of the second. A tie counts as half."""

    def chance(a: np.ndarray, b: np.ndarray, axis: int) -> np.ndarray:
        return (np.sign(a[..., :, None] - b[..., None, :]).mean((-2, -1)) + 1) / 2

    return _bootstrap(chance, first, second)


def correlation(first: Sequence[float], second: Sequence[float]) -> Estimate | None:
    """Pearson's, with Fisher's interval. None unless both vary, over four or more pairs."""
    if len(first) < 4 or min(np.ptp(first), np.ptp(second)) == 0:
        return None
    result = stats.pearsonr(first, second)
    return Estimate(float(result.statistic), *map(float, result.confidence_interval()))


def _bootstrap(statistic: Callable[..., Any], *samples: Sequence[float]) -> Estimate:
    arrays = [np.asarray(sample, dtype=float) for sample in samples]
    value = float(statistic(*arrays, axis=-1))
    if min(map(len, arrays)) < 2:
        return Estimate(value, None, None)
    # SciPy's default method gives NaN on tied seeds.
    result = stats.bootstrap(
        arrays, statistic, n_resamples=RESAMPLES, batch=1000, vectorized=True, method="percentile", rng=0
    )
    return Estimate(value, *map(float, result.confidence_interval))
