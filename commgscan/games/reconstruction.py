"""The reconstruction game of Chaabouni et al. (2020), and the test of Auersperger and Pecina (2022)."""

from string import ascii_lowercase
from typing import Annotated

import numpy as np
from gymnasium import spaces
from pydantic import Field

from commgscan.concepts.attributes import MAX_VALUES
from commgscan.errors import UsageError
from commgscan.games.base import MAX_ATTRIBUTES, Game
from commgscan.world.state import FAILED, RUNNING, SOLVED

AttributeCount = Annotated[int, Field(ge=1, le=MAX_ATTRIBUTES, description="attributes of a concept")]
ValueCount = Annotated[int, Field(ge=2, le=MAX_VALUES, description="values of each attribute")]
_Rare = Annotated[
    bool, Field(description="each attribute's first value trains in only two pairs, and is tested in the others")
]
_FEWEST_VALUES_IF_RARE = 5


def lettered_attributes(attribute_count: int, value_count: int) -> dict[str, list[str]]:
    """Attributes a, b and so on, whose values are a0, a1 and so on."""
    return {name: [f"{name}{value}" for value in range(value_count)] for name in ascii_lowercase[:attribute_count]}


class Reconstruction(Game):
    """The listener names each attribute of the speaker's concept in turn."""

    def __init__(self, attribute_count: AttributeCount = 2, value_count: ValueCount = 100, rare: _Rare = False) -> None:
        if rare and (attribute_count != 2 or value_count < _FEWEST_VALUES_IF_RARE):
            raise UsageError(f"rare needs attribute_count = 2, and a value_count from {_FEWEST_VALUES_IF_RARE}.")
        self.attributes, self.rare = lettered_attributes(attribute_count, value_count), rare
        self.view_space = spaces.Box(0, 1, (attribute_count,), np.int8)
        self.action_count, self.max_steps = value_count, attribute_count
        self.no_message_success = float(value_count) ** -attribute_count

    def reset(self, concepts: np.ndarray, rng: np.random.Generator, subset: str) -> None:
        """There is no scene."""
        self.concepts = concepts
        self.named, self.right = np.zeros((2, len(concepts)), np.int64)

    def view(self, rows: np.ndarray) -> np.ndarray:
        """Which attribute is asked for, one-hot."""
        return self.named[rows, None] == np.arange(self.max_steps)

    def solution(self, rows: np.ndarray) -> np.ndarray:
        """The value of that attribute."""
        return self.concepts[rows, self.named[rows]]

    def step(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The return is the share of attributes that are right, and an episode is solved if all are."""
        is_right = actions == self.solution(rows)
        self.right[rows] += is_right
        self.named[rows] += 1
        ending = np.where(self.right[rows] == self.max_steps, SOLVED, FAILED)
        return is_right / self.max_steps, np.where(self.named[rows] < self.max_steps, RUNNING, ending)

    def withheld_concepts(self) -> tuple[np.ndarray, np.ndarray] | None:
        """If `rare`, the test has the first value, and validation treats the last one alike."""
        if not self.rare:
            return None
        test = np.zeros((self.action_count, self.action_count), bool)
        test[0, 2:] = test[2:, 0] = True
        return test, test[::-1, ::-1] & ~test

    def scene_text(self, row: int) -> str:
        """The question."""
        return f"which {ascii_lowercase[self.named[row]]}?"
