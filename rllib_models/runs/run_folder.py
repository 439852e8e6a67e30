"""A run's folder. It holds tensors, JSON and TOML only, and opens without Ray."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import tomli_w
from safetensors import SafetensorError

from commgscan.errors import UsageError, validated
from rllib_models.learning.state import State, part
from rllib_models.networks.agents import Agents
from rllib_models.runs import folders
from rllib_models.settings import Settings

KIND = "run"


class RunFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.checkpoint_file = self.path / "checkpoint.safetensors"
        self.metrics_file = self.path / "metrics.jsonl"
        self.settings_file = self.path / "settings.toml"
        self.evaluation_file = self.path / "evaluation.json"

    def write_settings(self, settings: Settings) -> None:
        values = settings.model_dump(mode="json")
        folders.write_manifest(self.path, KIND, settings=values)
        folders.write_atomically(self.settings_file, tomli_w.dumps(values).encode())

    def settings(self) -> Settings:
        return validated(Settings, folders.read_manifest(self.path, KIND).get("settings"))

    def discard_if_untrained(self) -> None:
        """Leave the folder free for another try, after a start that failed."""
        if not self.checkpoint_file.exists():
            self.settings_file.unlink(missing_ok=True)
            (self.path / folders.MANIFEST).unlink(missing_ok=True)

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
        """The lines of the metrics file, without one that a killed process left unfinished."""
        lines = self.metrics_file.read_bytes().split(b"\n")[:-1] if self.metrics_file.exists() else []
        try:
            return [json.loads(line) for line in lines]
        except ValueError as error:
            raise UsageError(f"{self.metrics_file} is damaged: {error}. Remove the broken line.") from None

    def append_record(self, record: dict[str, Any]) -> None:
        with self.metrics_file.open("ab") as file:
            file.write(_line(record))

    def rewind_records(self, episodes: int) -> None:
        """Drop the lines after a checkpoint, which resuming writes again."""
        kept = [record for record in self.records() if record["episodes"] <= episodes]
        folders.write_atomically(self.metrics_file, b"".join(map(_line, kept)))


def episodes_in(state: State) -> int:
    return int(state["counters"][0])


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"
