"""Many episodes, stepped and observed together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.world import generator, rules, views


@dataclass
class World:
    """`episodes` is [episode] and `objects` is [episode, object]; see `state`. `rows` picks episodes by index."""

    config: WorldConfig
    episodes: np.ndarray
    objects: np.ndarray

    @classmethod
    def generate(cls, config: WorldConfig, concepts: np.ndarray, rng: np.random.Generator) -> Self:
        """One random solvable scene for each row of word indices in `concepts`."""
        return cls(config, *generator.generate(config, concepts, rng))

    def __len__(self) -> int:
        return len(self.episodes)

    def copy(self, rows: np.ndarray) -> Self:
        return type(self)(self.config, self.episodes.take(rows), self.objects.take(rows, axis=0))

    def restart(self, rows: np.ndarray, concepts: np.ndarray, rng: np.random.Generator) -> None:
        self.episodes[rows], self.objects[rows] = generator.generate(self.config, concepts, rng)

    def step(self, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Take one action in each of `rows` and return their statuses. The reward is 1 for SOLVED."""
        config = self.config
        if len(rows) != len(actions):
            raise UsageError(f"Give one action for each episode; got {len(actions)} for {len(rows)}.")
        return rules.step(self.episodes, self.objects, rows, actions, config.grid_size, config.max_steps, config.strict)

    def grid_view(self, rows: np.ndarray) -> np.ndarray:
        return views.grid_view(self.episodes, self.objects, rows, self.config.grid_size, self.config.reveal_target)

    def objects_view(self, rows: np.ndarray) -> np.ndarray:
        config = self.config
        return views.objects_view(
            self.episodes, self.objects, rows, config.grid_size, config.reveal_target, config.strict
        )
