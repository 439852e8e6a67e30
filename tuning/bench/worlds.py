"""Steps per second under uniformly random actions, with observations and resets, here and in two peers."""

import os
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from commgscan.concepts.split import draw
from commgscan.config import WorldConfig
from commgscan.env import parallel_env
from commgscan.errors import UsageError
from commgscan.games.config import GameConfig
from commgscan.presets import PRESETS
from commgscan.splits import split_of
from commgscan.world.batch import World
from commgscan.world.state import RUNNING
from tuning.bench.timing import medians, seconds

_EPISODES_AT_ONCE, _BATCHED_STEPS, _SINGLE_STEPS = 2048, 200, 2000


def measure_worlds(repeats: int) -> dict[str, float]:
    """Each env's steps a second, and ours as a multiple of its peer's."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        import minigrid  # noqa: F401 (registers its envs)
        from mpe2 import simple_speaker_listener_v4
    except ModuleNotFoundError as error:
        raise UsageError(
            f"The benchmark compares against {error.name}. Install the extra: pip install '.[bench]'"
        ) from None
    measures = {
        "batched_env_steps_per_s": _batched(),
        "minigrid_steps_per_s": _gymnasium(gymnasium.make("MiniGrid-GoToObject-6x6-N2-v0").unwrapped),
        "pettingzoo_env_steps_per_s": _parallel(parallel_env()),
        "mpe2_steps_per_s": _parallel(simple_speaker_listener_v4.parallel_env()),
        "adapter_steps_per_s": _adapted(),
    }
    medians(measures, 1)  # Compiles and warms up.
    rates = medians(measures, repeats)
    return rates | {
        "batched_env_vs_minigrid": rates["batched_env_steps_per_s"] / rates["minigrid_steps_per_s"],
        "pettingzoo_env_vs_mpe2": rates["pettingzoo_env_steps_per_s"] / rates["mpe2_steps_per_s"],
        "adapter_vs_mpe2": rates["adapter_steps_per_s"] / rates["mpe2_steps_per_s"],
    }


def _batched() -> Callable[[], float]:
    config, rng = WorldConfig(), np.random.default_rng(0)
    split, rows = split_of(config), np.arange(_EPISODES_AT_ONCE)
    world = World.generate(config, split.table[draw(split.train, len(rows), rng)], rng)
    actions = rng.integers(config.action_count, size=(_BATCHED_STEPS, len(rows)))

    def play() -> None:
        for chosen in actions:
            ended = np.flatnonzero(world.step(rows, chosen) != RUNNING)
            world.restart(ended, split.table[draw(split.train, len(ended), rng)], rng)
            world.view(rows)

    return lambda: actions.size / seconds(play)


def _adapted() -> Callable[[], float]:
    """mpe2 as training plays it, with the checks on all that it gives."""
    referee, rng = GameConfig(**PRESETS["speaker-listener"]).referee, np.random.default_rng(0)
    game = referee.game
    rows = np.arange(game.most_episodes or 1)
    actions = rng.integers(game.action_count, size=(game.typical_steps or 1, len(rows)))

    def play() -> None:
        referee.reset(np.zeros((len(rows), 0), np.int64), rng, "train")
        referee.speaker_view()
        for chosen in actions:
            referee.view(rows)
            referee.step(rows, chosen)

    return lambda: actions.size / seconds(play)


def _gymnasium(env: Any) -> Callable[[], float]:
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(_SINGLE_STEPS)]

    def play() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return lambda: len(actions) / seconds(play)


def _parallel(env: Any) -> Callable[[], float]:
    env.reset(seed=0)
    actions = [{agent: env.action_space(agent).sample() for agent in env.agents} for _ in range(_SINGLE_STEPS)]

    def play() -> None:
        for joint in actions:
            env.step(joint)
            if not env.agents:
                env.reset()

    return lambda: len(actions) / seconds(play)
