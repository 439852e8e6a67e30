"""The paper's end-to-end REINFORCE, with a value baseline."""

from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from commgscan.concepts.vocabulary import NO_CLAUSE
from commgscan.config import AnyCase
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
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.networks import categorical
from rllib_models.networks.agents import Agents


def reinforce_loss(
    log_prob: Tensor, advantages: Tensor, values: Tensor, returns: Tensor, bonus: Tensor, value_weight: float
) -> Tensor:
    """Williams (1992) with a baseline: the mean of w·(V − G)² − A·log π − bonus.

    Each tensor is [row]. Where a message's positions have advantages of their own, the first two are [row, position].
    """
    score = (log_prob * advantages).reshape(len(values), -1).sum(1)
    return (value_weight * (values - returns).square() - score - bonus).mean()


def _by_position(earned: np.ndarray, episodes: Episodes) -> np.ndarray:
    """[episode, part] → [episode, position]: what each position's slot or chunk earned."""
    if (ids := episodes.concept_ids).ndim == 1:
        return earned
    # The zeros of missing clauses would drag a position's baseline down, so they are given the mean.
    by_clause, present = earned.reshape(*ids.shape, -1), ids != NO_CLAUSE
    filled = np.where(present[..., None], by_clause, by_clause[present].mean(0)).reshape(earned.shape)
    return filled.repeat(episodes.speaker.actions.shape[1] // earned.shape[1], axis=1)


@declare(joint_loss=True, reads=[], ranges=RATE_RANGES | ENTROPY_RANGES)
class Reinforce(Algorithm):
    """REINFORCE: one loss covers all agents, so a gradient can pass straight through the message."""

    @inheritable("algorithm")
    def __init__(
        self,
        agents: Agents,
        speaker_gradient: Annotated[
            Literal["straight-through", "score", "both", "gumbel", "none"],
            AnyCase,
            Field(description="the speaker's gradient estimator"),
        ] = "score",
        scale_advantages: Annotated[
            bool, Field(description="divide the listener's advantages by their deviation in a batch")
        ] = True,
    ) -> None:
        super().__init__(agents)
        self.speaker_gradient, self.scale_advantages = speaker_gradient, scale_advantages

    def loss(self, episodes: Episodes, rng: np.random.Generator) -> Tensor:
        """All agents' losses, summed. `rng` serves the binary channel's Gumbel noise."""
        agents, settings, listener = self.agents, self.settings, episodes.listener
        straight_through = settings.speaker_learns and self.speaker_gradient not in ("score", "none")
        signals = agents.tensor(episodes.row_signals).requires_grad_(straight_through)
        logits, values = agents.listen_again(episodes, signals[:, None])
        log_probs = categorical.log_softmax(logits.squeeze(1))
        log_prob = categorical.chosen(log_probs, agents.tensor(listener.actions))
        advantages, returns = (
            self._centred(listener.advantages, self.scale_advantages),
            agents.tensor(listener.returns),
        )
        bonus = self.entropy_weights[LISTENER] * categorical.entropy(log_probs)
        loss = reinforce_loss(log_prob, advantages, values.squeeze(1), returns, bonus, self.value_weight)
        through = None
        if straight_through:
            # The policy's term alone passes through the message. The baseline's would pay for predictable returns.
            policy = -(log_prob * advantages).mean()
            [through] = torch.autograd.grad(policy, signals, retain_graph=True, materialize_grads=True)
        if settings.speaker_learns:
            loss = loss + self._speaker_loss(episodes, through, rng)
        return loss + self._asker_loss(episodes) if settings.asker_learns else loss

    def _asker_loss(self, episodes: Episodes) -> Tensor:
        agents, asker = self.agents, episodes.asker
        logits, values = agents.ask_again(episodes)
        log_probs = categorical.log_softmax(logits)
        log_prob = categorical.chosen(log_probs, agents.tensor(asker.actions))
        bonus, returns = self.entropy_weights[ASKER] * categorical.entropy(log_probs), agents.tensor(asker.returns)
        return reinforce_loss(log_prob, self._centred(asker.advantages), values, returns, bonus, self.value_weight)

    def _speaker_loss(self, episodes: Episodes, through: Tensor | None, rng: np.random.Generator) -> Tensor:
        agents, settings, speaker = self.agents, self.settings, episodes.speaker
        (outputs, values), messages = agents.speak_again(episodes), agents.tensor(speaker.actions)
        log_probs, entropy = agents.distribution.log_prob_and_entropy(outputs, messages)
        bonus = self.entropy_weights[SPEAKER] * entropy
        if self.speaker_gradient == "none":  # Its baseline is left out too, since that learns from the task.
            return -bonus.mean()
        if self.speaker_gradient in ("straight-through", "gumbel"):
            log_probs = log_probs.detach()
        returns, advantages = speaker.returns, speaker.advantages[:, None]
        for earned in episodes.term_rewards.values():
            if earned.ndim == 2 and earned.shape[1] > 1:
                # A slot cannot change what the others earn, so their rewards would only be noise in its gradient.
                total = earned.sum(1)
                returns, advantages = returns - total, advantages - total[:, None] + _by_position(earned, episodes)
        loss = reinforce_loss(
            log_probs, self._centred(advantages), values, agents.tensor(returns), bonus, self.value_weight
        )
        if through is None:
            return loss
        if settings.soft_messages:
            relaxed = agents.distribution.reparameterised(outputs, agents.tensor(episodes.signals))  # type: ignore[union-attr]
        else:
            relaxed = agents.distribution.relaxed(outputs, messages, rng)
        return loss + (relaxed.index_select(0, agents.tensor(episodes.episode)) * through).sum()

    def _centred(self, advantages: np.ndarray, scaled: bool = False) -> Tensor:
        require_finite(float(np.square(advantages).sum()))  # Adam squares the gradient too.
        # This removes what the baseline has yet to learn, such as the shift that λ2 makes.
        centred = advantages - advantages.mean(0)
        # The first rewards are rare, and unscaled they would be outweighed by the entropy bonus and the value loss.
        return self.agents.tensor(centred / max(LEAST_DEVIATION, centred.std()) if scaled else centred)
