"""The on-policy algorithms."""

from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.utils.sgd import standardized

from commgscan.env import LISTENER, SPEAKER
from rllib_models.adapters.base_algorithm import CommAlgorithm
from rllib_models.adapters.policies import PpoPolicy
from rllib_models.learning import columns
from rllib_models.learning.reinforce import reinforce_loss


class Reinforce(CommAlgorithm):
    """The paper's algorithm. One loss covers both agents, so a gradient can pass straight through the message."""

    def learn(self, speaker: SampleBatch, listener: SampleBatch, rng: np.random.Generator) -> None:
        self.descend(reinforce_loss(self.agents, speaker, listener, self.settings.annealed(self.episodes), rng))


class Ppo(CommAlgorithm):
    """RLlib's PPO loss, for each agent on its own. Under `mappo` the values come from the centralised critic."""

    @classmethod
    def get_default_config(cls) -> AlgorithmConfig:
        return PPOConfig(algo_class=cls).training(use_kl_loss=False, minibatch_size=1, vf_clip_param=float("inf"))

    @classmethod
    def get_default_policy_class(cls, config: Any) -> type:
        return PpoPolicy

    def learn(self, speaker: SampleBatch, listener: SampleBatch, rng: np.random.Generator) -> None:
        if self.settings.speaker_learns:
            self._learn_alone(self.get_policy(SPEAKER), speaker, self.settings.speaker_entropy)
        self._learn_alone(self.get_policy(LISTENER), listener, self.settings.listener_entropy)

    def _learn_alone(self, policy: PpoPolicy, rows: SampleBatch, entropy_weight: float) -> None:
        settings = self.settings
        policy.entropy_coeff = entropy_weight * settings.annealed(self.episodes)
        policy.config.update(clip_param=settings.ppo_clip, vf_loss_coeff=settings.value_weight)
        batch = rows.copy(shallow=True)
        batch[columns.ADVANTAGES] = standardized(rows[columns.ADVANTAGES])
        outputs, actions = (torch.tensor(rows[name]) for name in (columns.OUTPUTS, columns.ACTIONS))
        batch[columns.LOG_PROB] = policy.dist_class(outputs, policy.model).logp(actions).numpy()
        self.require_finite(float(np.square(rows[columns.ADVANTAGES]).sum() + batch[columns.LOG_PROB].sum()))
        for _ in range(settings.ppo_epochs):
            policy.learn_on_batch(batch)
