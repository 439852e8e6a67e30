"""The kinds of a scene's distractors, as [object, attribute], given that of its target, which is object 0.

Each begins as a copy of the target. `values` has the number of values of each attribute.
"""

from typing import Any

import numpy as np

from commgscan.compiled import compiled
from commgscan.concepts.vocabulary import COLORS, PAPER_LOOKS, SIZES
from commgscan.world.chance import below

_SIZES, _MOST_SHUFFLED = len(SIZES), len(COLORS)


@compiled
def choose_similar_kinds(kinds: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> None:
    """Each differs from the target in one attribute."""
    for index in range(1, len(kinds)):
        varied = len(values) - 1 - below(rng, len(values))
        kinds[index, varied] = (kinds[index, varied] + 1 + below(rng, values[varied] - 1)) % values[varied]


@compiled
def size_twins(target: Any, twin: Any, big: bool, rng: np.random.Generator) -> None:
    """The twin differs in size alone, so the middle sizes are small in some scenes and big in others."""
    sizes = (target.size, 1 + (target.size + below(rng, _SIZES - 1)) % _SIZES)
    target.size, twin.size = (max(sizes), min(sizes)) if big else (min(sizes), max(sizes))


@compiled
def choose_rectangle_kinds(kinds: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> None:
    """Every pairing of a few values of one attribute with a few of another, so that no object stands out."""
    down, across, count, width = 0, 1, len(kinds), 1
    if len(values) > 2:
        down = below(rng, len(values))
        across = (down + 1 + below(rng, len(values) - 1)) % len(values)
    while not (
        1 < width <= values[across] and count % width == 0 and 2 <= count // width <= min(PAPER_LOOKS, values[down])
    ):
        width = 1 + below(rng, PAPER_LOOKS)
    rows = _shuffled_after(kinds[0, down], values[down], rng)
    cols = _shuffled_after(kinds[0, across], values[across], rng)
    for index in range(count):
        kinds[index, down], kinds[index, across] = rows[index // width], cols[index % width]


@compiled
def _shuffled_after(first: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """All values, from `first`. Only as many are shuffled as a rectangle could use."""
    values = (first + np.arange(count)) % count
    for index in range(1, min(count, _MOST_SHUFFLED) - 1):
        other = index + below(rng, count - index)
        values[index], values[other] = values[other], values[index]
    return values
