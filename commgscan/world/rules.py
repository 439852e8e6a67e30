"""The rules of the game, paper and strict. They exist only here; docs/environment.md states them in words."""

from typing import Any

import numpy as np

from commgscan.compiled import compiled
from commgscan.world.geometry import can_slide, is_open, object_at
from commgscan.world.state import (
    ABSENT,
    BACKWARD,
    COL_STEP,
    DONE,
    FAILED,
    FORWARD,
    LEFT,
    PICKUP,
    PICKUP_TASK,
    PULL,
    PULL_TASK,
    PUSH,
    PUSH_TASK,
    RIGHT,
    ROW_STEP,
    RUNNING,
    SOLVED,
    TIMED_OUT,
    WALK_TASK,
)


@compiled
def step(
    episodes: Any,
    objects: Any,
    walls: np.ndarray,
    clauses: Any,
    rows: np.ndarray,
    actions: np.ndarray,
    grid_size: int,
    max_steps: int,
    strict: bool,
) -> np.ndarray:
    """Apply one action to each episode in `rows`, in place, and return their statuses. Ended ones stay as they are."""
    statuses = np.empty(len(rows), np.int8)
    for position, row in enumerate(rows):
        episode = episodes[row]
        if episode.status == RUNNING:
            episode.status = act(episode, objects[row], walls[row], clauses[row], actions[position], grid_size, strict)
            episode.steps += 1
            if episode.status == RUNNING and episode.steps >= step_limit(clauses[row], max_steps):
                episode.status = TIMED_OUT
        statuses[position] = episode.status
    return statuses


@compiled
def act(episode: Any, objects: Any, walls: np.ndarray, clauses: Any, action: int, grid_size: int, strict: bool) -> int:
    """Apply one action to one episode, in place, and return its status, whatever the steps left."""
    force, episode.force = episode.force, 0
    if action in (LEFT, RIGHT):
        episode.facing = (episode.facing + (1 if action == RIGHT else 3)) % 4
        return RUNNING
    if action in (FORWARD, BACKWARD):
        moved = _walk(episode, walls, _direction(episode, action == FORWARD), grid_size)
        entered = moved and object_at(objects, episode.row, episode.col) == episode.target
        return SOLVED if entered and episode.verb == WALK_TASK and not strict else RUNNING

    underfoot = object_at(objects, episode.row, episode.col)
    if underfoot < 0:
        return RUNNING
    on_target = underfoot == episode.target
    if action == PICKUP:
        objects[underfoot].row = objects[underfoot].col = ABSENT
        if on_target and episode.verb == PICKUP_TASK:
            return SOLVED
        return FAILED if strict else RUNNING
    if action in (PUSH, PULL):
        unit = 1 if action == PUSH else -1
        force = episode.force = force + unit if force * unit > 0 else unit
    if strict and action != DONE:
        return RUNNING

    if force == 0:
        done_as_told = episode.verb == WALK_TASK
    else:
        named = episode.verb == (PUSH_TASK if force > 0 else PULL_TASK)
        direction = _direction(episode, force > 0)
        weight = clauses[episode.finished % len(clauses)].weight if len(clauses) else objects[underfoot].weight
        gives_way = abs(force) == 1 + weight and can_slide(objects, walls, underfoot, direction, grid_size)
        if gives_way and not len(clauses):
            _walk(episode, walls, direction, grid_size)
            objects[underfoot].row, objects[underfoot].col, episode.force = episode.row, episode.col, 0
        done_as_told = gives_way and named
    if on_target and done_as_told:
        return _finish_clause(episode, clauses) if len(clauses) else SOLVED
    return FAILED if strict else RUNNING


@compiled(inline="always")
def step_limit(clauses: Any, max_steps: int) -> int:
    """The steps that one episode has in all."""
    count = 0
    for clause in clauses:
        count += clause.verb != ABSENT
    return max_steps * max(1, count)


@compiled
def _finish_clause(episode: Any, clauses: Any) -> int:
    episode.finished += 1
    if not 0 < episode.finished < len(clauses) or clauses[episode.finished].verb == ABSENT:
        return SOLVED
    episode.verb, episode.target = clauses[episode.finished].verb, clauses[episode.finished].target
    return RUNNING


@compiled
def _direction(episode: Any, forward: bool) -> int:
    return episode.facing if forward else (episode.facing + 2) % 4


@compiled
def _walk(episode: Any, walls: np.ndarray, direction: int, grid_size: int) -> bool:
    row, col = episode.row + ROW_STEP[direction], episode.col + COL_STEP[direction]
    if not is_open(walls, row, col, grid_size):
        return False
    episode.row, episode.col = row, col
    return True
