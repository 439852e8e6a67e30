"""RLlib's options that cannot work with these models, or have no effect on them, each named as RLlib names it."""

from typing import Any

from commgscan.errors import UsageError, warn

_WRAPPERS = ("use_lstm", "use_attention")
_HEEDED = ("custom_model", "custom_model_config", "custom_action_dist", "custom_preprocessor", "max_seq_len")


def refuse_wrappers(model: dict[str, Any]) -> None:
    """RLlib's recurrent wrappers need a model with one flat observation."""
    for name in filter(model.get, _WRAPPERS):
        raise UsageError(f"{name} cannot wrap these models. For a memory, use listener='recurrent' with no PPOConfig.")


def check_options(config: Any) -> None:
    """Refuse what would crash, and warn of what would be ignored."""
    policies = config["policies"] if isinstance(config["policies"], dict) else {}
    own = [getattr(spec, "config", None) or {} for spec in policies.values()]
    usual = type(config)().model
    heeded = _HEEDED if config["enable_rl_module_and_learner"] else _HEEDED + _WRAPPERS
    for model in (config["model"], *(options.get("model", {}) for options in own)):
        for name, value in model.items():
            if name not in heeded and not name.startswith("_") and value != usual.get(name):
                warn(f"The model option {name} has no effect. The settings shape the networks, as hidden_size does.")
    if config["enable_rl_module_and_learner"] and not config["explore"]:
        raise UsageError("explore=False cannot train PPO on the new API stack. Give it to the evaluation_config.")
