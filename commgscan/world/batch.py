"""Many episodes, stepped and observed together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.world import generator, rules, views
from commgscan.world.layout import layout_of


@dataclass
class World:
    """The arrays are those of `state.blank`. `rows` picks episodes by index."""

    config: WorldConfig
    episodes: np.ndarray
    objects: np.ndarray
    walls: np.ndarray

    def __post_init__(self) -> None:
        self._layout = layout_of(self.config)

    @classmethod
    def generate(cls, config: WorldConfig, concepts: np.ndarray, rng: np.random.Generator) -> Self:
        """One random solvable scene for each row of word indices in `concepts`."""
        return cls(config, *generator.generate(config, concepts, rng))

    def __len__(self) -> int:
        return len(self.episodes)

    def copy(self, rows: np.ndarray | None = None) -> Self:
        rows = np.arange(len(self)) if rows is None else rows
        return type(self)(self.config, *self._taken(rows))

    def restart(self, rows: np.ndarray, concepts: np.ndarray, rng: np.random.Generator) -> None:
        self.episodes[rows], self.objects[rows], self.walls[rows] = generator.generate(self.config, concepts, rng)

    def step(self, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Take one action in each of `rows` and return their statuses. The reward is 1 for SOLVED."""
        config = self.config
        if len(rows) != len(actions):
            raise UsageError(f"Give one action for each episode; got {len(actions)} for {len(rows)}.")
        state = (self.episodes, self.objects, self.walls)
        return rules.step(*state, rows, actions, config.grid_size, config.max_steps, config.strict)

    def view(self, rows: np.ndarray) -> np.ndarray:
        """What the listener sees, in the form that `config.observation` names."""
        config = self.config
        if config.observation == "pixels":
            from commgscan.world.pixels import pixel_view  # Pillow is only needed here.

            return pixel_view(*self._taken(rows), config.grid_size)
        shared = (self.episodes, self.objects, self.walls, rows, self._layout, config.grid_size, config.reveal_target)
        return views.grid_view(*shared) if config.observation == "grid" else views.objects_view(*shared, config.strict)

    def _taken(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.episodes.take(rows), self.objects.take(rows, axis=0), self.walls.take(rows, axis=0)
