"""Adds the intrinsic rewards to finished episodes, and computes returns and advantages from the sum."""

import numpy as np
import torch

from commgscan.channel import VariableChannel
from commgscan.vocabulary import NO_CLAUSE
from rllib_models.learning import rewards
from rllib_models.learning.episodes import Episodes
from rllib_models.learning.plugin_reward import plugin_reward
from rllib_models.networks.agents import Agents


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
    if isinstance(agents.channel, VariableChannel):
        coverage = coverage - settings.length_cost * agents.channel.lengths(episodes.speaker.actions).astype(np.float32)
    episodes.listener.rewards, episodes.speaker.rewards = team, coverage


@torch.inference_mode()
def estimate_advantages(agents: Agents, episodes: Episodes, gamma: float, gae_lambda: float) -> None:
    """Set both agents' returns and advantages. The speaker's return is the listener's, plus its own reward."""
    speaker, listener = episodes.speaker, episodes.listener
    if agents.critic and agents.settings.algorithm_entry.critic == "central":
        concepts = agents.words(episodes.concept_ids[episodes.episode])
        listener.values = agents.critic(agents.tensor(episodes.views), concepts).numpy(force=True)
        speaker.values = listener.values[episodes.first]
    listener.advantages = rewards.advantages(listener.rewards, listener.values, episodes.last, gamma, gae_lambda)
    listener.returns = listener.advantages + listener.values
    speaker.returns = rewards.discounted_sums(listener.rewards, episodes.last, gamma)[episodes.first] + speaker.rewards
    speaker.advantages = speaker.returns - speaker.values


def pseudo_signals(agents: Agents, episodes: int, rng: np.random.Generator) -> np.ndarray:
    """What the speaker might have said of other training concepts: [episode, k, size]."""
    ids = agents.split.draw(agents.split.frequencies, episodes * agents.settings.pseudo_messages, rng)
    outputs = agents.speak(ids)[0].unflatten(0, (episodes, -1)).numpy(force=True)
    return agents.channel.received(agents.distribution.pick(outputs, rng), rng)


def _coverage(agents: Agents, episodes: Episodes) -> np.ndarray:
    """[episode], or [episode, part] where each slot or each clause's chunk earns its own share."""
    settings = agents.settings
    if not settings.lambda1:
        return np.zeros(len(episodes), np.float32)
    ids, signals = agents.clause_pairs(episodes.concept_ids, episodes.speaker.actions)
    sent, concepts = agents.tensor(signals), agents.tensor(agents.split.varying[ids])
    if settings.credits_slots:
        loss, offset = agents.discriminator.by_slot(sent, concepts), settings.lambda2 / settings.slots
    else:
        loss, offset = agents.discriminator(sent, concepts), settings.lambda2
    earned = rewards.coverage(loss, settings.lambda1, offset).numpy(force=True)
    if not settings.sequences:
        return earned
    by_clause = np.zeros(episodes.concept_ids.shape + earned.shape[1:], np.float32)
    by_clause[episodes.concept_ids != NO_CLAUSE] = earned
    by_part = by_clause.reshape(len(episodes), -1)
    return by_part if settings.credits_chunks else by_part.sum(1)


def _influence(agents: Agents, episodes: Episodes, rng: np.random.Generator) -> np.ndarray:
    if not agents.settings.lambda3:
        return np.zeros(len(episodes.last), np.float32)
    signals = pseudo_signals(agents, len(episodes), rng).take(episodes.episode, axis=0)
    logits, _ = agents.listen(*map(agents.tensor, (episodes.views, signals, episodes.options)))
    divergence = rewards.influence(agents.tensor(episodes.listener.outputs), logits)
    return agents.settings.lambda3 * divergence.numpy(force=True)
