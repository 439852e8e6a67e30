"""A whole search: explore on validation, rerun the best on fresh seeds, then vary each setting and test the winner."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.presets import RUN_SEED
from rllib_models.config.defaults import METHOD, METHOD_ON_PRESET, OWN, PRESET
from rllib_models.config.names import flattened, nested
from rllib_models.config.resolve import merged
from rllib_models.config.settings import Settings
from rllib_models.errors import TrainingError
from rllib_models.runs.start import started_ray
from rllib_models.storage import folders
from rllib_models.storage.borrowed import BORROWED, seen_share
from rllib_models.storage.run_folder import refuse_code_in_plan
from rllib_models.storage.settings_file import BEST_SETTINGS, write_settings_file
from tuning.search import responses
from tuning.search.exploration import OUTCOME_FILE, Exploration, Trial
from tuning.search.finalists import finalists_of, reruns_of
from tuning.search.lambdas import Point
from tuning.search.plan import Plan, trials_see_test
from tuning.search.scoring import evaluated_key, last_record, score_of
from tuning.trials.estimates import RATE, bounds_of, mean_interval
from tuning.trials.failures import is_lost
from tuning.trials.jobs import Campaign
from tuning.trials.ledger import Ledger
from tuning.trials.stages import run_stages

KIND = "search"


def resumed_plan(path: Path, values: Mapping[str, Any], options: Mapping[str, Any]) -> Plan:
    """The plan saved in a folder. Whatever the user gives again must agree with it."""
    manifest = folders.read_manifest(path, KIND)
    refuse_code_in_plan(path, manifest)
    saved = Plan(manifest["values"], manifest["options"], manifest["defaults"])
    options = (
        saved.saved()["options"] | dict(options) | {"ranges": merged(saved.search.ranges, options.get("ranges", {}))}
    )
    if str(values.get("withheld_seed")).strip().lower() == RUN_SEED:  # The saved plan has the number.
        values = {name: value for name, value in values.items() if name != "withheld_seed"}
    asked = Plan(merged(saved.values, values), options, saved.defaults)
    before, now = (plan.base.flat() | dict(plan.search) | {"ranges": plan.ranges} for plan in (saved, asked))
    for name in before | now:
        if before.get(name) != now.get(name):
            name = saved.base.short_name(name) if "." in name else name
            raise UsageError(f"{path} was started with other {name}, so it cannot resume with these. Use a new --out.")
    return saved


def search(
    plan: Plan,
    path: Path,
    resume: bool = False,
    address: str | None = None,
    parallel: int | None = None,
    watch_trials: Callable[[list[Trial]], None] = lambda trials: None,
    watch_runs: Callable[[str, int, int], None] = lambda stage, done, total: None,
    cpus: int | None = None,
) -> dict[str, Any]:
    """Run or finish a search, and return its outcome."""
    with folders.claimed(path, KIND, resume), ExitStack() as stack:
        if not resume:
            folders.write_manifest(path, KIND, **plan.saved())
        stack.enter_context(started_ray(path, address, plan.extremes(), new=not resume, learner_cpus=1, cpus=cpus))
        run_stages(_stages(plan, path, watch_trials, watch_runs), parallel, alike=True)
    return folders.read_json(path / OUTCOME_FILE)


def _stages(plan: Plan, path: Path, watch_trials: Callable, watch_runs: Callable) -> Iterator[Campaign | None]:
    exploration, ledger = Exploration(plan, path, watch_trials), Ledger(path)
    yield exploration.campaign()

    def runs(stage: str, points: Iterable[Point]) -> list[Settings]:
        found = [run for point in points for run in plan.runs(point, stage)]
        ledger.arms = dict.fromkeys(found, stage) | ledger.arms
        ledger.recognise(found)
        return found

    finalists = finalists_of(plan, list(exploration.trials.values()))
    scored = evaluated_key(plan.search.score)

    def complete(stage: str, runs: list[Settings], scores_only: Iterable[Settings] = ()) -> Iterator[Campaign | None]:
        yield ledger.backlog(runs, partial(watch_runs, stage), scored, set(scores_only))
        # A verdict from the other runs would rest on fewer seeds for some settings than for others.
        if lost := [result for run in dict.fromkeys(runs) if is_lost(result := ledger.results[run])]:
            raise TrainingError(f"{len(lost)} of the runs for the {stage} are missing. {lost[0]['error']}")

    yield from complete("finalists", runs("finalists", (each["point"] for each in finalists)))
    reruns = reruns_of(plan, ledger, finalists)
    best = reruns[0]["point"]
    _write_best(plan, best, path / BEST_SETTINGS)
    curves = responses.curves_of(plan, best) if plan.search.response_seeds else {}
    controls = responses.controls_of(plan, best, curves)
    varied = runs("responses", (point for curve in (curves | controls).values() for point in curve.values()))
    yield from complete("responses and test", [*runs("test", [best]), *varied], scores_only=varied)
    if plan.search.refine:
        found = _responses(plan, ledger, varied, responses=curves)["responses"]
        curves = {name: responses.refined(plan, name, curve, found[name]["good"]) for name, curve in curves.items()}
        varied += runs("responses", (point for curve in curves.values() for point in curve.values()))
        yield from complete("range ends", varied, scores_only=varied)
    outcome: dict[str, Any] = {
        "finalists": reruns,
        "winner": reruns[0],
        "test": _test(plan, ledger, best),
        "idle": plan.idle(best),
    }
    outcome |= {"score": plan.search.score} | _earlier_notes(path, best)
    folders.write_json(
        path / OUTCOME_FILE, outcome | _responses(plan, ledger, varied, responses=curves, controls=controls)
    )


def _earlier_notes(path: Path, best: Point) -> dict[str, Any]:
    """What the folder's outcome already says of this winner, and a search does not work out again."""
    earlier = folders.read_json(path / OUTCOME_FILE) if (path / OUTCOME_FILE).exists() else {}
    return {"notes": earlier["notes"]} if "notes" in earlier and earlier["winner"]["point"] == best else {}


def _responses(
    plan: Plan, ledger: Ledger, runs: list[Settings], **groups: dict[str, responses.Curve]
) -> dict[str, Any]:
    results = {run: ledger.results[run] for run in runs}
    ended = {run: score_of(last_record(each), plan.search.score) for run, each in results.items() if "curves" in each}
    scores = {run: score for run, score in ended.items() if score is not None}
    worst = min([0.0, *scores.values()])  # What a failed run or a null figure gets. It is never dropped.

    def scores_at(point: Point) -> list[float]:
        return [scores.get(run, worst) for run in plan.runs(point, "responses")]

    bounds = bounds_of(plan.search.score)
    return {"failed_responses": len(results) - len(scores)} | {
        group: {name: responses.response_of(curve, scores_at, bounds) for name, curve in curves.items()}
        for group, curves in groups.items()
    }


def _write_best(plan: Plan, point: dict[str, Any], file: Path) -> None:
    """It holds each value that the winner had, apart from its preset's world and what follows from the others."""
    best = {"preset": plan.base.preset, "method": plan.base.method} | merged(plan.values, point)
    best.pop("validation", None)  # It says how trials validate, and the winner is for the test.
    settings, layers = plan.explained(point)
    values, spelt = flattened(settings.model_dump(mode="json")), set(map(settings.full_name, best))
    for name, layer in layers.items():
        is_world = name in WorldConfig.model_fields and layer in (OWN, PRESET)
        if layer in (OWN, PRESET, METHOD, METHOD_ON_PRESET, BORROWED) and not (is_world or name in spelt):
            best[name] = values[name]
    notes = [f"{name} was not tuned: it has no effect here." for name in plan.idle(point)]
    write_settings_file(file, nested(best), notes)


def _test(plan: Plan, ledger: Ledger, point: dict[str, Any]) -> dict[str, Any] | None:
    results = [ledger.results[run] for run in plan.runs(point, "test")]
    # A failed run solves nothing, and is not dropped.
    scores = [result["evaluation"]["zero_shot_success"] if "evaluation" in result else 0.0 for result in results]
    failed = sum("evaluation" not in result for result in results)
    return (
        {
            "zero_shot_success": scores,
            "failed": failed,
            "seen_before": seen_share(plan.runs(point, "test")[0]),
            "tuned_on": trials_see_test(plan.values, plan.base),
            **mean_interval(scores, RATE)._asdict(),
        }
        if results
        else None
    )
