"""A run's folder. It holds tensors, JSON and TOML only, and opens without Ray."""

from pathlib import Path
from typing import Any

import safetensors.torch
import tomli_w
from safetensors import SafetensorError

from commgscan.errors import UsageError, validated
from rllib_models import plugins
from rllib_models.learning.state import State, part
from rllib_models.networks.agents import Agents
from rllib_models.runs import folders
from rllib_models.settings import Settings

KIND = "run"


class RunFolder:
    def __init__(self, path: Path | str, study: Path | None = None) -> None:
        """`study` is the folder that this one came in, if any."""
        self.path = Path(path)
        self._whole = study or self.path
        self.checkpoint_file = self.path / "checkpoint.safetensors"
        self.metrics_file = self.path / "metrics.jsonl"
        self.settings_file = self.path / "settings.toml"
        self.evaluation_file = self.path / "evaluation.json"

    def write_settings(self, settings: Settings) -> None:
        values = settings.model_dump(mode="json")
        folders.write_manifest(self.path, KIND, settings=values)
        folders.write_atomically(self.settings_file, tomli_w.dumps(values).encode())

    def settings(self) -> Settings:
        return saved_settings(self._whole, folders.read_manifest(self.path, KIND).get("settings"))

    def write_checkpoint(self, state: State) -> None:
        folders.write_atomically(self.checkpoint_file, safetensors.torch.save(state))

    def checkpoint(self) -> State:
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
        return folders.read_lines(self.metrics_file)

    def rewind_records(self, episodes: int) -> None:
        """Drop the lines after a checkpoint, which resuming writes again."""
        folders.write_lines(self.metrics_file, [record for record in self.records() if record["episodes"] <= episodes])


def saved_settings(folder: Path, values: Any) -> Settings:
    """Settings that `folder` holds. It may come from anyone, so it may not bring code of its own."""
    settings = validated(Settings, values)
    for name in settings.plugins:
        for source in plugins.sources(name, settings.plugin_folder):
            if source.is_relative_to(folder.resolve()):
                raise UsageError(f"{folder} would run its own {source}. If you trust it, move it out of that folder.")
    return settings


def episodes_in(state: State) -> int:
    return int(state["counters"][0])
