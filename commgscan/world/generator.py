"""Random scenes for given concepts, each solvable within the step limit."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from commgscan.compiled import compiled
from commgscan.concepts.vocabulary import SIZES, VERBS
from commgscan.config import STRICT_DISTRACTORS, WorldConfig, world_of
from commgscan.errors import UsageError
from commgscan.world.chance import below
from commgscan.world.checks import checked_concepts
from commgscan.world.geometry import can_slide, is_open, object_at, offset
from commgscan.world.looks import choose_rectangle_kinds, choose_similar_kinds, size_twins
from commgscan.world.state import (
    ABSENT,
    NO_ROUTE,
    PICKUP_TASK,
    PULL_TASK,
    PUSH_TASK,
    WALK_TASK,
    blank,
    blank_clauses,
    blank_further,
)
from commgscan.world.walls import build_walls, steps_from

_SIZES = len(SIZES)
_MAX_LAYOUTS = 1_000_000  # Far more than a scene needs on average, or bad luck would stop a run halfway.
_MOST_BESIDE_MOVES = 5  # On an open grid: two turns, two units of force, and done.


class _Recipe(NamedTuple):
    """The settings of the same names, in a form that compiled code takes."""

    grid_size: int
    max_steps: int
    strict: bool
    weights: bool
    relative_sizes: bool
    maze: bool
    obstacles: int
    lights_out: float
    sequences: bool


def generate(config: WorldConfig, concepts: ArrayLike, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The arrays of a `World`, for concepts given as rows of word indices. The target is object 0."""
    config = world_of(config)
    if not isinstance(rng, np.random.Generator):
        raise UsageError(f"rng must be a generator, such as numpy.random.default_rng(0); got {rng!r}.")
    word_counts, values, *prepared = _prepared(config)
    concepts, most = checked_concepts(concepts, word_counts, config), config.distractors[1]
    arrays = blank(len(concepts), most + 1, config.grid_size * config.walled)
    further = blank_further(arrays[1], len(values))
    if not _fill(*arrays, further, concepts, values, *prepared, rng):
        raise UsageError(
            f"Found no scene with {most} distractors on a grid_size of {config.grid_size} that can be solved in "
            f"{config.max_steps} steps. Raise max_steps, or change the grid, its walls or the distractors."
        )
    return *arrays, blank_clauses(len(concepts), 0), further


@lru_cache(maxsize=64)
def _prepared(config: WorldConfig) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, _Recipe]:
    fewest, most = config.distractors
    counts = [count + 1 for count in range(fewest, most + 1) if not config.strict or count in STRICT_DISTRACTORS]
    verbs = [VERBS.index(task) for task in config.tasks]
    recipe = _Recipe(*(getattr(config, name) for name in _Recipe._fields))
    return np.array(config.word_counts), np.array(config.space.kind_shape), np.array(counts), np.array(verbs), recipe


@compiled
def _fill(
    episodes: Any,
    objects: Any,
    walls: np.ndarray,
    further: np.ndarray,
    concepts: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    verbs: np.ndarray,
    recipe: _Recipe,
    rng: np.random.Generator,
) -> bool:
    kinds = np.empty((objects.shape[1], len(values)), np.int64)
    for row in range(len(episodes)):
        episode, things = episodes[row], objects[row, : counts[below(rng, len(counts))]]
        for padding in objects[row, len(things) :]:
            padding.row = padding.col = ABSENT
        episode.verb = concepts[row, 0]
        _choose_looks(things, kinds[: len(things)], concepts[row], values, recipe, rng)
        for index in range(len(things)):
            things[index].color, things[index].shape = kinds[index, 0], kinds[index, 1]
            for attribute in range(2, len(values)):
                further[row, index, attribute - 2] = kinds[index, attribute]
        if recipe.lights_out:
            episode.dark = rng.random() < recipe.lights_out
        if not _lay_out(episode, things, walls[row], verbs, recipe, rng):
            return False
    return True


@compiled
def _choose_looks(
    things: Any, kinds: np.ndarray, concept: np.ndarray, values: np.ndarray, recipe: _Recipe, rng: np.random.Generator
) -> None:
    for index, thing in enumerate(things):
        thing.size = 1 + below(rng, _SIZES)
        thing.weight = below(rng, 2) if recipe.weights else 0
        for attribute in range(len(values)):
            kinds[index, attribute] = concept[1 + attribute]
    things[0].weight = concept[1 + len(values)]
    if recipe.strict:
        choose_rectangle_kinds(kinds, values, rng)
    else:
        choose_similar_kinds(kinds, values, rng)
    if recipe.relative_sizes:
        for attribute in range(len(values)):
            kinds[1, attribute] = kinds[0, attribute]
        size_twins(things[0], things[1], concept[-1] == 1, rng)


@compiled
def _lay_out(
    episode: Any, things: Any, walls: np.ndarray, verbs: np.ndarray, recipe: _Recipe, rng: np.random.Generator
) -> bool:
    # Walls make each try dearer, so a hopeless world gets fewer before it is refused.
    for _ in range(_MAX_LAYOUTS // (1 + len(walls))):
        if walls.size:
            build_walls(walls, recipe.maze, recipe.obstacles, rng)
            if walls.size - walls.sum() <= len(things):
                continue
        _scatter(episode, things, walls, recipe.grid_size, rng)
        if _fits(episode, things, walls, verbs, recipe) and _fits_any_order(episode, things, walls, verbs, recipe):
            return True
    return False


@compiled
def _fits_any_order(episode: Any, things: Any, walls: np.ndarray, verbs: np.ndarray, recipe: _Recipe) -> bool:
    """A later clause begins on any object, with any facing."""
    if not walls.size and 2 * (recipe.grid_size - 1) + _MOST_BESIDE_MOVES <= recipe.max_steps:
        return True
    start, fits = (episode.row, episode.col, episode.facing), True
    for pose in range(4 * len(things) * recipe.sequences):
        episode.row, episode.col, episode.facing = things[pose // 4].row, things[pose // 4].col, pose % 4
        fits = fits and _fits(episode, things, walls, verbs, recipe)
    episode.row, episode.col, episode.facing = start
    return fits


@compiled
def _scatter(episode: Any, things: Any, walls: np.ndarray, grid_size: int, rng: np.random.Generator) -> None:
    episode.row, episode.col = _open_cell(walls, grid_size, rng)
    episode.facing = below(rng, 4)
    for index in range(len(things)):
        row, col = episode.row, episode.col
        while (row == episode.row and col == episode.col) or object_at(things[:index], row, col) >= 0:
            row, col = _open_cell(walls, grid_size, rng)
        things[index].row, things[index].col = row, col


@compiled(inline="always")
def _open_cell(walls: np.ndarray, grid_size: int, rng: np.random.Generator) -> tuple[int, int]:
    row = col = ABSENT
    while not is_open(walls, row, col, grid_size):
        row, col = below(rng, grid_size), below(rng, grid_size)
    return row, col


@compiled
def _fits(episode: Any, things: Any, walls: np.ndarray, verbs: np.ndarray, recipe: _Recipe) -> bool:
    routes = None
    if walls.size:
        facings = np.full(1, np.int64(episode.facing))
        routes = steps_from(episode.row, episode.col, facings, walls, recipe.grid_size, recipe.max_steps)
    if not recipe.strict:
        steps = _direct_steps(episode, things, walls, routes, 0, episode.verb, things[0].weight, recipe.grid_size)
        return steps <= recipe.max_steps
    # Every task on every object, at the greater weight, so that the layout gives no hint.
    heavy = max(int(recipe.weights), things[0].weight)
    for verb in (WALK_TASK, PUSH_TASK, PULL_TASK, PICKUP_TASK):
        if verb == episode.verb or verb in verbs:
            for index in range(len(things)):
                steps = _direct_steps(episode, things, walls, routes, index, verb, heavy, recipe.grid_size)
                if steps + (verb != PICKUP_TASK) > recipe.max_steps:
                    return False
    return True


@compiled
def _direct_steps(
    episode: Any, things: Any, walls: np.ndarray, routes: Any, index: int, verb: int, weight: int, grid_size: int
) -> int:
    """Steps to go straight to an object and act on it, moving nothing else. The solver's plan is never longer."""
    thing, forced = things[index], verb in (PUSH_TASK, PULL_TASK)
    ahead, right = offset(episode, thing)
    fewest = NO_ROUTE
    for quarter in range(4):
        facing = (episode.facing + quarter) % 4
        if forced and not can_slide(things, walls, index, (facing + 2 * (verb == PULL_TASK)) % 4, grid_size):
            continue
        if walls.size:
            fewest = min(fewest, routes[thing.row, thing.col, facing])
        else:
            turns = 1 if quarter % 2 else 2 * (quarter == 2 or right != 0)
            fewest = min(fewest, abs(ahead) + abs(right) + turns)
    return fewest + (1 + weight if forced else int(verb == PICKUP_TASK))
