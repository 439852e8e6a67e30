"""Many episodes, stepped and observed together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from commgscan.config import WorldConfig, world_of
from commgscan.errors import UsageError
from commgscan.world import generator, rules, sequences, views
from commgscan.world.checks import check_state, checked_actions, checked_rows
from commgscan.world.layout import attribute_places, force_flags, layout_of
from commgscan.world.state import ABSENT, SOLVED, blank_clauses, blank_further, kinds_of

Rows = ArrayLike | slice


@dataclass
class World:
    """Episodes in the arrays of the `blank` functions of `state`. `rows` picks some by index, mask or slice."""

    config: WorldConfig
    episodes: np.ndarray
    objects: np.ndarray
    walls: np.ndarray
    clauses: np.ndarray = None  # type: ignore[assignment]  # Only sequences need them.
    further: np.ndarray = None  # type: ignore[assignment]  # Only objects with more than two attributes do.

    def __post_init__(self) -> None:
        config = self.config = world_of(self.config)
        if self.clauses is None:
            self.clauses = blank_clauses(getattr(self.episodes, "size", 0), 0)
        if self.further is None:
            self.further = blank_further(self.objects, 2)
        check_state(config, self.episodes, self.objects, self.walls, self.clauses, self.further)
        self._layout = layout_of(config)
        self._action_count = config.action_count
        self._rules = (config.grid_size, config.max_steps, config.strict)

    @classmethod
    def generate(cls, config: WorldConfig, concepts: ArrayLike, rng: np.random.Generator) -> Self:
        """One random solvable scene for each row of word indices in `concepts`; for sequences, each table of rows."""
        config = world_of(config)
        return cls(config, *(sequences if config.sequences else generator).generate(config, concepts, rng))

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """All of the state, as the constructor takes it."""
        usual = self.episodes, self.objects, self.walls, self.clauses
        return (*usual, self.further) if self.further.shape[-1] else usual

    @property
    def kinds(self) -> np.ndarray:
        """[episode, object, attribute]: the index of each object's word for each of its attributes."""
        return kinds_of(self.objects, self.further)

    @property
    def step_limits(self) -> np.ndarray:
        """[episode]: the steps that it has in all."""
        return self.config.max_steps * np.maximum(1, (self.clauses["verb"] != ABSENT).sum(1))

    @property
    def weights(self) -> np.ndarray:
        """[episode]: 1 where the present target takes two units of force."""
        rows, episodes = np.arange(len(self)), self.episodes
        if self.config.sequences:
            return self.clauses["weight"][rows, episodes["finished"] - (episodes["status"] == SOLVED)]
        return self.objects["weight"][rows, episodes["target"]]

    def __len__(self) -> int:
        return len(self.episodes)

    def copy(self, rows: Rows | None = None) -> Self:
        """A world of its own, with these episodes or all."""
        picked = np.arange(len(self)) if rows is None else checked_rows(rows, len(self))
        return type(self)(self.config, *self._taken(picked))

    def restart(self, rows: Rows, concepts: ArrayLike, rng: np.random.Generator) -> None:
        """Replace each of `rows` by a new scene for its concept."""
        rows = checked_rows(rows, len(self))
        fresh = self.generate(self.config, concepts, rng)
        if len(fresh) != len(rows):
            raise UsageError(f"Give one concept for each episode; got {len(fresh)} for {len(rows)}.")
        if fresh.objects.shape[1] != self.objects.shape[1]:
            raise UsageError(
                f"This world holds {self.objects.shape[1]} objects an episode, and its config makes "
                f"{fresh.objects.shape[1]}. Use World.generate for new scenes."
            )
        for array, new in zip(self.arrays, fresh.arrays, strict=True):
            array[rows] = new

    def step(self, rows: Rows, actions: ArrayLike) -> np.ndarray:
        """Take one action in each of `rows` and return their statuses. The reward is 1 for SOLVED."""
        rows = checked_rows(rows, len(self.episodes))
        actions = checked_actions(actions, len(rows), self._action_count)
        return rules.step(self.episodes, self.objects, self.walls, self.clauses, rows, actions, *self._rules)

    def view(self, rows: Rows, marked: bool = False) -> np.ndarray:
        """What the listener sees, in the form that `config.observation` names; if `marked`, with the target's mark."""
        config, reveal = self.config, marked or self.config.reveal_target
        if config.observation == "grid":
            return self.grid(rows, reveal)
        rows = checked_rows(rows, len(self.episodes))
        if config.observation == "objects":
            state = self.episodes, self.objects, self.walls
            seen = views.objects_view(*state, rows, self._layout, config.grid_size, reveal, config.strict)
            if self.further.size:
                views.draw_further(seen[:, None], self.objects, self.further, rows, attribute_places(config)[2:], False)
            return seen
        from commgscan.world.pixels import pixel_view  # Pillow is only needed here.

        episodes, objects, walls, *_ = self._taken(rows)
        return pixel_view(episodes, objects, walls, config.grid_size, config.force_in_view)

    def grid(self, rows: Rows, reveal: bool) -> np.ndarray:
        """The bird's-eye view, with or without the target's mark."""
        config, layout, rows = self.config, self._layout, checked_rows(rows, len(self.episodes))
        seen = views.grid_view(self.episodes, self.objects, self.walls, rows, layout, config.grid_size, reveal)
        if self.further.size:
            views.draw_further(seen, self.objects, self.further, rows, attribute_places(config)[2:], True)
        if layout.grid_force < layout.grid_channels:
            own = self.episodes[rows]
            seen[np.arange(len(rows)), own["row"], own["col"], layout.grid_force :] = force_flags(own["force"])
        return seen

    def _taken(self, rows: np.ndarray) -> list[np.ndarray]:
        return [array.take(rows, axis=0) for array in self.arrays]
