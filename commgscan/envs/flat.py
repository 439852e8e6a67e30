"""The env for trainers that take only vectors and one discrete action."""

from typing import Any

import numpy as np
from gymnasium import spaces

from commgscan.envs.grid import CommGscanEnv
from commgscan.envs.parallel import SPEAKER, GameEnv, checked_choice, vector_space
from commgscan.errors import UsageError
from commgscan.games.config import GameConfig

MAX_MESSAGES = 2**24  # A policy needs one output for each.


class FlatEnv(GameEnv):
    """Observations are float32 vectors. The speaker's action is its message's number, first slot most significant."""

    def __init__(self, config: GameConfig, subset: str = "train", render_mode: str | None = None) -> None:
        super().__init__(config, subset, render_mode)
        slots = self.action_spaces[SPEAKER]
        if not isinstance(slots, spaces.MultiDiscrete):
            raise UsageError("flat=True numbers the messages, so it needs channel 'onehot' or 'binary'.")
        if config.sequences:
            raise UsageError("flat=True numbers the messages, and those of sequences are too many. Leave it out.")
        self._choices = slots.nvec.tolist()
        self._messages = self._choices[0] ** len(self._choices)
        if self._messages > MAX_MESSAGES:
            raise UsageError(
                f"flat=True takes at most {MAX_MESSAGES:,} messages; got {self._messages:,}. Lower slots or slot_size."
            )
        self.action_spaces[SPEAKER] = spaces.Discrete(self._messages)
        self._structured = self.observation_spaces
        self.observation_spaces = {agent: vector_space(space) for agent, space in self._structured.items()}

    def _answer(self, action: Any) -> np.ndarray:
        return np.array(np.unravel_index(checked_choice(action, self._messages, "A message"), self._choices))

    def _observe(self) -> dict[str, Any]:
        return {
            agent: np.asarray(spaces.flatten(self._structured[agent], seen), np.float32)
            for agent, seen in super()._observe().items()
        }


class FlatGridEnv(FlatEnv, CommGscanEnv):
    """The same, with the grid's scenes."""
