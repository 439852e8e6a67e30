"""What the listener sees. Neither view depends on the verb, the target, weights or the order of objects."""

from typing import Any

import numpy as np
from numba import njit

from commgscan.world.geometry import can_slide, offset
from commgscan.world.state import ABSENT

# Both views start with how an object looks. MARK is the oracle's bit on the target.
COLOR, SHAPE, SIZE, MARK = 0, 4, 8, 12

# The grid view adds the listener, one-hot by facing.
LISTENER, GRID_CHANNELS = 13, 17

# The objects view adds where the object is, in the listener's own frame of reference.
PRESENT = 13
HERE = 14
SIDE = 15  # One flag each for ahead, right, behind and left.
DISTANCE = 19  # Cells ahead, right, behind and left.
BLOCKED = 23  # Whether the object's neighbour ahead, right, behind and left is an edge or an object.
FORCE_DIRECTION = 27  # Pushing, pulling: strict rules only, and the same on every row.
FORCE_COUNT = 29  # At least one, two, three units.
OBJECT_FEATURES = 32


@njit(cache=True, inline="always")
def _draw_looks(features: np.ndarray, thing: Any, marked: bool) -> None:
    features[COLOR + thing.color] = features[SHAPE + thing.shape] = features[SIZE + thing.size - 1] = 1
    features[MARK] = marked


@njit(cache=True)
def grid_view(episodes: Any, objects: Any, rows: np.ndarray, grid_size: int, reveal: bool) -> np.ndarray:
    """The bird's-eye view: [episode, row, col, GRID_CHANNELS]."""
    views = np.zeros((len(rows), grid_size, grid_size, GRID_CHANNELS), np.int8)
    for position, row in enumerate(rows):
        episode = episodes[row]
        views[position, episode.row, episode.col, LISTENER + episode.facing] = 1
        for index, thing in enumerate(objects[row]):
            if thing.row != ABSENT:
                _draw_looks(views[position, thing.row, thing.col], thing, reveal and index == episode.target)
    return views


@njit(cache=True)
def objects_view(
    episodes: Any, objects: Any, rows: np.ndarray, grid_size: int, reveal: bool, strict: bool
) -> np.ndarray:
    """The grid's occupied cells in reading order, then rows of zeros: [episode, object, OBJECT_FEATURES]."""
    views = np.zeros((len(rows), objects.shape[1], OBJECT_FEATURES), np.int8)
    for position, row in enumerate(rows):
        episode, things = episodes[row], objects[row]
        for index, thing in enumerate(things):
            if thing.row == ABSENT:
                continue
            rank = 0
            for other in things:
                rank += other.row != ABSENT and (other.row, other.col) < (thing.row, thing.col)
            features = views[position, rank]
            _draw_looks(features, thing, reveal and index == episode.target)
            ahead, right = offset(episode, thing)
            features[PRESENT] = 1
            features[HERE] = ahead == 0 and right == 0
            for side, distance in enumerate((ahead, right, -ahead, -right)):
                features[SIDE + side] = distance > 0
                features[DISTANCE + side] = max(distance, 0)
                features[BLOCKED + side] = not can_slide(things, index, (episode.facing + side) % 4, grid_size)
            if strict and episode.force != 0:
                features[FORCE_DIRECTION + (episode.force < 0)] = 1
                features[FORCE_COUNT : FORCE_COUNT + min(abs(episode.force), 3)] = 1
    return views
