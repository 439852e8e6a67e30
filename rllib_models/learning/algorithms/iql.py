"""Independent Q-learning (Tan, 1993)."""

import torch

from rllib_models.learning.algorithms.q_learning import QLearning, Transitions
from rllib_models.learning.rollout.episodes import Episodes


class Iql(QLearning):
    """Independent Q-learning: each agent learns its own values, as if the other were part of the world."""

    def transitions(self, episodes: Episodes) -> Transitions:
        """Alone, the speaker's one decision leads straight to the episode's return."""
        own = self.action_values(episodes)
        values = torch.cat([own.said, own.acted])
        return self.team_rows(episodes, values, own.best, episodes.speaker.returns, speaker_ended=True)
