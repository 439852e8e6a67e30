"""The words of the world. Arrays hold a word as its index in these tuples."""

from collections.abc import Mapping
from typing import Any, NamedTuple

VERBS = ("walk", "push", "pull", "pickup")
COLORS = ("red", "blue", "yellow", "green", "purple", "orange", "cyan", "black")
SHAPES = ("circle", "square", "cylinder", "diamond", "triangle", "cross", "star", "ring")
WEIGHTS = ("light", "heavy")
RELATIVE_SIZES = ("small", "big")
SIZES = (1, 2, 3, 4)
FACINGS = ("east", "south", "west", "north")
ACTIONS = ("left", "right", "forward", "backward", "push", "pull", "pickup", "done")

ATTRIBUTES = {"verb": VERBS, "color": COLORS, "shape": SHAPES, "weight": WEIGHTS, "size": RELATIVE_SIZES}
TASK_ATTRIBUTES = ("verb", "weight", "size")  # The others are the object's.
FILLERS = ("a", "an", "the", "to")
FORCE_VERBS = ("push", "pull")
TASK_WORDS = ("verb", "weight")  # The attributes that say what to do, and not to what.
PAPER_LOOKS = 4  # The paper has the first four colours and the first four shapes.
MAX_CLAUSES = 12  # In an instruction of the sequence split.
NO_CLAUSE = -1  # The id, and each word's index, of a clause that only fills an array up.


def numbered_words(attribute: str, count: int) -> tuple[str, ...]:
    """The built-in words as far as they go, and then the attribute's name with a number, such as "color9"."""
    known = {"color": COLORS, "shape": SHAPES}.get(attribute, ())[:count]
    return (*known, *(f"{attribute}{number + 1}" for number in range(len(known), count)))


def with_task_words(object_words: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """The objects' words, among the others of an instruction, in the order of a concept's columns."""
    return {"verb": VERBS, **object_words, "weight": WEIGHTS, "size": RELATIVE_SIZES}


def task_name(verb: str, weight: str) -> str:
    """What is to be done, whatever the object: "walk", "pull", "pull twice"."""
    return f"{verb} twice" if weight == "heavy" and verb in FORCE_VERBS else verb


def spoken_order(object_words: Mapping[str, str]) -> list[str]:
    """An object's words as an instruction has them: any colour and shape come last."""
    return [object_words[name] for name in sorted(object_words, key=lambda name: (name == "shape", name == "color"))]


def kind_in(thing: Mapping[str, Any]) -> dict[str, str]:
    """The words among the keys of a scene's object."""
    kind = {name: word for name, word in thing.items() if name not in ("row", "col", *TASK_ATTRIBUTES)}
    return {name: kind[name] for name in ("color", "shape")} if kind.keys() == {"color", "shape"} else kind


class Concept(NamedTuple):
    """What an instruction means: the paper's ⟨verb, adjectives, noun⟩."""

    verb: str
    color: str
    shape: str
    weight: str = "light"
    size: str | None = None

    def indices(self) -> tuple[int, ...]:
        """Among the built-in words: four of them, and a fifth if the concept has a size."""
        return tuple(words.index(word) for words, word in zip(ATTRIBUTES.values(), self, strict=True) if word)

    @property
    def kind(self) -> tuple[tuple[str, str], ...]:
        """Each of its object's attributes, with its word."""
        return ("color", self.color), ("shape", self.shape)

    @property
    def task(self) -> str:
        """Its `task_name`."""
        return task_name(self.verb, self.weight)


class GeneralConcept(NamedTuple):
    """A `Concept` whose object has other attributes than a colour and a shape."""

    verb: str
    kind: tuple[tuple[str, str], ...]
    weight: str = "light"
    size: str | None = None

    @property
    def task(self) -> str:
        """Its `task_name`."""
        return task_name(self.verb, self.weight)


AnyConcept = Concept | GeneralConcept


def concept_from(words: Mapping[str, str]) -> AnyConcept:
    """The concept with a word for each attribute. Those of the object must be in their world's order."""
    kind = {name: word for name, word in words.items() if name not in TASK_ATTRIBUTES}
    if kind.keys() == {"color", "shape"}:
        return Concept(**words)
    return GeneralConcept(words["verb"], tuple(kind.items()), words.get("weight", "light"), words.get("size"))


def words_in(concept: AnyConcept) -> dict[str, str]:
    """The inverse of `concept_from`."""
    size = {"size": concept.size} if concept.size else {}
    return {"verb": concept.verb, **dict(concept.kind), "weight": concept.weight, **size}
