"""MLflow and Weights & Biases, through their own libraries. Neither is imported unless a user names it."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from commgscan.errors import UsageError, nearest, warn
from rllib_models.config.names import flattened
from rllib_models.config.settings import Settings
from rllib_models.storage import folders

Figures = Mapping[str, Any]
Log = Callable[[Figures, int], None]  # Figures, and the episodes that had been trained.

FINAL = "final/"  # Before the name of each figure of a run's evaluation.
_AT_ONCE = 100  # MLflow's limit on the parameters of one request.


class Tracker:
    """Sends the runs of one folder. A subclass writes `connect` and `opened`."""

    name = ""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.has_failed = False
        try:
            self.connect()
        except Exception as error:  # Each library has many of its own.
            raise UsageError(f"Cannot reach {self.name}: {error}") from None

    def connect(self) -> None:
        """Fail now, before any training, if runs could not be sent."""
        raise NotImplementedError

    def opened(self, arm: str, seed: int, values: Figures) -> AbstractContextManager[Log]:
        """A new run with these settings."""
        raise NotImplementedError

    @contextmanager
    def run(self, arm: str, settings: Settings) -> Iterator[Log]:
        """The function that logs a run's numbers. A tracker that fails warns once, and never stops the training."""
        opened = self.opened(arm, settings.seed, flattened(settings.model_dump(mode="json")))
        log = self._guarded(opened.__enter__)

        def log_numbers(figures: Figures, episodes: int) -> None:
            numbers = {name: each for name, each in figures.items() if type(each) in (int, float)}
            self._guarded(log, numbers, episodes)

        try:
            yield log_numbers
        except BaseException as error:
            self._guarded(opened.__exit__, type(error), error, error.__traceback__)
            raise
        self._guarded(opened.__exit__, None, None, None)

    def _guarded(self, function: Callable, *arguments: Any) -> Any:
        try:
            return None if self.has_failed else function(*arguments)
        except Exception as error:
            self.has_failed = True
            warn(f"Nothing more is sent to {self.name}, which failed: {error}. Every run is still in {self.folder}.")


class Mlflow(Tracker):
    """An experiment for each folder, in the store that MLFLOW_TRACKING_URI names."""

    name = "mlflow"

    def connect(self) -> None:
        """Find or make the experiment."""
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # The user asked for their own store alone.
        from mlflow import MlflowClient

        self.client, name = MlflowClient(), os.environ.get("MLFLOW_EXPERIMENT_NAME") or self.folder.name
        known = self.client.get_experiment_by_name(name)
        self.experiment = known.experiment_id if known else self.client.create_experiment(name)

    @contextmanager
    def opened(self, arm: str, seed: int, values: Figures) -> Iterator[Log]:
        """Its arm is a tag."""
        from mlflow.entities import Metric, Param

        run = self.client.create_run(self.experiment, tags={"arm": arm}, run_name=f"{arm}, seed {seed}").info.run_id
        parameters = (Param(name, str(value)) for name, value in values.items())
        while batch := list(islice(parameters, _AT_ONCE)):
            self.client.log_batch(run, params=batch)

        def log(figures: Figures, episodes: int) -> None:
            now = round(1000 * time.time())
            self.client.log_batch(run, [Metric(name, value, now, episodes) for name, value in figures.items()])

        status = "KILLED"
        try:
            yield log
            status = "FINISHED"
        finally:
            self.client.set_terminated(run, status)


class Wandb(Tracker):
    """A project for each folder, unless WANDB_PROJECT names one."""

    name = "wandb"

    def connect(self) -> None:
        """Log in, unless WANDB_MODE says offline."""
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        if wandb.setup().settings.mode == "online":
            wandb.login(verify=True)

    @contextmanager
    def opened(self, arm: str, seed: int, values: Figures) -> Iterator[Log]:
        """Its arm is its group."""
        import wandb

        # The run was trained in another process, so this one's output and load would say nothing of it.
        settings = wandb.Settings(console="off", silent=True, x_disable_stats=True, x_disable_meta=True)
        project = os.environ.get("WANDB_PROJECT") or "".join(each for each in self.folder.name if each not in "\\#?%:")
        names: dict[str, Any] = {"project": project, "group": arm, "name": f"{arm}, seed {seed}"}
        with wandb.init(**names, config=dict(values), settings=settings, reinit="create_new") as run:
            yield lambda figures, episodes: run.log(dict(figures), step=episodes, commit=False)


TRACKERS = {kind.name: kind for kind in (Mlflow, Wandb)}


def tracker_of(name: str | None, folder: Path) -> Tracker | None:
    """The one that a user named, if any."""
    if not name:
        return None
    if (name := name.strip().lower()) not in TRACKERS:
        raise UsageError(f"Unknown tracker {name!r}. {nearest(name, TRACKERS, 'tracker')}")
    if not find_spec(name):
        raise UsageError(f"{name} is not installed. Run pip install 'commgscan[{name}]'.")
    return TRACKERS[name](folder)


@contextmanager
def tracked_training(tracker: Tracker | None, settings: Settings, path: Path) -> Iterator[Callable[[Any], None]]:
    """The function that sends each new line of a run in `path`. Its evaluation follows, once it has finished."""
    if not tracker:
        yield lambda record: None
        return

    from rllib_models.storage.run_folder import RunFolder  # Imports torch.

    with ExitStack() as stack:
        run, log = RunFolder(path), None

        def started() -> Log:
            """Only once the run is under way, so that a refused one leaves nothing. A resumed one is sent whole."""
            opened = stack.enter_context(tracker.run(settings.method, settings))
            for record in run.records():
                opened(record, record["episodes"])
            return opened

        def send(record: Figures | None) -> None:
            nonlocal log
            if not log:
                log = started()
            elif record:
                log(record, record["episodes"])

        yield send
        (log or started())(final(folders.read_json(run.evaluation_file)), settings.episodes)


def final(evaluation: Figures) -> Figures:
    """An evaluation's figures, under names that no curve has."""
    return {FINAL + name: value for name, value in evaluation.items()}
