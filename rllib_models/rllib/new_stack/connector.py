"""The learner connectors: one through which the intrinsic rewards enter, and one that keeps a run repeatable."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tree
from ray.rllib.connectors.connector_v2 import ConnectorV2

from commgscan.env import LISTENER, SPEAKER
from commgscan.envs.parallel import IS_SOLVED
from rllib_models.learning.rollout import columns
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.summary import Summary, summary_of
from rllib_models.learning.shaping import add_intrinsic_rewards, estimate_advantages
from rllib_models.learning.trainer import Trainer
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import stream


class AddIntrinsicRewards(ConnectorV2):
    """Writes the shaped rewards into whole episodes. It runs first, so other connectors and RLlib's GAE see them."""

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.trainer = trainer
        self.played: list[Summary] = []  # The learner takes these after its update.

    def __call__(self, *, batch: dict, episodes: list, **kwargs: Any) -> dict:
        """Change `episodes` in place, and pass `batch` on."""
        agents, settings = self.trainer.agents, self.trainer.settings
        ours = as_episodes(episodes, agents)
        add_intrinsic_rewards(agents, ours, stream(settings.seed, "pseudo-messages", self.trainer.updates))
        # Only the speaker's return is taken from this, as the reward of the one step that stands for its episode.
        estimate_advantages(agents, ours, settings.gamma, settings.option("algorithm", "gae_lambda"))
        shaped = list(ours.speaker.returns[:, None]), np.split(ours.listener.rewards, ours.first[1:])
        for agent, rewards in zip((SPEAKER, LISTENER), shaped, strict=True):
            for episode, own in zip(_of_agent(episodes, agent), rewards, strict=True):
                episode.rewards.data = episode.rewards.data.copy()  # A remote runner's arrays are read-only.
                episode.set_rewards(new_data=own, at_indices=slice(0, len(own)))
                # Running out of steps is a failure, and RLlib would bootstrap there.
                episode.is_terminated, episode.is_truncated = True, False
        self.played.append(summary_of(ours, settings))
        return batch


class SortModules(ConnectorV2):
    """The modules shuffle from one global stream, in the order of a set, which differs between processes."""

    def __call__(self, *, batch: dict, **kwargs: Any) -> dict:
        """`batch`, in the order of its modules' names."""
        return {module: batch[module] for module in sorted(batch)}


def as_episodes(episodes: Sequence, agents: Agents) -> Episodes:
    """RLlib's finished `MultiAgentEpisode`s as the training core's record, with baselines of 0."""
    rows = {}
    for agent in (SPEAKER, LISTENER):
        each = [_columns(episode) for episode in _of_agent(episodes, agent)]
        rows[agent] = tree.map_structure(lambda *parts: np.concatenate(parts), *each)
    return columns.from_columns(rows, agents)


def _of_agent(episodes: Sequence, agent: str) -> list:
    return [episode.agent_episodes[agent] for episode in episodes]


def _columns(episode: Any) -> dict[str, Any]:
    count = len(episode)
    steps, last = slice(0, count), np.arange(count) == count - 1
    return {
        columns.OBS: episode.get_observations(steps),
        columns.ACTIONS: episode.get_actions(steps),
        columns.OUTPUTS: episode.get_extra_model_outputs(columns.OUTPUTS, steps),
        columns.REWARDS: episode.get_rewards(steps).astype(np.float32),
        columns.VALUES: np.zeros(count, np.float32),
        columns.TERMINATED: last & episode.is_terminated,
        columns.TRUNCATED: last & episode.is_truncated,
        IS_SOLVED: last & bool(episode.get_infos(-1).get(IS_SOLVED)),
    }
