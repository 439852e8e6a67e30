"""How the score responds to each searched setting, with the others at the winner's values, on seeds of their own."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

from commgscan.errors import UsageError
from rllib_models.config.ignored import why_ignored
from tuning.search import lambdas
from tuning.search.lambdas import Point
from tuning.search.plan import Plan
from tuning.search.ranges import Interval
from tuning.search.scoring import GOOD
from tuning.trials.estimates import Bounds, Estimate, gap_bounds, mean_interval

Curve = dict[Any, Point]  # The point at which each value is tried.
Response = dict[str, Any]

PAID_TO = "rewards.influence.paid_to"
# The names of the controls: curves that change one further setting.
SPEAKER_ALONE, ENTROPY_HELD, LEAST_ENTROPY = "lambda3_to_speaker", "lambda1_entropy_held", "lambda1_least_entropy"


def curves_of(plan: Plan, winner: Point) -> dict[str, Curve]:
    """Each searched setting's values, where it acts. One that acts nowhere near the winner is left out."""
    curves = {}
    for name, allowed in plan.ranges.items():
        around = winner
        if name in plan.idle(winner):
            around = lambdas.where_lambda2_acts(plan.base, winner)
        values = allowed.points(plan.search.response_points)
        if isinstance(allowed, Interval):
            also = {around[name], 0.0 if name in lambdas.SWITCHES else None} - {None}
            values = sorted({*allowed.spread(plan.search.response_points), *also})
        curve = _valid(plan, {value: plan.settled(around | {name: value}) for value in values})
        acts = (not why_ignored(plan.resolve(point), name) for point in curve.values())
        if len(curve) > 1 and any(acts):
            curves[name] = curve
    return curves


def controls_of(plan: Plan, winner: Point, curves: Mapping[str, Curve]) -> dict[str, Curve]:
    """The curves that tell λ1 from the entropy bonus that follows it, and λ3's effect on the listener from the rest."""
    controls = {}
    weight, entropy = map(plan.resolve(winner).value, ("lambda1", "speaker_entropy"))
    if 0.0 in curves.get("lambda1", ()) and weight:
        off = curves["lambda1"][0.0]
        least = plan.resolve(off).value("speaker_entropy")
        if not plan.fixes("speaker_entropy") and least != entropy:
            controls[ENTROPY_HELD] = {0.0: off | {"speaker_entropy": entropy}}
            controls[LEAST_ENTROPY] = {weight: winner | {"speaker_entropy": least}}
    if "lambda3" in curves and not plan.fixes(PAID_TO):
        upper = list(curves["lambda3"].items())[-3:]
        controls[SPEAKER_ALONE] = _valid(plan, {value: point | {PAID_TO: "speaker"} for value, point in upper if value})
    return {name: curve for name, curve in controls.items() if curve}


def refined(plan: Plan, name: str, curve: Curve, good: Sequence[Any]) -> Curve:
    """A curve with a further value halfway from each end of its good range to the poor value beyond it."""
    allowed, values, more = plan.ranges[name], list(curve), {}
    for end, step in zip(good, (-1, 1), strict=True):
        beyond = values.index(end) + step
        if isinstance(allowed, Interval) and 0 <= beyond < len(values) and end in allowed and values[beyond] in allowed:
            halfway = allowed.rounded(allowed.centre([end, values[beyond]]), 2)
            more[halfway] = plan.settled(curve[end] | {name: halfway})
    return dict(sorted((_valid(plan, more) | curve).items())) if more else curve


def response_of(curve: Curve, scores_at: Callable[[Point], list[float]], bounds: Bounds) -> Response:
    """The scores of each value on the same seeds, their means with intervals, and the good range."""
    scores = [scores_at(point) for point in curve.values()]
    mean, low, high = map(list, zip(*(mean_interval(each, bounds) for each in scores), strict=True))
    good = [value for value, own in zip(curve, mean, strict=True) if own >= max(mean) - GOOD]
    return {
        "values": list(curve),
        "mean": mean,
        "low": low,
        "high": high,
        "good": [good[0], good[-1]],
        "scores": scores,
    }


def fall(better: Sequence[float], worse: Sequence[float], bounds: Bounds) -> Estimate:
    """The mean by which the score falls, seed by seed, with Student's interval."""
    return mean_interval([first - second for first, second in zip(better, worse, strict=True)]).within(
        gap_bounds(bounds)
    )


def best_of(response: Response) -> int:
    """The place of the value with the highest mean."""
    return max(range(len(response["values"])), key=lambda at: fmean(response["scores"][at]))


def _valid(plan: Plan, curve: Curve) -> Curve:
    kept = {}
    for value, point in curve.items():
        with suppress(UsageError):  # Values that are fine apart can clash.
            plan.runs(point, "trials")
            kept[value] = point
    return kept
