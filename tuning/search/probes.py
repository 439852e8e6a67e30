"""Where to run next to know each setting's curve: first across its range, then where the model is in doubt."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tuning.search.plan import Plan
from tuning.search.ranges import Interval, Point
from tuning.search.responses import Curve, points_along, varied_around, varied_settings
from tuning.search.scoring import GOOD

ROUNDS = 3
_SHARE_AT_ENDS, _SHARE_BETWEEN = 0.4, 0.2  # Of the seeds, in the first runs.
_DOUBT = 2  # Deviations within which a value may still be on either side of good.
_SUSPECTED, _SETTLED = 1.0, 4.0  # A fall of so many deviations is worth further runs; of so many, it needs none.


class Run(NamedTuple):
    """A point, which of a stage's seeds to train it on, and the setting whose curve it serves."""

    point: Point
    seed_index: int
    varied: str = ""


def runs_at_an_end(plan: Plan) -> int:
    """How many of the seeds an end of a range, a choice or a control has at first."""
    return math.ceil(_SHARE_AT_ENDS * plan.search.response_seeds)


def runs_in_a_round(plan: Plan) -> int:
    """The most that `further_runs` gives."""
    return max(2, round(0.3 * plan.search.response_seeds * len(plan.ranges)))


def expected_runs(plan: Plan) -> int:
    """About how many runs a whole search has, before any has said where the others will be."""
    search = plan.search
    runs = plan.trials * search.seeds + min(plan.trials, search.finalists) * search.finalist_seeds + search.test_seeds
    if not search.response_seeds:
        return runs
    runs += len(first_runs(plan, plan.base.saved_values(plan.ranges))) + 2 * runs_at_an_end(plan) * bool(plan.controls)
    return runs + (ROUNDS * runs_in_a_round(plan) if search.refine else 0)


def first_runs(plan: Plan, around: Point) -> list[Run]:
    """More at the ends of each range, where a fall is likeliest, than between them. The seeds take turns."""
    seeds, runs = plan.search.response_seeds, list[Run]()
    for name in varied_settings(plan, around):
        along = points_along(plan, name, varied_around(plan, name, around), first_tried=True)
        points = list(filter(plan.allows, along.values()))
        for point in points:
            is_between = isinstance(plan.ranges[name], Interval) and point not in (points[0], points[-1])
            count = math.ceil(_SHARE_BETWEEN * seeds) if is_between else runs_at_an_end(plan)
            runs += [Run(point, (len(runs) + index) % seeds, name) for index in range(count)]
    return runs


def further_runs(plan: Plan, curves: Sequence[Curve], earlier: Sequence[Run], is_last: bool) -> list[Run]:
    """One round: the falls that are suspected but not settled, then the values that may be on either side of good.

    The last round is only for a search that still has such a fall.
    """
    if not (suspected := [place for curve in curves for place in _suspected(curve)]) and is_last:
        return []
    doubtful = sorted((each for curve in curves for each in _doubtful(curve)), key=lambda each: -each[0])
    runs: list[Run] = []
    for curve, at in (*suspected, *(place for _, place in doubtful)):
        if len(runs) == runs_in_a_round(plan):
            break
        point = curve.points[at]
        if (index := _unused_seed(plan, point, [*earlier, *runs])) is not None and plan.allows(point):
            runs.append(Run(point, index, curve.name))
    return runs


def _suspected(curve: Curve) -> list[tuple[Curve, int]]:
    gap, deviation = curve.gaps[curve.worst], curve.gap_deviations[curve.worst]
    if _SUSPECTED * deviation < gap < _SETTLED * deviation:
        return [(curve, curve.worst), (curve, curve.best)]
    return []


def _doubtful(curve: Curve) -> Iterator[tuple[float, tuple[Curve, int]]]:
    """The most doubtful value of each stretch, since a run tells of its neighbours too."""
    doubt = _DOUBT * curve.gap_deviations - abs(curve.gaps - GOOD)
    while doubt[at := int(doubt.argmax())] > 0:
        yield doubt[at], (curve, at)
        doubt[slice(max(0, at - 1), at + 2) if curve.is_numeric else at] = 0


def _unused_seed(plan: Plan, point: Point, earlier: Sequence[Run]) -> int | None:
    uses, there = Counter(run.seed_index for run in earlier), {run.seed_index for run in earlier if run.point == point}
    return min(set(range(plan.search.response_seeds)) - there, key=lambda index: (uses[index], index), default=None)
