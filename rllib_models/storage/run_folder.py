"""A run's folder. It holds tensors, JSON and TOML only, and opens without Ray."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from commgscan.errors import UsageError
from rllib_models.config import plugins
from rllib_models.config.defaults import FOR
from rllib_models.config.missing import without_missing_plugins
from rllib_models.config.names import flattened, names_component
from rllib_models.config.paths import user_path
from rllib_models.config.settings import Settings, restored
from rllib_models.networks.agents import Agents, owner_of
from rllib_models.storage import checkpoints, folders
from rllib_models.storage.settings_file import RUN_SETTINGS, write_settings_file
from rllib_models.storage.state import State, load_agents_state, nested, part

KIND = "run"
# These say how long and where a run trains, not what it learns.
CHANGEABLE_ON_RESUME = (
    "episodes",
    "workers",
    "parallelism",
    "worker_resource",
    "worker_patience",
    "device",
    "threads",
    "log_every",
)


class RunFolder:
    """Reads and writes the files of one run."""

    def __init__(self, path: Path | str, study: Path | None = None) -> None:
        """`study` is the folder that this one came in, if any."""
        self.path = Path(path)
        self._whole = study or self.path
        self.checkpoint_file = self.path / "checkpoint.safetensors"
        self.metrics_file = self.path / "metrics.jsonl"
        self.settings_file = self.path / RUN_SETTINGS
        self.evaluation_file = self.path / "evaluation.json"

    def write_whole(
        self,
        settings: Settings,
        state: State,
        records: list,
        evaluation: Any,
        trained_by: str | None = None,
        shared: checkpoints.Shared | None = None,
    ) -> None:
        """Write a run that was trained elsewhere. The manifest comes last, so a folder that has one is complete."""
        with folders.writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        try:
            checkpoints.write(self.checkpoint_file, state, settings.model_dump(mode="json"), shared)
            folders.write_lines(self.metrics_file, records)
            folders.write_json(self.evaluation_file, evaluation)
            self.write_settings(settings, trained_by)
        except folders.WriteError:
            if not (self.path / folders.MANIFEST).exists():  # Part of a run would block the next try.
                for file in (self.checkpoint_file, self.metrics_file, self.evaluation_file, self.settings_file):
                    file.unlink(missing_ok=True)
            raise

    def write_settings(self, settings: Settings, trained_by: str | None = None) -> None:
        """Write the manifest, and the same settings as TOML. `trained_by` names an algorithm other than ours."""
        values = settings.model_dump(mode="json")
        write_settings_file(self.settings_file, values)
        folders.write_manifest(self.path, KIND, settings=values, **({"trained_by": trained_by} if trained_by else {}))

    def settings(self) -> Settings:
        """The settings that the run was trained with."""
        return saved_settings(self._whole, folders.read_manifest(self.path, KIND).get("settings"))

    def write_checkpoint(self, state: State, settings: Settings | None = None) -> None:
        """Replace the checkpoint, atomically. It is tied to `settings`, or else to the manifest's."""
        checkpoints.write(self.checkpoint_file, state, (settings or self.settings()).model_dump(mode="json"))

    def checkpoint(self) -> State:
        """The latest saved state of the run's `Trainer`."""
        return self._opened(for_training=True)[1]

    def agents(self) -> tuple[Agents, int]:
        """The latest saved agents, and their episodes of training. What only that needed may be out of reach."""
        agents, state = self._opened(for_training=False)
        return agents, episodes_in(state)

    def _opened(self, for_training: bool) -> tuple[Agents, State]:
        settings = self.settings()
        state, sealed = checkpoints.read(self.checkpoint_file)
        # Plug-ins may have moved since.
        if sealed and (names := settings.differences(restored(sealed), (*CHANGEABLE_ON_RESUME, "plugin_folder"))):
            theirs, ours = restored(sealed).value(names[0]), settings.value(names[0])
            raise self.foreign_checkpoint(f"it has {settings.short_name(names[0])} = {theirs!r}, not {ours!r}")
        usable = settings if for_training else without_missing_plugins(settings)
        agents = Agents.build(usable)
        if usable is not settings:
            state = _state_for(agents, state, settings)
        try:
            load_agents_state(agents, state)
            agents.episodes_trained = episodes_in(state)
        except (RuntimeError, LookupError):
            raise self.foreign_checkpoint("its tensors do not fit") from None
        # With no seal, a finished run's evaluation still knows the weights.
        finished = not sealed and self.evaluation_file.exists()
        if finished and folders.read_json(self.evaluation_file)["weights_sha256"] != agents.weights_sha256():
            raise UsageError(
                f"The checkpoint {self.checkpoint_file} is damaged or another run's: its weights are not those that "
                f"{self.evaluation_file.name} scored. Restore it from a copy, or remove that file if you changed them."
            )
        return agents, state

    def foreign_checkpoint(self, reason: str) -> UsageError:
        """The error for a checkpoint that is not this run's."""
        return UsageError(
            f"The checkpoint {self.checkpoint_file} belongs to a run with other settings: {reason}. "
            f"Restore this run's own checkpoint and {folders.MANIFEST}."
        )

    def records(self) -> list[dict[str, Any]]:
        """The lines of the metrics file."""
        return folders.read_lines(self.metrics_file)

    def rewind_records(self, episodes: int) -> None:
        """Drop the lines after a checkpoint, which resuming writes again."""
        folders.write_lines(self.metrics_file, [record for record in self.records() if record["episodes"] <= episodes])


def _state_for(agents: Agents, state: State, saved: Settings) -> State:
    """A checkpoint for agents that lack some of its parts, and have fresh stand-ins for others."""
    replaced = {"critic": "algorithm", "discriminator": "discriminator"}
    fresh = {owner for owner, role in replaced.items() if getattr(saved, role) != getattr(agents.settings, role)}
    own, stored = agents.state_dict(), part("agents", state)
    tensors = {name: each if owner_of(name) in fresh else stored.get(name) for name, each in own.items()}
    others = {name: each for name, each in state.items() if not name.startswith("agents.")}
    return others | nested("agents", {name: each for name, each in tensors.items() if each is not None})


def saved_settings(folder: Path, values: Any) -> Settings:
    """Settings that `folder` holds. It may come from anyone, so it may not bring code of its own."""
    settings = restored(values)
    refuse_own_code(folder, settings.plugins, settings.plugin_folder)
    return settings


def refuse_own_code(folder: Path, paths: Iterable[str], plugin_folder: str) -> None:
    """Refuse a folder that holds the module of a plug-in that it names."""
    for source in (source for path in paths for source in plugins.sources(path, plugin_folder)):
        if source.is_relative_to(folder.resolve()):
            raise UsageError(f"{folder} would run its own {source}. If you trust it, move it out of that folder.")


def refuse_code_in_values(folder: Path, *tables: Mapping[str, Any]) -> None:
    """The same for values and ranges that are yet to be resolved, which imports the components that they name."""
    named = [value for table in tables for name, value in flattened(table).items() if names_component(name)]
    listed = (each for value in named for each in (value if isinstance(value, list) else str(value).split(",")))
    paths = [path for each in listed if plugins.is_import_path(path := str(each).strip())]
    for plugin_folder in {str(table.get("plugin_folder") or "") for table in tables}:
        refuse_own_code(folder, paths, str(user_path(plugin_folder)))


def refuse_code_in_plan(folder: Path, saved: Mapping[str, Any]) -> None:
    """The same for a search's saved values, ranges and defaults."""
    layers = saved["defaults"]["layers"].values()
    for_components = (table for layer in layers for role in layer.get(FOR, {}).values() for table in role.values())
    refuse_code_in_values(folder, saved["values"], saved["options"].get("ranges", {}), *layers, *for_components)


def episodes_in(state: State) -> int:
    """How many episodes a checkpoint has trained on."""
    return int(state["counters"][0])
