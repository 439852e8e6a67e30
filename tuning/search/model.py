"""One smooth model of the score, with noise, fitted to all of a search's runs: a Gaussian process."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Hyperparameter, Kernel, Matern

from tuning.search.ranges import Point, Range
from tuning.search.scoring import GOOD
from tuning.trials.estimates import Estimate, student_interval

MOST_RUNS = 400  # A fit costs the cube of their number. Beyond it, the earliest runs are left out.

# The median of each scale's log-normal prior, and the deviation of its logarithm. Sizes are in deviations of all
# scores, and lengths in whole ranges.
_EFFECT, _LENGTH = (0.7, 1.0), (0.4, 0.4)
_INTERACTION, _SEED, _NOISE = (0.3, 1.0), (0.2, 1.0), (0.4, 1.5)
_SMALLEST, _LARGEST = 0.02, 20.0
_ANY_SEED = -1  # It stands for the mean over seeds, which has no luck and no noise.


class Observation(NamedTuple):
    """One run that was trained to its end. Its score is None if it failed, or lacks the figure."""

    point: Point
    seed: int
    score: float | None
    varied: str = ""  # The setting whose curve it was run for.


class Prediction(NamedTuple):
    """The model's belief about the scores at some points."""

    mean: np.ndarray
    covariance: np.ndarray

    @property
    def deviation(self) -> np.ndarray:
        """That of each point's score."""
        return np.sqrt(self.covariance.diagonal().clip(0))

    def gap_variances(self, reference: int) -> np.ndarray:
        """The variance of each point's difference from one of them."""
        own = self.covariance.diagonal()
        return (own + own[reference] - 2 * self.covariance[reference]).clip(0)


class _ScoreKernel(Kernel):
    """A curve for each setting, plus their interaction, plus each seed's luck, plus noise. The last column is the seed.

    `scales` has each setting's size of effect, then each one's length, then the sizes of the other three parts.
    """

    def __init__(self, columns: Sequence[slice], scales: np.ndarray, scales_bounds: np.ndarray) -> None:
        self.columns, self.scales, self.scales_bounds = columns, scales, scales_bounds

    @property
    def hyperparameter_scales(self) -> Hyperparameter:
        return Hyperparameter("scales", "numeric", self.scales_bounds, len(self.scales))

    def __call__(self, first: np.ndarray, second: np.ndarray | None = None, eval_gradient: bool = False) -> np.ndarray:
        (effects, lengths), (interaction, seed, noise) = self.scales[:-3].reshape(2, -1), self.scales[-3:]
        others = first if second is None else second
        curves = [
            Matern(length, nu=2.5)(first[:, own], others[:, own])
            for own, length in zip(self.columns, lengths, strict=True)
        ]
        total = 1 + np.tensordot(effects**2, curves, 1) + interaction**2 * np.prod(curves, axis=0)
        is_run = first[:, -1] != _ANY_SEED
        total += seed**2 * np.equal.outer(first[:, -1], others[:, -1]) * is_run[:, None]
        return total + np.diag(noise**2 * is_run) if second is None else total

    def diag(self, rows: np.ndarray) -> np.ndarray:
        return self(rows).diagonal()

    def is_stationary(self) -> bool:
        return False


class ScoreModel:
    """The mean score at any point of `axes`. A failed run is never dropped: it scores below all the others."""

    def __init__(
        self, axes: Mapping[str, Range], observations: Sequence[Observation], whole: Callable[[Point], Point]
    ) -> None:
        """`whole` gives a point a value on every axis, and the same one wherever a setting has no effect."""
        self.axes, self._whole, observations = axes, whole, observations[-MOST_RUNS:]
        self.worst = min([0.0, *(2 * each.score for each in observations if each.score is not None)])
        scores = np.array([self.worst if each.score is None else each.score for each in observations])
        self._centre, self._scale = scores.mean(), max(scores.std(), GOOD)
        rows = self._rows([each.point for each in observations], [each.seed for each in observations])
        self._process = self._fitted(rows, (scores - self._centre) / self._scale)
        noise = self._process.kernel_.scales[-1]
        self.noise = noise * self._scale
        # What is left to tell the noise by, once the fit has had its share of the runs.
        self.freedom = max(1.0, noise**2 * np.square(np.linalg.inv(self._process.L_)).sum())

    def predict(self, points: Sequence[Point], seeds: Sequence[int] | None = None) -> Prediction:
        """The mean scores over all seeds; or those of further runs on given seeds, with their noise."""
        rows = self._rows(points, seeds or [_ANY_SEED] * len(points))
        mean, covariance = self._process.predict(rows, return_cov=True)
        return Prediction(self._centre + self._scale * mean.reshape(-1), self._scale**2 * covariance)

    def assured(self, points: Sequence[Point]) -> np.ndarray:
        """The mean less a deviation, by which points are ranked: a lucky run or a gap in the runs cannot lead."""
        prediction = self.predict(points)
        return prediction.mean - prediction.deviation

    def mean_of(self, scores: Sequence[float]) -> Estimate:
        """That of a few runs outside the model, with an interval from the noise of all those within it."""
        luck = self._process.kernel_.scales[-2] * self._scale
        return student_interval(float(np.mean(scores)), (self.noise**2 + luck**2) / len(scores), self.freedom)

    def change(self, reference: Point, others: Sequence[Observation]) -> Estimate:
        """How much more than `reference` some runs score, whose settings the model does not cover."""
        expected = self.predict([reference] * len(others), [each.seed for each in others])
        scores = [self.worst if each.score is None else each.score for each in others]
        variance = expected.covariance.mean()
        return student_interval(float(np.mean(scores) - expected.mean.mean()), variance, self.freedom)

    def _rows(self, points: Sequence[Point], seeds: Sequence[int]) -> np.ndarray:
        seeds = [seed if seed == _ANY_SEED else seed % 2**32 for seed in seeds]  # So that a float tells them apart.
        return np.array(
            [
                [*(each for name, axis in self.axes.items() for each in axis.place(point[name])), seed]
                for point, seed in zip(map(self._whole, points), seeds, strict=True)
            ]
        )

    def _fitted(self, rows: np.ndarray, scores: np.ndarray) -> GaussianProcessRegressor:
        count, ends = len(self.axes), np.cumsum([len(axis.place(None)) for axis in self.axes.values()]).tolist()
        medians, deviations = np.transpose([*[_EFFECT] * count, *[_LENGTH] * count, _INTERACTION, _SEED, _NOISE])
        # However flat the runs look, a setting may have an effect that they have missed.
        lowest = np.array([*[max(_SMALLEST, GOOD / self._scale)] * count, *[_SMALLEST] * (count + 3)])
        bounds = np.column_stack([lowest, np.full(len(lowest), _LARGEST)])
        kernel = _ScoreKernel(list(map(slice, [0, *ends], ends)), np.maximum(medians, lowest), bounds)

        def most_probable(loss: Callable, start: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, float]:
            def with_prior(logs: np.ndarray) -> float:
                return loss(logs, eval_gradient=False) + np.square((logs - np.log(medians)) / deviations).sum() / 2

            found = minimize(with_prior, start, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-4})
            return found.x, found.fun

        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # A scale may rest on its bound.
            return GaussianProcessRegressor(kernel, optimizer=most_probable).fit(rows, scores)
