"""From settings to an RLlib config, and to a ready algorithm."""

import json
from pathlib import Path
from typing import Any

import tree
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.algorithms.ppo import PPO
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core.rl_module import MultiRLModuleSpec, RLModuleSpec
from ray.rllib.policy.policy import PolicySpec
from ray.rllib.utils import force_list, merge_dicts
from ray.tune.search.sample import Domain

from commgscan.env import ASKER, LISTENER, SPEAKER
from commgscan.errors import UsageError
from commgscan.presets import PRESETS
from rllib_models.config import plugins
from rllib_models.config.components import TERMS
from rllib_models.config.defaults import defaults_for, labels_of
from rllib_models.config.names import PLUGIN_SETTINGS, flattened, names_component, root_of
from rllib_models.config.paths import user_path
from rllib_models.config.routing import require_known
from rllib_models.config.settings import PATH_SETTINGS, Settings
from rllib_models.learning.setup_warnings import warn_of
from rllib_models.learning.terms.checks import require_saveable_state
from rllib_models.networks.checks import check_game
from rllib_models.rllib.new_stack.checks import checked_settings
from rllib_models.rllib.new_stack.learner import IntrinsicLearner, ReportMetrics
from rllib_models.rllib.new_stack.modules import MODULES
from rllib_models.rllib.new_stack.runner import WholeEpisodeRunner
from rllib_models.rllib.old_stack.algorithm import CommAlgorithm, CommConfig
from rllib_models.rllib.old_stack.batched_sampler import make_ppo_sampler
from rllib_models.rllib.old_stack.callback import IntrinsicRewards
from rllib_models.rllib.old_stack.models import MODELS
from rllib_models.rllib.old_stack.policies import with_settings
from rllib_models.rllib.options import options_in, refuse_own_policies, refuse_replaced
from rllib_models.rllib.settings import (
    OWN_NAMES,
    PPO_NAMES,
    RLLIB_NAMES,
    own_settings,
    ppo_settings,
    require_ppo,
)
from rllib_models.rllib.sources import DEFAULTS_OF, pin_sources
from rllib_models.rllib.turn_env import TurnEnv
from rllib_models.storage.borrowed import SOURCES
from rllib_models.storage.frozen import frozen_weights
from rllib_models.storage.state import State


def rllib_config(config: AlgorithmConfig | None = None, *, api_stack: str = "old", **settings: Any) -> AlgorithmConfig:
    """An unbuilt config for the project's algorithm, or your `PPOConfig` with the env, agents and rewards added.

    Any of `settings` may be a Tune search space. They go into `env_config`, unless RLlib has a name for them.
    """
    if api_stack not in ("old", "new"):
        raise UsageError(f"api_stack is 'old' or 'new'; got {api_stack!r}.")
    config, new = CommConfig() if config is None else config, api_stack == "new"
    if not (own := isinstance(config, CommConfig)):
        require_ppo(config)
    elif new:
        raise UsageError("The project's own algorithm is on the old API stack. With api_stack='new', pass a PPOConfig.")
    if not any(map(names_component, flattened(settings))):  # A user's own component brings names of its own.
        for name in settings:
            require_known(name)
    refuse_replaced(config, TurnEnv)
    refuse_own_policies(config)
    values = _from_any_folder(settings)
    if not own and "method" not in config.env_config:  # A preset's own may have terms that PPO cannot train.
        values.setdefault("method", Settings.model_fields["method"].default)
    options = _agents_options(config, _agents_under(config.env_config | values))
    for name, theirs in (RLLIB_NAMES if own else PPO_NAMES).items():
        if name in values:
            setattr(config, theirs, values.pop(name))
    for agent in () if own else options.keys() & OWN_NAMES:
        options[agent] |= {theirs: values.pop(name) for name, theirs in OWN_NAMES[agent].items() if name in values}
    _add_game(config, values)
    (_add_modules if new else _add_models)(config, options)
    if not _is_searched(config.to_dict()):
        # So that a mistake shows now, not at the build.
        pin_sources(config)
        checked = (own_settings if own else checked_settings if new else ppo_settings)(config)
        check_game(checked)
        frozen_weights(checked)
        require_saveable_state(checked)
        warn_of(checked, flattened(settings))
    return config


def build_algorithm(settings: Settings, frozen: State | None = None) -> CommAlgorithm:
    """Call this inside `ray_session`, and `stop()` the algorithm afterwards.

    `frozen` holds the weights that come from other runs, where this process cannot read them from their folders.
    """
    config = CommConfig()
    config.frozen_weights = frozen
    _add_game(config, {"settings": settings})
    _add_models(config, {agent: {} for agent in settings.agents})
    return config.build_algo()


def _add_game(config: AlgorithmConfig, env_config: dict[str, Any]) -> None:
    config.environment(config.env or TurnEnv, env_config=env_config, normalize_actions=False, disable_env_checking=True)
    config.env_runners(batch_mode="complete_episodes")
    labels = {name: each for name, each in config.env_config.items() if name in ("preset", "method", "game")}
    unknown = _is_searched({name: each for name, each in config.env_config.items() if name in (*labels, *SOURCES)})
    defaults = {} if unknown or "settings" in env_config else defaults_for(labels).saved()
    setattr(config, DEFAULTS_OF, json.dumps(defaults))  # As text, or Tune would log each value as a parameter.


def _agents_under(values: dict[str, Any]) -> tuple[str, ...]:
    """The policies are fixed before any search has drawn the settings."""
    if "settings" in values:
        return values["settings"].agents
    labels = {
        name: each for name, each in values.items() if name in ("preset", "game") and not _is_searched({name: each})
    }
    asked = values.get("question_size", PRESETS[labels_of(flattened(labels))[0]].get("question_size", 0))
    return (SPEAKER, LISTENER) if str(asked).strip() == "0" else (SPEAKER, LISTENER, ASKER)


def _agents_options(config: AlgorithmConfig, agents: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """What the user gave to each agent alone, in either stack's way."""
    by_module = config.algorithm_config_overrides_per_module
    for name in by_module.keys() - set(agents):
        raise UsageError(f"algorithm_config_overrides_per_module has {name!r}, which is none of the run's agents.")
    if ASKER in config.policies and ASKER not in agents:
        raise UsageError(f"`policies` has {ASKER!r}, but there are no questions. Leave it out, or give question_size.")
    config.algorithm_config_overrides_per_module = {}
    return {agent: options_in(config.policies, agent) | dict(by_module.get(agent, {})) for agent in agents}


def _add_models(config: AlgorithmConfig, options: dict[str, dict[str, Any]]) -> None:
    """The agents and the rewards, on the old API stack."""
    if not isinstance(config.callbacks_class, type):
        raise UsageError("On the old API stack, callbacks_class is one class. Join yours, or pass api_stack='new'.")
    if config.enable_rl_module_and_learner:
        config.env_runners(exploration_config=config.exploration_config or {"type": "StochasticSampling"})
        config.enable_rl_module_and_learner = config.enable_env_runner_and_connector_v2 = False
    if config.algo_class is PPO and config.input_ == "sampler":  # A subclass may read more of a batch.
        config.offline_data(input_=make_ppo_sampler)
    policy = with_settings(config.algo_class.get_default_policy_class(config))
    policies = {
        agent: PolicySpec(policy, config=merge_dicts({"model": {"custom_model": MODELS[agent]}}, own))
        for agent, own in options.items()
    }
    (
        config.multi_agent(policies=policies, policy_mapping_fn=_own_policy)
        .callbacks(_joined(IntrinsicRewards, config.callbacks_class))
        .experimental(_disable_preprocessor_api=True, _disable_action_flattening=True)
    )


def _add_modules(config: AlgorithmConfig, options: dict[str, dict[str, Any]]) -> None:
    """The agents and the rewards, on the new API stack."""
    callbacks = [each for each in force_list(config.callbacks_class) if each not in (RLlibCallback, ReportMetrics)]
    if any(hasattr(each, "add_rewards") for each in callbacks):
        raise UsageError(
            "IntrinsicRewards needs api_stack='old'. On the new one, use `rewards` or a learner connector."
        )
    if config.rl_module_spec == config.get_default_rl_module_spec():  # Any other is kept, to be refused.
        specs = {agent: RLModuleSpec(module) for agent, module in MODULES.items()}
        config.rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=specs))
    (
        config.api_stack(enable_rl_module_and_learner=True, enable_env_runner_and_connector_v2=True)
        .multi_agent(
            policies=set(MODULES),
            policy_mapping_fn=_own_policy,
            algorithm_config_overrides_per_module={agent: each for agent, each in options.items() if each},
        )
        .env_runners(env_runner_cls=_joined(WholeEpisodeRunner, config.env_runner_cls or WholeEpisodeRunner))
        .learners(learner_class=_joined(IntrinsicLearner, config.learner_class))
        .callbacks([ReportMetrics, *callbacks])
    )


def _joined(ours: type, theirs: type) -> type:
    """The user's own class goes on working, after ours."""
    if issubclass(ours, theirs):
        return ours
    return theirs if issubclass(theirs, ours) else type(theirs.__name__, (ours, theirs), {})


def _from_any_folder(settings: dict[str, Any]) -> dict[str, Any]:
    """Tune runs each trial in a folder of its own."""
    values = dict(settings)
    for name, value in settings.items():
        if root_of(name) in (*PLUGIN_SETTINGS, *TERMS) or any(map(names_component, flattened({name: value}))):
            values[name] = tree.map_structure(_portable, value)
            values.setdefault("plugin_folder", str(Path.cwd()))
        if name in PATH_SETTINGS and value and not _is_searched(value):
            values[name] = str(user_path(value, saved=True))
    return values


def _portable(value: Any) -> Any:
    """A class or a function as its path. A notebook's stays as it is, and cloudpickle carries it to other processes."""
    return path if callable(value) and not plugins.is_local(path := plugins.path_of(value)) else value


def _is_searched(values: Any) -> bool:
    return any(isinstance(leaf, Domain) or "grid_search" in path for path, leaf in tree.flatten_with_path(values))


def _own_policy(agent: str, *args: Any, **kwargs: Any) -> str:
    return agent
