"""What the commands do, as functions. `settings` are those of docs/settings.md; a mistake raises UsageError.

Slow imports wait until the settings have been checked.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from commgscan.errors import UsageError
from rllib_models.config.methods import METHODS, resolve
from rllib_models.errors import TrainingError
from rllib_models.storage import folders
from tuning.commands.resuming import require_out_to_resume, resumable
from tuning.search.plan import Plan

if TYPE_CHECKING:
    from rllib_models.networks.agents import Agents
    from tuning.reports.episodes import Episode

Folder = str | Path
USUAL_SEEDS = 5


def train(
    out: Folder | None = None,
    *,
    resume: bool = False,
    address: str | None = None,
    cpus: int | None = None,
    **settings: Any,
) -> Path:
    """Train one run, and return its folder."""
    given = _output(out, resume)
    checked = None if resume else resolve(settings)

    from rllib_models.runs import training
    from tuning.reports import terminal

    checked = checked or training.resumed_settings(cast(Path, given), settings)
    path = given or folders.unused_path(f"{checked.preset}-{checked.method}-seed{checked.seed}")
    terminal.warn_of(checked)
    with resumable("train", path, address), terminal.training_progress(checked.episodes) as watch:
        training.train(checked, path, resume, address, watch, cpus)
    return path


def trained_agents(run: Folder) -> tuple["Agents", int]:
    """A run's networks at its latest checkpoint, and the episodes that they have trained on."""
    path = Path(run).expanduser()
    folders.read_manifest(path, "run")

    from rllib_models.storage.run_folder import RunFolder

    return RunFolder(path).agents()


def evaluate(run: Folder, seed: int = 0) -> dict[str, Any]:
    """The metrics of a run's latest checkpoint, on scenes that `seed` picks."""
    agents, episodes = trained_agents(run)

    from rllib_models.analysis.evaluation import evaluate_agents

    return evaluate_agents(agents, episodes, seed)


def play(run: Folder, instruction: str, *, gif: Folder | None = None, seed: int = 0) -> "Episode":
    """One episode on a scene that matches an instruction."""
    agents, _ = trained_agents(run)

    from tuning.play.session import Session

    return Session(agents, seed, Path(gif) if gif else None).record(instruction)


def search(
    out: Folder | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    resume: bool = False,
    address: str | None = None,
    parallel: int | None = None,
    cpus: int | None = None,
    **settings: Any,
) -> Path:
    """Run a search, and return its folder. `options` are those of a settings file's [search] table."""
    given = _output(out, resume)
    plan = None if resume else Plan(settings, options or {})

    from tuning.reports import terminal
    from tuning.reports.search_report import write_search_files
    from tuning.search.search import resumed_plan, search

    plan = plan or resumed_plan(cast(Path, given), settings, options or {})
    path = given or folders.unused_path(f"search-{plan.base.preset}-{plan.base.method}")
    terminal.warn_of(plan.base)
    try:
        with resumable("tune", path, address), terminal.search_progress(plan) as watchers:
            search(plan, path, resume, address, parallel, *watchers, cpus=cpus)
    except (KeyboardInterrupt, TrainingError):
        write_search_files(path)
        raise
    write_search_files(path)
    return path


def compare(
    methods: Sequence[str] = (),
    out: Folder | None = None,
    *,
    seeds: int | None = None,
    address: str | None = None,
    parallel: int | None = None,
    cpus: int | None = None,
    **settings: Any,
) -> Path:
    """Train whichever runs of a comparison are missing, write its report, and return its folder."""
    given = _output(out)
    if "method" in settings:
        raise UsageError("The settings name a method, and they go to all methods. Remove that line.")
    names = [name for each in ([methods] if isinstance(methods, str) else methods) for name in each.split(",") if name]
    methods = [resolve({"method": name}).method for name in names]

    from tuning.reports import terminal
    from tuning.studies.study import COMPARISON, Arm, Study, run_study, shared_values

    old = Study(given).arms if given and (given / folders.MANIFEST).exists() else {}
    if not methods and not old:
        raise UsageError(f"Name the methods to compare, as in --methods intrinsic simple. Known: {', '.join(METHODS)}.")
    values = shared_values(given, COMPARISON, settings)
    seeds = seeds or max((arm.seeds for arm in old.values()), default=USUAL_SEEDS)
    arms = {method: Arm(resolve(values | {"method": method}), seeds) for method in [*old, *methods]}
    path = given or folders.unused_path(f"compare-{resolve(values).preset}")
    with resumable("compare", path, address), terminal.runs_progress() as watch:
        run_study(path, COMPARISON, arms, values, address, parallel, watch, cpus)
    report(path)
    return path


def report(folder: Folder) -> Path:
    """Write the report of a run, a search or a comparison, and return the page's path."""
    from tuning.reports.pages import write_report

    return write_report(Path(folder).expanduser())


def _output(out: Folder | None, resume: bool = False) -> Path | None:
    require_out_to_resume(out, resume)
    return Path(out).expanduser() if out else None
