"""The default sampler: an RLlib input reader that plays a whole batch of episodes at once."""

from typing import Any

import numpy as np
from ray.rllib.offline import InputReader
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from commgscan.env import LISTENER, SPEAKER
from rllib_models.adapters.models import agents_of
from rllib_models.learning.sampling import Order, sample_episodes


class BatchedSampler(InputReader):
    def __init__(self, worker: Any) -> None:
        self.worker = worker
        self.agents = agents_of(worker.policy_map)
        self.take(Order(self.agents.settings.batch_episodes, self.agents.split.train), np.random.default_rng(0))

    def take(self, order: Order, rng: np.random.Generator) -> None:
        """Set what `next` samples."""
        self.order, self.rng = order, rng

    def next(self) -> MultiAgentBatch:
        rows = sample_episodes(self.agents, self.order, self.rng)
        batches = {agent: SampleBatch(batch) for agent, batch in zip((SPEAKER, LISTENER), rows, strict=True)}
        policies = self.worker.policy_map
        originals = {agent: (agent, policies[agent], batch) for agent, batch in batches.items()}
        for agent, batch in batches.items():
            self.worker.callbacks.on_postprocess_trajectory(
                worker=self.worker,
                episode=None,
                agent_id=agent,
                policy_id=agent,
                policies=policies,
                postprocessed_batch=batch,
                original_batches=originals,
            )
        return MultiAgentBatch(batches, batches[LISTENER].count)


def make_batched_sampler(context: Any) -> BatchedSampler:
    """RLlib takes a plain function here, not a class."""
    return BatchedSampler(context.worker)
