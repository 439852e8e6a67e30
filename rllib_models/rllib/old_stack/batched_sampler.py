"""The default sampler: an RLlib input reader that plays a whole batch of episodes at once."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from ray.rllib.evaluation.metrics import RolloutMetrics
from ray.rllib.offline import InputReader
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from rllib_models.learning.rollout.columns import ACTIONS, OUTPUTS, to_columns
from rllib_models.learning.rollout.episodes import Episodes, joined
from rllib_models.learning.rollout.sampling import SampleRequest, sample_episodes
from rllib_models.rllib.old_stack.models import agents_of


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
        return self._batch(sample_episodes(self.agents, self.request, self.rng))

    def _batch(self, episodes: Episodes) -> MultiAgentBatch:
        batches = {agent: SampleBatch(rows) for agent, rows in to_columns(episodes, self.agents).items()}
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
        return MultiAgentBatch(batches, episodes.turns)


class PpoSampler(BatchedSampler):
    """Gives a stock PPO its fragments, with the columns that its loss reads and the metrics that RLlib reports."""

    def __init__(self, worker: Any) -> None:
        super().__init__(worker)
        self._metrics: list[RolloutMetrics] = []
        worker.sampler = self  # The worker asks its sampler for the episodes' metrics.

    def get_metrics(self) -> list[RolloutMetrics]:
        """Those of the episodes since the last call."""
        metrics, self._metrics = self._metrics, []
        return metrics

    def next(self) -> MultiAgentBatch:
        """Whole episodes, of at least a fragment's turns in all."""
        parts: list[Episodes] = []
        # The first guess is the longest episode, so that the batch ends up little larger than was asked.
        turns, each = 0, self.agents.settings.episode_steps + 1.0 + self.agents.turns_of_talk
        while (missing := self.worker.total_rollout_fragment_length - turns) > 0:
            request = replace(self.request, episodes=math.ceil(missing / each))
            parts.append(sample_episodes(self.agents, request, self.rng))
            turns += parts[-1].turns
            each = turns / sum(map(len, parts))
        batch = self._batch(episodes := joined(parts))
        for agent, rows in batch.policy_batches.items():
            policy = self.worker.policy_map[agent]
            outputs, actions = (torch.from_numpy(rows[name]) for name in (OUTPUTS, ACTIONS))
            rows[SampleBatch.ACTION_LOGP] = policy.dist_class(outputs, policy.model).logp(actions).numpy()
        for length, earned in zip(np.bincount(episodes.episode).tolist(), episodes.task_returns.tolist(), strict=True):
            rewards = {(agent, agent): earned for agent in batch.policy_batches}
            self._metrics.append(RolloutMetrics(length + self.agents.turns_of_talk, sum(rewards.values()), rewards))
        return batch


def make_batched_sampler(context: Any) -> BatchedSampler:
    """RLlib takes a plain function here, not a class."""
    return BatchedSampler(context.worker)


def make_ppo_sampler(context: Any) -> InputReader:
    """The batched sampler, unless the config needs RLlib's own."""
    batched = agents_of(context.worker.policy_map).settings.sampler == "batched"
    return PpoSampler(context.worker) if batched else context.default_sampler_input()
