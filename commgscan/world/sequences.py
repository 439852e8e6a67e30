"""Scenes for instructions of several clauses."""

import numpy as np
from numpy.typing import ArrayLike

from commgscan.arrays import integers
from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.splits import split_of
from commgscan.vocabulary import MAX_CLAUSES
from commgscan.world import generator
from commgscan.world.state import ABSENT, blank_clauses


def generate(config: WorldConfig, instructions: ArrayLike, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Episodes, objects, walls and clauses, for word indices as [episode, clause, word], with -1 after the last clause.

    Any order of targets could be asked of any layout, so a scene tells only which four objects may be named.
    """
    words = _checked(instructions, config)
    episodes, objects, walls = generator.generate(config, words[:, 0], rng)
    objects["weight"] = 0
    clauses, present = blank_clauses(len(words), MAX_CLAUSES), words[..., 0] != ABSENT
    # Objects 0 to 3 have the first colour twice and then the second, and the two shapes in turn.
    for name, column, stride, seconds in (("color", 1, 2, [2, 3]), ("shape", 2, 1, [1, 3])):
        named = np.where(present, words[..., column], words[:, :1, column])
        other = named != named[:, :1]
        second = np.where(other.any(1), named[np.arange(len(named)), other.argmax(1)], objects[name][:, 3])
        if (other & (named != second[:, None])).any():
            raise UsageError(f"A scene has two colours by two shapes, so an instruction can name two {name}s at most.")
        objects[name][:, seconds] = second[:, None]
        clauses["target"] += stride * other
    if (present[:, 1:] & (np.diff(clauses["target"]) == 0)).any():
        raise UsageError("Two clauses in a row must name different objects.")
    clauses["verb"], clauses["weight"] = words[..., 0], words[..., 3] * present
    return episodes, objects, walls, clauses


def _checked(instructions: ArrayLike, config: WorldConfig) -> np.ndarray:
    words = integers(instructions, "concepts")
    words = words[:, None] if words.ndim == 2 else words
    if words.ndim != 3 or not 1 <= words.shape[1] <= MAX_CLAUSES:
        raise UsageError(f"concepts must be [episode, 1 to {MAX_CLAUSES} clauses, word]; got shape {words.shape}.")
    ids = split_of(config).ids(words)
    count = (ids != ABSENT).cumprod(1).sum(1)
    if not count.all() or ((words != ABSENT).any(2).sum(1) != count).any():
        tasks = ", ".join(dict.fromkeys(concept.task for concept in config.concepts))
        raise UsageError(f"Each clause must be one of this world's tasks ({tasks}), with only -1 after the last.")
    return np.pad(words, ((0, 0), (0, MAX_CLAUSES - words.shape[1]), (0, 0)), constant_values=ABSENT)
