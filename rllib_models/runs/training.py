"""Trains one run into its folder, so that it can be stopped at any moment and resumed."""

import shlex
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from commgscan.errors import UsageError
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.analysis.logbook import Record
from rllib_models.config.checks import check_workers
from rllib_models.config.resolve import unchecked
from rllib_models.config.settings import Settings, restored
from rllib_models.errors import TrainingError
from rllib_models.runs.start import started_ray
from rllib_models.runtime.devices import require_device
from rllib_models.runtime.signals import STOP_SIGNALS, handled
from rllib_models.storage import folders, migrations
from rllib_models.storage.run_folder import CHANGEABLE_ON_RESUME, KIND, RunFolder, episodes_in
from rllib_models.storage.state import State, part

CHECKPOINT_SECONDS = 10

Watcher = Callable[[int, Record | None], None]


def resumed_settings(path: Path, values: Mapping[str, Any]) -> Settings:
    """A saved run's settings with a user's `values` on top, if those leave it the same run."""
    saved = RunFolder(path).settings()
    if trained_by := folders.read_manifest(path, KIND).get("trained_by"):
        raise UsageError(f"{path} was trained by {trained_by}. Resume it from that algorithm's own checkpoint.")
    settings = _with_changes(saved, values)
    for name in settings.differences(saved, CHANGEABLE_ON_RESUME):
        raise UsageError(
            f"{path} was trained with {saved.short_name(name)} = {saved.value(name)!r}, not {settings.value(name)!r}. "
            f"--resume can change only {', '.join(CHANGEABLE_ON_RESUME)}."
        )
    check_workers(settings)
    _refuse_ignored_edits(RunFolder(path).settings_file, saved, values)
    return settings


def _with_changes(saved: Settings, values: Mapping[str, Any]) -> Settings:
    """A run's settings, changed only where `values` differ from them: it is never checked or given defaults again."""
    changed, before = (unchecked(saved.model_dump(), each).flat() for each in (values, {}))
    return restored(saved.flat() | {name: value for name, value in changed.items() if before.get(name) != value})


def _refuse_ignored_edits(file: Path, saved: Settings, flags: Mapping[str, Any]) -> None:
    """Resuming reads the manifest, and then writes the settings file anew."""
    if not file.exists():
        return
    values = migrations.settings(folders.read_toml(file))
    try:
        edited = _with_changes(saved, values)
    except UsageError as error:
        raise UsageError(f"{file} was edited, and is no longer valid. Undo the edit.\n{error}") from None
    edits = []
    for name in edited.differences(saved, flags.keys() & CHANGEABLE_ON_RESUME):
        value = edited.value(name)
        remedy = f"A run cannot change that; start a new one with --config {file} and another --out"
        if name in CHANGEABLE_ON_RESUME:
            remedy = f"To apply it, add --{name.replace('_', '-')} {shlex.quote(str(value))}"
        edits.append(f"{saved.short_name(name)} = {value!r}, where the run has {saved.value(name)!r}. {remedy}.")
    if edits:
        raise UsageError("\n".join([f"{file} was edited, and --resume does not read it. Undo the edit, or:", *edits]))


def train(
    settings: Settings,
    path: Path,
    resume: bool = False,
    address: str | None = None,
    watch: Watcher | None = None,
    cpus: int | None = None,
    announce: Callable[[str], None] = lambda stage: None,
) -> dict[str, Any]:
    """Train to `settings.episodes` and return the evaluation.

    `watch` hears of each update's episodes and record, and `announce` of each wait before and after them.
    Ctrl-C and SIGTERM save a checkpoint and raise KeyboardInterrupt.
    """
    require_device(settings.device)
    run = RunFolder(path)
    with folders.claimed(path, KIND, resume):
        state = run.checkpoint() if run.checkpoint_file.exists() or run.records() else None
        if state and episodes_in(state) > settings.episodes:
            raise UsageError(f"{path} has already trained {episodes_in(state):,} episodes; --episodes cannot be fewer.")
        if not resume:
            folders.write_manifest(path, KIND, settings=settings.model_dump(mode="json"))
        try:
            announce("compiling the world, and starting Ray")
            with started_ray(path, address, [settings], new=not resume, cpus=cpus):
                announce("loading RLlib, and starting the workers" if settings.workers else "loading RLlib")
                _train_on_ray(settings, run, state, watch or (lambda episodes, record: None))
        except folders.WriteError:
            if not (resume or run.checkpoint_file.exists()):  # Nothing is saved, so the same command may try again.
                (path / folders.MANIFEST).unlink(missing_ok=True)
            raise
        announce("evaluating")
        evaluation = evaluate_agents(*run.agents())
        folders.write_json(run.evaluation_file, evaluation)
    return evaluation


def _train_on_ray(settings: Settings, run: RunFolder, state: State | None, watch: Watcher) -> None:
    # Imported late, so that a mistake in the settings or the folder is reported without waiting for them.
    from rllib_models.rllib.config import build_algorithm
    from rllib_models.storage.events import event_log

    with ExitStack() as stack:
        # A resumed run has what it took from other runs, whose folders may be gone.
        algorithm = build_algorithm(settings, state and part("agents", state))
        stack.callback(algorithm.stop)
        if state:
            try:
                algorithm.load_tensors(state)
            except (RuntimeError, LookupError, ValueError):
                raise run.foreign_checkpoint("its optimisers or buffers do not fit") from None
        run.write_checkpoint(algorithm.tensors(), settings)
        run.write_settings(settings)
        run.rewind_records(algorithm.episodes)
        run.evaluation_file.unlink(missing_ok=True)
        log_events = stack.enter_context(event_log(run.path / "tensorboard", algorithm.episodes))
        stop = stack.enter_context(_stop_requests())
        saved_at = time.monotonic()
        try:
            for record in algorithm.iterations():
                if record:
                    folders.append_line(run.metrics_file, record)
                    log_events(record)
                watch(algorithm.episodes, record)
                if stop.is_set():
                    break
                if time.monotonic() > saved_at + CHECKPOINT_SECONDS:
                    run.write_checkpoint(algorithm.tensors(), settings)
                    saved_at = time.monotonic()
        except TrainingError:
            run.write_checkpoint(algorithm.tensors(), settings)
            raise
        run.write_checkpoint(algorithm.tensors(), settings)
        if stop.is_set():
            raise KeyboardInterrupt


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn a first Ctrl-C or SIGTERM into a flag, so that no update is cut in half. A second one acts at once."""
    requested = threading.Event()

    def request(number: int, frame: Any) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    with handled(STOP_SIGNALS, request):
        yield requested
