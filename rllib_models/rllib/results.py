"""The training core's metrics, under RLlib's usual keys."""

import math
from typing import Any

import numpy as np

from rllib_models.analysis.logbook import Logbook
from rllib_models.learning.rollout.summary import Metrics


def custom_metrics(logbook: Logbook) -> Metrics:
    """The newest value of each logged metric. Tune wants the same keys in every result, so undefined ones are nan."""
    latest = {"discriminator_loss": None} | logbook.latest
    latest["success"] = latest.pop("sampled_success", None)
    return {name: math.nan if value is None else value for name, value in latest.items()}


def env_runner_results(task_returns: np.ndarray, steps: int, agents: int) -> dict[str, Any]:
    """As RLlib counts them: the task reward alone, summed over the agents, and turns of any agent."""
    episodes = len(task_returns)
    returns = {"mean": float(task_returns.mean()), "min": float(task_returns.min()), "max": float(task_returns.max())}
    return {
        **{f"episode_{word}_{name}": agents * each for word in ("return", "reward") for name, each in returns.items()},
        "episode_len_mean": steps / episodes,
        "num_episodes": episodes,
        "episodes_this_iter": episodes,
    }
