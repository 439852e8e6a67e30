"""Questions about one episode's grid, compiled for the rules, the generator and the views."""

from typing import Any

import numpy as np

from commgscan.compiled import compiled
from commgscan.world.state import COL_STEP, ROW_STEP


@compiled(inline="always")
def object_at(objects: Any, row: int, col: int) -> int:
    """The index of the object on a cell of the grid, or -1."""
    for index in range(len(objects)):
        if objects[index].row == row and objects[index].col == col:
            return index
    return -1


@compiled(inline="always")
def inside(row: int, col: int, grid_size: int) -> bool:
    """Whether a cell is on the grid."""
    return 0 <= row < grid_size and 0 <= col < grid_size


@compiled(inline="always")
def is_open(walls: np.ndarray, row: int, col: int, grid_size: int) -> bool:
    """Whether a cell is on the grid and no wall."""
    return inside(row, col, grid_size) and not (len(walls) > 0 and walls[row, col])


@compiled(inline="always")
def can_slide(objects: Any, walls: np.ndarray, index: int, direction: int, grid_size: int) -> bool:
    """Whether the cell next to an object, in a compass direction, is free."""
    row, col = objects[index].row + ROW_STEP[direction], objects[index].col + COL_STEP[direction]
    return is_open(walls, row, col, grid_size) and object_at(objects, row, col) < 0


@compiled(inline="always")
def offset(episode: Any, thing: Any) -> tuple[int, int]:
    """How far an object lies ahead of the listener, and to its right."""
    rows, cols = thing.row - episode.row, thing.col - episode.col
    row_step, col_step = ROW_STEP[episode.facing], COL_STEP[episode.facing]
    return rows * row_step + cols * col_step, rows * col_step - cols * row_step
