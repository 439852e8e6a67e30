"""Value decomposition networks (Sunehag et al., 2018)."""

from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from commgscan.config import AnyCase
from rllib_models.config.components import declare
from rllib_models.config.components.options import inheritable
from rllib_models.learning.algorithms.q_learning import QLearning, Transitions
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.networks.agents import Agents

_TEAM = {
    "one reward for the team, so every reward must have paid_to = 'both'": lambda settings: all(
        term.paid_to == "both" for term in settings.terms("rewards").values()
    ),
    "speaker_value = 'message' for a td_lambda above 0": lambda settings: (
        settings.option("algorithm", "speaker_value") == "message" or not settings.option("algorithm", "td_lambda")
    ),
}


@declare(needs=_TEAM)
class Vdn(QLearning):
    """Q-learning in which the team's value is the sum of the agents'."""

    @inheritable("algorithm")
    def __init__(
        self,
        agents: Agents,
        speaker_value: Annotated[
            Literal["message", "no-op"],
            AnyCase,
            Field(description="the speaker's value while the listener acts: its message's, or that of doing nothing"),
        ] = "message",
    ) -> None:
        super().__init__(agents)
        self.speaker_value = speaker_value

    def mix(self, agents: Agents, values: Tensor, views: Tensor, concepts: Tensor, signals: Tensor) -> Tensor:
        """The team's value from each agent's: [row, 2] → [row]."""
        return values.sum(-1)

    def transitions(self, episodes: Episodes) -> Transitions:
        """The speaker's value at each of the listener's rows is that of the message that it sent."""
        if self.speaker_value == "no-op":
            return self._with_no_ops(episodes)
        agents, own = self.agents, self.action_values(episodes)
        concepts = agents.told(episodes.speaker_inputs[episodes.episode])
        state = agents.tensor(episodes.views), concepts, agents.tensor(episodes.row_signals)
        values = self.mix(agents, torch.stack([own.said[episodes.episode], own.acted], -1), *state)
        with torch.no_grad():
            said = self.message_values(self.target, episodes)[episodes.episode]
            best = self.mix(self.target, torch.stack([said, own.best], -1), *state)
        rewards, ended = agents.tensor(episodes.listener.rewards), agents.tensor(episodes.last).float()
        return Transitions(values, best.roll(-1), rewards, ended)

    def _with_no_ops(self, episodes: Episodes) -> Transitions:
        """Speaking is a step of its own. On the other's turn an agent has a no-op, valued by its baseline."""
        agents, first, own = self.agents, episodes.first, self.action_values(episodes)
        inputs = episodes.speaker_inputs[episodes.episode]
        views, signals, options = map(agents.tensor, (episodes.views, episodes.row_signals, episodes.options))
        concepts, silence = agents.told(inputs), torch.zeros_like(signals[first])
        listener_waits = agents.listen(views[first], silence[:, None], options[first])[1][:, 0]
        speaker_waits = agents.speaker_outputs(inputs)[1]
        each = torch.stack([torch.cat([own.said, speaker_waits]), torch.cat([listener_waits, own.acted])], -1)
        states = map(torch.cat, ([views[first], views], [concepts[first], concepts], [silence, signals]))
        values = self.mix(agents, each, *states)
        with torch.no_grad():
            each_best = torch.stack([self.target.speaker_outputs(inputs)[1], own.best], -1)
            best = self.mix(self.target, each_best, views, concepts, signals)
        return self.team_rows(episodes, values, best, np.zeros(len(episodes), np.float32), speaker_ended=False)
