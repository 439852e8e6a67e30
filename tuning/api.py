"""What the commands do, as functions. A mistake raises `UsageError`."""

# Slow imports wait until the settings have been checked.

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union, cast

from pydantic_core import to_jsonable_python

from commgscan.errors import UsageError, warn
from rllib_models.config.names import flattened
from rllib_models.config.paths import user_path
from rllib_models.errors import TrainingError
from rllib_models.learning.setup_warnings import warn_of, warnings_of
from rllib_models.storage import folders
from rllib_models.storage.borrowed import resolve
from tuning.paper.challenge import challenge_arms
from tuning.resuming import require_out_to_resume, resumable
from tuning.search.plan import Plan, with_usual_task
from tuning.studies.request import read_design, requested_arms, saved_arms
from tuning.trials.trackers import tracked_training, tracker_of

if TYPE_CHECKING:
    import pandas

    from rllib_models.learning.trainer import Trainer
    from rllib_models.networks.agents import Agents
    from tuning.reports.episodes import Episode

Folder = str | Path
Run = Union[Folder, "Agents", "Trainer"]

EXPORT_FORMATS = ("jsonl", "elcc")


def train(
    out: Folder | None = None,
    *,
    resume: bool = False,
    address: str | None = None,
    cpus: int | None = None,
    tracker: str | None = None,
    **settings: Any,
) -> Path:
    """Train one run, and return its folder. `tracker` is "mlflow" or "wandb"."""
    given = _output(out, resume)
    checked = None if resume else resolve(settings)

    from tuning.reports import terminal

    with terminal.waiting("loading PyTorch"):
        from rllib_models.runs import training

    checked = checked or training.resumed_settings(cast(Path, given), settings)
    path = given or folders.unused_path(f"{checked.preset}-{checked.method}-seed{checked.seed}")
    warn_of(checked, () if resume else flattened(settings))
    with (
        tracked_training(tracker_of(tracker, path), checked, path) as send,
        resumable("train", path, address),
        terminal.training_progress(checked.episodes) as (show, announce),
    ):

        def watch(episodes: int, record: dict[str, Any] | None) -> None:
            show(episodes, record)
            send(record)

        training.train(checked, path, resume, address, watch, cpus, announce)
    return path


def trained_agents(run: Run, channel_noise: float | None = None) -> tuple["Agents", int]:
    """A folder's networks at its latest checkpoint, or a `Trainer`'s, and the episodes that they have trained on."""
    if in_folder := isinstance(run, str | os.PathLike):
        folders.read_manifest(user_path(run), "run")

    from rllib_models.analysis.evaluation import with_noise
    from rllib_models.networks.agents import Agents
    from rllib_models.storage.run_folder import RunFolder

    agents = RunFolder(user_path(cast(Folder, run))).agents()[0] if in_folder else getattr(run, "agents", run)
    if not isinstance(agents, Agents):
        raise UsageError(f"Give a run's folder, a Trainer or its agents; got {type(run).__name__}.")
    return with_noise(agents, channel_noise), agents.episodes_trained


def evaluate(
    run: Run, seed: int = 0, *, episodes: int | None = None, channel_noise: float | None = None
) -> dict[str, Any]:
    """The metrics of a run's latest checkpoint, on so many scenes, which `seed` picks."""
    agents, trained = trained_agents(run, channel_noise)

    from rllib_models.analysis.evaluation import evaluate_agents

    return evaluate_agents(agents, trained, seed, episodes)


def export(
    run: Run,
    out: Folder,
    *,
    format: str = "jsonl",
    seed: int = 0,
    episodes: int | None = None,
    channel_noise: float | None = None,
) -> Path:
    """Write a new file with a JSON line for each greedy episode, half of them on withheld concepts.

    With the `format` "elcc", write a new folder with their messages as a corpus.
    """
    if (format := format.strip().lower()) not in EXPORT_FORMATS:
        raise UsageError(f"The format is {' or '.join(EXPORT_FORMATS)}; got {format!r}.")
    if (path := user_path(out)).exists():
        raise UsageError(f"{path} exists. Remove it, or choose another --out.")
    agents, _ = trained_agents(run, channel_noise)

    from rllib_models.analysis.corpus import write_corpus
    from rllib_models.analysis.transcripts import transcripts

    if format == "elcc":
        write_corpus(agents, path, episodes, seed)
        return path
    lines = list(transcripts(agents, episodes, seed))
    with folders.writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    folders.write_lines(path, lines)
    return path


def crossplay(
    runs: Sequence[Folder], *, seed: int = 0, episodes: int | None = None, channel_noise: float | None = None
) -> dict[str, Any]:
    """The success of every run's speaker with every run's listener. A comparison stands for all of its runs."""
    from rllib_models.analysis.crossplay import cross_play
    from tuning.studies.gathering import named_runs

    paths = [user_path(run) for run in ([runs] if isinstance(runs, str | Path) else runs)]
    return cross_play(named_runs(paths), episodes, seed, channel_noise)


def play(run: Run, instruction: str = "", *, gif: Folder | None = None, seed: int = 0) -> "Episode":
    """One episode on a scene that matches an instruction, with its actions and what each symbol stands for."""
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
    tracker: str | None = None,
    **settings: Any,
) -> Path:
    """Run a search, and return its folder. `options` are those of a settings file's [search] table."""
    given = _output(out, resume)
    plan = None if resume else Plan(with_usual_task(settings, options or {}), options or {})

    from tuning.reports import terminal
    from tuning.reports.search_report import write_search_files
    from tuning.search.search import resumed_plan, search

    plan = plan or resumed_plan(cast(Path, given), settings, options or {})
    path = given or folders.unused_path(f"search-{plan.base.preset}-{plan.base.method}")
    for text in plan.warnings():
        warn(text)
    sender = tracker_of(tracker, path)
    try:
        with resumable("tune", path, address), terminal.search_progress(plan) as watchers:
            search(plan, path, resume, address, parallel, *watchers, cpus=cpus, tracker=sender)
    except (KeyboardInterrupt, TrainingError):
        write_search_files(path)
        raise
    write_search_files(path)
    report(path)
    return path


def compare(
    methods: Sequence[str] = (),
    out: Folder | None = None,
    *,
    config: Folder | None = None,
    seeds: int | None = None,
    tune: int | None = None,
    parts: Sequence[str] | None = None,
    address: str | None = None,
    parallel: int | None = None,
    cpus: int | None = None,
    tracker: str | None = None,
    **settings: Any,
) -> Path:
    """Train whichever runs of a comparison are missing, write its report, and return its folder.

    `settings` override the file `config`, and can hold all that it can: `arms`, `sweep`, `search`, `threshold`,
    `crossplay`, `reference` and `challenge`. With `tune`, each arm first gets so many trials on validation.
    """
    given = _output(out)
    names = [name for each in ([methods] if isinstance(methods, str) else methods) for name in each.split(",") if name]
    methods = [resolve({"method": name}).method for name in names]
    design = read_design(
        _output(config), methods, settings | {name: each for name, each in (("seeds", seeds), ("tune", tune)) if each}
    )
    if design.arms and (design.challenge or any(arm.get("challenge") for arm in saved_arms(given))):
        arms, values = challenge_arms(design, parts, seeds), to_jsonable_python(design.values)
    else:
        arms, values = requested_arms(design, methods, given, seeds, parts)

    from tuning.reports import terminal
    from tuning.studies.running import run_study
    from tuning.studies.study import COMPARISON

    warned = {
        (arm.name or label, text): None for label, arm in arms.items() for text in warnings_of(arm.settings, arm.chosen)
    }
    for name, text in warned:
        warn(f"In arm {name!r}: {text}")
    path = given or folders.unused_path(f"compare-{next(iter(arms.values())).settings.preset}")
    options: dict[str, Any] = {"announce": terminal.say_runs, "tracker": tracker_of(tracker, path)}
    options |= design.model_dump(include={"threshold", "crossplay", "reference"})
    with resumable("compare", path, address), terminal.runs_progress() as watch:
        run_study(path, COMPARISON, arms, values, address, parallel, watch, cpus, **options)
    report(path)
    return path


def load(folder: Folder, curves: bool = False) -> "pandas.DataFrame":
    """A table with a row for each run of a folder: its arm, seed, settings and evaluation; or one for each log line."""
    from tuning.studies.loading import loaded

    return loaded(user_path(folder), curves)


def report(folder: Folder, *others: Folder, out: Folder | None = None, reference: str | None = None) -> Path:
    """Write the report of a run, a search or a comparison, or one of several folders, and return the page's path."""
    from tuning.report_contents import write_report

    return write_report(*(user_path(each) for each in (folder, *others)), out=_output(out), reference=reference)


def _output(out: Folder | None, resume: bool = False) -> Path | None:
    require_out_to_resume(out, resume)
    return user_path(out) if out else None
