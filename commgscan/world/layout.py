"""Where each feature sits along the last axis of a view. Places shift with the objects' attributes."""

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from commgscan.concepts.vocabulary import FACINGS, SIZES
from commgscan.config import WorldConfig, world_of

MAX_WALL_REACH = 3
FORCE_UNITS = 3
FORCE_FLAGS = 2 + FORCE_UNITS
TILE_PIXELS = 8  # Along the side of a cell, in the pixel view.


class Layout(NamedTuple):
    """The first index of each feature of the views."""

    # Both views start with how an object looks, one-hot, with its first attribute at 0 and its second at:
    shape: int
    size: int
    mark: int  # The oracle's bit on the target.

    # The grid view goes on with:
    listener: int  # One-hot by facing.
    wall: int  # Only in worlds with walls.
    grid_channels: int

    # The objects view goes on with where the object is, in the listener's own frame of reference:
    present: int
    here: int
    side: int  # One flag each for ahead, right, behind and left.
    distance: int  # Cells ahead, right, behind and left.
    blocked: int  # Whether the object's neighbour ahead, right, behind and left is an edge, a wall or an object.
    # These are the same on every row:
    walls: int  # Only in worlds with walls: the walls and edges in a square around the listener.
    force_direction: int  # Pushing, pulling; under strict rules.
    force_count: int  # At least one, two, three units.
    finished: int  # Only for sequences: how many clauses are finished, as a number.
    object_features: int

    wall_reach: int  # Cells from the listener to the side of that square.
    further: int  # Any attributes after the second, which come before `size`.
    grid_force: int  # Only with `force_in_view`: the `force_flags` on the listener's cell, as the grid's last channels.


@lru_cache(maxsize=64)
def layout_of(config: WorldConfig) -> Layout:
    """The layout of a world's views."""
    config = world_of(config)
    reach = min(config.grid_size - 1, MAX_WALL_REACH) * config.walled
    first, second, *further = config.space.kind_shape
    looks = {"shape": first, "further": second, "size": sum(further), "mark": len(SIZES)}
    grid = {"listener": 1, "wall": len(FACINGS), "grid_force": config.walled}
    grid["grid_channels"] = FORCE_FLAGS * config.force_in_view
    place = {"present": 1, "here": 1, "side": 1, "distance": 4, "blocked": 4, "walls": 4}
    shared = {"force_direction": (2 * reach + 1) ** 2 * config.walled, "force_count": 2, "finished": FORCE_UNITS}
    shared["object_features"] = config.sequences
    return Layout(**_places(looks | grid) | _places(looks | place | shared), wall_reach=reach)


@lru_cache(maxsize=64)
def attribute_places(config: WorldConfig) -> np.ndarray:
    """Where each of the objects' attributes starts in a view, and then where the last one ends."""
    return np.cumsum([0, *config.space.kind_shape])


def force_flags(force: np.ndarray) -> np.ndarray:
    """[episode, flag]: pushing, pulling, and at least one, two and three units."""
    return np.column_stack([force > 0, force < 0, abs(force)[:, None] > np.arange(FORCE_UNITS)])


def _places(widths_before: dict[str, int]) -> dict[str, int]:
    """Each name's place, from the width of the feature before it."""
    return dict(zip(widths_before, accumulate(widths_before.values()), strict=True))
