"""From settings to a ready RLlib algorithm."""

from typing import Any

import ray
from ray.rllib.policy.policy import PolicySpec

from commgscan.env import LISTENER, SPEAKER
from rllib_models.adapters.algorithms import Ppo, Reinforce
from rllib_models.adapters.base_algorithm import CommAlgorithm
from rllib_models.adapters.batched_sampler import make_batched_sampler
from rllib_models.adapters.callback import IntrinsicRewards
from rllib_models.adapters.models import ListenerModel, SpeakerModel
from rllib_models.adapters.q_learning import QLearning
from rllib_models.adapters.turn_env import TurnEnv
from rllib_models.learning.state import State
from rllib_models.runs.frozen import frozen_weights
from rllib_models.settings import Q_LEARNERS, Settings

ALGORITHMS: dict[str, type[CommAlgorithm]] = {"reinforce": Reinforce, "ppo": Ppo, "mappo": Ppo} | dict.fromkeys(
    Q_LEARNERS, QLearning
)


def build_algorithm(settings: Settings, frozen: State | None = None) -> CommAlgorithm:
    """Call this inside `rllib_models.launcher.ray_session`, and `stop()` the algorithm afterwards.

    `frozen` holds a frozen speaker's weights, where this process cannot read them from its folder.
    """
    if not ray.is_initialized():
        # RLlib would start a Ray that listens on every interface and calls cloud metadata addresses.
        raise RuntimeError("Ray is not running. Build algorithms inside rllib_models.launcher.ray_session().")
    env, stock = TurnEnv({"settings": settings}), settings.sampler == "stock"
    policies = {
        agent: PolicySpec(
            observation_space=env.observation_spaces[agent],
            action_space=env.action_spaces[agent],
            config={"model": {"custom_model": model, "custom_model_config": {"settings": settings}}},
        )
        for agent, model in ((SPEAKER, SpeakerModel), (LISTENER, ListenerModel))
    }
    config = (
        ALGORITHMS[settings.algorithm]
        .get_default_config()
        .api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
        .environment(TurnEnv, env_config={"settings": settings}, normalize_actions=False, disable_env_checking=True)
        .multi_agent(policies=policies, policy_mapping_fn=_own_policy)
        .callbacks(IntrinsicRewards)
        .offline_data(input_="sampler" if stock else make_batched_sampler)
        .env_runners(
            num_env_runners=settings.workers,
            num_envs_per_env_runner=settings.stock_envs if stock else 1,
            custom_resources_per_env_runner={settings.worker_resource: 0.001} if settings.worker_resource else {},
            batch_mode="complete_episodes",
            rollout_fragment_length=1,
            explore=True,
            exploration_config={"type": "StochasticSampling"},
        )
        .resources(num_gpus=int(settings.device == "cuda"))
        .experimental(_disable_preprocessor_api=True, _disable_action_flattening=True)
        .debugging(log_sys_usage=False)
    )
    algorithm = config.build_algo()
    if settings.frozen_speaker:
        algorithm.agents.speaker.load_state_dict(frozen or frozen_weights(settings))
    return algorithm


def _own_policy(agent: str, *args: Any, **kwargs: Any) -> str:
    return agent
