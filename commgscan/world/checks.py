"""What `World` asks of its arguments. Compiled code checks no bounds, so nothing reaches it unchecked."""

from typing import Any

import numpy as np

from commgscan.arrays import array_of, integers
from commgscan.compiled import compiled
from commgscan.concepts.split import concepts_error
from commgscan.concepts.vocabulary import FACINGS, MAX_CLAUSES, SIZES, VERBS, WEIGHTS
from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.world.geometry import is_open, object_at
from commgscan.world.layout import attribute_places
from commgscan.world.state import ABSENT, CLAUSE, EPISODE, OBJECT, PICKUP_TASK, SOLVED, TIMED_OUT

_FACINGS, _SIZES, _VERBS, _WEIGHTS = map(len, (FACINGS, SIZES, VERBS, WEIGHTS))


def checked_rows(rows: Any, count: int) -> np.ndarray:
    """Indices of episodes, from indices, a mask or a slice, each read as NumPy would."""
    if type(rows) is not np.ndarray:
        rows = np.arange(count)[rows] if isinstance(rows, slice) else array_of(rows, "rows")
    if rows.dtype.kind == "b":
        if rows.shape != (count,):
            raise UsageError(f"A mask needs one flag for each of the {count} episodes; got shape {rows.shape}.")
        return np.flatnonzero(rows)
    rows = integers(rows, "rows")
    if rows.ndim != 1:
        raise UsageError(f"rows must be a list of episodes, such as [0, 2]; got shape {rows.shape}.")
    if not _within(rows, -count, count):
        wrong = rows[(rows < -count) | (rows >= count)][0]
        raise UsageError(f"There is no episode {wrong}: rows count from 0, and this world holds {count}.")
    return rows


def checked_actions(actions: Any, count: int, action_count: int) -> np.ndarray:
    """One known action for each of `count` episodes."""
    actions = integers(actions, "actions")
    if actions.shape != (count,):
        raise UsageError(f"Give one action for each episode; got shape {actions.shape} for {count}.")
    if not _within(actions, 0, action_count):
        wrong = actions[(actions < 0) | (actions >= action_count)][0]
        raise UsageError(f"An action is an integer from 0 to {action_count - 1}; got {wrong}.")
    return actions


def checked_concepts(concepts: Any, word_counts: np.ndarray, config: WorldConfig) -> np.ndarray:
    """Rows of word indices, each column below its entry of `word_counts`."""
    concepts = integers(concepts, "concepts")
    if concepts.shape[1:] != word_counts.shape or not _columns_below(concepts, word_counts):
        raise concepts_error(concepts, config.space)
    return concepts


def check_state(config: WorldConfig, episodes: Any, objects: Any, walls: Any, clauses: Any, further: Any) -> None:
    """Refuse arrays that are not episodes of this world."""
    for name, array, dtype, axes in (
        ("episodes", episodes, EPISODE, 1),
        ("objects", objects, OBJECT, 2),
        ("walls", walls, bool, 3),
        ("clauses", clauses, CLAUSE, 2),
        ("further", further, np.int16, 3),
    ):
        if not (type(array) is np.ndarray and array.dtype == dtype and array.ndim == axes):
            raise UsageError(f"{name} must have the type and axes that commgscan.world.state.blank gives it.")
        if not array.flags.writeable:
            raise UsageError(f"{name} is read-only, and steps change it in place. Pass a copy.")
    count, side = len(episodes), config.grid_size * config.walled
    if len(objects) != count or walls.shape != (count, side, side):
        raise UsageError(
            f"{count} episodes of this world need as many rows of objects, and walls of shape {(count, side, side)}; "
            f"got {len(objects)} and {walls.shape}."
        )
    if clauses.shape != (wanted := (count, MAX_CLAUSES * config.sequences)):
        raise UsageError(f"{count} episodes of this world need clauses of shape {wanted}; got {clauses.shape}.")
    places = attribute_places(config)
    if further.shape != (needed := (*objects.shape, len(places) - 3)):
        raise UsageError(f"The objects of this world need further attributes of shape {needed}; got {further.shape}.")
    row, fault = _first_fault(episodes, objects, walls, clauses, further, config.grid_size, places)
    if row >= 0:
        raise UsageError(f"Episode {row} has {_FAULTS[fault]}. Correct it, or use the config that it was made with.")


@compiled
def _within(values: np.ndarray, low: int, high: int) -> bool:
    fits = True
    for index in range(len(values)):  # With no early exit, the loop is vectorised.
        fits &= (low <= values[index]) & (values[index] < high)
    return fits


@compiled
def _columns_below(table: np.ndarray, limits: np.ndarray) -> bool:
    fits = True
    for row in range(len(table)):
        for column in range(len(limits)):
            fits &= 0 <= table[row, column] < limits[column]
    return fits


_FAULTS = (
    "its listener off the grid or in a wall",
    "a facing, verb, step count or status out of range",
    "a target that is none of its objects",
    "an object off the grid, in a wall or on another object",
    "an object whose color, shape, size, weight or further attribute this world lacks",
    "a clause whose verb, target or weight is out of range, a gap between clauses, or no clause left to do",
)


@compiled
def _first_fault(
    episodes: Any,
    objects: Any,
    walls: np.ndarray,
    clauses: Any,
    further: np.ndarray,
    grid_size: int,
    places: np.ndarray,
) -> tuple[int, int]:
    """An episode and its place in `_FAULTS`, or -1 twice."""
    colors, shapes = places[1], places[2] - places[1]
    for row in range(len(episodes)):
        episode, things, own_walls = episodes[row], objects[row], walls[row]
        if not is_open(own_walls, episode.row, episode.col, grid_size):
            return row, 0
        known = 0 <= episode.facing < _FACINGS and 0 <= episode.verb < _VERBS and 0 <= episode.status <= TIMED_OUT
        if not known or episode.steps < 0:
            return row, 1
        if not (0 <= episode.target < len(things) and things[episode.target].size):
            return row, 2
        for index in range(len(things)):
            thing = things[index]
            there = thing.row != ABSENT
            alone = object_at(things, thing.row, thing.col) == index
            if there and not (alone and is_open(own_walls, thing.row, thing.col, grid_size)):
                return row, 3
            looks = 0 <= thing.color < colors and 0 <= thing.shape < shapes and int(there) <= thing.size <= _SIZES
            for at in range(further.shape[2]):
                looks &= 0 <= further[row, index, at] < places[at + 3] - places[at + 2]
            if not (looks and 0 <= thing.weight < _WEIGHTS):
                return row, 4
        if clauses.shape[1] and not _sound_clauses(episode, things, clauses[row]):
            return row, 5
    return -1, -1


@compiled
def _sound_clauses(episode: Any, things: Any, clauses: Any) -> bool:
    count = 0
    for index, clause in enumerate(clauses):
        if clause.verb != ABSENT:
            known = 0 <= clause.verb < PICKUP_TASK and 0 <= clause.weight < _WEIGHTS
            if not (known and index == count and 0 <= clause.target < len(things) and things[clause.target].size):
                return False
            count += 1
    return 0 <= episode.finished <= count - (episode.status != SOLVED)
