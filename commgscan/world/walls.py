"""Obstacles and mazes: cells that block the listener and objects alike."""

import numpy as np

from commgscan.compiled import compiled
from commgscan.world.chance import below
from commgscan.world.geometry import inside, is_open
from commgscan.world.state import COL_STEP, NO_ROUTE, ROW_STEP


@compiled
def build_walls(walls: np.ndarray, maze: bool, obstacles: int, rng: np.random.Generator) -> None:
    """Fill one episode's [row, col] flags. Obstacles fall on open cells, so they may cut a maze in two."""
    walls[:] = maze
    if maze:
        _carve(walls, rng)
    if obstacles:
        free = np.flatnonzero(~walls).astype(np.int16)
        for placed in range(min(obstacles, len(free))):
            walls.flat[_take_any(free, len(free) - placed, rng)] = True


@compiled
def _carve(walls: np.ndarray, rng: np.random.Generator) -> None:
    """Grow a tree of open cells at random, so that exactly one path joins any two."""
    size = len(walls)
    open_neighbours = np.zeros((size, size), np.int8)
    frontier, waiting = np.empty(4 * size * size, np.int16), 1
    frontier[0] = below(rng, size * size)
    while waiting:
        row, col = divmod(_take_any(frontier, waiting, rng), size)
        waiting -= 1
        if walls[row, col] and open_neighbours[row, col] <= 1:
            walls[row, col] = False
            for side in range(4):
                next_row, next_col = row + ROW_STEP[side], col + COL_STEP[side]
                if inside(next_row, next_col, size):
                    open_neighbours[next_row, next_col] += 1
                    frontier[waiting] = next_row * size + next_col
                    waiting += 1


@compiled(inline="always")
def _take_any(cells: np.ndarray, count: int, rng: np.random.Generator) -> int:
    """Remove one of the first `count` cells. The rest keep their order, on which a seed's scenes depend."""
    chosen = below(rng, count)
    cell, rest = cells[chosen], cells[chosen:count]
    for index in range(len(rest) - 1):
        rest[index] = rest[index + 1]
    return cell


@compiled
def steps_from(row: int, col: int, facings: np.ndarray, walls: np.ndarray, grid_size: int, limit: int) -> np.ndarray:
    """The fewest turns and moves to each [row, col, facing] from a cell and any of `facings`, up to `limit`."""
    steps = np.full((grid_size, grid_size, 4), NO_ROUTE)
    queue = [(np.int64(row), np.int64(col), facing) for facing in facings]
    for start in queue:
        steps[start] = 0
    done = 0
    while done < len(queue) and steps[queue[done]] < limit:
        here = queue[done]
        done += 1
        for move, turn in ((1, 0), (-1, 0), (0, 1), (0, 3)):
            reached = (here[0] + move * ROW_STEP[here[2]], here[1] + move * COL_STEP[here[2]], (here[2] + turn) % 4)
            if is_open(walls, reached[0], reached[1], grid_size) and steps[reached] == NO_ROUTE:
                steps[reached] = steps[here] + 1
                queue.append(reached)
    return steps
