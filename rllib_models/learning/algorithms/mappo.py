"""MAPPO (Yu et al., 2022): PPO with a critic that sees what both agents see."""

from torch import Tensor

from rllib_models.config.components import declare
from rllib_models.learning.algorithms.ppo import Ppo
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.networks.critics import CentralCritic


@declare(critic=CentralCritic, central_baseline=True)
class Mappo(Ppo):
    """PPO in which both agents' advantages come from a central critic, which is trained with the listener."""

    def listen(self, episodes: Episodes) -> tuple[Tensor, Tensor]:
        """The listener's logits, with the critic's values in place of its own."""
        agents = self.agents
        assert agents.critic
        concepts = agents.told(episodes.speaker_inputs[episodes.episode])
        return super().listen(episodes)[0], agents.critic(agents.tensor(episodes.views), concepts)
