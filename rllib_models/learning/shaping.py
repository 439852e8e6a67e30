"""Adds the intrinsic rewards to finished episodes, and computes returns and advantages from the sum."""

import numpy as np
import torch

from commgscan.channel import VariableChannel
from commgscan.splits import draw
from rllib_models.learning import rewards
from rllib_models.learning.episodes import Episodes
from rllib_models.learning.plugin_reward import plugin_reward
from rllib_models.networks.agents import Agents
from rllib_models.networks.critics import CentralCritic


@torch.inference_mode()
def add_intrinsic_rewards(agents: Agents, episodes: Episodes, rng: np.random.Generator) -> None:
    """Set the listener's rewards, and those that the speaker alone is paid. `rng` draws the pseudo-messages."""
    settings = agents.settings
    episodes.influence_reward = _influence(agents, episodes, rng)
    episodes.plugin_reward = plugin_reward(agents, episodes)
    episodes.coverage_reward = _coverage(agents, episodes)
    coverage = episodes.coverage_reward.reshape(len(episodes), -1).sum(1)
    team = settings.task_reward * episodes.listener.rewards + episodes.influence_reward + episodes.plugin_reward
    if settings.coverage_to == "both":
        team[episodes.last] += coverage
        coverage = np.zeros_like(coverage)
    episodes.listener.rewards, episodes.speaker.rewards = team, coverage
    if isinstance(channel := agents.channel, VariableChannel):
        episodes.speaker.rewards = coverage - settings.length_cost * channel.lengths(episodes.speaker.actions).astype(
            "f4"
        )


@torch.inference_mode()
def estimate_advantages(agents: Agents, episodes: Episodes, gamma: float, gae_lambda: float) -> None:
    """Set both agents' returns and advantages. The speaker's return is the listener's, plus its own reward."""
    speaker, listener = episodes.speaker, episodes.listener
    if isinstance(agents.critic, CentralCritic):
        concepts = agents.concepts[episodes.concept_ids[episodes.episode]]
        listener.values = agents.critic(agents.tensor(episodes.views), concepts).numpy(force=True)
        speaker.values = listener.values[episodes.first]
    listener.advantages = rewards.advantages(listener.rewards, listener.values, episodes.last, gamma, gae_lambda)
    listener.returns = listener.advantages + listener.values
    speaker.returns = rewards.discounted_sums(listener.rewards, episodes.last, gamma)[episodes.first] + speaker.rewards
    speaker.advantages = speaker.returns - speaker.values


def pseudo_signals(agents: Agents, episodes: int, rng: np.random.Generator) -> np.ndarray:
    """What the speaker might have said of other training concepts: [episode, k, size]."""
    ids = draw(agents.split.frequencies, episodes * agents.settings.pseudo_messages, rng).reshape(episodes, -1)
    outputs = agents.speaker_table()[0].numpy(force=True).take(ids, axis=0)
    return agents.channel.received(agents.distribution.pick(outputs, rng), rng)


def _coverage(agents: Agents, episodes: Episodes) -> np.ndarray:
    """[episode], or [episode, slot] where each slot earns its own share."""
    settings = agents.settings
    if not settings.lambda1:
        return np.zeros(len(episodes), np.float32)
    sent = agents.tensor(agents.channel.signals(episodes.speaker.actions))
    concepts = agents.tensor(agents.split.varying[episodes.concept_ids])
    if settings.credits_slots:
        loss, offset = agents.discriminator.by_slot(sent, concepts), settings.lambda2 / settings.slots
    else:
        loss, offset = agents.discriminator(sent, concepts), settings.lambda2
    return rewards.coverage(loss, settings.lambda1, offset).numpy(force=True)


def _influence(agents: Agents, episodes: Episodes, rng: np.random.Generator) -> np.ndarray:
    if not agents.settings.lambda3:
        return np.zeros(len(episodes.last), np.float32)
    signals = pseudo_signals(agents, len(episodes), rng).take(episodes.episode, axis=0)
    logits, _ = agents.listen(*map(agents.tensor, (episodes.views, signals, episodes.options)))
    divergence = rewards.influence(agents.tensor(episodes.listener.outputs), logits)
    return agents.settings.lambda3 * divergence.numpy(force=True)
