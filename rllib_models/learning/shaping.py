"""Adds the intrinsic rewards to finished episodes, and computes returns and advantages from the sum."""

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from commgscan.errors import UsageError
from rllib_models.learning import rewards
from rllib_models.learning.rollout.dialogue import answers_to, speaking
from rllib_models.learning.rollout.episodes import Decisions, Episodes
from rllib_models.learning.rollout.scenes import draw_speaker_inputs
from rllib_models.learning.terms.batch import Batch
from rllib_models.networks.agents import Agents

_SURPLUS = {"both": 0, "speaker": 1, "listener": -1}


@torch.inference_mode()
def add_intrinsic_rewards(agents: Agents, episodes: Episodes, rng: np.random.Generator) -> None:
    """Set the listener's rewards, and those that it has no share in. `rng` draws the pseudo-messages."""
    team = agents.settings.task_reward * episodes.listener.rewards
    paid = _paid(agents, episodes, rng, agents.rewards, team)
    episodes.listener.rewards, episodes.speaker.rewards, episodes.asker.rewards, episodes.speaker_surplus = paid


@torch.inference_mode()
def add_learners_rewards(agents: Agents, episodes: Episodes, rng: np.random.Generator) -> None:
    """Add the rewards that workers left out to their episodes. Returns and advantages are linear in rewards."""
    settings, speaker, listener = agents.settings, episodes.speaker, episodes.listener
    nothing = np.zeros(len(episodes.last), np.float32)
    team, own, askers, surplus = _paid(agents, episodes, rng, agents.learners_rewards, nothing.copy())
    gain = rewards.advantages(team, nothing, episodes.last, settings.gamma, settings.option("algorithm", "gae_lambda"))
    listener.rewards, listener.returns = listener.rewards + team, listener.returns + gain
    listener.advantages = listener.advantages + gain
    for decisions, by_row, at_once in ((speaker, team + surplus, own), (episodes.asker, team, askers)):
        gain = _returns(decisions, episodes, by_row, at_once, settings.gamma)
        decisions.returns, decisions.advantages = decisions.returns + gain, decisions.advantages + gain


def _paid(
    agents: Agents, episodes: Episodes, rng: np.random.Generator, names: Iterable[str], team: np.ndarray
) -> tuple[np.ndarray, ...]:
    """`team` with some terms added; what they pay the speaker and the asker at once; and the speaker's surplus."""
    (speaker, asker), surplus = np.zeros((2, len(episodes)), np.float32), np.zeros_like(team)
    for name in names:
        term, function = agents.rewards[name]
        with agents.mode(rng, crc32(name.encode())):
            earned = term.weight * _checked(function(Batch(agents, episodes, rng)), term.use, episodes)
        per_episode = earned.reshape(len(episodes), -1).sum(1) if len(earned) == len(episodes) else None
        if term.paid_to == "dialogue":
            total = np.bincount(episodes.episode, earned).astype(np.float32) if per_episode is None else per_episode
            speaker, asker = speaker + total, asker + total
        elif per_episode is not None and term.paid_to == "speaker":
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
    return team, speaker, asker, surplus


@torch.inference_mode()
def estimate_advantages(agents: Agents, episodes: Episodes, gamma: float, gae_lambda: float) -> None:
    """Set all returns and advantages. The speaker's and the asker's are the listener's, plus their own rewards."""
    speaker, listener, asker = episodes.speaker, episodes.listener, episodes.asker
    if agents.critic and agents.settings.algorithm_entry.central_baseline:
        concepts = agents.told(episodes.speaker_inputs[episodes.episode])
        listener.values = agents.critic(agents.tensor(episodes.views), concepts).numpy(force=True)
        for decisions in (speaker, asker):
            decisions.values = episodes.for_each_turn(listener.values[episodes.first], decisions)
    listener.advantages = rewards.advantages(listener.rewards, listener.values, episodes.last, gamma, gae_lambda)
    listener.returns = listener.advantages + listener.values
    paid = listener.rewards + episodes.speaker_surplus if len(episodes.speaker_surplus) else listener.rewards
    for decisions, by_row, at_once in ((speaker, paid, speaker.rewards), (asker, listener.rewards, asker.rewards)):
        decisions.returns = _returns(decisions, episodes, by_row, at_once, gamma)
        decisions.advantages = decisions.returns - decisions.values


def _returns(
    decisions: Decisions, episodes: Episodes, by_row: np.ndarray, at_once: np.ndarray, gamma: float
) -> np.ndarray:
    """Those of the speaker's or the asker's turns. All come before the first step, and so are not discounted."""
    if not len(decisions.actions):
        return decisions.returns
    returns = rewards.discounted_sums(by_row, episodes.last, gamma)[episodes.first] + at_once
    return episodes.for_each_turn(returns, decisions)


def pseudo_signals(agents: Agents, questions: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """What the speaker might have answered in other training episodes to each row of questions: [row, count, size]."""
    _, inputs = draw_speaker_inputs(agents, len(questions) * count, rng)
    speak = speaking(agents, inputs, rng, agents.distribution.pick)
    return answers_to(questions.repeat(count, axis=0), agents.channel, rng, speak).signals.reshape(
        len(questions), count, -1
    )


def pseudo_logits(agents: Agents, episodes: Episodes, count: int, rng: np.random.Generator) -> Tensor:
    """What the listener would have done on each of its episode's pseudo-messages: [row, count, action]."""
    signals = pseudo_signals(agents, episodes.questions(agents.settings.rounds), count, rng).take(
        episodes.episode, axis=0
    )
    return agents.listen_again(episodes, agents.tensor(signals))[0]


def _checked(earned: Any, use: str, episodes: Episodes) -> np.ndarray:
    """[row], [episode], or [episode, part] for parts that divide the message and its clauses."""
    earned = np.asarray(earned.numpy(force=True) if isinstance(earned, Tensor) else earned, np.float32)
    parts, clauses = earned.shape[1:], episodes.concept_ids[0].size
    by_part = len(parts) == 1 and len(earned) == len(episodes) and earned.size
    by_part = by_part and (parts == (1,) or not (episodes.messages.shape[1] % parts[0] or parts[0] % clauses))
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
