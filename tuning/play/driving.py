"""The user as the listener."""

from collections.abc import Callable

import numpy as np

from commgscan.concepts.vocabulary import ACTIONS
from commgscan.world import render
from commgscan.world.batch import World
from commgscan.world.scenes import scene_of
from commgscan.world.state import RUNNING, SOLVED

KEYS = dict(zip("adwsplux", ACTIONS, strict=True))


def drive(world: World, ask: Callable[[str], str]) -> bool:
    """Step a world of one episode by the user's keys, and return whether they solved it."""
    config = world.config
    keys = {key: action for key, action in KEYS.items() if ACTIONS.index(action) < config.action_count}
    legend = ", ".join(f"{key} {action}" for key, action in keys.items())
    print(f"Keys, several to a line if you like: {legend}.")
    while world.episodes["status"][0] == RUNNING:
        print(render.text(scene_of(world), config.grid_size))
        words = ask(f"step {world.episodes['steps'][0] + 1} of {world.step_limits[0]}> ").lower().split()
        actions = [keys.get(key, key) for word in words for key in ([word] if word in ACTIONS else word)]
        if not set(actions) <= set(keys.values()):
            print(f"Use these keys, or the actions' names: {legend}.")
            continue
        for action in actions:
            world.step(np.array([0]), np.array([ACTIONS.index(action)]))
    return bool(world.episodes["status"][0] == SOLVED)
