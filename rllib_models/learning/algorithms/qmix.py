"""QMIX (Rashid et al., 2018)."""

from torch import Tensor

from rllib_models.config.components import declare
from rllib_models.learning.algorithms.vdn import Vdn
from rllib_models.networks.agents import Agents
from rllib_models.networks.critics import GridMixer


@declare(critic=GridMixer)
class Qmix(Vdn):
    """VDN with a learnt, monotonic mixer in place of the sum."""

    def mix(self, agents: Agents, values: Tensor, views: Tensor, concepts: Tensor, signals: Tensor) -> Tensor:
        """The team's value from each agent's, by weights that the global state sets."""
        assert agents.critic
        return agents.critic(values, views, concepts, signals)
