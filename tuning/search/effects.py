"""In a search that 0.2.0 began, each λ's effect: the winner's score minus that at 0, on the finalists' seeds."""

from typing import Any

from tuning.search.plan import LAMBDA_RANGES, Plan, Point
from tuning.search.scoring import judge, last_record
from tuning.studies.estimates import difference
from tuning.trials.ledger import Ledger


def probes_of(plan: Plan, winner: Point) -> dict[str, tuple[Point, Point]]:
    """For each λ, a point with it and one without. One that the winner does not use is tried where it acts."""
    probes = {}
    # A search from release 0.1.0 had no such stage.
    for name in (name for name in LAMBDA_RANGES if name in plan.ranges and plan.defaults):
        point = winner | {name: winner[name] or getattr(plan.base, name) or plan.ranges[name].points(3)[-1]}
        if name in plan.idle(point):
            point |= {"coverage_to": "both", "lambda1": point.get("lambda1") or plan.base.lambda1}
        probes[name] = point, point | {name: 0.0}
    return probes


def measured_effects(plan: Plan, ledger: Ledger, probes: dict[str, tuple[Point, Point]]) -> dict[str, dict[str, Any]]:
    """Each λ's effect, with Welch's interval. A failed run scores 0."""

    def scores(point: Point) -> list[float]:
        results = ((run, ledger.results[run]) for run in plan.runs(point, "finalists"))
        return [
            judge([last_record(result)], run, plan.search.score).score if "curves" in result else 0.0
            for run, result in results
        ]

    return {
        name: {"at": used[name], **difference(scores(used), scores(unused))._asdict()}
        for name, (used, unused) in probes.items()
    }
