"""What the Q-learners share: replay, a target network and double Q-learning.

The agents' outputs are read as action values. The team's rows are each episode's speaking turn, then all of the
listener's rows.
"""

import copy
import random
from typing import Any, NamedTuple

import numpy as np
import torch
import tree
from torch import Tensor

from commgscan.env import LISTENER, SPEAKER
from rllib_models.config.components import BATCHED, DISCRETE, declare
from rllib_models.learning import columns
from rllib_models.learning.algorithms.base import RATE_RANGES, Algorithm
from rllib_models.learning.episodes import Episodes
from rllib_models.networks import categorical
from rllib_models.networks.agents import Agents
from rllib_models.storage.state import State, nested, part

_SAVED = {
    SPEAKER: (columns.OBS, columns.ACTIONS, columns.RETURNS),
    LISTENER: (columns.OBS, columns.ACTIONS, columns.REWARDS, columns.TERMINATED, columns.TRUNCATED),
}
_REPLAYABLE = {
    "no variable_length, population or reset, since it replays old batches": lambda settings: (
        not settings.variable_length and not settings.in_population and settings.reset == "none"
    ),
}


class Transitions(NamedTuple):
    """Aligned columns for a one-step temporal-difference loss, each [team's row]."""

    values: Tensor
    next_values: Tensor
    rewards: Tensor
    ended: Tensor


class ActionValues(NamedTuple):
    """Each agent's own values on a batch."""

    said: Tensor  # [episode]; of the message that was sent.
    acted: Tensor  # [row]; of the action that was taken.
    best: Tensor  # [row]; the target network's, of the action that the trained one prefers.


def td_loss(steps: Transitions, gamma: float) -> Tensor:
    """DQN's loss (Mnih et al., 2015): Huber's distance from Q to r + γ·(the next Q), or to r at an end."""
    targets = steps.rewards + gamma * ((1 - steps.ended) * steps.next_values)
    return torch.nn.functional.huber_loss(steps.values, targets.detach())


@declare(
    q_learning=True,
    reads=["replay_batches", "replay_updates", "target_period", "exploration_share", "final_epsilon"],
    needs=DISCRETE | BATCHED | _REPLAYABLE,
    defaults={"speaker_value": "message"},
    ranges=RATE_RANGES
    | {"speaker_rate": "0.00002:0.003:log", "exploration_share": "0.1:0.8", "target_period": "1:32:log"},
)
class QLearning(Algorithm):
    """Replays whole batches from a ring of the latest ones. A subclass writes `transitions`."""

    def __init__(self, agents: Agents) -> None:
        super().__init__(agents)
        # On a GPU, `to` puts a copied LSTM's weights back in the one block that cuDNN wants.
        self.target = copy.deepcopy(agents).requires_grad_(False).to(agents.device)
        self.replay: dict[int, dict[str, Any]] = {}

    def transitions(self, episodes: Episodes) -> Transitions:
        """The team's rows of a batch."""
        raise NotImplementedError

    def update(self, episodes: Episodes, number: int, rng: np.random.Generator) -> None:
        """Store the batch, and take a step on each of `replay_updates` stored ones."""
        settings, split = self.settings, self.agents.split
        rows = columns.to_columns(episodes, split)
        kept = {agent: {name: rows[agent][name] for name in names} for agent, names in _SAVED.items()}
        self.replay[number % settings.replay_batches] = kept
        picker = random.Random(int(rng.integers(2**63)))
        for _ in range(settings.replay_updates):
            replayed = columns.from_columns(self.replay[picker.randrange(len(self.replay))], split)
            self.descend(td_loss(self.transitions(replayed), settings.gamma))
        if number % settings.target_period == 0:
            self.target.load_state_dict(self.agents.state_dict())

    def message_values(self, agents: Agents, episodes: Episodes) -> Tensor:
        """The mean of each sent message's symbols' values."""
        outputs, _ = agents.speak(episodes.concept_ids, episodes.speaker.actions)
        messages = agents.tensor(episodes.speaker.actions)
        said = categorical.chosen(outputs.unflatten(-1, (messages.shape[1], -1)), messages)
        return said.mean(-1) if self.settings.speaker_learns else torch.zeros_like(said[:, 0])

    def action_values(self, episodes: Episodes) -> ActionValues:
        """Both agents' values of what they did."""
        agents = self.agents
        said = self.message_values(agents, episodes)
        values = agents.listen_again(episodes)[0][:, 0]
        acted = categorical.chosen(values, agents.tensor(episodes.listener.actions))
        with torch.no_grad():
            best = categorical.chosen(self.target.listen_again(episodes)[0][:, 0], values.argmax(-1))
        return ActionValues(said, acted, best)

    def team_rows(
        self, episodes: Episodes, values: Tensor, best: Tensor, speaker_rewards: np.ndarray, speaker_ended: bool
    ) -> Transitions:
        """Line each of `values` up with the `best` value of the listener's row that follows it."""
        rewards = np.concatenate([speaker_rewards, episodes.listener.rewards])
        ended = np.concatenate([np.full(len(episodes), speaker_ended), episodes.last]).astype(np.float32)
        next_values = torch.cat([best[episodes.first], best.roll(-1)])
        return Transitions(values, next_values, self.agents.tensor(rewards), self.agents.tensor(ended))

    def state_dict(self) -> State:
        """The optimisers, the target network and the replay buffer."""
        arrays = tree.flatten_with_path(self.replay)
        stored = {".".join(map(str, path)): torch.from_numpy(array) for path, array in arrays}
        return super().state_dict() | nested("target", self.target.state_dict()) | nested("replay", stored)

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`."""
        super().load_state_dict(state)
        self.target.load_state_dict(part("target", state))
        self.replay = {}
        for name, tensor in part("replay", state).items():
            place, *path, leaf = name.split(".")
            branch = self.replay.setdefault(int(place), {})
            for key in path:
                branch = branch.setdefault(key, {})
            branch[leaf] = tensor.numpy()
