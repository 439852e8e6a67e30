"""Calls a user's own reward function."""

from typing import NamedTuple

import numpy as np

from commgscan.errors import UsageError
from rllib_models.config import plugins
from rllib_models.learning.episodes import Episodes
from rllib_models.networks.agents import Agents


class Trajectories(NamedTuple):
    """Finished episodes, as a plug-in reward gets them. A row is one decision of the listener's."""

    agents: Agents
    concepts: np.ndarray  # [episode, attribute]; for sequences [episode, clause, attribute], filled up with -1.
    messages: np.ndarray  # [episode, position]
    episode: np.ndarray  # [row]; an episode's rows are together, and in order.
    views: np.ndarray  # [row, ...]
    logits: np.ndarray  # [row, action]
    actions: np.ndarray  # [row]
    task_reward: np.ndarray  # [row]
    last: np.ndarray  # [row]; whether its episode ends there.


def plugin_reward(agents: Agents, episodes: Episodes) -> np.ndarray:
    """The weighted reward for each of the listener's rows."""
    settings, last, listener = agents.settings, episodes.last, episodes.listener
    if not settings.reward:
        return np.zeros(len(last), np.float32)
    spoken = (agents.words(episodes.concept_ids).numpy(force=True), episodes.speaker.actions)
    rows = (episodes.episode, episodes.views, listener.outputs, listener.actions, episodes.task_reward, last)
    function = plugins.load(settings.reward, settings.plugin_folder)
    # Copies, so that a plug-in cannot change what the learner gets.
    rewards = np.asarray(function(Trajectories(agents, *map(np.array, (*spoken, *rows)))), np.float32)
    if rewards.shape != last.shape:
        raise UsageError(f"{settings.reward} must return one number a row, {last.shape} here; got {rewards.shape}.")
    return np.float32(settings.reward_weight) * rewards
