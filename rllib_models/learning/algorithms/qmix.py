"""QMIX (Rashid et al., 2018)."""

from typing import Annotated

from pydantic import Field
from torch import Tensor

from commgscan.env import LISTENER
from rllib_models.config.components import declare
from rllib_models.config.components.options import inheritable
from rllib_models.learning.algorithms.vdn import Vdn
from rllib_models.networks.agents import Agents
from rllib_models.networks.critics import GridMixer


@declare(critic=GridMixer, ranges={"mixer_ratio": "0.003:1:log"})
class Qmix(Vdn):
    """VDN with a learnt, monotonic mixer in place of the sum."""

    @inheritable("algorithm")
    def __init__(
        self,
        agents: Agents,
        mixer_ratio: Annotated[float, Field(gt=0, description="the mixer's learning rate, over the listener's")] = 1.0,
        mixer_hears_message: Annotated[
            bool,
            Field(description="the mixer's state has the message, so the agents' best choices need not be the team's"),
        ] = False,
    ) -> None:
        super().__init__(agents)  # The mixer is built with the agents, and reads the second option itself.
        assert agents.critic
        self.optimizers[LISTENER].scale_rate(agents.critic.parameters(), mixer_ratio)

    def mix(self, agents: Agents, values: Tensor, views: Tensor, concepts: Tensor, signals: Tensor) -> Tensor:
        """The team's value from each agent's, by weights that the global state sets."""
        assert agents.critic
        return agents.critic(values, views, concepts, signals)
