"""RLlib's multi-agent env runner, made to give a fair sample of whole episodes."""

from typing import Any

from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import COMPONENT_RL_MODULE
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.utils.metrics import WEIGHTS_SEQ_NO

from rllib_models.rllib.new_stack.checks import checked_settings
from rllib_models.rllib.settings import ppo_settings
from rllib_models.runtime.streams import stream


class WholeEpisodeRunner(MultiAgentEnvRunner):
    """Builds its modules from the settings that its config stands for, and draws scenes from the run's seed."""

    def __init__(self, config: Any, **kwargs: Any) -> None:
        # The local runner is built before the learner, and its errors reach the user as they are.
        local = not (kwargs.get("worker_index") or config.in_evaluation)
        # RLlib has changed this option for its local runner. The learner checks the user's own.
        as_given = config.copy(copy_frozen=False).framework(tf_session_args=PPOConfig().tf_session_args)
        self.settings = checked_settings(as_given) if local else ppo_settings(config)
        config = config.copy(copy_frozen=False).rl_module(model_config={"settings": self.settings})
        if config.in_evaluation:
            # Of several envs, the first episodes to end would be counted, and successes end first.
            config.env_runners(num_envs_per_env_runner=1)
        super().__init__(config, **kwargs)
        self.episodes_to_numpy = False  # `sample` does it, to finished episodes alone.
        for env in self.env.envs if self.env else ():
            env.unwrapped.draw_as(self.settings)
        self._seed_envs(0)

    def sample(self, *, num_timesteps: int | None = None, num_episodes: int | None = None, **kwargs: Any) -> list:
        """Finished episodes. Those still running go on in the next call.

        RLlib's own complete_episodes mode drops them, and so the longest ones, which would flatter the success rate.
        """
        if num_episodes is not None:
            return [episode.to_numpy() for episode in super().sample(num_episodes=num_episodes, **kwargs)]
        steps = num_timesteps or self.config.get_rollout_fragment_length(self.worker_index) * self.num_envs
        finished = self._play(steps, **kwargs)
        while not finished:
            finished = self._play(self.num_envs, **kwargs | {"force_reset": False})
        return finished

    def set_state(self, state: dict[str, Any]) -> None:
        """New weights bring a stream of scenes that no other runner or update has."""
        if COMPONENT_RL_MODULE in state:
            # With their number, RLlib would ignore weights older than the runner's, such as a checkpoint's.
            super().set_state({COMPONENT_RL_MODULE: state[COMPONENT_RL_MODULE]})
            self._seed_envs(state.get(WEIGHTS_SEQ_NO, 0))
        super().set_state(state)

    def _play(self, steps: int, **kwargs: Any) -> list:
        pieces = super().sample(num_timesteps=steps, **kwargs)
        # RLlib has cut the running episodes, and cannot join the pieces of a turn-based one. So the cut is undone.
        uncut = {episode.id_: episode for episode in pieces}
        self._ongoing_episodes[:] = [uncut.get(episode.id_, episode) for episode in self._ongoing_episodes]
        self._ongoing_episodes_for_metrics.clear()
        return [episode.to_numpy() for episode in pieces if episode.is_done]

    @staticmethod
    def _prune_zero_len_sa_episodes(episode: Any) -> None:
        """RLlib would remove the speaker from a running episode, since its step is not complete until the end."""

    def _seed_envs(self, update: int) -> None:
        purpose = "evaluation episodes" if self.config.in_evaluation else "episodes"
        rng = stream(self.settings.seed, purpose, update, self.worker_index or 0)
        for env in self.env.envs if self.env else ():
            env.unwrapped.rng = rng
