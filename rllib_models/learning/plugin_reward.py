"""Calls a user's own reward function."""

from typing import NamedTuple

import numpy as np

from commgscan.errors import UsageError
from rllib_models.config import plugins
from rllib_models.learning.terms.batch import Batch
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


def plugin_reward(batch: Batch) -> np.ndarray:
    """The term for the setting `reward`: one number for each of the listener's rows."""
    settings, rows = batch.settings, batch.last.shape
    function = plugins.find(settings.reward, settings.plugin_folder)
    rewards = np.asarray(function(Trajectories(*(getattr(batch, name) for name in Trajectories._fields))), np.float32)
    if rewards.shape != rows:
        raise UsageError(f"{settings.reward} must return one number a row, {rows} here; got {rewards.shape}.")
    return rewards
