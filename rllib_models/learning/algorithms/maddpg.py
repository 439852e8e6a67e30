"""MADDPG (Lowe et al., 2017)."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from commgscan.env import LISTENER, SPEAKER
from rllib_models.config.components import SINGLE_CLAUSES, declare
from rllib_models.config.components.options import inheritable
from rllib_models.learning.algorithms.base import WithEntropyBonus
from rllib_models.learning.algorithms.replay import Replay, Transitions, td_loss
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.networks import categorical
from rllib_models.networks.agents import Agents
from rllib_models.networks.critics import ActionCritics


def actor_loss(logits: Tensor, values: Tensor, bonus: float, rng: np.random.Generator) -> Tensor:
    """Minus the mean of a Gumbel-softmax action's value and the entropy bonus. Both tensors are [row, ..., action]."""
    drawn = torch.as_tensor(categorical.sample(logits.numpy(force=True), rng), device=logits.device)
    gain = (categorical.gumbel_softmax(logits, drawn, 1.0, rng) * values.detach()).sum()
    return -(gain + bonus * categorical.entropy(categorical.log_softmax(logits)).sum()) / len(logits)


@declare(
    critic=ActionCritics,
    needs=SINGLE_CLAUSES,
    ranges={"listener_entropy": "0.0003:0.03:log", "speaker_entropy": "0.0003:0.03:log"},
)
class Maddpg(Replay, WithEntropyBonus):
    """Each agent climbs its central critic's action value, by a Gumbel-softmax of its own choice."""

    @inheritable("algorithm")
    def __init__(
        self,
        agents: Agents,
        logit_penalty: Annotated[
            float, Field(ge=0, description="weight of the mean square of the listener's logits, at the start")
        ] = 0.0,
        centre_symbols: Annotated[
            bool, Field(description="the speaker's critic leaves out what a symbol is worth to all concepts alike")
        ] = False,
        symbols_ratio: Annotated[
            float, Field(gt=0, description="learning rate of that critic's values of symbols, over the listener's")
        ] = 1.0,
    ) -> None:
        super().__init__(agents)  # The critic is built with the agents, and reads centre_symbols itself.
        assert isinstance(agents.critic, ActionCritics)
        self.logit_penalty = logit_penalty
        self.optimizers[LISTENER].scale_rate(agents.critic.symbols.parameters(), symbols_ratio)

    def loss(self, episodes: Episodes, rng: np.random.Generator) -> Tensor:
        """The losses of both critics and both agents, on a replayed batch."""
        agents, target = self.agents, self.target
        assert isinstance(agents.critic, ActionCritics) and target.critic
        concepts = agents.told(episodes.speaker_inputs[episodes.episode])
        state = agents.tensor(episodes.views), concepts, agents.tensor(episodes.row_signals)
        values = agents.critic(*state)
        with torch.no_grad():
            policy = categorical.softmax(target.listen_again(episodes)[0][:, 0])
            following = (policy * target.critic(*state)).sum(-1).roll(-1)
        acted = categorical.chosen(values, agents.tensor(episodes.listener.actions))
        rewards, ended = agents.tensor(episodes.listener.rewards), agents.tensor(episodes.last).float()
        loss = td_loss(Transitions(acted, following, rewards, ended), self.settings.gamma, self.td_lambda)
        logits = agents.listen_again(episodes)[0][:, 0]
        loss = loss + actor_loss(logits, values, self.entropy_weights[LISTENER], rng)
        loss = loss + self.annealed * self.logit_penalty * (logits * (logits > categorical.NEVER)).square().mean()
        if not self.settings.speaker_learns:
            return loss
        first = [each[episodes.first] for each in state]
        said = agents.critic.of_message(*first)
        loss = loss + torch.nn.functional.huber_loss(said, agents.tensor(episodes.speaker.returns))
        logits = agents.distribution.logits(
            agents.speaker_outputs(episodes.speaker_inputs, episodes.speaker.actions)[0]
        )
        symbols = agents.critic.of_symbols(first[1]).view_as(logits)
        return loss + actor_loss(logits, symbols, self.entropy_weights[SPEAKER], rng)
