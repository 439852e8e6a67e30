"""A whole search: explore on validation, rerun the best on fresh seeds, and only then test the winner."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from commgscan.errors import UsageError
from rllib_models.config.released import pinned
from rllib_models.config.tables import flattened, nested
from rllib_models.errors import TrainingError
from rllib_models.runs.start import started_ray
from rllib_models.storage import folders
from rllib_models.storage.run_folder import refuse_code_in_values
from rllib_models.storage.settings_file import BEST_SETTINGS, write_settings_file
from tuning.search.effects import measured_effects, probes_of
from tuning.search.exploration import OUTCOME_FILE, Exploration, Trial
from tuning.search.plan import Plan
from tuning.search.scoring import FAILED, judge, last_record
from tuning.studies.estimates import mean_interval
from tuning.trials.ledger import Ledger

KIND = "search"


def resumed_plan(path: Path, values: Mapping[str, Any], options: Mapping[str, Any]) -> Plan:
    """The plan saved in a folder. Whatever the user gives again must agree with it."""
    manifest = folders.read_manifest(path, KIND)
    refuse_code_in_values(path, manifest["values"], manifest["options"].get("ranges", {}), manifest.get("defaults", {}))
    saved = Plan(manifest["values"], manifest["options"], manifest.get("defaults", {}))
    ranges = saved.search.ranges | flattened(options.get("ranges", {}))
    asked = Plan(
        saved.values | flattened(values), manifest["options"] | dict(options) | {"ranges": ranges}, saved.defaults
    )
    before, now = (dict(plan.base) | dict(plan.search) | {"ranges": plan.ranges} for plan in (saved, asked))
    for name in before:
        if before[name] != now[name]:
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
            options = plan.search.model_dump(exclude_unset=True)
            folders.write_manifest(path, KIND, values=plan.values, options=options, defaults=plan.defaults)
        stack.enter_context(started_ray(path, address, plan.extremes(), new=not resume, learner_cpus=1, cpus=cpus))
        exploration = Exploration(plan, path, watch_trials)
        if exploration.waiting:
            exploration.run(parallel)
        ledger = Ledger(path)

        def complete(stage: str, points: list[dict[str, Any]], title: str = "") -> None:
            runs = [run for point in points for run in plan.runs(point, stage)]
            ledger.complete(runs, parallel, lambda done, total: watch_runs(title or stage, done, total))

        finalists = _finalists(list(exploration.trials.values()), plan.search.finalists)
        complete("finalists", [trial["point"] for trial in finalists])
        reruns = sorted((_rerun(plan, ledger, trial) for trial in finalists), key=lambda rerun: -rerun["objective"])
        winner = reruns[0]
        _write_best(plan, winner["point"], path / BEST_SETTINGS)
        probes = probes_of(plan, winner["point"])
        complete("finalists", [point for pair in probes.values() for point in pair], "effects")
        complete("test", [winner["point"]])
        outcome: dict[str, Any] = {"finalists": reruns, "winner": winner, "test": _test(plan, ledger, winner["point"])}
        outcome |= {"idle": plan.idle(winner["point"]), "effects": measured_effects(plan, ledger, probes)}
        folders.write_json(path / OUTCOME_FILE, outcome)
    return outcome


def _write_best(plan: Plan, point: dict[str, Any], file: Path) -> None:
    best = {"preset": plan.base.preset, "method": plan.base.method} | plan.values | point
    notes = [f"{name} was not tuned: it has no effect here." for name in plan.idle(point)]
    write_settings_file(file, nested(pinned(best, plan.resolve(best))), notes)


def _finalists(trials: list[Trial], count: int) -> list[Trial]:
    scored = [trial for trial in trials if trial["status"] in ("finished", "stopped")]
    if not scored:
        raise TrainingError(f"No trial finished. The first one's error:\n{trials[0]['error']}")
    scored.sort(key=lambda each: (each["collapsed"], each["status"] == "stopped", -each["objective"], each["number"]))
    return scored[:count]


def _rerun(plan: Plan, ledger: Ledger, trial: Trial) -> dict[str, Any]:
    runs = plan.runs(trial["point"], "finalists")
    results = [ledger.results[run] for run in runs]
    named = {key: trial[key] for key in ("number", "role", "point")}
    if failed := [result for result in results if result["status"] != "finished"]:
        return named | {"status": failed[0]["status"], "error": failed[0]["error"], "objective": FAILED}
    records = [last_record(result) for result in results]
    return named | {"status": "finished"} | judge(records, runs[0], plan.search.score)._asdict()


def _test(plan: Plan, ledger: Ledger, point: dict[str, Any]) -> dict[str, Any] | None:
    results = [ledger.results[run] for run in plan.runs(point, "test")]
    # A failed run solves nothing, and is not dropped.
    scores = [result["evaluation"]["zero_shot_success"] if "evaluation" in result else 0.0 for result in results]
    failed = sum("evaluation" not in result for result in results)
    return {"zero_shot_success": scores, "failed": failed, **mean_interval(scores)._asdict()} if results else None
