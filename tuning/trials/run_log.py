"""Where each of an experiment's runs is shown as it ends: TensorBoard's files, and any tracker."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rllib_models.config.settings import Settings
from rllib_models.storage import folders
from tuning.trials.trackers import Tracker, final

Record = Mapping[str, Any]

_NAME_LETTERS = 60


class RunLog:
    """A run's `key` tells it from the others of its arm and seed."""

    def __init__(self, path: Path, tracker: Tracker | None = None) -> None:
        self.path, self.tracker = path, tracker
        self._sent_file = path / f"sent-to-{tracker.name}.jsonl" if tracker else None
        lines = folders.read_lines(self._sent_file) if self._sent_file else []
        if self._sent_file and self._sent_file.exists():  # Its last line may be unfinished.
            folders.write_lines(self._sent_file, lines)
        self._sent = {line["run"] for line in lines}

    def add(self, arm: str, key: str, settings: Settings, records: Sequence[Record], evaluation: Record | None) -> None:
        """Write a run's curves for TensorBoard, and `send` it."""
        from rllib_models.storage.events import event_log

        name = re.sub(r"\W+", "-", arm).strip("-")[:_NAME_LETTERS] or "arm"
        with event_log(self.path / "tensorboard" / name / f"seed{settings.seed}-{key}", 0) as log:
            for record in records:
                log(record)
        self.send(arm, key, settings, records, evaluation)

    def send(
        self, arm: str, key: str, settings: Settings, records: Iterable[Record], evaluation: Record | None
    ) -> None:
        """Give a run to the tracker, unless that has it."""
        if not (self.tracker and self._sent_file) or key in self._sent:
            return
        with self.tracker.run(arm, settings) as log:
            for record in records:
                log(record, record["episodes"])
            if evaluation:
                log(final(evaluation), evaluation["episodes_trained"])
        if not self.tracker.has_failed:
            self._sent.add(key)
            folders.append_line(self._sent_file, {"run": key})
