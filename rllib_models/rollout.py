"""A listener plays a batch of episodes to their ends. Training and evaluation share this loop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from commgscan.world.batch import World
from commgscan.world.state import RUNNING
from rllib_models.networks.agents import Agents
from rllib_models.networks.listeners import CHOOSING, sub_policies

Chooser = Callable[[np.ndarray], np.ndarray]


class Steps(NamedTuple):
    """One row for each of the listener's decisions. An episode's rows are together, and in order."""

    episode: np.ndarray
    view: np.ndarray
    option: np.ndarray
    logits: np.ndarray
    value: np.ndarray
    action: np.ndarray
    status: np.ndarray  # After the action.


def greedy(logits: np.ndarray) -> np.ndarray:
    return logits.argmax(-1)


def held_option(choices: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The option that runs after each of the master's choices. The last choice is NULL, which draws one at random."""
    return 1 + np.where(choices < count, choices, rng.integers(count, size=len(choices)))


@torch.inference_mode()
def play(
    agents: Agents, world: World, signals: np.ndarray, rng: np.random.Generator, choose: Chooser = greedy
) -> Steps:
    """Finish every episode of `world`. `choose` turns the listener's outputs into actions."""
    live = np.arange(len(world))
    options = np.full(len(world), CHOOSING)
    to_choose_from = len(sub_policies(agents.settings))
    rounds: list[Steps] = []
    while len(live):
        view, option = world.view(live), options[live]
        outputs = agents.listener(agents.tensor(view), agents.tensor(signals[live, None]), agents.tensor(option))
        logits, values = (output.numpy(force=True)[:, 0] for output in outputs)
        actions = choose(logits)
        if to_choose_from and not rounds:
            options = held_option(actions, to_choose_from, rng)
            statuses = np.full(len(live), RUNNING, np.int8)
        else:
            statuses = world.step(live, actions)
        rounds.append(Steps(live, view, option, logits, values, actions, statuses))
        live = live[statuses == RUNNING]
    columns = [np.concatenate(column) for column in zip(*rounds, strict=True)]
    by_episode = columns[0].argsort(kind="stable")
    return Steps(*(column.take(by_episode, axis=0) for column in columns))
