"""The words of the world. Arrays hold a word as its index in these tuples."""

from collections.abc import Iterable
from typing import NamedTuple, Self

VERBS = ("walk", "push", "pull", "pickup")
COLORS = ("red", "blue", "yellow", "green")
SHAPES = ("circle", "square", "cylinder", "diamond")
WEIGHTS = ("light", "heavy")
SIZES = (1, 2, 3, 4)
FACINGS = ("east", "south", "west", "north")
ACTIONS = ("left", "right", "forward", "backward", "push", "pull", "pickup", "done")

ATTRIBUTES = {"verb": VERBS, "color": COLORS, "shape": SHAPES, "weight": WEIGHTS}
FORCE_VERBS = ("push", "pull")


class Concept(NamedTuple):
    """What an instruction means: the paper's ⟨verb, adjectives, noun⟩."""

    verb: str
    color: str
    shape: str
    weight: str = "light"

    @classmethod
    def from_indices(cls, indices: Iterable[int]) -> Self:
        return cls(*(words[index] for words, index in zip(ATTRIBUTES.values(), indices, strict=True)))

    def indices(self) -> tuple[int, ...]:
        return tuple(words.index(word) for words, word in zip(ATTRIBUTES.values(), self, strict=True))

    @property
    def task(self) -> str:
        """What is to be done, whatever the object: "walk", "pull", "pull twice"."""
        return f"{self.verb} twice" if self.weight == "heavy" and self.verb in FORCE_VERBS else self.verb
