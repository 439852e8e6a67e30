"""Which settings are rerun on fresh seeds, and which of them wins. The model ranks them, since it has every run."""

from collections.abc import Sequence
from typing import Any

from rllib_models.errors import TrainingError
from tuning.search.exploration import Trial, ranked
from tuning.search.model import ScoreModel
from tuning.search.plan import Plan
from tuning.search.responses import best_point
from tuning.search.scoring import FAILED, GOOD, judge, last_record
from tuning.trials.ledger import Result

MODELS_OWN = "model"  # The role of a point that no trial had.


def scored_trials(trials: Sequence[Trial]) -> list[Trial]:
    """Those that have a score. A search with none cannot go on."""
    if not (scored := ranked(trials)):
        raise TrainingError(f"No trial finished. The first one's error:\n{trials[0]['error']}")
    return scored


def by_model(model: ScoreModel, trials: Sequence[Trial]) -> list[Trial]:
    """The best first. Whatever the model says, one that failed, collapsed or lacks its figure follows the others."""
    assured = model.assured([trial["point"] for trial in trials])
    keys = [(*_flaws(trial), -score) for trial, score in zip(trials, assured.tolist(), strict=True)]
    return [trials[at] for at in sorted(range(len(trials)), key=keys.__getitem__)]


def finalists_of(plan: Plan, model: ScoreModel, trials: Sequence[Trial]) -> list[Trial]:
    """The model's own best point, if the search may refine, and then the best trials."""
    best = by_model(model, trials)
    if plan.search.refine and plan.search.response_seeds and not any(_flaws(best[0])):
        point = best_point(plan, model, best[0]["point"])
        if all(point != trial["point"] for trial in best):
            best.insert(0, {"number": plan.trials, "role": MODELS_OWN, "point": point})
    return best[: plan.search.finalists]


def winner_first(model: ScoreModel, reruns: Sequence[Trial]) -> list[Trial]:
    """The model's own point lies amid the good values, so it wins unless another is expected to be well ahead."""
    best = by_model(model, reruns)
    means = model.predict([each["point"] for each in best]).mean
    for at, each in enumerate(best):
        if each["role"] == MODELS_OWN and _flaws(each) == _flaws(best[0]) and means[at] >= means[0] - GOOD / 2:
            return [best.pop(at), *best]
    return best


def rerun_of(plan: Plan, finalist: Trial, results: Sequence[Result]) -> dict[str, Any]:
    """A finalist's own figures, on the fresh seeds."""
    named = {key: finalist[key] for key in ("number", "role", "point")}
    if failed := [result for result in results if result["status"] != "finished"]:
        return named | {"status": failed[0]["status"], "error": failed[0]["error"], "objective": FAILED}
    settings = plan.runs(finalist["point"], "finalists")[0]
    return (
        named
        | {"status": "finished"}
        | judge(
            [last_record(each["curves"], settings.log_every) for each in results], settings, plan.search.score
        )._asdict()
    )


def _flaws(trial: Trial) -> tuple[bool, ...]:
    failed = trial["status"] not in ("finished", "stopped")
    return failed, bool(trial.get("collapsed")), trial.get("score") is None, trial["status"] == "stopped"
