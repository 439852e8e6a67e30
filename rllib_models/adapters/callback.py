"""The callback that injects the intrinsic rewards, for both samplers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ray.rllib.callbacks.callbacks import RLlibCallback

from commgscan.env import LISTENER, SPEAKER
from rllib_models.adapters.models import agents_of
from rllib_models.learning import columns
from rllib_models.learning.shaping import shape
from rllib_models.networks.agents import Agents


class IntrinsicRewards(RLlibCallback):
    """The stock sampler calls it for each episode, and the batched one for each batch of episodes."""

    def __init__(self) -> None:
        super().__init__()
        self.rng = np.random.default_rng(0)  # Each order for episodes brings its own.
        self._agents: Agents | None = None

    def on_postprocess_trajectory(self, *, policies: Mapping, original_batches: Mapping, **kwargs: Any) -> None:
        # RLlib calls once for each agent, with the very batches that it will train on. The rewards need both
        # agents' rows, so the first call rewrites both, with their returns and advantages.
        speaker, listener = original_batches[SPEAKER][-1], original_batches[LISTENER][-1]
        if columns.TASK not in listener:
            self._agents = self._agents or agents_of(policies)
            shape(self._agents, speaker, listener, self.rng)
