"""The default sampler: an RLlib input reader that plays a whole batch of episodes at once."""

from typing import Any

import numpy as np
from ray.rllib.offline import InputReader
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from rllib_models.learning.columns import to_columns
from rllib_models.learning.sampling import SampleRequest, sample_episodes
from rllib_models.rllib.models import agents_of


class BatchedSampler(InputReader):
    """Plays through the worker's models, and calls its callback as RLlib's own sampler would."""

    def __init__(self, worker: Any) -> None:
        self.worker = worker
        self.agents = agents_of(worker.policy_map)
        self.take(
            SampleRequest(self.agents.settings.batch_episodes, self.agents.split.frequencies), np.random.default_rng(0)
        )

    def take(self, request: SampleRequest, rng: np.random.Generator) -> None:
        """Set what `next` samples."""
        self.request, self.rng = request, rng

    def next(self) -> MultiAgentBatch:
        """The episodes of the latest request."""
        episodes = sample_episodes(self.agents, self.request, self.rng)
        batches = {agent: SampleBatch(rows) for agent, rows in to_columns(episodes, self.agents.split).items()}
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
        return MultiAgentBatch(batches, len(episodes) + len(episodes.last))


def make_batched_sampler(context: Any) -> BatchedSampler:
    """RLlib takes a plain function here, not a class."""
    return BatchedSampler(context.worker)
