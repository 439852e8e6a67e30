"""How the score responds to each setting alone: what the model says of its values, and the verdict on it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tuning.search import lambdas
from tuning.search.model import Observation, ScoreModel
from tuning.search.plan import MOST_SEEDS, Plan
from tuning.search.ranges import Interval, Point
from tuning.search.scoring import GOOD
from tuning.trials.estimates import FEWEST_SEEDS, Bounds, Estimate, bounds_of, gap_bounds, student_interval

Response = dict[str, Any]

MATTERS, NO_EFFECT, UNCLEAR = "matters", "no effect", "unclear"
FALL_THAT_MATTERS = 2 * GOOD  # A setting has no effect once a fall of this size is ruled out.
_LEAST_FALL = 1.5 * GOOD  # It matters only if its fall is estimated above this.
_STEPS = 3  # A curve is read at so many values from one of `response_points` to the next.
_PICKS = 2  # A curve's best and worst values are picked by the runs that compare them, so its fall counts as two.
_PASSES = 2


class Curve:
    """What a model says of one setting's values, with the others at a point."""

    def __init__(self, plan: Plan, model: ScoreModel, name: str, around: Point, settings: int = 1) -> None:
        """`settings` is how many are judged together."""
        self.name, self.model, self.settings = name, model, settings
        self.is_numeric = isinstance(plan.ranges[name], Interval)
        points = points_along(plan, name, around)
        self.values = [value for value, point in points.items() if self.is_numeric or plan.allows(point)]
        self.points = [_with_woken_at_best(plan, model, name, points[value], around) for value in self.values]
        self.prediction = model.predict(self.points)
        self.best = int(self.prediction.mean.argmax())
        self.gaps = self.prediction.mean[self.best] - self.prediction.mean
        self.gap_deviations = np.sqrt(self.prediction.gap_variances(self.best))
        self.worst = int(self.gaps.argmax())

    @cached_property
    def falls(self) -> list[Estimate]:
        """How far each value's score lies below the best."""
        pairs = zip(self.gaps, self.gap_deviations, strict=True)
        return [student_interval(gap, deviation**2, self.model.freedom) for gap, deviation in pairs]

    @cached_property
    def fall(self) -> Estimate:
        """That of the worst value. The intervals of all the settings hold together."""
        gap, deviation = self.gaps[self.worst], self.gap_deviations[self.worst]
        return student_interval(gap, deviation**2, self.model.freedom, among=_PICKS * self.settings)

    @property
    def greatest_fall(self) -> float:
        """The most that any value's interval allows. One that is little tried may hide more than the worst has."""
        return max(each.high or 0.0 for each in self.falls)

    @property
    def good(self) -> list[int]:
        """The places of the values that are not both far and clearly below the best."""
        return [at for at, fall in enumerate(self.falls) if fall.value <= GOOD or (fall.low or 0.0) <= 0]

    @property
    def verdict(self) -> str:
        """Whether the setting matters."""
        if (self.fall.low or 0.0) > 0 and self.fall.value > _LEAST_FALL:
            return MATTERS
        return NO_EFFECT if self.greatest_fall < FALL_THAT_MATTERS else UNCLEAR

    def preferred(self) -> list[int]:
        """The values' places, best first. Chance picks the highest of near ties, so the most central of them wins."""
        assured, good = self.prediction.mean - self.prediction.deviation, self.good
        is_near = assured >= assured.max() - GOOD / 2
        middle = (good[0] + good[-1]) / 2

        def rank(at: int) -> tuple[float, float]:
            return (abs(at - middle) if self.is_numeric and is_near[at] else math.inf), -assured[at]

        return sorted(range(len(self.values)), key=rank)


def points_along(plan: Plan, name: str, around: Point, first_tried: bool = False) -> dict[Any, Point]:
    """The point for each of a setting's values, where it acts: all that are read, or those that are tried first."""
    allowed, around = plan.ranges[name], lambdas.where_it_acts(plan.base, name, around)
    if isinstance(allowed, Interval):
        values = allowed.spread(plan.search.response_points)
        values = values if first_tried else [*allowed.between(values, _STEPS), around[name]]
        values = sorted({*values, *lambdas.off_values(name)} - {None})
    else:
        values = allowed.points(0)
    return {value: plan.settled(around | {name: value}) for value in values}


def varied_settings(plan: Plan, around: Point) -> list[str]:
    """The searched settings that have two values or more, and an effect at some of them."""
    names = []
    for name in plan.ranges:
        points = list(filter(plan.allows, points_along(plan, name, around, first_tried=True).values()))
        if len(points) > 1 and any(plan.reads(name, point) for point in points):
            names.append(name)
    return names


def varied_around(plan: Plan, name: str, point: Point) -> Point:
    """The point itself; or for a setting that is idle there, the defaults, so that all searches judge it alike."""
    return plan.usual if name in plan.idle(point) else point


def curves_through(plan: Plan, model: ScoreModel, point: Point) -> list[Curve]:
    """That of each setting that can be varied."""
    names = varied_settings(plan, point)
    return [Curve(plan, model, name, varied_around(plan, name, point), len(names)) for name in names]


def best_point(plan: Plan, model: ScoreModel, start: Point, names: Sequence[str] | None = None) -> Point:
    """Each setting at its preferred value, found by moving one at a time."""
    point = start
    for name in [*(varied_settings(plan, start) if names is None else names)] * _PASSES:
        if name not in plan.idle(point):
            curve = Curve(plan, model, name, point)
            point = next(filter(plan.allows, (curve.points[at] for at in curve.preferred())), point)
    return point


def response_of(plan: Plan, curve: Curve, winner: Point, runs: Sequence[Observation], judged: bool) -> Response:
    """A curve as a search's outcome holds it, with the scores of the runs that were made for it."""
    name, values, bounds = curve.name, curve.values, bounds_of(plan.search.score)
    pairs = zip(curve.prediction.mean, curve.prediction.deviation, strict=True)
    means = [_shown(plan, student_interval(mean, spread**2, curve.model.freedom), bounds) for mean, spread in pairs]
    own = [run for run in runs if run.varied == name and run.score is not None]
    response = {
        "label": lambdas.label(name, where=plan.idle(winner)),
        "others": {other: value for other, value in curve.points[curve.best].items() if other != name},
        "values": values,
        "mean": [each.value for each in means],
        "low": [each.low for each in means],
        "high": [each.high for each in means],
        "scores": [[run.score for run in own if run.point[name] == value] for value in values],
        "good": [values[curve.good[0]], values[curve.good[-1]]],
        "good_values": [values[at] for at in curve.good],
        "worst": values[curve.worst],
        "fall": _shown(plan, curve.fall, gap_bounds(bounds))._asdict(),
        "verdict": curve.verdict if judged else None,
    }
    if response["verdict"] == NO_EFFECT:
        response["greatest_fall"] = curve.greatest_fall
    if response["verdict"] == UNCLEAR:
        response["seeds_needed"] = _seeds_needed(plan, curve)
    return response


def _with_woken_at_best(plan: Plan, model: ScoreModel, name: str, point: Point, around: Point) -> Point:
    """A choice that brings another setting into play is judged with that one at its best."""
    woken = [each for each in plan.idle(around) if each != name and each not in plan.idle(point)]
    return point if isinstance(plan.ranges[name], Interval) else best_point(plan, model, point, woken)


def _shown(plan: Plan, estimate: Estimate, bounds: Bounds) -> Estimate:
    value = min(max(estimate.value, bounds[0]), bounds[1])
    if plan.search.response_seeds < FEWEST_SEEDS:
        return Estimate(value, None, None)
    return Estimate(value, min(estimate.low or 0.0, value), max(estimate.high or 0.0, value)).within(bounds)


def _seeds_needed(plan: Plan, curve: Curve) -> int:
    """An interval narrows with the root of the seeds, and must clear 0 or `FALL_THAT_MATTERS`, whichever is further."""
    fall, seeds = curve.fall.value, plan.search.response_seeds
    room = max(fall if fall > _LEAST_FALL else 0, FALL_THAT_MATTERS - fall)
    return min(MOST_SEEDS, max(2 * seeds, math.ceil(seeds * (((curve.fall.high or 0.0) - fall) / room) ** 2)))
