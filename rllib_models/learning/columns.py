"""The columns of a training batch, under RLlib's names where it has them.

The speaker's batch has one row an episode. The listener's has one row a decision, episode after episode.
"""

from collections.abc import MutableMapping
from typing import Any

import numpy as np

Batch = MutableMapping[str, Any]

OBS = "obs"
VIEW = "view"  # Within the listener's observation, beside "message" and "option".
ACTIONS = "actions"
REWARDS = "rewards"
TERMINATED = "terminateds"
TRUNCATED = "truncateds"
OUTPUTS = "action_dist_inputs"
LOG_PROB = "action_logp"
VALUES = "vf_preds"
ADVANTAGES = "advantages"
RETURNS = "value_targets"
CONCEPT = "critic_concept"  # On the listener's rows, for MAPPO's critic alone.

# The parts of the reward, which the callback keeps apart for the log.
TASK = "task_reward"
COVERAGE = "coverage_reward"
INFLUENCE = "influence_reward"
PLUGIN = "plugin_reward"


def episode_ends(batch: Batch) -> np.ndarray:
    return batch[TERMINATED] | batch[TRUNCATED]


def episode_of_rows(last: np.ndarray) -> np.ndarray:
    return last.cumsum() - last
