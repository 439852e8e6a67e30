"""How searches that earlier releases began go on. `saved_plan` is the one place that asks a search's age."""

from collections.abc import Mapping
from typing import Any

from rllib_models.config.released import resolved_as_at_first
from rllib_models.config.settings import Settings
from tuning.search.plan import LAMBDA_RANGES, Plan, Point
from tuning.search.scoring import judge, last_record
from tuning.studies.estimates import difference
from tuning.trials.ledger import Ledger

# What such a search takes for the options that it did not save.
_UNSAVED_OPTIONS = {"score": "success", "response_seeds": 0, "trials": 12, "refine": False}


class FirstReleasePlan(Plan):
    """Release 0.1.0 saved no defaults, and searched λ2 without regard to where it acts."""

    def resolve(self, values: Mapping[str, Any]) -> Settings:
        """Checked settings, on that release's defaults."""
        return resolved_as_at_first(values)

    def settled(self, point: Mapping[str, Any]) -> Point:
        """The point as it is."""
        return dict(point)

    def _beside_lambda2(self, only_ranges: bool) -> dict[str, str]:
        return {}

    def _lambda2_can_act(self) -> bool:
        return True

    def _usual(self) -> Settings:
        return self.resolve({"preset": self.base.preset})


class SecondReleasePlan(Plan):
    """Release 0.2.0 measured each λ's effect as the winner's score minus that at 0."""

    def probes(self, winner: Point) -> dict[str, tuple[Point, Point]]:
        """For each λ, a point with it and one without. One that the winner does not use is tried where it acts."""
        probes = {}
        for name in (name for name in LAMBDA_RANGES if name in self.ranges):
            point = winner | {name: winner[name] or getattr(self.base, name) or self.ranges[name].points(3)[-1]}
            if name in self.idle(point):
                point |= {"coverage_to": "both", "lambda1": point.get("lambda1") or self.base.lambda1}
            probes[name] = point, point | {name: 0.0}
        return probes


def saved_plan(manifest: Mapping[str, Any]) -> Plan:
    """The plan in a search's manifest, as any release wrote it."""
    options, defaults = _UNSAVED_OPTIONS | manifest["options"], manifest.get("defaults", {})
    if options.get("grid") and "trials" not in manifest["options"]:
        del options["trials"]
    kind = Plan if "response_seeds" in manifest["options"] else SecondReleasePlan
    return (kind if defaults else FirstReleasePlan)(manifest["values"], options, defaults)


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
