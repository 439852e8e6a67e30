"""What all algorithms share: an optimiser for each agent."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from commgscan.env import LISTENER, SPEAKER
from rllib_models.errors import DivergedError
from rllib_models.learning.adam import Adam
from rllib_models.learning.episodes import Episodes
from rllib_models.learning.terms.batch import Batch
from rllib_models.networks.agents import Agents
from rllib_models.storage.state import State, nested, part

Gradients = list[np.ndarray | None]


class Algorithm:
    """Updates both agents from batches of episodes. A subclass writes `loss` for one step a batch, or else `update`."""

    def __init__(self, agents: Agents) -> None:
        self.agents, self.settings = agents, agents.settings
        self.optimizers = {agent: Adam(agents.parameters_of(agent), 0.0) for agent in (SPEAKER, LISTENER)}
        self.stepping = list(self.optimizers.values())  # Those that `descend` moves.
        self._weights = [each for optimizer in self.optimizers.values() for each in optimizer.weights]
        self._episodes: Any = None  # The batch that the loss terms read.
        self.anneal(1.0)

    def learn(self, episodes: Episodes, number: int, rng: np.random.Generator) -> None:
        """`update`, with the run's loss terms added to each of its steps."""
        self._episodes = episodes
        self.update(episodes, number, rng)

    def update(self, episodes: Episodes, number: int, rng: np.random.Generator) -> None:
        """Learn from a batch that has its returns and advantages. `number` counts the updates before it."""
        self.descend(self.loss(episodes, rng))

    def loss(self, episodes: Episodes, rng: np.random.Generator) -> Tensor:
        """Both agents' losses on a batch, summed."""
        raise NotImplementedError

    def gradients(self, episodes: Episodes, rng: np.random.Generator) -> Gradients:
        """The gradient of `loss`, as arrays that can travel between processes."""
        self._episodes = episodes
        self._differentiate(self.loss(episodes, rng))
        return [None if each.grad is None else each.grad.numpy(force=True) for each in self._weights]

    def apply(self, gradients: Sequence[Gradients], shares: Sequence[float]) -> None:
        """One step down a weighted sum of `gradients`."""
        for weights, *own in zip(self._weights, *gradients, strict=True):
            terms = [share * each for share, each in zip(shares, own, strict=True) if each is not None]
            if terms and weights.requires_grad:
                weights.grad = torch.as_tensor(sum(terms), device=weights.device)
        self._step()

    def anneal(self, share: float) -> None:
        """Scale the learning rates and entropy bonuses to a share of their first values."""
        settings = self.settings
        self.entropy_weights = {SPEAKER: share * settings.speaker_entropy, LISTENER: share * settings.listener_entropy}
        for agent, rate in ((SPEAKER, settings.speaker_rate), (LISTENER, settings.learning_rate)):
            self.optimizers[agent].rate = rate * share

    def descend(self, loss: Tensor) -> None:
        """One step down a loss, for whichever weights it depends on."""
        self._differentiate(loss)
        self._step()

    def state_dict(self) -> State:
        """All that later updates depend on, apart from the agents."""
        state: State = {}
        for agent, optimizer in self.optimizers.items():
            state |= nested(f"adam.{agent}", optimizer.state_dict())
        return state

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`."""
        for agent, optimizer in self.optimizers.items():
            optimizer.load_state_dict(part(f"adam.{agent}", state))

    def _differentiate(self, loss: Tensor) -> None:
        for term, function in self.agents.losses.values() if self._episodes else ():
            loss = loss + term.weight * function(Batch(self.agents, self._episodes))
        require_finite(loss.item())
        for optimizer in self.optimizers.values():
            optimizer.zero_grad()
        loss.backward()
        self.agents.cached_table = None  # Its graph is spent, and the weights are about to change.

    def _step(self) -> None:
        for optimizer in self.stepping:
            optimizer.step()


def algorithm_of(agents: Agents) -> Algorithm:
    """A fresh instance of the algorithm that the agents' settings name."""
    return agents.settings.component("algorithm")(agents)


def require_finite(loss: float) -> None:
    """Stop training before a loss that has overflowed can spoil the weights."""
    if not math.isfinite(loss):
        raise DivergedError(f"The loss became {loss}. Lower the rates or the λs.")
