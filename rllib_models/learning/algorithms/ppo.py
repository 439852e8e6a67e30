"""Independent PPO: each agent learns on its own. The loss is that of RLlib's PPO without its KL term."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.distributions import Categorical, Distribution

from commgscan.env import ASKER, LISTENER, SPEAKER
from rllib_models.config.components import declare
from rllib_models.config.components.options import inheritable
from rllib_models.learning.algorithms.base import (
    ENTROPY_RANGES,
    LEAST_DEVIATION,
    RATE_RANGES,
    Algorithm,
    require_finite,
)
from rllib_models.learning.rollout.episodes import Decisions, Episodes
from rllib_models.networks.agents import Agents


def ppo_loss(
    log_ratio: Tensor, advantages: Tensor, value_error: Tensor, bonus: Tensor, clip: float, value_weight: float
) -> Tensor:
    """Equations 7 and 9 of Schulman et al. (2017), negated. Each tensor is [row]."""
    ratio = log_ratio.exp()
    surrogate = torch.min(advantages * ratio, advantages * ratio.clamp(1 - clip, 1 + clip))
    return (-surrogate + value_weight * value_error.square() - bonus).mean()


@declare(reads=[], ranges=RATE_RANGES | ENTROPY_RANGES)
class Ppo(Algorithm):
    """Independent PPO: several clipped steps on each batch, for one agent after the other."""

    @inheritable("algorithm")
    def __init__(
        self,
        agents: Agents,
        ppo_epochs: Annotated[int, Field(ge=1, le=100, description="passes over a batch")] = 3,
        ppo_clip: Annotated[float, Field(gt=0, description="the clipping range")] = 0.2,
    ) -> None:
        super().__init__(agents)
        self.epochs, self.clip = ppo_epochs, ppo_clip

    def update(self, episodes: Episodes, number: int, rng: np.random.Generator) -> None:
        """`ppo_epochs` steps for each agent."""
        if self.settings.asker_learns:
            self._update_agent(ASKER, episodes.asker, episodes, self.agents.ask_again)
        if self.settings.speaker_learns:
            self._update_agent(SPEAKER, episodes.speaker, episodes, self.agents.speak_again)
        if self.agents.critic or not self.settings.frozen_listener:
            self._update_agent(LISTENER, episodes.listener, episodes, self.listen)

    def listen(self, episodes: Episodes) -> tuple[Tensor, Tensor]:
        """The listener's present logits on a batch, and the values that serve as its baseline."""
        logits, values = self.agents.listen_again(episodes)
        return logits[:, 0], values[:, 0]

    def _update_agent(self, agent: str, decisions: Decisions, episodes: Episodes, forward: Callable) -> None:
        raw = decisions.advantages
        require_finite(float(np.square(raw).sum()))
        standardised = (raw - raw.mean()) / max(LEAST_DEVIATION, raw.std())
        columns = (decisions.outputs, decisions.actions.reshape(len(raw), -1), standardised, decisions.returns)
        old_outputs, actions, advantages, returns = map(self.agents.tensor, columns)
        old_log_prob = _log_prob(self._factors(agent, old_outputs, actions), actions)
        self.held = {SPEAKER, LISTENER, ASKER} - {agent}  # A loss term may reach any.
        for _ in range(self.epochs):
            outputs, values = forward(episodes)
            factors = self._factors(agent, outputs, actions)
            log_ratio = _log_prob(factors, actions) - old_log_prob
            bonus = self.entropy_weights[agent] * torch.stack([factor.entropy() for factor in factors], 1).sum(1)
            loss = ppo_loss(log_ratio, advantages, values - returns, bonus, self.clip, self.value_weight)
            self.descend(loss)

    def _factors(self, agent: str, outputs: Tensor, actions: Tensor) -> list[Distribution]:
        if agent == SPEAKER:
            return self.agents.distribution.factors(outputs, actions)
        return [Categorical(logits=outputs, validate_args=False)]


def _log_prob(factors: list[Distribution], actions: Tensor) -> Tensor:
    return torch.stack([factor.log_prob(part) for factor, part in zip(factors, actions.T, strict=True)]).sum(0)
