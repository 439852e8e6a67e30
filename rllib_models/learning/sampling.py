"""A batch of training episodes, from concepts to the columns that the learner reads."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from commgscan.splits import draw
from commgscan.world.batch import World
from commgscan.world.state import FAILED, SOLVED, TIMED_OUT
from rllib_models.learning import columns
from rllib_models.learning.columns import Batch
from rllib_models.networks import categorical
from rllib_models.networks.agents import Agents
from rllib_models.rollout import play


@dataclass(frozen=True)
class Order:
    """A request for episodes. `key` picks their random streams; Q-learners explore by `epsilon`."""

    episodes: int
    concept_weights: np.ndarray
    key: tuple[int, ...] = ()
    epsilon: float | None = None


@torch.inference_mode()
def sample_episodes(agents: Agents, order: Order, rng: np.random.Generator) -> tuple[Batch, Batch]:
    """The speaker's and the listener's rows, with the task reward only."""
    ids = draw(order.concept_weights, order.episodes, rng)
    concepts = agents.split.table[ids]
    world = World.generate(agents.settings, concepts, rng)
    outputs, values = (table.numpy(force=True)[ids] for table in agents.speaker_table())
    if order.epsilon is None:
        choose = partial(categorical.sample, rng=rng)
    else:
        choose = partial(categorical.epsilon_greedy, epsilon=order.epsilon, rng=rng)
    if order.epsilon is not None and agents.settings.speaker_learns:
        messages = choose(outputs.reshape(len(ids), agents.voice.channel.length, -1))
    else:
        messages = agents.voice.pick(outputs, rng)
    signals = agents.voice.channel.received(messages, rng)
    steps = play(agents, world, signals, rng, choose)
    solved = steps.status == SOLVED
    speaker = {columns.OBS: concepts, columns.ACTIONS: messages, columns.OUTPUTS: outputs, columns.VALUES: values}
    listener = {
        columns.OBS: {columns.VIEW: steps.view, "message": signals.take(steps.episode, axis=0), "option": steps.option},
        columns.ACTIONS: steps.action,
        columns.OUTPUTS: steps.logits,
        columns.VALUES: steps.value,
        columns.REWARDS: solved.astype(np.float32),
        columns.TERMINATED: solved | (steps.status == FAILED),
        columns.TRUNCATED: steps.status == TIMED_OUT,
    }
    return speaker, listener
