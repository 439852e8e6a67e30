"""Greedy episodes on fresh scenes: the measurement behind every success rate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from commgscan.splits import draw
from commgscan.world.batch import World
from commgscan.world.state import SOLVED
from rllib_models.networks.agents import Agents
from rllib_models.networks.listeners import sub_policies
from rllib_models.rollout import Steps, play


class Played(NamedTuple):
    start: World
    ids: np.ndarray
    signals: np.ndarray
    solved: np.ndarray
    steps: Steps


def play_concepts(agents: Agents, among: np.ndarray, episodes: int, rng: np.random.Generator) -> Played:
    """Episodes for concepts drawn from the mask `among`."""
    ids = draw(among, episodes, rng)
    world = World.generate(agents.settings, agents.split.table[ids], rng)
    return play_messages(agents, world, ids, agents.lexicon(ids, rng), rng)


def play_messages(
    agents: Agents, world: World, ids: np.ndarray, messages: np.ndarray, rng: np.random.Generator
) -> Played:
    signals, ending = agents.voice.channel.received(messages, rng), world.copy()
    steps = play(agents, ending, signals, rng)
    return Played(world, ids, signals, ending.episodes["status"] == SOLVED, steps)


def replay(agents: Agents, played: Played) -> Iterator[tuple[World, np.ndarray, np.ndarray]]:
    """The world before each step, with the episodes still running and their actions. The step follows each yield."""
    world, steps = played.start.copy(), played.steps
    turn = np.arange(len(steps.episode)) - steps.episode.searchsorted(steps.episode)
    # A master's choice is a row of the listener's, but no step of the world.
    for now in range(bool(sub_policies(agents.settings)), turn.max() + 1):
        rows, actions = steps.episode[turn == now], steps.action[turn == now]
        yield world, rows, actions
        world.step(rows, actions)


def success(agents: Agents, among: np.ndarray, episodes: int, rng: np.random.Generator) -> float:
    return float(play_concepts(agents, among, episodes, rng).solved.mean())
