"""How a scene's distractors look, given its target, which is object 0."""

from typing import Any

import numpy as np

from commgscan.compiled import compiled
from commgscan.vocabulary import PAPER_LOOKS, SIZES
from commgscan.world.chance import below

_SIZES = len(SIZES)


@compiled
def choose_similar_looks(things: Any, colors: int, shapes: int, rng: np.random.Generator) -> None:
    """Each shares the target's colour or its shape, never both."""
    for thing in things[1:]:
        thing.color, thing.shape = things[0].color, things[0].shape
        if below(rng, 2):
            thing.color = (thing.color + 1 + below(rng, colors - 1)) % colors
        else:
            thing.shape = (thing.shape + 1 + below(rng, shapes - 1)) % shapes


@compiled
def make_twin(target: Any, twin: Any, big: bool, rng: np.random.Generator) -> None:
    """The twin differs in size alone, so the middle sizes are small in some scenes and big in others."""
    twin.color, twin.shape = target.color, target.shape
    sizes = (target.size, 1 + (target.size + below(rng, _SIZES - 1)) % _SIZES)
    target.size, twin.size = (max(sizes), min(sizes)) if big else (min(sizes), max(sizes))


@compiled
def choose_rectangle_looks(things: Any, colors: int, shapes: int, rng: np.random.Generator) -> None:
    """Every pairing of a few colours with a few shapes, so that no object stands out."""
    width = 1
    while not (width > 1 and len(things) % width == 0 and 2 <= len(things) // width <= PAPER_LOOKS):
        width = 1 + below(rng, PAPER_LOOKS)
    rows, cols = _shuffled_after(things[0].color, colors, rng), _shuffled_after(things[0].shape, shapes, rng)
    for index in range(len(things)):
        things[index].color, things[index].shape = rows[index // width], cols[index % width]


@compiled
def _shuffled_after(first: int, count: int, rng: np.random.Generator) -> np.ndarray:
    values = (first + np.arange(count)) % count
    for index in range(1, count - 1):
        other = index + below(rng, count - index)
        values[index], values[other] = values[other], values[index]
    return values
