"""The `Settings` that an RLlib config stands for. They are resolved anew at each build, so Tune may vary any of them.

`env_config` holds them by name, apart from those for which RLlib has a name of its own.
"""

from collections.abc import Mapping
from typing import Any

from ray.rllib.algorithms.ppo import PPOConfig

from commgscan.env import ASKER, LISTENER, SPEAKER
from commgscan.errors import UsageError
from rllib_models.config.components.options import built_in_options
from rllib_models.config.defaults import METHODS, Defaults, labels_of
from rllib_models.config.fields import MAX_EPISODES, LearningSettings
from rllib_models.config.names import flattened, root_of
from rllib_models.config.resolve import resolve_layers
from rllib_models.config.settings import Settings, restored
from rllib_models.rllib.evaluation import SUBSET, has_stock_evaluation
from rllib_models.rllib.options import (
    NEW_PPO,
    OF_OWN_ENV,
    OF_STOCK_EVALUATION,
    OLD_PPO,
    Route,
    options_in,
    refuse_unhonoured,
)
from rllib_models.rllib.sampler_choice import has_turn_env, need_of_stock
from rllib_models.rllib.sources import DEFAULTS_OF
from rllib_models.storage import migrations
from rllib_models.storage.borrowed import resolve

RLLIB_NAMES = {"seed": "seed", "workers": "num_env_runners"}
PPO_NAMES = RLLIB_NAMES | {
    "stock_envs": "num_envs_per_env_runner",
    "gamma": "gamma",
    "gae_lambda": "lambda_",
    "learning_rate": "lr",
    "listener_entropy": "entropy_coeff",
    "value_weight": "vf_loss_coeff",
    "ppo_epochs": "num_epochs",
    "ppo_clip": "clip_param",
}
# Options of one agent's own policy, by agent.
OWN_NAMES = {agent: {f"{agent}_rate": "lr", f"{agent}_entropy": "entropy_coeff"} for agent in (SPEAKER, ASKER)}
POLICY_NAMES = {name: theirs for names in OWN_NAMES.values() for name, theirs in names.items()}
_UNDER_PPO = {
    "algorithm": "ppo",
    "parallelism": "lockstep",
    "curriculum": False,
    "final_share": 1,
    "adam_beta1": 0.9,
    "adam_beta2": 0.999,
}
_UNUSED_BY_PPO = (*LearningSettings.model_fields, *_UNDER_PPO, "device", "worker_resource", "worker_patience")


def settings_in(env_config: Mapping[str, Any]) -> Settings:
    """Settings from their values by name, or a whole `Settings` under "settings"."""
    if "settings" in env_config and len(env_config) > 1:
        raise UsageError("env_config holds a whole `Settings`, so it cannot hold single ones beside it.")
    return up_to_date(env_config["settings"]) if "settings" in env_config else resolve_layers(env_config)


def up_to_date(settings: Settings) -> Settings:
    """Settings that may have come out of one of RLlib's checkpoints, in today's form."""
    return restored(values) if (values := migrations.unpickled(vars(settings))) else settings


def own_settings(config: Any) -> Settings:
    """The settings of a config for the project's algorithm."""
    values = _env_config(config)
    return settings_in(values) if "settings" in values else _resolved(config, _with_rllib_values(config, RLLIB_NAMES))


def ppo_settings(config: Any) -> Settings:
    """The settings of a stock PPO config. Those of learning are PPO's own, so that a saved run is labelled truly."""
    values = flattened(_with_rllib_values(config, PPO_NAMES))
    _refuse_unused(values)
    for agent in OWN_NAMES.keys() & {SPEAKER, *config["policies"]}:
        values |= {name: values.get(name, _option(config, agent, theirs)) for name, theirs in OWN_NAMES[agent].items()}
    sampler = resolve({"sampler": values["sampler"]}).sampler if "sampler" in values else None
    if (need := need_of_stock(config)) and sampler == "batched":
        raise UsageError(f"sampler = 'batched' cannot serve {need}. Leave sampler out.")
    values.pop("speaker_gradient", None)
    # By their full names, since a user's own component may have an option of the same name.
    of_ppo = built_in_options()["algorithm"]
    values = {f"algorithm_options.{name}" if name in of_ppo else name: each for name, each in values.items()}
    # PPO's loss has RLlib's own action distributions, so the limits of the stock sampler hold with either.
    settings = _resolved(config, {"episodes": MAX_EPISODES} | values | _UNDER_PPO | {"sampler": "stock"})
    return settings.model_copy(update={"sampler": sampler or ("stock" if need else "batched")})


def _refuse_unused(values: Mapping[str, Any]) -> None:
    unused = {*_UNUSED_BY_PPO, *built_in_options()["algorithm"]} - {*PPO_NAMES, *POLICY_NAMES}
    harmless = _UNDER_PPO | {"speaker_gradient": "score"}
    for name, value in values.items():
        if root_of(name) in unused and value != harmless.get(name):
            raise UsageError(f"RLlib's PPO does not use {name!r}. Leave it out, and set the PPOConfig's own options.")
    method = METHODS[name := labels_of(values)[1]]
    algorithm = method.get("algorithm", "reinforce" if "algorithm_options" in method else "ppo")
    if algorithm != "ppo":
        raise UsageError(f"The method {name} learns by {algorithm}. Call rllib_config with no PPOConfig.")


def require_ppo(config: Any) -> None:
    """Refuse an algorithm whose loss would never see the intrinsic rewards."""
    if not isinstance(config, PPOConfig):
        raise UsageError(
            f"IntrinsicRewards works with PPOConfig and with the project's own algorithm, not {type(config).__name__}."
        )


def check_ppo(config: Any, settings: Settings) -> None:
    """Refuse what a stock PPO cannot honour on either API stack."""
    needs: dict[str, Any] = {"batch_mode": "complete_episodes", "observation_filter": "NoFilter"}
    require_options(config, needs | ({} if settings.symbolic else {"normalize_actions": False}), "Under PPO, the game")
    trained = [
        name
        for name, term in settings.terms("rewards").items()
        if hasattr(settings.component("rewards", term.use), "loss")
    ]
    for name in (*settings.terms("losses"), *trained):
        what = {
            "sparsity": "the modular agents' sparsity penalty",
            "policy_sparsity": "policy_sparsity, a sparsity penalty",
        }
        raise UsageError(
            f"RLlib's PPO has its own loss, and cannot add {what.get(name, f'that of {name!r}')}. "
            "Use method ippo, with no PPOConfig."
        )
    new = config.enable_rl_module_and_learner
    if new and not config.explore:
        raise UsageError("explore=False cannot train PPO on the new API stack. Give it to the evaluation_config.")
    if not (config.input_ == "sampler" or getattr(config.input_, "__name__", "") == "make_ppo_sampler"):
        raise UsageError("The intrinsic rewards are added as episodes are played, so PPO cannot take an input_.")
    check_options(config, NEW_PPO if new else OLD_PPO, PPOConfig())
    if settings.in_population or settings.reset != "none":
        raise UsageError("Several speakers or listeners, and reset, need the project's algorithm: give no PPOConfig.")


def check_options(config: Any, route: Route, usual: Any) -> None:
    """Refuse each option that a route would not honour, unless an earlier release's checkpoint has brought it."""
    if has_turn_env(config) and migrations.is_earlier(config.get(DEFAULTS_OF)):
        return
    route = route if has_turn_env(config) else route.also(OF_OWN_ENV)
    refuse_unhonoured(config, route.also(OF_STOCK_EVALUATION) if has_stock_evaluation(config) else route, usual)


def require_options(config: Any, needs: Mapping[str, Any], by: str) -> None:
    """Refuse a config whose options differ from `needs`."""
    for name, needed in needs.items():
        if config[name] != needed:
            raise UsageError(f"{by} needs {name} = {needed!r}, not {config[name]!r}.")


def learning_agents(settings: Settings) -> list[str]:
    """The agents that PPO updates: those that are neither fixed nor frozen."""
    learns = {SPEAKER: settings.speaker_learns, LISTENER: not settings.frozen_listener, ASKER: settings.asker_learns}
    return [agent for agent, trained in learns.items() if trained]


def own_options(config: Any, agent: str) -> dict[str, Any]:
    """The options that a config gives to one agent's policy or module alone."""
    if config["enable_rl_module_and_learner"]:
        return dict(config["algorithm_config_overrides_per_module"].get(agent, {}))
    return options_in(config["policies"], agent)


def _option(config: Any, agent: str, name: str) -> Any:
    """An option's value for an agent. Of a schedule, the first."""
    own = own_options(config, agent)
    value = own.get(name, own.get(f"{name}_", config[name]))
    if name in POLICY_NAMES.values() and not config["enable_rl_module_and_learner"]:
        value = own.get(f"{name}_schedule", config[f"{name}_schedule"]) or value
    return value[0][1] if isinstance(value, list | tuple) else value


def _resolved(config: Any, values: dict[str, Any]) -> Settings:
    values, saved = migrations.rllib_values(values, config.get(DEFAULTS_OF))
    # Tune may vary the preset or the method, which then has today's defaults.
    defaults = Defaults(**saved) if saved and Defaults(**saved).suit(values) else None
    # Once its sources are pinned, no folder is read, so that a checkpoint restores whatever has become of them.
    settings = (resolve_layers if "borrowed" in values else resolve)(values, defaults=defaults)
    if has_turn_env(config) and not config["enable_rl_module_and_learner"]:
        _require_policies(config, settings)
    return settings


def _require_policies(config: Any, settings: Settings) -> None:
    if (ASKER in config["policies"]) != bool(settings.question_size):
        raise UsageError(
            "Whether there are questions decides the policies. Give question_size or its preset to rllib_config "
            "itself, and search only among values that are all above 0."
        )


def _env_config(config: Any) -> dict[str, Any]:
    values = dict(config["env_config"])
    if SUBSET in values and not config["in_evaluation"]:
        raise UsageError(f"Training draws training concepts. Give {SUBSET} to the evaluation_config's env_config.")
    values.pop(SUBSET, None)
    return values


def _with_rllib_values(config: Any, names: Mapping[str, str]) -> dict[str, Any]:
    values = _env_config(config)
    for name, theirs in names.items():
        # As a dictionary, a config drops the underscore of `lambda_`.
        value = _option(config, LISTENER, theirs.rstrip("_"))
        if value is not None and values.setdefault(name, value) != value:
            raise UsageError(f"env_config has {name} = {values[name]!r}, but {theirs} = {value!r}. Set only {theirs}.")
    return values
