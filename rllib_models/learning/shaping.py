"""Adds the intrinsic rewards to finished episodes, and computes returns and advantages from the sum."""

import numpy as np
import torch

from commgscan.splits import draw
from rllib_models.learning import columns, rewards
from rllib_models.learning.columns import Batch
from rllib_models.learning.plugin_reward import plugin_reward
from rllib_models.networks.agents import Agents


@torch.inference_mode()
def shape(agents: Agents, speaker: Batch, listener: Batch, rng: np.random.Generator) -> None:
    """Rewrite both batches in place. `rng` draws the pseudo-messages."""
    settings = agents.settings
    last = columns.episode_ends(listener)
    first = np.append(True, last[:-1])
    listener[columns.TASK] = task = listener[columns.REWARDS].astype(np.float32)
    listener[columns.INFLUENCE] = influence = _influence(agents, listener, last, rng)
    listener[columns.PLUGIN] = extra = plugin_reward(agents, speaker, listener)
    speaker[columns.COVERAGE] = coverage = _coverage(agents, speaker)

    if settings.algorithm == "mappo":
        listener[columns.CONCEPT] = concepts = _concepts(agents, speaker)[columns.episode_of_rows(last)]
        assert agents.critic
        values = agents.critic(agents.tensor(listener[columns.OBS][columns.VIEW]), agents.tensor(concepts))
        listener[columns.VALUES] = values.numpy(force=True)
        speaker[columns.VALUES] = listener[columns.VALUES][first]

    without_coverage = settings.task_reward * task + influence + extra
    shaped = without_coverage.copy()
    shaped[last] += coverage
    if settings.coverage_to == "both":
        speaker_return = rewards.discounted_sums(shaped, last, settings.gamma)[first]
    else:
        shaped = without_coverage
        speaker_return = rewards.discounted_sums(shaped, last, settings.gamma)[first] + coverage

    listener[columns.REWARDS] = shaped
    values = listener[columns.VALUES]
    listener[columns.ADVANTAGES] = rewards.advantages(shaped, values, last, settings.gamma, settings.gae_lambda)
    listener[columns.RETURNS] = listener[columns.ADVANTAGES] + values
    speaker[columns.REWARDS] = speaker[columns.RETURNS] = speaker_return
    speaker[columns.ADVANTAGES] = speaker_return - speaker[columns.VALUES]


def pseudo_signals(agents: Agents, episodes: int, rng: np.random.Generator) -> np.ndarray:
    """What the speaker might have said of other training concepts: [episode, k, size]."""
    ids = draw(agents.split.train, episodes * agents.settings.pseudo_messages, rng).reshape(episodes, -1)
    outputs = agents.speaker_table()[0].numpy(force=True).take(ids, axis=0)
    return agents.voice.channel.received(agents.voice.pick(outputs, rng), rng)


def _concepts(agents: Agents, speaker: Batch) -> np.ndarray:
    return agents.split.varying[agents.split.ids(speaker[columns.OBS])]


def _coverage(agents: Agents, speaker: Batch) -> np.ndarray:
    settings = agents.settings
    if not settings.lambda1:
        return np.zeros(len(speaker[columns.ACTIONS]), np.float32)
    signals = agents.tensor(agents.voice.channel.signals(speaker[columns.ACTIONS]))
    loss = agents.discriminator(signals, agents.tensor(_concepts(agents, speaker)))
    return rewards.coverage(loss, settings.lambda1, settings.lambda2).numpy(force=True)


def _influence(agents: Agents, listener: Batch, last: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if not agents.settings.lambda3:
        return np.zeros(len(last), np.float32)
    signals = pseudo_signals(agents, int(last.sum()), rng).take(columns.episode_of_rows(last), axis=0)
    seen = listener[columns.OBS]
    logits, _ = agents.listener(
        agents.tensor(seen[columns.VIEW]), agents.tensor(signals), agents.tensor(seen["option"])
    )
    divergence = rewards.influence(agents.tensor(listener[columns.OUTPUTS]), logits)
    return agents.settings.lambda3 * divergence.numpy(force=True)
