"""Many episodes, stepped and observed together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.world import generator, rules, views
from commgscan.world.checks import check_state, checked_actions, checked_rows
from commgscan.world.layout import layout_of

Rows = ArrayLike | slice


@dataclass
class World:
    """Episodes in the arrays of `state.blank`. `rows` picks some by index, mask or slice."""

    config: WorldConfig
    episodes: np.ndarray
    objects: np.ndarray
    walls: np.ndarray

    def __post_init__(self) -> None:
        config = self.config
        check_state(config, self.episodes, self.objects, self.walls)
        self._layout = layout_of(config)
        self._action_count = config.action_count
        self._rules = (config.grid_size, config.max_steps, config.strict)

    @classmethod
    def generate(cls, config: WorldConfig, concepts: ArrayLike, rng: np.random.Generator) -> Self:
        """One random solvable scene for each row of word indices in `concepts`."""
        return cls(config, *generator.generate(config, concepts, rng))

    def __len__(self) -> int:
        return len(self.episodes)

    def copy(self, rows: Rows | None = None) -> Self:
        """A world of its own, with these episodes or all."""
        picked = np.arange(len(self)) if rows is None else checked_rows(rows, len(self))
        return type(self)(self.config, *self._taken(picked))

    def restart(self, rows: Rows, concepts: ArrayLike, rng: np.random.Generator) -> None:
        """Replace each of `rows` by a new scene for its concept."""
        rows = checked_rows(rows, len(self))
        episodes, objects, walls = generator.generate(self.config, concepts, rng)
        if len(episodes) != len(rows):
            raise UsageError(f"Give one concept for each episode; got {len(episodes)} for {len(rows)}.")
        if objects.shape[1] != self.objects.shape[1]:
            raise UsageError(
                f"This world holds {self.objects.shape[1]} objects an episode, and its config makes "
                f"{objects.shape[1]}. Use World.generate for new scenes."
            )
        self.episodes[rows], self.objects[rows], self.walls[rows] = episodes, objects, walls

    def step(self, rows: Rows, actions: ArrayLike) -> np.ndarray:
        """Take one action in each of `rows` and return their statuses. The reward is 1 for SOLVED."""
        rows = checked_rows(rows, len(self.episodes))
        actions = checked_actions(actions, len(rows), self._action_count)
        return rules.step(self.episodes, self.objects, self.walls, rows, actions, *self._rules)

    def view(self, rows: Rows) -> np.ndarray:
        """What the listener sees, in the form that `config.observation` names."""
        config, rows = self.config, checked_rows(rows, len(self.episodes))
        if config.observation == "pixels":
            from commgscan.world.pixels import pixel_view  # Pillow is only needed here.

            return pixel_view(*self._taken(rows), config.grid_size)
        shared = (self.episodes, self.objects, self.walls, rows, self._layout, config.grid_size, config.reveal_target)
        return views.grid_view(*shared) if config.observation == "grid" else views.objects_view(*shared, config.strict)

    def _taken(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.episodes.take(rows), self.objects.take(rows, axis=0), self.walls.take(rows, axis=0)
