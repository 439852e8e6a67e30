"""Whether a config needs RLlib's own sampler, which steps each env and is far slower than the batched one."""

from typing import Any

from ray.rllib.callbacks.callbacks import RLlibCallback

from rllib_models.rllib.options import options_in

_TURN_ENV = "rllib_models.rllib.turn_env"
EPISODE_HOOKS = (
    "on_episode_created",
    "on_episode_start",
    "on_episode_step",
    "on_episode_end",
    "on_sub_environment_created",
)
# These see the sampler's batches, and may read columns that only RLlib's has.
_BATCH_HOOKS = ("on_postprocess_trajectory", "on_sample_end", "on_learn_on_batch")
# Options that only RLlib's sampler honours, with the values that ask for nothing.
_PLAIN = {
    "explore": (True,),
    "exploration_config": ({"type": "StochasticSampling"},),
    "clip_rewards": (None, False),
    "observation_fn": (None,),
    "render_env": (False,),
}


def own_hooks(callbacks: Any, hooks: tuple[str, ...]) -> list[str]:
    """Those of `hooks` that the user's part of a callback class overrides."""
    own = [kind for kind in getattr(callbacks, "__mro__", ()) if kind is not RLlibCallback]
    own = [kind for kind in own if not kind.__module__.startswith("rllib_models.")]
    return [hook for hook in hooks if any(hook in vars(kind) for kind in own)]


def has_turn_env(config: Any) -> bool:
    """Whether a config has the env that `rllib_config` gives it, or a subclass."""
    return any(kind.__module__ == _TURN_ENV for kind in getattr(config["env"], "__mro__", ()))


def need_of_stock(config: Any) -> str | None:
    """What in a stock PPO's config needs RLlib's sampler."""
    if config["enable_rl_module_and_learner"]:
        return "the new API stack"
    if getattr(config["input"], "__name__", "") != "make_ppo_sampler":
        return "the config's input_"
    if getattr(config["env"], "__module__", "") != _TURN_ENV:
        return "the config's env"
    for hook in own_hooks(config["callbacks"], (*EPISODE_HOOKS, *_BATCH_HOOKS)):
        return f"the callback's {hook}"
    for name in _stock_options(config):
        return f"the option {name}"
    return "the option output" if config["output"] else None


def _stock_options(config: Any) -> list[str]:
    """Those that a config sets, and that only RLlib's sampler honours."""
    changed = [name for name, values in _PLAIN.items() if config[name] not in values]
    models = [config["model"], *(options_in(config["policies"], name).get("model", {}) for name in config["policies"])]
    return [*changed, "custom_action_dist"] if any(each.get("custom_action_dist") for each in models) else changed
