"""Arbitrary arrays at World's doors. Run with Numba's bounds checks on, so that a stray index raises IndexError."""

from collections import Counter

import numpy as np

from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.splits import split_of
from commgscan.world.batch import World
from commgscan.world.scenes import scene_of
from commgscan.world.solver import solve

CONFIGS = [
    WorldConfig(tasks="walk,push,pull,pickup", distractors=(0, 3), weights=True),
    WorldConfig(rules="strict", observation="objects", obstacles=2, grid_size=5),
    WorldConfig(relative_sizes=True, maze=True, colors=6, observation="pixels"),
    WorldConfig(rules="strict", split="sequence", observation="objects"),
]
EXTREMES = [-(2**63), -(2**15), -6, -2, -1, 4, 5, 7, 8, 99, 2**15 - 1, 10**6, 2**63 - 1]
rng = np.random.default_rng(0)


def pick(choices):
    return choices[rng.integers(len(choices))]


def arbitrary(*shape):
    """Mostly near to valid, since plain nonsense is stopped by the first check."""
    values = rng.integers(2, size=shape if rng.random() < 0.8 else rng.integers(6, size=rng.integers(4)))
    if values.size and rng.random() < 0.4:
        values.flat[rng.integers(values.size)] = pick(EXTREMES)
    if rng.random() < 0.6:
        return values
    cast = values.astype(pick([bool, np.int8, np.uint64, ">i4", float, complex, str, object]))
    return pick([cast, cast, np.flip(values), values.tolist(), values + 0.5, values * np.nan, None, [[0], []]])


def damaged(world):
    parts = [array.copy() for array in world.arrays]
    part = rng.integers(3 + world.config.sequences)
    if rng.random() < 0.2:
        parts[part] = pick([parts[part][1:], parts[part][..., 1:].copy(), parts[part][None], arbitrary(4)])
    elif part != 2:
        field = parts[part][pick(parts[part].dtype.names)]
        field.flat[rng.integers(field.size)] = np.array(pick([0, 1, *EXTREMES])).astype(np.int16)
    return World(pick([world.config] * 5 + CONFIGS), *parts)


DOORS = {
    "construct": lambda world, width: damaged(world),
    "generate": lambda world, width: World.generate(world.config, arbitrary(4, width), rng),
    "restart": lambda world, width: world.restart(arbitrary(2), arbitrary(2, width), rng),
    "step": lambda world, width: world.step(arbitrary(3), arbitrary(3)),
    "view": lambda world, width: world.view(arbitrary(4)),
    "copy": lambda world, width: world.copy(arbitrary(4)),
    "solve": lambda world, width: solve(world, arbitrary()),
    "scene_of": lambda world, width: scene_of(world, arbitrary()),
    "ids": lambda world, width: split_of(world.config).ids(arbitrary(3, width)),
}

outcomes = Counter()
for _ in range(2500):
    config, door = pick(CONFIGS), pick(list(DOORS))
    world = World.generate(config, split_of(config).table[rng.integers(16, size=4)], rng)
    before = world.episodes.tobytes() + world.objects.tobytes()
    try:
        result = DOORS[door](world, len(config.words))
    except UsageError:
        assert world.episodes.tobytes() + world.objects.tobytes() == before, door
        outcomes[door, "refused"] += 1
        continue
    outcomes[door, "accepted"] += 1
    # Whatever was let in can be played, and stays a sound world.
    world = result if isinstance(result, World) else world
    for actions in rng.integers(world.config.action_count, size=(3, len(world))):
        world.step(slice(None), actions), world.view(slice(None))
    for row in range(len(world.copy()))[:2]:
        scene_of(world, row), solve(world, row)

assert len(outcomes) == 2 * len(DOORS) and min(outcomes.values()) > 20, outcomes
