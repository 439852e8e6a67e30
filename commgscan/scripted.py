"""The floor: how well a good script does when it is told each verb, but neither the target nor its weight."""

from functools import lru_cache
from numbers import Integral

import numpy as np

from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.splits import split_of
from commgscan.world.batch import World
from commgscan.world.solver import solve
from commgscan.world.state import PULL, PUSH, RUNNING, SOLVED

_ONLY = np.array([0])


@lru_cache(maxsize=32)
def floor(config: WorldConfig, episodes: int, seed: int = 0, subset: str = "train") -> float:
    """The script's success on training concepts. Sequences also have one on their "test", which is longer."""
    if not (isinstance(episodes, Integral) and episodes > 0):
        raise UsageError(f"episodes must be a whole number above 0; got {episodes!r}.")
    rng, split = np.random.default_rng(seed), split_of(config)
    if subset not in ("train", "test")[: 1 + config.sequences]:
        raise UsageError(f"subset must be 'train', or for sequences 'test'; got {subset!r}.")
    world = World.generate(config, split.rows(split.draw(split.weights(subset), episodes, rng)), rng)
    return sum(tour(world.copy(np.array([row]))) for row in range(episodes)) / episodes


def tour(world: World) -> bool:
    """Try the task on each object that could be the target, quickest first, in a world of one episode."""
    if len(world) != 1:
        raise UsageError(f"A tour takes a world of one episode; got {len(world)}. Pick one with world.copy([row]).")
    suspects, episode = _suspects(world), world.episodes[0]
    while episode["status"] == RUNNING:
        plans = {index: plan for index in suspects if (plan := _plan(world, index))}
        if not plans:
            return False
        quickest = min(plans, key=lambda index: len(plans[index]))
        for action in plans[quickest]:
            _take(world, action)
        # A sequence that goes on has a new clause, which may name any other object.
        suspects = [each for each in (_suspects(world) if episode["finished"] else suspects) if each != quickest]
    return bool(episode["status"] == SOLVED)


def _suspects(world: World) -> list[int]:
    """Objects that the generator could have made the target, in reading order, since their own order gives it away."""
    split, things = split_of(world.config), world.objects[0]
    trained = split.table if world.config.sequences else split.table[split.train]
    pairs = {(color, shape) for color, shape in trained[trained[:, 0] == world.episodes["verb"][0], 1:3].tolist()}
    looks = {index: (int(each["color"]), int(each["shape"])) for index, each in enumerate(things) if each["row"] >= 0}
    return [
        index
        for index in sorted(looks, key=lambda index: (things[index]["row"], things[index]["col"]))
        if looks[index] in pairs and (world.config.strict or _resembles_all(index, looks, world.config.relative_sizes))
    ]


def _resembles_all(index: int, looks: dict[int, tuple[int, int]], has_twin: bool) -> bool:
    color, shape = looks[index]
    shared = [(color == other[0]) + (shape == other[1]) for at, other in looks.items() if at != index]
    return 0 not in shared and shared.count(2) == has_twin


def _plan(world: World, suspect: int) -> list[int] | None:
    imagined = world.copy(_ONLY)
    imagined.episodes["target"], imagined.objects["weight"] = suspect, 0
    if world.config.sequences:  # The present clause alone, with steps of its own.
        imagined.episodes["steps"] = 0
        imagined = World(world.config.of_one_clause(), *imagined.arrays[:-1])
    return solve(imagined)


def _take(world: World, action: int) -> None:
    before = world.objects.tobytes()
    world.step(_ONLY, np.array([action]))
    # Under paper rules a heavy object shows itself by not moving.
    if action in (PUSH, PULL) and not world.config.strict and world.objects.tobytes() == before:
        world.step(_ONLY, np.array([action]))
