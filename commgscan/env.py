"""Makes the PettingZoo environment, in its parallel, flat and turn-based forms."""

from collections.abc import Mapping
from typing import Any

from gymnasium.spaces import Box
from pettingzoo import AECEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from commgscan.envs.flat import FlatEnv, FlatGridEnv
from commgscan.envs.grid import CommGscanEnv
from commgscan.envs.parallel import ASKER, LISTENER, SPEAKER, GameEnv, checked_choice, require_choice
from commgscan.errors import UsageError, validated
from commgscan.games.config import GameConfig
from commgscan.games.trial import try_game
from commgscan.presets import PRESETS, preset_of, preset_under, require_game_of

__all__ = [
    "ASKER",
    "LISTENER",
    "SPEAKER",
    "CommGscanEnv",
    "aec_env",
    "checked_choice",
    "env_of",
    "parallel_env",
    "view_space",
]


def parallel_env(
    *,
    preset: str | None = None,
    subset: str = "train",
    render_mode: str | None = None,
    flat: bool = False,
    **settings: Any,
) -> GameEnv:
    """Make the environment. `settings` are `game`, its options, and those of the holdout and the channel."""
    require_choice("flat", flat, [False, True])
    preset = preset_of(settings.get("game")) if preset is None else preset
    require_choice("preset", preset, list(PRESETS))
    if not isinstance(options := settings.get("game_options") or {}, Mapping):
        raise UsageError(f"game_options must be a dictionary; got {options!r}.")
    usual = preset_under({**options, **settings}, preset)
    usual_options = {name: each for name, each in usual.pop("game_options", {}).items() if name not in settings}
    if "game" in settings:
        require_game_of(preset, GameConfig.model_construct(game=settings["game"]).game_class())
    config = validated(GameConfig, usual | settings | {"game_options": {**usual_options, **options}})
    if not config.on_grid:
        try_game((config.referee, config.new_referee()), config.concept_split, config.subset_name("test"))
    return env_of(config, subset, render_mode, flat)


def env_of(config: GameConfig, subset: str = "train", render_mode: str | None = None, flat: bool = False) -> GameEnv:
    """The environment for checked settings."""
    kinds = (CommGscanEnv, FlatGridEnv) if config.on_grid else (GameEnv, FlatEnv)
    return kinds[flat](config, subset, render_mode)


def view_space(config: GameConfig) -> Box:
    """The space of what the listener sees in one episode."""
    return config.view_space


def aec_env(**arguments: Any) -> AECEnv:
    """The same game in PettingZoo's turn-based API. It takes the arguments of `parallel_env`."""
    return OrderEnforcingWrapper(_CheckedTurns(parallel_env(**arguments)))


class _CheckedTurns(parallel_to_aec_wrapper):
    """Refuses an action on its agent's own turn. PettingZoo would keep it until the last one's, too late to mend."""

    env: GameEnv

    def step(self, action: Any) -> None:
        if self.env.agents and self.agent_selection == self.env.turn:
            self.env.checked_action(action)
        super().step(action)
