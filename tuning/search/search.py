"""A search's folder: begun or resumed, run through its stages, and given its outcome and its best settings."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from commgscan.errors import UsageError
from commgscan.presets import RUN_SEED
from rllib_models.config.defaults import METHOD, METHOD_ON_PRESET, OWN, PRESET
from rllib_models.config.labels import is_of_world
from rllib_models.config.names import flattened, nested
from rllib_models.config.resolve import merged
from rllib_models.runs.start import started_ray
from rllib_models.storage import folders
from rllib_models.storage.borrowed import BORROWED
from rllib_models.storage.run_folder import refuse_code_in_plan
from rllib_models.storage.settings_file import BEST_SETTINGS, write_settings_file
from tuning.search.exploration import OUTCOME_FILE, TRIALS_FILE, Trial
from tuning.search.plan import Plan
from tuning.trials.jobs import Campaign
from tuning.trials.ledger import Ledger
from tuning.trials.stages import run_stages
from tuning.trials.trackers import Tracker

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
    tracker: Tracker | None = None,
) -> dict[str, Any]:
    """Run or finish a search, and return its outcome."""
    with folders.claimed(path, KIND, resume), ExitStack() as stack:
        if not resume:
            folders.write_manifest(path, KIND, **plan.saved())
        if not _is_finished(path):
            stack.enter_context(started_ray(path, address, plan.extremes(), new=not resume, learner_cpus=1, cpus=cpus))
            run_stages(_stages(plan, path, watch_trials, watch_runs, tracker), parallel, alike=True)
        else:
            Ledger(path, tracker).send_earlier_runs()
    return folders.read_json(path / OUTCOME_FILE)


def _stages(
    plan: Plan, path: Path, watch_trials: Callable, watch_runs: Callable, tracker: Tracker | None
) -> Iterator[Campaign | None]:
    from tuning.search.stages import Stages  # Its model takes a second to import.

    outcome = yield from Stages(plan, path, watch_trials, watch_runs, tracker).steps()
    _write_best(plan, outcome["winner"]["point"], path / BEST_SETTINGS)
    folders.write_json(path / OUTCOME_FILE, outcome)


def _is_finished(path: Path) -> bool:
    """Whether it has an outcome, and nothing that crashed and is worth another try."""
    ended = [*folders.read_lines(path / TRIALS_FILE), *Ledger(path).results.values()]
    return (path / OUTCOME_FILE).exists() and all(each["status"] != "crashed" for each in ended)


def _write_best(plan: Plan, point: dict[str, Any], file: Path) -> None:
    """It holds each value that the winner had, apart from its preset's world and what follows from the others."""
    best = {"preset": plan.base.preset, "method": plan.base.method} | merged(plan.values, point)
    best.pop("validation", None)  # It says how trials validate, and the winner is for the test.
    settings, layers = plan.explained(point)
    values, spelt = flattened(settings.model_dump(mode="json")), set(map(settings.full_name, best))
    for name, layer in layers.items():
        is_world = is_of_world(name, settings.preset) and layer in (OWN, PRESET)
        if layer in (OWN, PRESET, METHOD, METHOD_ON_PRESET, BORROWED) and not (is_world or name in spelt):
            best[name] = values[name]
    notes = [f"{name} was not tuned: it has no effect here." for name in plan.idle(point)]
    write_settings_file(file, nested(best), notes)
