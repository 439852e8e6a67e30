"""What the Q-learners share: double Q-learning on replayed batches.

The agents' outputs are read as action values. The team's rows are each episode's speaking turn, then all of the
listener's rows.
"""

from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from rllib_models.config.components import declare
from rllib_models.config.components.options import inheritable
from rllib_models.learning.algorithms.replay import Replay, Transitions, td_loss
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.networks import categorical
from rllib_models.networks.agents import Agents


class ActionValues(NamedTuple):
    """Each agent's own values on a batch."""

    said: Tensor  # [episode]; of the message that was sent.
    acted: Tensor  # [row]; of the action that was taken.
    best: Tensor  # [row]; the target network's, of the action that the trained one prefers.


@declare(
    q_learning=True,
    ranges={"listener_temperature": "0.3:1", "speaker_temperature": "0.3:1", "optimism": "0:0.85"},
)
class QLearning(Replay):
    """Double Q-learning. A subclass writes `transitions`."""

    @inheritable("algorithm")
    def __init__(
        self,
        agents: Agents,
        exploration_share: Annotated[
            float, Field(gt=0, le=1, description="share of anneal_episodes over which ε falls from 1")
        ] = 0.5,
        final_epsilon: Annotated[float, Field(ge=0, le=1, description="the final chance of a random action")] = 0.05,
        listener_temperature: Annotated[
            float, Field(ge=0, description="of the listener's softmax over its standardised values; 0 takes the best")
        ] = 0.0,
        speaker_temperature: Annotated[
            float, Field(ge=0, description="the same for each of the speaker's slots")
        ] = 0.0,
        optimism: Annotated[
            float, Field(ge=0, lt=1, description="share of the loss that is forgiven where a value is too high")
        ] = 0.0,
    ) -> None:
        super().__init__(agents)  # Whoever samples reads the options of exploration from the settings.
        self.optimism = optimism

    def loss(self, episodes: Episodes, rng: np.random.Generator) -> Tensor:
        """The temporal-difference loss of a replayed batch."""
        return td_loss(self.transitions(episodes), self.settings.gamma, self.td_lambda, self.optimism)

    def transitions(self, episodes: Episodes) -> Transitions:
        """The team's rows of a batch."""
        raise NotImplementedError

    def message_values(self, agents: Agents, episodes: Episodes) -> Tensor:
        """The mean of each sent message's symbols' values."""
        outputs, _ = agents.speaker_outputs(episodes.speaker_inputs, episodes.speaker.actions)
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
