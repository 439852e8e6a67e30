"""Independent Q-learning, VDN and QMIX, from the parts of RLlib's DQN: its loss, replay buffer and target updates."""

import random
from typing import Any

import numpy as np
import torch
import tree
from ray.rllib.algorithms.dqn.dqn_torch_policy import QLoss
from ray.rllib.core.learner.utils import make_target_network, update_target_network
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch
from ray.rllib.utils.replay_buffers import ReplayBuffer, StorageUnit

from commgscan.env import LISTENER, SPEAKER
from rllib_models.adapters.base_algorithm import CommAlgorithm
from rllib_models.learning import columns
from rllib_models.learning.q_values import Transitions, transitions
from rllib_models.learning.state import State, nested, part

_KEPT = {
    SPEAKER: (columns.OBS, columns.ACTIONS, columns.RETURNS),
    LISTENER: (columns.OBS, columns.ACTIONS, columns.REWARDS, columns.TERMINATED, columns.TRUNCATED),
}


def td_loss(steps: Transitions, gamma: float) -> torch.Tensor:
    weights = torch.ones_like(steps.values)
    return QLoss(steps.values, None, steps.next_values, None, weights, steps.rewards, steps.ended, gamma).loss


class QLearning(CommAlgorithm):
    def setup(self, config: Any) -> None:
        super().setup(config)
        self.target = make_target_network(self.agents)
        self.replay = self._empty_replay()

    def learn(self, speaker: SampleBatch, listener: SampleBatch, rng: np.random.Generator) -> None:
        self._remember({SPEAKER: speaker, LISTENER: listener})
        # RLlib's buffer draws from Python's global generator.
        earlier = random.getstate()
        random.seed(int(rng.integers(2**63)))
        batches = [self.replay.sample(1) for _ in range(self.settings.replay_updates)]
        random.setstate(earlier)
        for batch in batches:
            steps = transitions(self.agents, self.target, batch[SPEAKER], batch[LISTENER])
            self.descend(td_loss(steps, self.settings.gamma))
        if self.updates % self.settings.target_period == 0:
            update_target_network(main_net=self.agents, target_net=self.target, tau=1.0)

    def tensors(self) -> State:
        state = super().tensors() | nested("target", self.target.state_dict())
        for place, batch in enumerate(self.replay.get_state()["_storage"]):
            rows = {agent: dict(batch[agent]) for agent in _KEPT}
            for path, column in tree.flatten_with_path(rows):
                state[f"replay.{place}.{'.'.join(path)}"] = torch.from_numpy(column)
        return {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}

    def load_tensors(self, state: State) -> None:
        super().load_tensors(state)
        self.target.load_state_dict(part("target", state))
        stored: dict[str, Any] = {}
        for name, tensor in part("replay", state).items():
            *path, leaf = name.split(".")
            branch = stored
            for key in path:
                branch = branch.setdefault(key, {})
            branch[leaf] = tensor.numpy()
        self.replay = self._empty_replay()
        # The buffer is a ring with one batch for each update, so this puts every batch back in its old place.
        for update in range(len(stored) + self.updates % len(stored) if stored else 0):
            self._remember(stored[str(update % len(stored))])

    def _empty_replay(self) -> ReplayBuffer:
        return ReplayBuffer(self.settings.replay_batches, StorageUnit.FRAGMENTS)

    def _remember(self, rows: dict[str, Any]) -> None:
        kept = {agent: SampleBatch({name: rows[agent][name] for name in names}) for agent, names in _KEPT.items()}
        # Counted as one step, so that the buffer's capacity is in batches.
        self.replay.add(MultiAgentBatch(kept, env_steps=1))
