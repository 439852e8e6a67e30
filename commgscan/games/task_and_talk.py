"""Task and Talk, of Kottur et al. (2017)."""

from itertools import permutations

import numpy as np
from gymnasium import spaces

from commgscan.config import ChannelConfig
from commgscan.games.base import Game
from commgscan.games.scripts import Script
from commgscan.games.scripts.task_and_talk import task_scripts
from commgscan.world.state import FAILED, RUNNING, SOLVED

_WORDS = {
    "color": ("red", "green", "blue", "purple"),
    "shape": ("square", "triangle", "circle", "star"),
    "style": ("dotted", "solid", "filled", "dashed"),
}
_VALUES = 4
_TASKS = np.array(list(permutations(range(len(_WORDS)), 2)))


class TaskAndTalk(Game):
    """The listener alone is told which two attributes of the speaker's object it must name, and in what order."""

    attributes = _WORDS
    action_names = tuple(word for words in _WORDS.values() for word in words)
    action_count, max_steps = len(action_names), 2
    view_space = spaces.Box(0, 1, (max_steps * len(_WORDS),), np.int8)
    no_message_success = 1 / _VALUES**2

    def reset(self, concepts: np.ndarray, rng: np.random.Generator, subset: str) -> None:
        """Draw a task for each object."""
        self.concepts, self.tasks = concepts, _TASKS[rng.integers(len(_TASKS), size=len(concepts))]
        self.named, self.right = np.zeros((2, len(concepts)), np.int64)

    def view(self, rows: np.ndarray) -> np.ndarray:
        """The attribute to name now, one-hot, and any that comes next."""
        left = np.where(
            self.named[rows, None] == 0, self.tasks[rows], np.c_[self.tasks[rows, 1], np.full(len(rows), -1)]
        )
        return (left[..., None] == np.arange(len(_WORDS))).reshape(len(rows), -1)

    def solution(self, rows: np.ndarray) -> np.ndarray:
        """That attribute's word."""
        wanted = self.tasks[rows, self.named[rows]]
        return _VALUES * wanted + self.concepts[rows, wanted]

    def step(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The reward is 1, after the second word, if both are right."""
        self.right[rows] += actions == self.solution(rows)
        self.named[rows] += 1
        solved = self.right[rows] == self.max_steps
        return solved, np.where(self.named[rows] < self.max_steps, RUNNING, np.where(solved, SOLVED, FAILED))

    def scripts(self, channel: ChannelConfig) -> dict[str, Script]:
        """Where a message has room for two of the three attributes."""
        return task_scripts(self.concept_space().shape, channel)

    def scene_text(self, row: int) -> str:
        """What is left of the task."""
        return "name the " + ", then the ".join(list(_WORDS)[each] for each in self.tasks[row, self.named[row] :])
