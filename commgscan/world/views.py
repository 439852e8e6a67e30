"""What the listener sees, as features. Neither view depends on the verb, the target, weights or objects' order."""

from typing import Any

import numpy as np

from commgscan.compiled import compiled
from commgscan.concepts.vocabulary import SIZES
from commgscan.errors import UsageError
from commgscan.world.geometry import can_slide, inside, is_open, offset
from commgscan.world.layout import FORCE_UNITS, Layout
from commgscan.world.state import ABSENT, COL_STEP, ROW_STEP

_SIZES = len(SIZES)
# Users can edit a world's arrays, so a value is checked before it says where to write.
_EDITED = "A world's arrays were edited to hold a value out of range. Call its copy() to find which."


@compiled
def grid_view(
    episodes: Any, objects: Any, walls: np.ndarray, rows: np.ndarray, layout: Layout, grid_size: int, reveal: bool
) -> np.ndarray:
    """The bird's-eye view: [episode, row, col, channel]."""
    views = np.zeros((len(rows), grid_size, grid_size, layout.grid_channels), np.int8)
    for position, row in enumerate(rows):
        episode = episodes[row]
        if not (inside(episode.row, episode.col, grid_size) and 0 <= episode.facing < len(ROW_STEP)):
            raise UsageError(_EDITED)
        views[position, episode.row, episode.col, layout.listener + episode.facing] = 1
        for index, thing in enumerate(objects[row]):
            if thing.row != ABSENT:
                if not inside(thing.row, thing.col, grid_size):
                    raise UsageError(_EDITED)
                _draw_looks(views[position, thing.row, thing.col], layout, thing, reveal and index == episode.target)
        if walls.size:
            views[position, :, :, layout.wall] = walls[row]
    return views


@compiled
def objects_view(
    episodes: Any,
    objects: Any,
    walls: np.ndarray,
    rows: np.ndarray,
    layout: Layout,
    grid_size: int,
    reveal: bool,
    strict: bool,
) -> np.ndarray:
    """The grid's objects in reading order, then rows of zeros: [episode, object, feature]."""
    views = np.zeros((len(rows), objects.shape[1], layout.object_features), np.int8)
    for position, row in enumerate(rows):
        episode, things, own_walls = episodes[row], objects[row], walls[row]
        for index, thing in enumerate(things):
            if thing.row == ABSENT:
                continue
            features = views[position, reading_rank(things, index)]
            _draw_looks(features, layout, thing, reveal and index == episode.target)
            ahead, right = offset(episode, thing)
            features[layout.present] = 1
            features[layout.here] = ahead == 0 and right == 0
            for side, distance in enumerate((ahead, right, -ahead, -right)):
                direction = (episode.facing + side) % 4
                features[layout.side + side] = distance > 0
                features[layout.distance + side] = max(distance, 0)
                features[layout.blocked + side] = not can_slide(things, own_walls, index, direction, grid_size)
            if walls.size:
                _draw_walls(features[layout.walls :], episode, own_walls, layout.wall_reach)
            if strict and episode.force != 0:
                features[layout.force_direction + (episode.force < 0)] = 1
                features[layout.force_count : layout.force_count + min(abs(episode.force), FORCE_UNITS)] = 1
            if layout.finished < layout.object_features:
                features[layout.finished] = episode.finished
    return views


@compiled
def draw_further(
    views: np.ndarray, objects: Any, further: np.ndarray, rows: np.ndarray, places: np.ndarray, on_grid: bool
) -> None:
    """Add the attributes after the second to a grid view, or to an objects view as [episode, 1, object, feature]."""
    for position, row in enumerate(rows):
        things = objects[row]
        for index, thing in enumerate(things):
            down, across = (thing.row, thing.col) if on_grid else (0, reading_rank(things, index))
            for attribute in range(further.shape[2] if thing.row != ABSENT else 0):
                place = places[attribute] + further[row, index, attribute]
                if not places[attribute] <= place < places[attribute + 1]:
                    raise UsageError(_EDITED)
                views[position, down, across, place] = 1


@compiled(inline="always")
def reading_rank(things: Any, index: int) -> int:
    """An object's row in the objects view."""
    rank = 0
    for other in things:
        rank += other.row != ABSENT and (other.row, other.col) < (things[index].row, things[index].col)
    return rank


@compiled(inline="always")
def _draw_looks(features: np.ndarray, layout: Layout, thing: Any, marked: bool) -> None:
    colors, shapes = layout.shape, layout.further - layout.shape
    if not (0 <= thing.color < colors and 0 <= thing.shape < shapes and 0 < thing.size <= _SIZES):
        raise UsageError(_EDITED)
    features[thing.color] = features[layout.shape + thing.shape] = features[layout.size + thing.size - 1] = 1
    features[layout.mark] = marked


@compiled
def _draw_walls(features: np.ndarray, episode: Any, walls: np.ndarray, reach: int) -> None:
    row_step, col_step, width = ROW_STEP[episode.facing], COL_STEP[episode.facing], 2 * reach + 1
    for place in range(width**2):
        ahead, right = place // width - reach, place % width - reach
        row, col = episode.row + ahead * row_step + right * col_step, episode.col + ahead * col_step - right * row_step
        features[place] = not is_open(walls, row, col, len(walls))
