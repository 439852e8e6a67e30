"""What all algorithms share: an optimiser for each agent."""

import math

import numpy as np
import torch
from torch import Tensor

from commgscan.env import LISTENER, SPEAKER
from rllib_models.errors import DivergedError
from rllib_models.learning.episodes import Episodes
from rllib_models.networks.agents import Agents
from rllib_models.networks.layers import group_lasso, slot_lasso
from rllib_models.storage.state import State, load_optimizer_state, nested, optimizer_state, part


class Algorithm:
    """Updates both agents from batches of episodes. A subclass writes `update`."""

    def __init__(self, agents: Agents) -> None:
        self.agents, self.settings = agents, agents.settings
        # A group may be empty: fixed speakers have no weights.
        self.optimizers = {
            agent: torch.optim.Adam([{"params": agents.parameters_of(agent)}], fused=True)
            for agent in (SPEAKER, LISTENER)
        }
        self.anneal(1.0)

    def update(self, episodes: Episodes, number: int, rng: np.random.Generator) -> None:
        """Learn from a batch that has its returns and advantages. `number` counts the updates before it."""
        raise NotImplementedError

    def anneal(self, share: float) -> None:
        """Scale the learning rates and entropy bonuses to a share of their first values."""
        settings = self.settings
        self.entropy_weights = {SPEAKER: share * settings.speaker_entropy, LISTENER: share * settings.listener_entropy}
        for agent, rate in ((SPEAKER, settings.speaker_rate), (LISTENER, settings.learning_rate)):
            self.optimizers[agent].param_groups[0]["lr"] = rate * share

    def sparsity_penalty(self, episodes: Episodes) -> Tensor | float:
        """Presses modules and policies to leave out the inputs that they do not need."""
        agents, settings = self.agents, self.settings
        # It grows with success, because it would drown the faint gradients of the first rewards.
        growth = float(episodes.solved.mean()) ** 2
        penalty = settings.sparsity * growth * group_lasso(agents) if settings.modular else 0.0
        if settings.policy_sparsity:
            lasso = slot_lasso(agents.listener.policies(), settings.slots, agents.channel.signal_size)
            penalty = penalty + settings.policy_sparsity * growth * lasso
        return penalty

    def descend(self, loss: Tensor) -> None:
        """One step down a loss, for whichever weights it depends on."""
        require_finite(loss.item())
        for optimizer in self.optimizers.values():
            optimizer.zero_grad()
        loss.backward()
        for optimizer in self.optimizers.values():
            optimizer.step()

    def state_dict(self) -> State:
        """All that later updates depend on, apart from the agents."""
        state: State = {}
        for agent, optimizer in self.optimizers.items():
            state |= nested(f"adam.{agent}", optimizer_state(optimizer))
        return state

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`."""
        for agent, optimizer in self.optimizers.items():
            load_optimizer_state(optimizer, part(f"adam.{agent}", state))


def require_finite(loss: float) -> None:
    """Stop training before a loss that has overflowed can spoil the weights."""
    if not math.isfinite(loss):
        raise DivergedError(f"The loss became {loss}. Lower the rates or the λs.")
