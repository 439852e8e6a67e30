"""Calls a user's own reward function."""

from typing import NamedTuple

import numpy as np

from commgscan.errors import UsageError
from rllib_models import plugins
from rllib_models.learning import columns
from rllib_models.learning.columns import Batch
from rllib_models.networks.agents import Agents


class Trajectories(NamedTuple):
    """Finished episodes, as a plug-in reward gets them. A row is one decision of the listener's."""

    agents: Agents
    concepts: np.ndarray  # [episode, attribute]
    messages: np.ndarray  # [episode, position]
    episode: np.ndarray  # [row]; an episode's rows are together, and in order.
    views: np.ndarray  # [row, ...]
    logits: np.ndarray  # [row, action]
    actions: np.ndarray  # [row]
    task_reward: np.ndarray  # [row]
    last: np.ndarray  # [row]; whether its episode ends there.


def plugin_reward(agents: Agents, speaker: Batch, listener: Batch) -> np.ndarray:
    """The weighted reward for each of the listener's rows."""
    settings, last = agents.settings, columns.episode_ends(listener)
    if not settings.reward:
        return np.zeros(len(last), np.float32)
    concepts = agents.split.varying[agents.split.ids(speaker[columns.OBS])]
    rows = (listener[columns.OBS][columns.VIEW], *map(listener.get, (columns.OUTPUTS, columns.ACTIONS, columns.TASK)))
    # Copies, so that a plug-in cannot change what the learner gets.
    arrays = map(np.array, (concepts, speaker[columns.ACTIONS], columns.episode_of_rows(last), *rows, last))
    function = plugins.load(settings.reward, settings.plugin_folder)
    rewards = np.asarray(function(Trajectories(agents, *arrays)), np.float32)
    if rewards.shape != last.shape:
        raise UsageError(f"{settings.reward} must return one number a row, {last.shape} here; got {rewards.shape}.")
    return np.float32(settings.reward_weight) * rewards
