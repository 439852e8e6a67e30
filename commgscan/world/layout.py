"""Where each feature sits along the last axis of a view. Places shift with the number of colours and shapes."""

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from commgscan.config import WorldConfig
from commgscan.vocabulary import FACINGS, SIZES

MAX_WALL_REACH = 3
FORCE_UNITS = 3
TILE_PIXELS = 8  # Along the side of a cell, in the pixel view.


class Layout(NamedTuple):
    """The first index of each feature of the views."""

    # Both views start with how an object looks, one-hot, with its colour at 0.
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


@lru_cache(maxsize=64)
def layout_of(config: WorldConfig) -> Layout:
    """The layout of a world's views."""
    reach = min(config.grid_size - 1, MAX_WALL_REACH) * config.walled
    looks = {"shape": config.colors, "size": config.shapes, "mark": len(SIZES)}
    grid = {"listener": 1, "wall": len(FACINGS), "grid_channels": config.walled}
    place = {"present": 1, "here": 1, "side": 1, "distance": 4, "blocked": 4, "walls": 4}
    shared = {"force_direction": (2 * reach + 1) ** 2 * config.walled, "force_count": 2, "finished": FORCE_UNITS}
    shared["object_features"] = config.sequences
    return Layout(**_places(looks | grid) | _places(looks | place | shared), wall_reach=reach)


def _places(widths_before: dict[str, int]) -> dict[str, int]:
    """Each name's place, from the width of the feature before it."""
    return dict(zip(widths_before, accumulate(widths_before.values()), strict=True))
