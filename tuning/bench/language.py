"""The figure that users wait for: the time until `intrinsic` has a working language on `strict-visual`."""

import math
import time
from statistics import median
from typing import Any

from rllib_models.learning.rollout.sampling import success
from rllib_models.learning.trainer import Trainer
from rllib_models.runtime.streams import stream
from rllib_models.storage.borrowed import resolve

THRESHOLD, _SCENES, _CHECKED_EVERY = 0.9, 512, 1024


def time_to_language(**values: Any) -> tuple[float, float]:
    """The CPU seconds of a run's updates, and its episodes, until greedy training success reaches the threshold."""
    trainer, seconds = Trainer.build(resolve({"preset": "strict-visual", "validation": True} | values)), 0.0
    agents, settings = trainer.agents, trainer.settings
    while trainer.episodes < settings.episodes:
        started, before = time.process_time(), trainer.episodes
        trainer.step()
        seconds += time.process_time() - started
        due = trainer.episodes // _CHECKED_EVERY > before // _CHECKED_EVERY
        if due and success(agents, agents.split.frequencies, _SCENES, stream(settings.seed, "log")) >= THRESHOLD:
            return seconds, trainer.episodes
    return math.inf, math.inf


def measure_language(repeats: int) -> dict[str, float | None]:
    """Medians over so many seeds. None if most never got there."""
    time_to_language(episodes=1)  # Compiles the world.
    seconds, episodes = map(median, zip(*(time_to_language(seed=seed) for seed in range(repeats)), strict=True))
    found = {"seconds_to_language": seconds, "episodes_to_language": episodes}
    return {name: value if math.isfinite(value) else None for name, value in found.items()}
