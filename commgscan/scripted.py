"""The no-message script: how well it does when it is told each verb, but neither the target nor its weight."""

from dataclasses import replace
from functools import lru_cache, reduce
from numbers import Integral

import numpy as np

from commgscan.concepts.vocabulary import VERBS
from commgscan.config import WorldConfig, world_of
from commgscan.errors import UsageError
from commgscan.splits import split_of
from commgscan.world.batch import World
from commgscan.world.solver import solve
from commgscan.world.state import PULL, PUSH, RUNNING, SOLVED, blank_clauses

_ONLY = np.array([0])


@lru_cache(maxsize=32)
def floor(
    config: WorldConfig, episodes: int, seed: int = 0, subset: str = "train", knows_holdout: bool = True
) -> float:
    """The script's success on training concepts, or on those of the "test".

    If it `knows_holdout`, it rules out in training the objects that are never a target there.
    """
    if not (isinstance(episodes, Integral) and episodes > 0):
        raise UsageError(f"episodes must be a whole number above 0; got {episodes!r}.")
    config = world_of(config)
    rng, split = np.random.default_rng(seed), split_of(config)
    if subset not in ("train", "test"):
        raise UsageError(f"subset must be 'train' or 'test'; got {subset!r}.")
    knows_holdout &= subset == "train"
    world = World.generate(config, split.rows(split.draw(split.weights(subset), episodes, rng)), rng)
    return sum(tour(world.copy(np.array([row])), knows_holdout) for row in range(episodes)) / episodes


def tour(world: World, knows_holdout: bool = True) -> bool:
    """Try the task on each object that could be the target, quickest first, in a world of one episode."""
    if len(world) != 1:
        raise UsageError(f"A tour takes a world of one episode; got {len(world)}. Pick one with world.copy([row]).")
    suspects, episode = _suspects(world, knows_holdout), world.episodes[0]
    while episode["status"] == RUNNING:
        plans = {index: plan for index in suspects if (plan := _plan(world, index))}
        if not plans:
            return False
        quickest = min(plans, key=lambda index: len(plans[index]))
        for action in plans[quickest]:
            _take(world, action)
        # A sequence that goes on has a new clause, which may name any other object.
        suspects = [
            each for each in (_suspects(world, knows_holdout) if episode["finished"] else suspects) if each != quickest
        ]
    return bool(episode["status"] == SOLVED)


def _suspects(world: World, knows_holdout: bool) -> list[int]:
    """Objects that the generator could have made the target, in reading order, since their own order gives it away."""
    config, things, kinds = world.config, world.objects[0], world.kinds[0]
    suspected = there = things["row"] >= 0
    if knows_holdout and not config.sequences:
        suspected = suspected & _trained_kinds(config)[(world.episodes["verb"][0], *kinds.T)]
    if not config.strict:  # Each other object differs from the target in one attribute, but for any twin.
        unlike = (kinds[:, None] != kinds[there]).sum(-1)
        suspected = suspected & (unlike.max(1) <= 1) & ((unlike == 0).sum(1) == 1 + config.relative_sizes)
    return [index for index in np.lexsort((things["col"], things["row"])).tolist() if suspected[index]]


@lru_cache(maxsize=4)
def _trained_kinds(config: WorldConfig) -> np.ndarray:
    """Whether each kind of object is ever the target of each verb: [verb, a value of each attribute]."""
    split = split_of(config)
    grid = split.space.grid(split.train).reshape(len(VERBS), *split.space.kind_shape, -1)
    return reduce(np.logical_or, np.moveaxis(grid, -1, 0))


def _plan(world: World, suspect: int) -> list[int] | None:
    imagined = world.copy(_ONLY)
    imagined.episodes["target"], imagined.objects["weight"] = suspect, 0
    if world.config.sequences:  # The present clause alone, with steps of its own.
        imagined.episodes["steps"] = 0
        imagined = replace(imagined, config=world.config.of_one_clause(), clauses=blank_clauses(1, 0))
    return solve(imagined)


def _take(world: World, action: int) -> None:
    before = world.objects.tobytes()
    world.step(_ONLY, np.array([action]))
    # Under paper rules a heavy object shows itself by not moving.
    if action in (PUSH, PULL) and not world.config.strict and world.objects.tobytes() == before:
        world.step(_ONLY, np.array([action]))
