"""From settings to an RLlib config, and to a ready algorithm."""

from pathlib import Path
from typing import Any

import tree
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.policy.policy import PolicySpec
from ray.tune.search.sample import Domain

from commgscan.env import LISTENER, SPEAKER
from rllib_models.config import plugins
from rllib_models.config.methods import resolve
from rllib_models.config.settings import PATH_SETTINGS, PLUGIN_SETTINGS, Settings
from rllib_models.rllib.algorithm import CommAlgorithm, CommConfig
from rllib_models.rllib.callback import IntrinsicRewards
from rllib_models.rllib.models import ListenerModel, SpeakerModel
from rllib_models.rllib.policies import with_settings
from rllib_models.rllib.settings import PPO_NAMES, RLLIB_NAMES, own_settings, ppo_settings
from rllib_models.rllib.stock import require_ppo
from rllib_models.rllib.turn_env import TurnEnv
from rllib_models.storage.state import State


def rllib_config(config: AlgorithmConfig | None = None, **settings: Any) -> AlgorithmConfig:
    """An unbuilt config for the project's algorithm, or your `PPOConfig` with the env, models and callback added.

    Any of `settings` may be a Tune search space. They go into `env_config`, unless RLlib has a name for them.
    """
    config = CommConfig() if config is None else config
    if not (own := isinstance(config, CommConfig)):
        require_ppo(config)
    for name in settings.keys() - Settings.model_fields.keys():
        resolve({name: None})  # Raises, with the nearest known name.
    values = _from_any_folder(settings)
    for name, theirs in (RLLIB_NAMES if own else PPO_NAMES).items():
        if name in values:
            setattr(config, theirs, values.pop(name))
    _add_game(config, values)
    if not _is_searched(config.to_dict()):
        (own_settings if own else ppo_settings)(config)  # So that a mistake shows now, not at the build.
    return config


def build_algorithm(settings: Settings, frozen: State | None = None) -> CommAlgorithm:
    """Call this inside `ray_session`, and `stop()` the algorithm afterwards.

    `frozen` holds the weights that come from other runs, where this process cannot read them from their folders.
    """
    config = CommConfig()
    config.frozen_weights = frozen
    _add_game(config, {"settings": settings})
    return config.build_algo()


def _add_game(config: AlgorithmConfig, env_config: dict[str, Any]) -> None:
    if config.enable_rl_module_and_learner:
        config.env_runners(exploration_config={"type": "StochasticSampling"})
        config.enable_rl_module_and_learner = config.enable_env_runner_and_connector_v2 = False
    policy = with_settings(config.algo_class.get_default_policy_class(config))
    policies = {
        agent: PolicySpec(policy, config={"model": {"custom_model": model}})
        for agent, model in ((SPEAKER, SpeakerModel), (LISTENER, ListenerModel))
    }
    (
        config.environment(TurnEnv, env_config=env_config, normalize_actions=False, disable_env_checking=True)
        .multi_agent(policies=policies, policy_mapping_fn=_own_policy)
        .callbacks(_with_rewards(config.callbacks_class))
        .env_runners(batch_mode="complete_episodes")
        .experimental(_disable_preprocessor_api=True, _disable_action_flattening=True)
    )


def _with_rewards(callbacks: type) -> type:
    """The user's own callbacks go on working, after ours."""
    if callbacks is RLlibCallback:
        return IntrinsicRewards
    if issubclass(callbacks, IntrinsicRewards):
        return callbacks
    return type(callbacks.__name__, (IntrinsicRewards, callbacks), {})


def _from_any_folder(settings: dict[str, Any]) -> dict[str, Any]:
    """Tune runs each trial in a folder of its own."""
    values = dict(settings)
    for name, value in settings.items():
        if name in PLUGIN_SETTINGS:
            values[name] = plugins.path_of(value) if callable(value) else value
            values.setdefault("plugin_folder", str(Path.cwd()))
        if name in PATH_SETTINGS and value and not _is_searched(value):
            values[name] = str(Path(value).expanduser().absolute())
    return values


def _is_searched(values: Any) -> bool:
    return any(isinstance(leaf, Domain) or "grid_search" in path for path, leaf in tree.flatten_with_path(values))


def _own_policy(agent: str, *args: Any, **kwargs: Any) -> str:
    return agent
