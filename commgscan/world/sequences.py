"""Scenes for instructions of several clauses."""

import numpy as np
from numpy.typing import ArrayLike

from commgscan.arrays import integers
from commgscan.concepts.vocabulary import MAX_CLAUSES
from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.splits import split_of
from commgscan.world import generator
from commgscan.world.state import ABSENT, blank_clauses, kinds_of, set_kinds


def generate(config: WorldConfig, instructions: ArrayLike, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The arrays of a `World`, for word indices as [episode, clause, word], with -1 after the last clause.

    Any order of targets could be asked of any layout, so a scene tells only which four objects may be named.
    """
    words = _checked(instructions, config)
    episodes, objects, walls, _, further = generator.generate(config, words[:, 0], rng)
    objects["weight"] = 0
    clauses, present = blank_clauses(len(words), MAX_CLAUSES), words[..., 0] != ABSENT
    named = np.where(present[..., None], words[..., 1:-1], words[:, :1, 1:-1])  # [episode, clause, attribute]
    first, drawn = named[:, :1], kinds_of(objects, further)[:, 3:]
    other = named != first
    varied = other.any(1, keepdims=True)
    second = np.where(varied, np.take_along_axis(named, other.argmax(1, keepdims=True), 1), drawn)
    for name, too_many in zip(config.object_words, (other & (named != second)).any((0, 1)), strict=True):
        if too_many:
            raise UsageError(f"A scene has two values by two values, so an instruction can name two {name}s at most.")
    if (varied.sum(-1) > 2).any():
        raise UsageError("A scene's objects differ in two attributes, so an instruction's can differ in no more.")
    # The square's two attributes are those that the instruction varies, and then any that the drawn scene does.
    claims = 2.0 * varied + (drawn != first) + (rng.random(first.shape) if further.size else 0)
    down, across = np.moveaxis(np.sort(claims.argsort(-1)[..., -2:]), -1, 0)[..., None] == np.arange(first.shape[-1])
    # Objects 0 to 3 have one attribute's first value twice and then its second, and the other's two in turn.
    strides = 2 * down + across
    set_kinds(objects, further, np.where(np.arange(4)[:, None] & strides, second, first))
    clauses["target"] = (other * strides).sum(-1)
    if (present[:, 1:] & (np.diff(clauses["target"]) == 0)).any():
        raise UsageError("Two clauses in a row must name different objects.")
    clauses["verb"], clauses["weight"] = words[..., 0], words[..., -1] * present
    return episodes, objects, walls, clauses, further


def _checked(instructions: ArrayLike, config: WorldConfig) -> np.ndarray:
    words = integers(instructions, "concepts")
    words = words[:, None] if words.ndim == 2 else words
    if words.ndim != 3 or not 1 <= words.shape[1] <= MAX_CLAUSES:
        raise UsageError(f"concepts must be [episode, 1 to {MAX_CLAUSES} clauses, word]; got shape {words.shape}.")
    ids = split_of(config).ids(words)
    count = (ids != ABSENT).cumprod(1).sum(1)
    if not count.all() or ((words != ABSENT).any(2).sum(1) != count).any():
        tasks = ", ".join(config.space.tasks)
        raise UsageError(f"Each clause must be one of this world's tasks ({tasks}), with only -1 after the last.")
    return np.pad(words, ((0, 0), (0, MAX_CLAUSES - words.shape[1]), (0, 0)), constant_values=ABSENT)
