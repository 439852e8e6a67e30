"""RLlib policies. They act and hold the models; returns and advantages are left to the callback."""

from typing import Any

import torch
from gymnasium import Space
from ray.rllib.algorithms.ppo.ppo_torch_policy import PPOTorchPolicy
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.policy.torch_policy_v2 import TorchPolicyV2
from ray.rllib.policy.view_requirement import ViewRequirement

from rllib_models.learning import columns


class _PolicyParts:
    model: Any
    view_requirements: dict[str, ViewRequirement]

    def optimizer(self) -> torch.optim.Optimizer:
        # The algorithm sets the rate before each update. A group may be empty: fixed speakers have no weights.
        weights = [each for name, each in self.model.named_parameters() if not name.startswith("discriminator.")]
        self.adam = torch.optim.Adam([{"params": weights}], fused=True)
        return self.adam

    def postprocess_trajectory(self, sample_batch: SampleBatch, *args: Any, **kwargs: Any) -> SampleBatch:
        return sample_batch

    def extra_action_out(self, input_dict: Any, state_batches: Any, model: Any, action_dist: Any) -> dict:
        return {columns.VALUES: model.value_function()}

    def _initialize_loss_from_dummy_batch(self, *args: Any, **kwargs: Any) -> None:
        """RLlib's dry run would need the callback's columns, so name the stock sampler's columns instead."""
        requirements = self.view_requirements
        for unused in (SampleBatch.NEXT_OBS, SampleBatch.PREV_ACTIONS, SampleBatch.PREV_REWARDS):
            del requirements[unused]
        requirements.update({name: ViewRequirement() for name in (columns.VALUES, columns.OUTPUTS)})
        for name, requirement in requirements.items():
            requirement.used_for_compute_actions = name == columns.OBS


class ActingPolicy(_PolicyParts, TorchPolicyV2):
    """For algorithms whose loss spans both agents, and so cannot live in either policy."""

    def __init__(self, observation_space: Space, action_space: Space, config: dict) -> None:
        super().__init__(observation_space, action_space, config)
        self._initialize_loss_from_dummy_batch()


class PpoPolicy(_PolicyParts, PPOTorchPolicy):
    """RLlib's own PPO loss."""
