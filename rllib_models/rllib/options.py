"""The options of an `AlgorithmConfig` that each route honours. Any other must keep its default, or is refused by name.

The lists follow where Ray 2.61's source reads each option, and which of those places a route goes through.
"""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.policy.policy import PolicySpec
from ray.rllib.policy.sample_batch import DEFAULT_POLICY_ID

from commgscan.env import ASKER, LISTENER, SPEAKER
from commgscan.errors import UsageError


class Route(NamedTuple):
    """One way to train, and what it honours."""

    name: str
    options: frozenset[str]
    of_speaker: frozenset[str]  # What one agent's policy or module may have for itself.
    of_listener: frozenset[str]
    of_model: frozenset[str]

    def also(self, options: str) -> "Route":
        """The same, with further options."""
        return self._replace(options=self.options | _names(options))


def _names(*texts: str) -> frozenset[str]:
    return frozenset(" ".join(texts).split())


# RLlib or `rllib_config` sets these, and other checks hold them to what the game needs.
_SET_FOR_THE_USER = """
    algo_class _is_frozen _is_atari _prior_exploration_config _per_module_overrides simple_optimizer
    enable_rl_module_and_learner enable_env_runner_and_connector_v2 disable_env_checking normalize_actions batch_mode
    env env_config callbacks_class policies policy_mapping_fn model
"""
_EVERYWHERE = """
    seed num_env_runners env_runner_cls create_env_on_local_worker validate_env_runners_after_construction
    num_cpus_per_env_runner custom_resources_per_env_runner num_cpus_for_main_process custom_resources_for_main_process
    placement_strategy restart_failed_env_runners ignore_env_runner_failures max_num_env_runner_restarts
    min_time_s_per_iteration min_train_timesteps_per_iteration min_sample_timesteps_per_iteration
    log_level log_sys_usage
    evaluation_interval evaluation_duration evaluation_duration_unit evaluation_config custom_evaluation_function
"""
_OLD_STACK = """
    _disable_preprocessor_api _disable_action_flattening extra_python_environs_for_driver
    extra_python_environs_for_worker keep_per_episode_custom_metrics export_native_model_files
    output output_config output_compress_columns output_max_file_size
"""
_OF_A_LOSS = "lr entropy_coeff clip_param vf_clip_param vf_loss_coeff kl_coeff kl_target use_kl_loss grad_clip"
_OF_AN_OLD_LOSS = f"{_OF_A_LOSS} lr_schedule entropy_coeff_schedule"
_OF_A_NEW_LOSS = f"{_OF_A_LOSS} grad_clip_by use_critic"
_PPO = """
    gamma lambda_ use_gae train_batch_size _train_batch_size_per_learner minibatch_size num_epochs policies_to_train
    num_envs_per_env_runner rollout_fragment_length count_steps_by sample_timeout_s
    metrics_num_episodes_for_smoothing restart_failed_sub_environments num_consecutive_env_runner_failures_tolerance
    env_runner_health_probe_timeout_s env_runner_restore_timeout_s max_requests_in_flight_per_env_runner
"""
_NEW_STACK = """
    algorithm_config_overrides_per_module _rl_module_spec _learner_class learner_config_dict shuffle_batch_per_epoch
    _learner_connector _env_to_module_connector _module_to_env_connector episode_lookback_horizon
    merge_env_runner_states broadcast_env_runner_states log_gradients torch_skip_nan_gradients stats_cls_lookup
    callbacks_on_algorithm_init callbacks_on_env_runners_recreated callbacks_on_checkpoint_loaded
    callbacks_on_environment_created callbacks_on_episode_created callbacks_on_episode_start callbacks_on_episode_step
    callbacks_on_episode_end callbacks_on_evaluate_start callbacks_on_evaluate_end callbacks_on_sample_end
    callbacks_on_train_result
"""
_OF_A_MODEL = "custom_model_config _disable_preprocessor_api _disable_action_flattening"

OF_STOCK_SAMPLER = "explore exploration_config clip_rewards observation_fn render_env"
OF_STOCK_EVALUATION = """
    evaluation_num_env_runners evaluation_parallel_to_training evaluation_sample_timeout_s
    evaluation_auto_duration_min_env_steps_per_sample evaluation_auto_duration_max_env_steps_per_sample
    evaluation_unhealthy_workers_timeout_s evaluation_error_after_n_consecutive_skips
    evaluation_force_reset_envs_before_iteration
"""
OF_OWN_ENV = "observation_space action_space preprocessor_pref clip_actions"

OWN = Route(
    "The project's algorithm",
    _names(_SET_FOR_THE_USER, _EVERYWHERE, _OLD_STACK),
    _names(),
    _names(),
    _names(_OF_A_MODEL),
)
OLD_PPO = Route(
    "PPO on the old API stack",
    OWN.options
    | _names(_PPO, _OF_AN_OLD_LOSS, OF_STOCK_SAMPLER)
    | _names("input_ num_gpus compress_observations metrics_episode_collection_timeout_s"),
    _names(_OF_AN_OLD_LOSS),
    _names(_OF_AN_OLD_LOSS, "gamma lambda_"),  # The callback discounts both agents' returns by the listener's.
    _names(_OF_A_MODEL, "custom_action_dist"),
)
NEW_PPO = Route(
    "PPO on the new API stack",
    _names(_SET_FOR_THE_USER, _EVERYWHERE, _PPO, _OF_A_NEW_LOSS, _NEW_STACK),
    _names(_OF_A_NEW_LOSS),
    _names(_OF_A_NEW_LOSS),
    _names(),
)

_PUBLIC_NAMES = {"framework_str": "framework", "_is_online": "offline_data"}
_OWN_REMEDIES = {
    "lr": "learning_rate, or speaker_rate",
    "gamma": "gamma",
    "train_batch_size": "batch_episodes",
    "minibatch_size": "batch_episodes",
    "num_epochs": "ppo_epochs",
    "grad_clip": "learning_rate",
    "entropy_coeff": "listener_entropy, or speaker_entropy",
    "policies_to_train": "frozen_speaker or frozen_listener",
    "num_gpus": "device='cuda'",
    "num_envs_per_env_runner": "sampler='stock' and stock_envs",
} | dict.fromkeys(OF_STOCK_SAMPLER.split(), "sampler='stock'")
_MODEL_REMEDIES = {
    "custom_model": "speaker_model or listener_model",
    **dict.fromkeys(("use_lstm", "use_attention"), "listener='recurrent', with no PPOConfig"),
}


def refuse_unhonoured(config: Any, route: Route, usual: Any) -> None:
    """Raise one UsageError for all that differs from a `usual` config, and that a route would not honour."""
    refusals = []
    # A subclass of a config may have options of its own, but PPO's do nothing for another algorithm.
    for name, default in (vars(PPOConfig()) | vars(usual)).items():
        if name not in route.options and vars(config).get(name, default) != default:
            remedy = _OWN_REMEDIES.get(name) if route.name == OWN.name else None
            refusals.append(_refusal(route, f"the option {_PUBLIC_NAMES.get(name, name.lstrip('_'))}", remedy))
    refusals += _of_model(route, config.model, usual.model, "the")
    for agent, own in _overrides(config).items():
        honoured = route.of_listener if agent == LISTENER else route.of_speaker
        for name in own.keys() - honoured - {"model"} - ({"lambda"} if "lambda_" in honoured else set()):
            remedy = _OWN_REMEDIES.get(name) if route.name == OWN.name else None
            refusals.append(_refusal(route, f"the {agent}'s own {name}", remedy))
        model = {name: each for name, each in own.get("model", {}).items() if name != "custom_model"}
        refusals += _of_model(route, model, usual.model, f"the {agent}'s")
    if refusals:
        raise UsageError("\n".join(refusals))


def refuse_replaced(config: Any, env: type) -> None:
    """Refuse a user's own in the place of what `rllib_config` sets."""
    if not (config.env is None or (isinstance(config.env, type) and issubclass(config.env, env))):
        raise UsageError(
            f"The config has env = {config.env!r}, and rllib_config brings its own. Leave env out, and give settings "
            "such as preset. For commgscan.parallel_env, put the models and the callback on your config yourself."
        )
    for name in set(config.policies) - {SPEAKER, LISTENER, ASKER, DEFAULT_POLICY_ID}:
        raise UsageError(f"`policies` has {name!r}, but the policies are the agents' own. Leave it out.")
    if not (config.policy_mapping_fn is config.DEFAULT_POLICY_MAPPING_FN or _maps_by_name(config.policy_mapping_fn)):
        raise UsageError("policy_mapping_fn must give each agent the policy of its own name. Leave it out.")


def refuse_own_policies(config: Any) -> None:
    """Refuse the parts of a `PolicySpec` that `rllib_config` would drop."""
    for agent, spec in _specs(config.policies).items():
        own = [name for name in ("observation_space", "action_space") if getattr(spec, name) is not None]
        if spec.policy_class is not None and not hasattr(spec.policy_class, "read_settings"):
            own.append("policy_class")
        if own:
            raise UsageError(f"rllib_config makes the {agent}'s policy, so `policies` cannot give its {own[0]}.")


def options_in(policies: Any, agent: str) -> dict[str, Any]:
    """One agent's own options in a config's `policies`, which may be names, `PolicySpec`s or tuples."""
    return dict(getattr(_specs(policies).get(agent), "config", None) or {})


def refuse_wrappers(model: Mapping[str, Any]) -> None:
    """RLlib's recurrent wrappers need a model with one flat observation, and would fail before any other check."""
    for name in filter(model.get, ("use_lstm", "use_attention")):
        raise UsageError(f"{name} cannot wrap these models. Give rllib_config {_MODEL_REMEDIES[name]}.")


def _maps_by_name(mapping: Any) -> bool:
    worker = {"worker": None} if "worker" in inspect.signature(mapping).parameters else {}  # On the old API stack.
    return all(mapping(agent, None, **worker) == agent for agent in (SPEAKER, LISTENER))


def _specs(policies: Any) -> dict[str, PolicySpec]:
    given = policies if isinstance(policies, Mapping) else {}
    return {name: PolicySpec(*spec) if isinstance(spec, tuple | list) else spec for name, spec in given.items()}


def _overrides(config: Any) -> dict[str, dict[str, Any]]:
    if config.enable_rl_module_and_learner:
        return {name: dict(own) for name, own in config.algorithm_config_overrides_per_module.items()}
    return {name: options_in(config.policies, name) for name in _specs(config.policies)}


def _of_model(route: Route, model: Mapping[str, Any], usual: Mapping[str, Any], whose: str) -> list[str]:
    changed = (name for name, value in model.items() if name not in route.of_model and value != usual.get(name))
    usual_remedy = "settings that shape the networks, such as hidden_size"
    return [
        _refusal(route, f"{whose} model option {name}", _MODEL_REMEDIES.get(name, usual_remedy)) for name in changed
    ]


def _refusal(route: Route, what: str, remedy: str | None) -> str:
    return f"{route.name} does not honour {what}. " + (f"Give rllib_config {remedy}." if remedy else "Leave it out.")
