"""What the off-policy algorithms share: replay, target networks and the temporal-difference loss."""

import copy
import random
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
import tree
from pydantic import Field
from torch import Tensor

from commgscan.env import LISTENER, SPEAKER
from rllib_models.config.components import BATCHED, DISCRETE, WHOLE_MESSAGES, declare
from rllib_models.config.components.options import inheritable
from rllib_models.learning.algorithms.base import RATE_RANGES, BaseAlgorithm
from rllib_models.learning.rewards import discounted_sums
from rllib_models.learning.rollout import columns
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.networks.agents import Agents
from rllib_models.networks.speakers.lstm import READOUT_GAIN, LstmSpeaker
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


def td_loss(steps: Transitions, gamma: float, td_lambda: float = 0.0, optimism: float = 0.0) -> Tensor:
    """DQN's loss (Mnih et al., 2015): Huber's distance from Q to r + γ·(the next Q), or to r at an end.

    With `td_lambda`, that share of the next Q is replaced by the next row's own target (Peng and Williams, 1996).
    `optimism` is the share of the loss that is forgiven where Q is too high (Matignon et al., 2007).
    """
    targets = (steps.rewards + gamma * (1 - td_lambda) * ((1 - steps.ended) * steps.next_values)).detach()
    if td_lambda:
        sums = discounted_sums(targets.numpy(force=True), steps.ended.numpy(force=True) > 0, gamma * td_lambda)
        targets = torch.as_tensor(sums, device=targets.device)
    losses = torch.nn.functional.huber_loss(steps.values, targets, reduction="none")
    return (losses * (1 - optimism * (steps.values > targets))).mean()


@declare(
    reads=[],
    needs=DISCRETE | BATCHED | WHOLE_MESSAGES | _REPLAYABLE,
    ranges=RATE_RANGES
    | {
        "speaker_rate": "0.00002:0.003:log",
        "replay_batches": "2:32:log",
        "target_period": "1:8:log",
        "td_lambda": "0:1",
    },
)
class Replay(BaseAlgorithm):
    """Replays whole batches from a ring of the latest ones. A subclass writes `loss`."""

    @inheritable("algorithm")
    def __init__(
        self,
        agents: Agents,
        td_lambda: Annotated[
            float, Field(ge=0, le=1, description="share of a target that comes from later steps")
        ] = 0.0,
        replay_batches: Annotated[int, Field(ge=1, le=1024, description="latest batches that are replayed from")] = 32,
        replay_updates: Annotated[int, Field(ge=1, le=100, description="replayed batches for each new one")] = 2,
        target_period: Annotated[int, Field(ge=1, description="new batches between copies to the target networks")] = 4,
        readout_ratio: Annotated[
            float,
            Field(gt=0, description="rate of the linear layer that reads all of an LSTM's states, over the LSTM's"),
        ] = READOUT_GAIN,
    ) -> None:
        super().__init__(agents)
        self.replay_batches, self.replay_updates, self.target_period = replay_batches, replay_updates, target_period
        self.td_lambda = td_lambda
        for module in agents.speaker.modules():
            if isinstance(module, LstmSpeaker) and module.gain != 1:
                self.optimizers[SPEAKER].scale_rate(module.message.parameters(), readout_ratio / module.gain)
        # On a GPU, `to` puts a copied LSTM's weights back in the one block that cuDNN wants.
        self.target = copy.deepcopy(agents).requires_grad_(False).to(agents.device)
        self.replay: dict[int, dict[str, Any]] = {}

    def update(self, episodes: Episodes, number: int, rng: np.random.Generator) -> None:
        """Store the batch, and take a step on each of `replay_updates` stored ones."""
        rows = columns.to_columns(episodes, self.agents)
        kept = {agent: {name: rows[agent][name] for name in names} for agent, names in _SAVED.items()}
        self.replay[number % self.replay_batches] = kept
        picker = random.Random(int(rng.integers(2**63)))
        for _ in range(self.replay_updates):
            replayed = columns.from_columns(self.replay[picker.randrange(len(self.replay))], self.agents)
            self.descend(self.loss(replayed, rng))
        if number % self.target_period == 0:
            self.target.load_state_dict(self.agents.state_dict())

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
