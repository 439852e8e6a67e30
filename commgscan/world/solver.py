"""Shortest plans, by breadth-first search through the rules themselves.

Two limits keep the search small on any grid. It drops states that cannot finish within a bound, which rises from the
least conceivable length. And it disturbs only the objects that could be in the target's way.
"""

from typing import Any

import numpy as np

from commgscan.compiled import compiled
from commgscan.concepts.vocabulary import WEIGHTS
from commgscan.world.batch import World
from commgscan.world.geometry import object_at
from commgscan.world.rules import act
from commgscan.world.state import ABSENT, PICKUP_TASK, PUSH, RUNNING, SOLVED, WALK_TASK
from commgscan.world.walls import steps_from

# No plan exceeds the least conceivable length by more: two turns, a step off the target and back, the pickup of a
# neighbour, two units of force, and done.
_MAX_DETOUR = 8
_MOST_FORCE = len(WEIGHTS)


def solve(world: World, row: int = 0) -> list[int] | None:
    """The fewest actions that solve one episode from where it stands, or None if the steps left are too few."""
    config, alone = world.config, world.copy([row])
    state = (alone.episodes, alone.objects[0], alone.walls[0], alone.clauses[0])
    return _shortest(*state, config.grid_size, int(alone.step_limits[0]), config.strict, config.action_count)


@compiled
def _shortest(
    start: Any,
    things: Any,
    walls: np.ndarray,
    clauses: Any,
    grid_size: int,
    limit: int,
    strict: bool,
    action_count: int,
) -> Any:
    episode = start[0]
    target, steps_left = things[episode.target], limit - episode.steps
    if episode.status == SOLVED:
        return [0][:0]  # Numba needs a type for an empty list.
    if episode.status != RUNNING or target.row == ABSENT:
        return None
    if len(clauses):  # Nothing moves in a sequence, so its states are few without either limit.
        anywhere, every = np.zeros((grid_size, grid_size, 4), np.int64), np.ones(len(things), np.bool_)
        plan = _search(start, things, walls, clauses, anywhere, every, steps_left, strict, action_count)
        return plan if plan else None
    # Every move can be undone, so the steps from the target are also the steps to it.
    to_go = steps_from(target.row, target.col, np.arange(4), walls, grid_size, steps_left)
    if episode.verb == PICKUP_TASK:
        to_go += 1
    else:
        to_go += strict + (0 if episode.verb == WALK_TASK else 1 + target.weight)
    movable = _touching(things, np.int64(episode.target))
    least = _least_steps(episode, things, to_go)
    for bound in range(least, min(least + _MAX_DETOUR, steps_left) + 1):
        plan = _search(start, things, walls, clauses, to_go, movable, bound, strict, action_count)
        if plan:
            return plan
    return None


@compiled
def _search(
    start: Any,
    things: Any,
    walls: np.ndarray,
    clauses: Any,
    to_go: np.ndarray,
    movable: np.ndarray,
    bound: int,
    strict: bool,
    action_count: int,
) -> list[int]:
    """A shortest plan of at most `bound` steps, or an empty one."""
    states, links = [(start, things)], [(0, 0, 0)]  # A link is a state's depth, its parent, and the action between.
    places = {_fingerprint(start[0], things): 0}
    parent = 0
    while parent < len(states):
        (before, things), depth = states[parent], links[parent][0] + 1
        underfoot = object_at(things, before[0].row, before[0].col)
        for action in range(action_count if underfoot >= 0 and movable[underfoot] else PUSH):
            after, moved = before.copy(), things.copy() if action >= PUSH else things
            status = act(after[0], moved, walls, clauses, action, len(to_go), strict)
            if status == SOLVED:
                return _plan(links, parent, action)
            if len(clauses) and abs(after[0].force) > _MOST_FORCE:
                continue
            if status == RUNNING and depth + _least_steps(after[0], moved, to_go) <= bound:
                key = _fingerprint(after[0], moved)
                if key not in places:
                    places[key] = len(states)
                    states.append((after, moved))
                    links.append((depth, parent, action))
                elif links[places[key]][0] == depth:  # Of equal routes the last is kept. Floors depend on the choice.
                    links[places[key]] = (depth, parent, action)
        parent += 1
    return [0][:0]


@compiled
def _plan(links: list[tuple[int, int, int]], parent: int, action: int) -> list[int]:
    actions = [action]
    while parent:
        _, parent, action = links[parent]
        actions.append(action)
    return actions[::-1]


@compiled(inline="always")
def _least_steps(episode: Any, things: Any, to_go: np.ndarray) -> int:
    target = things[episode.target]
    on_target = target.row == episode.row and target.col == episode.col
    return 1 if on_target else max(1, to_go[episode.row, episode.col, episode.facing])


@compiled
def _touching(things: Any, target: int) -> np.ndarray:
    """Flags for the target, the objects next to it, those next to them, and so on."""
    flags, found = np.zeros(len(things), np.bool_), [target]
    flags[target] = True
    while found:
        one = things[found.pop()]
        for index, other in enumerate(things):
            if not flags[index] and abs(other.row - one.row) + abs(other.col - one.col) == 1:
                flags[index] = True
                found.append(index)
    return flags


@compiled
def _fingerprint(episode: Any, things: Any) -> int:
    """A 64-bit hash of all that actions change."""
    key = (((episode.force * 64 + episode.finished) * 64 + episode.row) * 64 + episode.col) * 4 + episode.facing
    for thing in things:
        key = key * 0x5851F42D4C957F2D + thing.row * 64 + thing.col
    return key
