"""The paper's end-to-end REINFORCE, with a value baseline."""

import numpy as np
from torch import Tensor

from commgscan.env import LISTENER, SPEAKER
from rllib_models.learning.algorithms.base import Algorithm
from rllib_models.learning.episodes import Decisions, Episodes
from rllib_models.networks import categorical
from rllib_models.networks.layers import group_lasso


def reinforce_loss(
    log_prob: Tensor, advantages: Tensor, values: Tensor, returns: Tensor, bonus: Tensor, value_weight: float
) -> Tensor:
    """Williams (1992) with a baseline: the mean of w·(V − G)² − A·log π − bonus. Each tensor is [row]."""
    return (value_weight * (values - returns).square() - log_prob * advantages - bonus).mean()


class Reinforce(Algorithm):
    """One loss covers both agents, so a gradient can pass straight through the message."""

    def update(self, episodes: Episodes, number: int, rng: np.random.Generator) -> None:
        """One step on the batch."""
        self.descend(self.loss(episodes, rng))

    def loss(self, episodes: Episodes, rng: np.random.Generator) -> Tensor:
        """Both agents' losses, summed. `rng` serves the binary channel's Gumbel noise."""
        agents, settings = self.agents, self.settings
        signals = agents.tensor(episodes.row_signals)
        loss: Tensor | float = 0.0
        if settings.speaker_learns:
            loss, signals = self._speak(episodes, signals, rng)
        logits, values = agents.listen(agents.tensor(episodes.views), signals[:, None], agents.tensor(episodes.options))
        log_probs = categorical.log_softmax(logits.squeeze(1))
        log_prob = categorical.chosen(log_probs, agents.tensor(episodes.listener.actions))
        bonus = self.entropy_weights[LISTENER] * categorical.entropy(log_probs)
        if settings.modular:
            # It grows with success, because it would drown the faint gradients of the first rewards.
            loss = loss + settings.sparsity * float(episodes.solved.mean()) ** 2 * group_lasso(agents)
        return loss + self._agent_loss(episodes.listener, log_prob, values.squeeze(1), bonus)

    def _speak(self, episodes: Episodes, signals: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The speaker's own loss, and the same signals with a path for the straight-through gradient."""
        agents, gradient = self.agents, self.settings.speaker_gradient
        ids, messages = agents.tensor(episodes.concept_ids), agents.tensor(episodes.speaker.actions)
        outputs, values = (table.index_select(0, ids) for table in agents.speaker_table())
        log_prob, entropy = agents.distribution.log_prob_and_entropy(outputs, messages)
        if gradient == "straight-through":
            log_prob = log_prob.detach()
        loss = self._agent_loss(episodes.speaker, log_prob, values, self.entropy_weights[SPEAKER] * entropy)
        if gradient != "score":
            relaxed = agents.distribution.relaxed(outputs, messages, rng)
            signals = signals + (relaxed - relaxed.detach()).index_select(0, agents.tensor(episodes.episode))
        return loss, signals

    def _agent_loss(self, decisions: Decisions, log_prob: Tensor, values: Tensor, bonus: Tensor) -> Tensor:
        # Centring removes what the baseline has yet to learn, such as the shift that λ2 makes.
        advantages = self.agents.tensor(decisions.advantages - decisions.advantages.mean())
        returns = self.agents.tensor(decisions.returns)
        return reinforce_loss(log_prob, advantages, values, returns, bonus, self.settings.value_weight)
