"""Adds the intrinsic rewards to finished episodes, and computes returns and advantages from the sum."""

import numpy as np
import torch

from rllib_models.learning import rewards
from rllib_models.learning.episodes import Episodes
from rllib_models.learning.terms.batch import Batch
from rllib_models.networks.agents import Agents


@torch.inference_mode()
def add_intrinsic_rewards(agents: Agents, episodes: Episodes, rng: np.random.Generator) -> None:
    """Set the listener's rewards, and those that the speaker alone is paid. `rng` draws the pseudo-messages."""
    team, speaker = agents.settings.task_reward * episodes.listener.rewards, np.zeros(len(episodes), np.float32)
    for name, (term, function) in agents.rewards.items():
        earned = term.weight * np.asarray(function(Batch(agents, episodes, rng)), np.float32)
        if earned.ndim == 1:
            team += earned
        elif term.paid_to == "speaker":
            speaker += earned.sum(1)
        else:
            team[episodes.last] += earned.sum(1)
        if earned.ndim == 2 and not (term.paid_to == "speaker" and agents.settings.credits_parts):
            earned = earned.sum(1, keepdims=True)
        episodes.term_rewards[f"{name}_reward"] = earned
    episodes.listener.rewards, episodes.speaker.rewards = team, speaker


@torch.inference_mode()
def estimate_advantages(agents: Agents, episodes: Episodes, gamma: float, gae_lambda: float) -> None:
    """Set both agents' returns and advantages. The speaker's return is the listener's, plus its own reward."""
    speaker, listener = episodes.speaker, episodes.listener
    if agents.critic and agents.settings.algorithm_entry.central_baseline:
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
