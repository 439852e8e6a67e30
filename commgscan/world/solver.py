"""Shortest plans, by breadth-first search through the rules themselves."""

import numpy as np

from commgscan.world.batch import World
from commgscan.world.state import RUNNING, SOLVED


def solve(world: World, row: int = 0) -> list[int] | None:
    """The fewest actions that solve one episode from where it stands, or None if the steps left are too few."""
    action_count = world.config.action_count
    frontier = world.copy(np.array([row]))
    plans: list[list[int]] = [[]]
    seen: set[bytes] = set()
    while plans:
        rows = np.arange(len(plans) * action_count)
        children = frontier.copy(rows // action_count)
        statuses = children.step(rows, rows % action_count)
        if SOLVED in statuses:
            parent, action = divmod(int(np.argmax(statuses == SOLVED)), action_count)
            return [*plans[parent], action]
        states = _states(children)
        fresh = {states[child]: child for child in np.flatnonzero(_promising(children)).tolist()}
        kept = [child for state, child in fresh.items() if state not in seen]
        seen.update(fresh)
        plans = [[*plans[child // action_count], child % action_count] for child in kept]
        frontier = children.copy(np.array(kept, dtype=int))
    return None


def _promising(world: World) -> np.ndarray:
    """Episodes still running, with the target on the grid and no further away than the steps left."""
    episodes = world.episodes
    target = world.objects[:, episodes["target"][0]]
    distance = abs(target["row"] - episodes["row"]) + abs(target["col"] - episodes["col"])
    in_reach = episodes["steps"] + distance <= world.config.max_steps
    return (episodes["status"] == RUNNING) & (target["row"] >= 0) & in_reach


def _states(world: World) -> list[bytes]:
    """Each episode's state, whichever step it was reached at."""
    episodes = world.episodes.copy()
    episodes["steps"] = 0
    packed = np.hstack([episodes[:, None].view(np.uint8), world.objects.view(np.uint8)])
    return packed.view(f"V{packed.shape[1]}").ravel().tolist()
