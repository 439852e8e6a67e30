"""The words of the world. Arrays hold a word as its index in these tuples."""

from typing import NamedTuple

VERBS = ("walk", "push", "pull", "pickup")
COLORS = ("red", "blue", "yellow", "green", "purple", "orange", "cyan", "black")
SHAPES = ("circle", "square", "cylinder", "diamond", "triangle", "cross", "star", "ring")
WEIGHTS = ("light", "heavy")
RELATIVE_SIZES = ("small", "big")
SIZES = (1, 2, 3, 4)
FACINGS = ("east", "south", "west", "north")
ACTIONS = ("left", "right", "forward", "backward", "push", "pull", "pickup", "done")

ATTRIBUTES = {"verb": VERBS, "color": COLORS, "shape": SHAPES, "weight": WEIGHTS, "size": RELATIVE_SIZES}
FORCE_VERBS = ("push", "pull")
PAPER_LOOKS = 4  # The paper has the first four colours and the first four shapes.
MAX_CLAUSES = 12  # In an instruction of the sequence split.
NO_CLAUSE = -1  # The id, and each word's index, of a clause that only fills an array up.


def words_by_attribute(colors: int, shapes: int) -> dict[str, tuple[str, ...]]:
    """Each attribute's words, in a world with so many colours and shapes."""
    return ATTRIBUTES | {"color": COLORS[:colors], "shape": SHAPES[:shapes]}


class Concept(NamedTuple):
    """What an instruction means: the paper's ⟨verb, adjectives, noun⟩."""

    verb: str
    color: str
    shape: str
    weight: str = "light"
    size: str | None = None

    def indices(self) -> tuple[int, ...]:
        """Four of them, and a fifth if the concept has a size."""
        return tuple(words.index(word) for words, word in zip(ATTRIBUTES.values(), self, strict=True) if word)

    @property
    def task(self) -> str:
        """What is to be done, whatever the object: "walk", "pull", "pull twice"."""
        return f"{self.verb} twice" if self.weight == "heavy" and self.verb in FORCE_VERBS else self.verb
