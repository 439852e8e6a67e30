"""Obstacles and mazes: cells that block the listener and objects alike."""

from typing import Any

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
    for _ in range(obstacles):
        free = np.flatnonzero(~walls)
        row, col = divmod(free[below(rng, len(free))], len(walls))
        walls[row, col] = True


@compiled
def _carve(walls: np.ndarray, rng: np.random.Generator) -> None:
    """Grow a tree of open cells at random, so that exactly one path joins any two."""
    size = len(walls)
    frontier = [below(rng, size * size)]
    while frontier:
        row, col = divmod(frontier.pop(below(rng, len(frontier))), size)
        neighbours = [(row + ROW_STEP[side], col + COL_STEP[side]) for side in range(4)]
        if walls[row, col] and sum([is_open(walls, r, c, size) for r, c in neighbours]) <= 1:
            walls[row, col] = False
            frontier.extend([r * size + c for r, c in neighbours if inside(r, c, size)])


@compiled
def steps_around(episode: Any, walls: np.ndarray) -> np.ndarray:
    """The fewest turns and moves that bring the listener to each [row, col, facing]."""
    size = len(walls)
    steps = np.full((size, size, 4), NO_ROUTE)
    queue: list[Any] = [(np.int64(episode.row), np.int64(episode.col), np.int64(episode.facing))]
    steps[queue[0]] = 0
    done = 0
    while done < len(queue):
        row, col, facing = queue[done]
        done += 1
        for move, turn in ((1, 0), (-1, 0), (0, 1), (0, 3)):
            reached = (row + move * ROW_STEP[facing], col + move * COL_STEP[facing], (facing + turn) % 4)
            if is_open(walls, reached[0], reached[1], size) and steps[reached] == NO_ROUTE:
                steps[reached] = steps[row, col, facing] + 1
                queue.append(reached)
    return steps
