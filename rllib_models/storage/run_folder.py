"""A run's folder. It holds tensors, JSON and TOML only, and opens without Ray."""

from pathlib import Path
from typing import Any

import safetensors.torch
import tomli_w
from safetensors import SafetensorError

from commgscan.errors import UsageError
from rllib_models.config import plugins
from rllib_models.config.released import restored
from rllib_models.config.settings import Settings
from rllib_models.networks.agents import Agents
from rllib_models.storage import folders
from rllib_models.storage.state import State, part

KIND = "run"


class RunFolder:
    """Reads and writes the files of one run."""

    def __init__(self, path: Path | str, study: Path | None = None) -> None:
        """`study` is the folder that this one came in, if any."""
        self.path = Path(path)
        self._whole = study or self.path
        self.checkpoint_file = self.path / "checkpoint.safetensors"
        self.metrics_file = self.path / "metrics.jsonl"
        self.settings_file = self.path / "settings.toml"
        self.evaluation_file = self.path / "evaluation.json"

    def write_whole(
        self, settings: Settings, state: State, records: list, evaluation: Any, trained_by: str | None = None
    ) -> None:
        """Write a run that was trained elsewhere. The manifest comes last, so a folder that has one is complete."""
        with folders.writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            self.write_checkpoint(state)
            folders.write_lines(self.metrics_file, records)
            folders.write_json(self.evaluation_file, evaluation)
            self.write_settings(settings, trained_by)

    def write_settings(self, settings: Settings, trained_by: str | None = None) -> None:
        """Write the manifest, and the same settings as TOML. `trained_by` names an algorithm other than ours."""
        values = settings.model_dump(mode="json")
        folders.write_manifest(self.path, KIND, settings=values, **({"trained_by": trained_by} if trained_by else {}))
        folders.write_atomically(self.settings_file, tomli_w.dumps(values).encode())

    def settings(self) -> Settings:
        """The settings that the run was trained with."""
        return saved_settings(self._whole, folders.read_manifest(self.path, KIND).get("settings"))

    def write_checkpoint(self, state: State) -> None:
        """Replace the checkpoint, atomically."""
        folders.write_atomically(self.checkpoint_file, safetensors.torch.save(state))

    def checkpoint(self) -> State:
        """The latest saved state of the run's `Trainer`."""
        try:
            return safetensors.torch.load(self.checkpoint_file.read_bytes())
        except FileNotFoundError:
            raise UsageError(f"There is no checkpoint at {self.checkpoint_file}. Has the run started?") from None
        except (SafetensorError, OSError) as error:
            raise UsageError(
                f"The checkpoint {self.checkpoint_file} is cut off or damaged ({error}). Restore it from a copy."
            ) from None

    def agents(self) -> tuple[Agents, int]:
        """The latest saved agents, and how many episodes they have trained on."""
        agents, state = Agents.build(self.settings()), self.checkpoint()
        try:
            agents.load_state_dict(part("agents", state))
        except RuntimeError:
            raise UsageError(f"The checkpoint {self.checkpoint_file} belongs to a run with other settings.") from None
        return agents, episodes_in(state)

    def records(self) -> list[dict[str, Any]]:
        """The lines of the metrics file."""
        return folders.read_lines(self.metrics_file)

    def rewind_records(self, episodes: int) -> None:
        """Drop the lines after a checkpoint, which resuming writes again."""
        folders.write_lines(self.metrics_file, [record for record in self.records() if record["episodes"] <= episodes])


def saved_settings(folder: Path, values: Any) -> Settings:
    """Settings that `folder` holds. It may come from anyone, so it may not bring code of its own."""
    settings = restored(values)
    for name in settings.plugins:
        for source in plugins.sources(name, settings.plugin_folder):
            if source.is_relative_to(folder.resolve()):
                raise UsageError(f"{folder} would run its own {source}. If you trust it, move it out of that folder.")
    return settings


def episodes_in(state: State) -> int:
    """How many episodes a checkpoint has trained on."""
    return int(state["counters"][0])
