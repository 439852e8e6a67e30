"""Adds the intrinsic rewards to finished episodes, and computes returns and advantages from the sum."""

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from commgscan.errors import UsageError
from rllib_models.learning import rewards
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.scenes import draw_speaker_inputs
from rllib_models.learning.terms.batch import Batch
from rllib_models.networks.agents import Agents

_SURPLUS = {"both": 0, "speaker": 1, "listener": -1}


@torch.inference_mode()
def add_intrinsic_rewards(agents: Agents, episodes: Episodes, rng: np.random.Generator) -> None:
    """Set the listener's rewards, and those that the speaker alone is paid. `rng` draws the pseudo-messages."""
    team = agents.settings.task_reward * episodes.listener.rewards
    paid = _paid(agents, episodes, rng, agents.rewards, team)
    episodes.listener.rewards, episodes.speaker.rewards, episodes.speaker_surplus = paid


@torch.inference_mode()
def add_learners_rewards(agents: Agents, episodes: Episodes, rng: np.random.Generator) -> None:
    """Add the rewards that workers left out to their episodes. Returns and advantages are linear in rewards."""
    settings, speaker, listener = agents.settings, episodes.speaker, episodes.listener
    nothing = np.zeros(len(episodes.last), np.float32)
    team, own, surplus = _paid(agents, episodes, rng, agents.learners_rewards, nothing.copy())
    gain = rewards.advantages(team, nothing, episodes.last, settings.gamma, settings.option("algorithm", "gae_lambda"))
    listener.rewards, listener.returns = listener.rewards + team, listener.returns + gain
    listener.advantages = listener.advantages + gain
    gain = rewards.discounted_sums(team + surplus, episodes.last, settings.gamma)[episodes.first] + own
    speaker.returns, speaker.advantages = speaker.returns + gain, speaker.advantages + gain


def _paid(
    agents: Agents, episodes: Episodes, rng: np.random.Generator, names: Iterable[str], team: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`team` with some terms added; what they pay the speaker at once; and what they pay it more than the team."""
    speaker, surplus = np.zeros(len(episodes), np.float32), np.zeros_like(team)
    for name in names:
        term, function = agents.rewards[name]
        with agents.mode(rng, crc32(name.encode())):
            earned = term.weight * _checked(function(Batch(agents, episodes, rng)), term.use, episodes)
        per_episode = earned.reshape(len(episodes), -1).sum(1) if len(earned) == len(episodes) else None
        if per_episode is not None and term.paid_to == "speaker":
            speaker += per_episode
        else:
            by_row = earned if per_episode is None else _at_ends(per_episode, episodes)
            if term.paid_to != "speaker":
                team += by_row
            surplus += by_row * _SURPLUS[term.paid_to]
        if earned.ndim == 1:  # Always by row, since a batch may have as many rows as episodes.
            earned = earned if per_episode is None else _at_ends(earned, episodes)
        elif not (term.paid_to == "speaker" and agents.settings.credits_parts):
            earned = earned.sum(1, keepdims=True)
        episodes.term_rewards[name] = earned
    return team, speaker, surplus


@torch.inference_mode()
def estimate_advantages(agents: Agents, episodes: Episodes, gamma: float, gae_lambda: float) -> None:
    """Set both agents' returns and advantages. The speaker's return is the listener's, plus its own reward."""
    speaker, listener = episodes.speaker, episodes.listener
    if agents.critic and agents.settings.algorithm_entry.central_baseline:
        concepts = agents.told(episodes.speaker_inputs[episodes.episode])
        listener.values = agents.critic(agents.tensor(episodes.views), concepts).numpy(force=True)
        speaker.values = listener.values[episodes.first]
    listener.advantages = rewards.advantages(listener.rewards, listener.values, episodes.last, gamma, gae_lambda)
    listener.returns = listener.advantages + listener.values
    paid = listener.rewards + episodes.speaker_surplus if len(episodes.speaker_surplus) else listener.rewards
    speaker.returns = rewards.discounted_sums(paid, episodes.last, gamma)[episodes.first] + speaker.rewards
    speaker.advantages = speaker.returns - speaker.values


def pseudo_signals(agents: Agents, episodes: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """What the speaker might have said in other training episodes: [episode, count, size]."""
    _, inputs = draw_speaker_inputs(agents, episodes * count, rng)
    messages, *_ = agents.sample_messages(inputs, rng)
    return agents.channel.received(messages.reshape(episodes, -1, messages.shape[1]), rng)


def pseudo_logits(agents: Agents, episodes: Episodes, count: int, rng: np.random.Generator) -> Tensor:
    """What the listener would have done on each of its episode's pseudo-messages: [row, count, action]."""
    signals = pseudo_signals(agents, len(episodes), count, rng).take(episodes.episode, axis=0)
    return agents.listen_again(episodes, agents.tensor(signals))[0]


def _checked(earned: Any, use: str, episodes: Episodes) -> np.ndarray:
    """[row], [episode], or [episode, part] for parts that divide the message and its clauses."""
    earned = np.asarray(earned.numpy(force=True) if isinstance(earned, Tensor) else earned, np.float32)
    parts, clauses = earned.shape[1:], episodes.concept_ids[0].size
    by_part = len(parts) == 1 and len(earned) == len(episodes) and earned.size
    by_part = by_part and (parts == (1,) or not (episodes.speaker.actions.shape[1] % parts[0] or parts[0] % clauses))
    if not (by_part or earned.shape in ((len(episodes),), episodes.last.shape)):
        raise UsageError(
            f"The reward {use} must return one number a row, {episodes.last.shape} here, "
            f"or one an episode, ({len(episodes)},); got {earned.shape}."
        )
    return earned


def _at_ends(earned: np.ndarray, episodes: Episodes) -> np.ndarray:
    by_row = np.zeros(len(episodes.last), np.float32)
    by_row[episodes.last] = earned
    return by_row
