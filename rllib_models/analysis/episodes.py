"""Greedy episodes on fresh scenes: the measurement behind every success rate."""

from typing import NamedTuple

import numpy as np

from commgscan.splits import draw
from commgscan.world.batch import World
from commgscan.world.state import SOLVED
from rllib_models.networks.agents import Agents
from rllib_models.rollout import Steps, play


class Played(NamedTuple):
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
    signals = agents.voice.channel.signals(messages)
    steps = play(agents, world, signals, rng)
    return Played(ids, signals, world.episodes["status"] == SOLVED, steps)


def success(agents: Agents, among: np.ndarray, episodes: int, rng: np.random.Generator) -> float:
    return float(play_concepts(agents, among, episodes, rng).solved.mean())
