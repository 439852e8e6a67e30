"""Random scenes for given concepts, each solvable within the step limit."""

from typing import Any

import numpy as np
from numba import njit

from commgscan.config import STRICT_DISTRACTORS, WorldConfig
from commgscan.errors import UsageError
from commgscan.vocabulary import COLORS, SHAPES, SIZES, VERBS
from commgscan.world.geometry import can_slide, object_at, offset
from commgscan.world.state import ABSENT, EPISODE, OBJECT, PICKUP_TASK, PULL_TASK, PUSH_TASK, WALK_TASK

_COLORS, _SHAPES, _SIZES = len(COLORS), len(SHAPES), len(SIZES)
_MAX_LAYOUTS = 200_000
_NO_ROUTE = 10_000


def generate(config: WorldConfig, concepts: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Episodes and their objects, for concepts given as rows of word indices. The target is object 0."""
    fewest, most = config.distractors
    counts = [count + 1 for count in range(fewest, most + 1) if not config.strict or count in STRICT_DISTRACTORS]
    episodes = np.zeros(len(concepts), EPISODE)
    objects = np.zeros((len(concepts), most + 1), OBJECT)
    verbs = np.array([VERBS.index(task) for task in config.tasks])
    rules = (config.grid_size, config.max_steps, config.strict, config.weights)
    if not _fill(episodes, objects, concepts, np.array(counts), verbs, *rules, rng):
        raise UsageError(
            f"Found no scene with {most} distractors on a grid_size of {config.grid_size} that can be solved in "
            f"{config.max_steps} steps. Raise max_steps, or change the grid or the distractors."
        )
    return episodes, objects


@njit(cache=True)
def _fill(
    episodes: Any,
    objects: Any,
    concepts: np.ndarray,
    counts: np.ndarray,
    verbs: np.ndarray,
    grid_size: int,
    max_steps: int,
    strict: bool,
    weights: bool,
    rng: np.random.Generator,
) -> bool:
    for row in range(len(episodes)):
        episode, count = episodes[row], counts[_below(rng, len(counts))]
        for padding in objects[row, count:]:
            padding.row = padding.col = ABSENT
        things = objects[row, :count]
        for thing in things:
            thing.size = 1 + _below(rng, _SIZES)
            thing.weight = _below(rng, 2) if weights else 0
        episode.verb, things[0].color, things[0].shape, things[0].weight = concepts[row]
        if strict:
            _dress_as_rectangle(things, rng)
        else:
            _dress_like_target(things, rng)
        for _ in range(_MAX_LAYOUTS):
            _scatter(episode, things, grid_size, rng)
            if _fits(episode, things, verbs, grid_size, max_steps, strict, weights):
                break
        else:
            return False
    return True


@njit(cache=True, inline="always")
def _below(rng: np.random.Generator, limit: int) -> int:
    return int(rng.random() * limit)


@njit(cache=True)
def _dress_like_target(things: Any, rng: np.random.Generator) -> None:
    for thing in things[1:]:
        thing.color, thing.shape = things[0].color, things[0].shape
        if _below(rng, 2):
            thing.color = (thing.color + 1 + _below(rng, _COLORS - 1)) % _COLORS
        else:
            thing.shape = (thing.shape + 1 + _below(rng, _SHAPES - 1)) % _SHAPES


@njit(cache=True)
def _dress_as_rectangle(things: Any, rng: np.random.Generator) -> None:
    width = 1
    while not (width > 1 and len(things) % width == 0 and 2 <= len(things) // width <= _COLORS):
        width = 1 + _below(rng, _SHAPES)
    colors, shapes = _shuffled_after(things[0].color, _COLORS, rng), _shuffled_after(things[0].shape, _SHAPES, rng)
    for index in range(len(things)):
        things[index].color, things[index].shape = colors[index // width], shapes[index % width]


@njit(cache=True)
def _shuffled_after(first: int, count: int, rng: np.random.Generator) -> np.ndarray:
    values = (first + np.arange(count)) % count
    for index in range(1, count - 1):
        other = index + _below(rng, count - index)
        values[index], values[other] = values[other], values[index]
    return values


@njit(cache=True)
def _scatter(episode: Any, things: Any, grid_size: int, rng: np.random.Generator) -> None:
    episode.row, episode.col, episode.facing = _below(rng, grid_size), _below(rng, grid_size), _below(rng, 4)
    for index in range(len(things)):
        row, col = episode.row, episode.col
        while (row == episode.row and col == episode.col) or object_at(things[:index], row, col) >= 0:
            row, col = _below(rng, grid_size), _below(rng, grid_size)
        things[index].row, things[index].col = row, col


@njit(cache=True)
def _fits(
    episode: Any, things: Any, verbs: np.ndarray, grid_size: int, max_steps: int, strict: bool, weights: bool
) -> bool:
    if not strict:
        return _direct_steps(episode, things, 0, episode.verb, things[0].weight, grid_size) <= max_steps
    # Every task on every object, at the greater weight, so that the layout gives no hint.
    heavy = max(int(weights), things[0].weight)
    for verb in (WALK_TASK, PUSH_TASK, PULL_TASK, PICKUP_TASK):
        if verb == episode.verb or verb in verbs:
            for index in range(len(things)):
                if _direct_steps(episode, things, index, verb, heavy, grid_size) + (verb != PICKUP_TASK) > max_steps:
                    return False
    return True


@njit(cache=True)
def _direct_steps(episode: Any, things: Any, index: int, verb: int, weight: int, grid_size: int) -> int:
    """Steps to go straight to an object and act on it, moving nothing else. The solver's plan is never longer."""
    ahead, right = offset(episode, things[index])
    moves = abs(ahead) + abs(right)
    if verb in (WALK_TASK, PICKUP_TASK):
        return moves + (right != 0) + (verb == PICKUP_TASK)
    fewest_turns = _NO_ROUTE
    for quarter in range(4):
        direction = (episode.facing + quarter + 2 * (verb == PULL_TASK)) % 4
        if can_slide(things, index, direction, grid_size):
            turns = 1 if quarter % 2 else 2 * (quarter == 2 or right != 0)
            fewest_turns = min(fewest_turns, turns)
    return moves + fewest_turns + 1 + weight
