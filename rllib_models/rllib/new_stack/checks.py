"""What the new API stack cannot honour, each refused by name."""

from typing import Any

from ray.rllib.algorithms.ppo import PPOConfig

from commgscan.errors import UsageError
from rllib_models.config.settings import Settings
from rllib_models.rllib.new_stack.modules import MODULES
from rllib_models.rllib.sampler_choice import has_turn_env
from rllib_models.rllib.settings import check_ppo, ppo_settings, require_options


def checked_settings(config: Any) -> Settings:
    """The settings of a config that `rllib_config` has put on the new API stack, or a UsageError."""
    settings = ppo_settings(config)
    require_options(config, {"use_gae": True}, "api_stack='new'")  # RLlib would ignore anything else.
    if not has_turn_env(config):
        raise UsageError("api_stack='new' needs the env that rllib_config gives it. Leave env out.")
    if settings.speaks_in_turns:
        raise UsageError("rounds, question_size and a speaker that hears questions need api_stack='old'.")
    for role in MODULES:
        if getattr(settings, f"{role}_model"):
            raise UsageError(
                f"{role}_model is a TorchModelV2, which needs api_stack='old'. A plug-in {role} works on both stacks."
            )
    specs = getattr(config.rl_module_spec, "rl_module_specs", {})
    if {name: spec.module_class for name, spec in specs.items()} != MODULES:
        raise UsageError("A run folder cannot hold your own rl_module_spec. Give rllib_config a plug-in agent instead.")
    if config.model_config != PPOConfig().model_config:
        raise UsageError("The modules do not read model_config. Give rllib_config settings such as hidden_size.")
    check_ppo(config, settings)
    return settings
