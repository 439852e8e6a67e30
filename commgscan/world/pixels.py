"""What the listener sees, as a picture: the renderer's cells, shrunk once and then tiled."""

from functools import lru_cache
from itertools import product

import numpy as np

from commgscan.concepts.vocabulary import COLORS, FACINGS, SHAPES, SIZES
from commgscan.world import render
from commgscan.world.layout import FORCE_FLAGS, TILE_PIXELS, force_flags
from commgscan.world.state import ABSENT

_EMPTY, _WALL, _FIRST_OBJECT = range(3)


def pixel_view(
    episodes: np.ndarray, objects: np.ndarray, walls: np.ndarray, grid_size: int, with_force: bool = False
) -> np.ndarray:
    """RGB frames: [episode, y, x, 3]. `with_force` adds a last line, whose first pixels are the `force_flags`."""
    contents = np.full((len(episodes), grid_size, grid_size), _EMPTY)
    if walls.size:
        contents[walls] = _WALL
    there = objects["row"] != ABSENT
    things = objects[there]
    looks = (things["color"] * len(SHAPES) + things["shape"]) * len(SIZES) + things["size"] - 1
    contents[there.nonzero()[0], things["row"], things["col"]] = _FIRST_OBJECT + looks
    facings = np.zeros_like(contents)
    facings[np.arange(len(episodes)), episodes["row"], episodes["col"]] = 1 + episodes["facing"]
    # Most cells of a large grid are empty, and whole rows of those copy far faster than single tiles.
    side, tiles = grid_size * TILE_PIXELS, _tiles()
    cells = np.empty((len(episodes), grid_size, TILE_PIXELS, grid_size, TILE_PIXELS, 3), np.uint8)
    cells[:] = tiles[_EMPTY, 0, :, None].repeat(grid_size, axis=1)
    episode, row, col = drawn = ((contents != _EMPTY) | (facings > 0)).nonzero()
    cells[episode, row, :, col] = tiles[contents[drawn], facings[drawn]]
    frames = cells.reshape(len(episodes), side, side, 3)
    frames[episodes["dark"] > 0] //= render.DIMMING
    if with_force:
        frames = np.pad(frames, ((0, 0), (0, 1), (0, 0), (0, 0)))
        frames[:, -1, :FORCE_FLAGS] = 255 * force_flags(episodes["force"])[..., None]
    return frames


@lru_cache(maxsize=1)
def _tiles() -> np.ndarray:
    """[what the cell holds, no listener or its facing, y, x, 3]."""
    cell = {"row": 0, "col": 0}
    contents: list[dict] = [{"objects": []}, {"objects": [], "walls": [[0, 0]]}]
    contents += [
        {"objects": [cell | {"color": color, "shape": shape, "size": size}]}
        for color, shape, size in product(COLORS, SHAPES, SIZES)
    ]
    listeners = [{"row": 9, "col": 9, "facing": "east"}] + [cell | {"facing": facing} for facing in FACINGS]
    shrink = render.CELL_PIXELS // TILE_PIXELS
    return np.array(
        [[render.picture(each | {"listener": who}, 1).reduce(shrink) for who in listeners] for each in contents]
    )
