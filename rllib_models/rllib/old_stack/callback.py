"""The callback through which the intrinsic rewards enter, under any sampler and algorithm."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import tree
from ray.rllib.callbacks.callbacks import RLlibCallback

from commgscan.env import LISTENER, SPEAKER
from commgscan.envs.parallel import IS_SOLVED
from rllib_models.learning.rollout import columns
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.summary import Summary, summary_of
from rllib_models.learning.shaping import add_intrinsic_rewards, estimate_advantages
from rllib_models.rllib.evaluation import blank_evaluation
from rllib_models.rllib.observations import listener_parts, speaker_parts
from rllib_models.rllib.old_stack.models import ListenerModel, ModelAgents, agents_of, policy_with
from rllib_models.rllib.old_stack.policies import ActingPolicy
from rllib_models.rllib.old_stack.stock import StockTraining
from rllib_models.runtime.streams import global_streams

# Nothing collects from an evaluation's workers, so their record must not grow for ever.
_MOST_PLAYED, _MOST_METRICS = 100_000, 16_384
# In the PettingZoo env both agents act at every step, but only these actions count.
_HEEDED = {SPEAKER: slice(0, 1), LISTENER: slice(1, None)}
_AS_SAMPLED = (columns.OBS, columns.ACTIONS, columns.OUTPUTS, columns.TERMINATED, columns.TRUNCATED)


class IntrinsicRewards(RLlibCallback):
    """Adds the rewards and computes advantages from them. Under a stock PPO it also trains the discriminator."""

    def __init__(self) -> None:
        super().__init__()
        self.rng = np.random.default_rng(0)  # The learner sends a new one for each batch.
        self.played: deque[Summary] = deque(maxlen=_MOST_PLAYED)
        self.rewarded: list[Episodes] | None = None  # On a PPO's remote worker, for rewards that keep state.
        self.episode_metrics: deque = deque(maxlen=_MOST_METRICS)
        self._agents: ModelAgents | None = None
        self._batches: Mapping | None = None
        self._stock: StockTraining | None = None

    def add_rewards(self, agents: ModelAgents, episodes: Episodes) -> None:
        """Set `episodes.listener.rewards` and `.speaker.rewards`. A subclass may call this, then change them."""
        add_intrinsic_rewards(agents, episodes, self.rng)

    def on_postprocess_trajectory(
        self, *, agent_id: str, policies: Mapping, postprocessed_batch: Any, original_batches: Mapping, **kwargs: Any
    ) -> None:
        """Called for each agent in turn, on one episode by the stock sampler and on a whole batch by ours."""
        # The rewards need all agents' rows, so the first call works them out. Each agent's are written in its own
        # call, since RLlib computes advantages from the plain rewards just before it.
        if original_batches is not self._batches:
            self._batches, self._columns = (
                original_batches,
                self._reward(policies, original_batches, kwargs.get("episode")),
            )
        if self._on_parallel_env:
            for name, column in _rows(postprocessed_batch, _HEEDED[agent_id]).items():
                postprocessed_batch[name] = column
            postprocessed_batch.count = len(postprocessed_batch[columns.ACTIONS])
        for name, column in self._columns[agent_id].items():
            if name not in _AS_SAMPLED:
                postprocessed_batch[name] = column
        super().on_postprocess_trajectory(
            agent_id=agent_id,
            policies=policies,
            postprocessed_batch=postprocessed_batch,
            original_batches=original_batches,
            **{"worker": None, "episode": None, "policy_id": agent_id} | kwargs,
        )

    def on_algorithm_init(self, *, algorithm: Any, **kwargs: Any) -> None:
        """Refuse a set-up in which the rewards would be wrong."""
        if algorithm.get_default_policy_class(algorithm.config) is not ActingPolicy:
            self._stock = StockTraining(algorithm)
        super().on_algorithm_init(algorithm=algorithm, **kwargs)

    def on_checkpoint_loaded(self, *, algorithm: Any, **kwargs: Any) -> None:
        """Go on to new scenes, not the first ones again."""
        if self._stock:
            self._stock.prepare_workers(algorithm)
        super().on_checkpoint_loaded(algorithm=algorithm, **kwargs)

    def on_train_result(self, *, algorithm: Any, result: dict, **kwargs: Any) -> None:
        """Under a stock algorithm, train the discriminator and add the metrics."""
        if self._stock:
            self._stock.finish_iteration(algorithm, result)
        blank_evaluation(algorithm, result)
        super().on_train_result(algorithm=algorithm, result=result, **kwargs)

    def _reward(self, policies: Mapping, batches: Mapping, episode: Any) -> dict[str, dict[str, Any]]:
        agents = self._agents = self._agents or agents_of(policies)
        policy, settings = policy_with(policies, ListenerModel), agents.settings
        self._on_parallel_env = columns.OPTION not in policy.model.space.spaces
        rows = {
            agent: _rows(batches[agent][-1], _HEEDED[agent]) if self._on_parallel_env else dict(batches[agent][-1])
            for agent in settings.agents
        }
        rows[SPEAKER][columns.OBS] = speaker_parts(rows[SPEAKER][columns.OBS], settings)
        rows[LISTENER][columns.OBS] = listener_parts(rows[LISTENER][columns.OBS], policy.model)
        if episode and IS_SOLVED in (info := episode.last_info_for(LISTENER) or {}):
            rows[LISTENER][IS_SOLVED] = info[IS_SOLVED] & rows[LISTENER][columns.TERMINATED]
        episodes = columns.from_columns(rows, agents)
        episodes.speaker.rewards, episodes.asker.rewards = np.zeros((2, len(episodes)), np.float32)
        if type(self).add_rewards is IntrinsicRewards.add_rewards:
            self.add_rewards(agents, episodes)
        else:
            with global_streams(settings.seed, "callback", int(self.rng.spawn(1)[0].integers(2**63))):
                self.add_rewards(agents, episodes)
        if self.rewarded is not None:
            self.rewarded.append(episodes)
        if isinstance(policy, ActingPolicy):
            estimate_advantages(agents, episodes, settings.gamma, settings.option("algorithm", "gae_lambda"))
        else:
            config = policy.config
            estimate_advantages(agents, episodes, config["gamma"], config["lambda"] if config["use_gae"] else 1.0)
            self.played.append(summary_of(episodes, settings))
        for decisions in (episodes.speaker, episodes.asker):  # Each of their turns stands for the whole episode.
            decisions.rewards = decisions.returns
        return columns.to_columns(episodes, agents)


def _rows(batch: Mapping[str, Any], rows: slice) -> dict[str, Any]:
    return {
        name: tree.map_structure(lambda part: part[rows], column) if isinstance(column, dict) else column[rows]
        for name, column in batch.items()
    }
