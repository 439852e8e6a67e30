"""Makes the PettingZoo environment, in its parallel, flat and turn-based forms."""

from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from commgscan.config import PRESETS, GameConfig
from commgscan.envs.flat import FlatEnv
from commgscan.envs.parallel import (
    LISTENER,
    SPEAKER,
    CommGscanEnv,
    checked_choice,
    clauses_in,
    require_choice,
    view_space,
)
from commgscan.errors import validated
from commgscan.presets import preset_under

__all__ = [
    "LISTENER",
    "SPEAKER",
    "CommGscanEnv",
    "aec_env",
    "checked_choice",
    "clauses_in",
    "parallel_env",
    "view_space",
]


def parallel_env(
    *, preset: str = "walk", subset: str = "train", render_mode: str | None = None, flat: bool = False, **settings: Any
) -> CommGscanEnv:
    """Make the environment. `settings` are the fields of `commgscan.config.GameConfig`, over the preset's."""
    require_choice("flat", flat, [False, True])
    require_choice("preset", preset, list(PRESETS))
    return (FlatEnv if flat else CommGscanEnv)(
        validated(GameConfig, preset_under(settings, preset) | settings), subset, render_mode
    )


def aec_env(**arguments: Any) -> AECEnv:
    """The same game in PettingZoo's turn-based API. It takes the arguments of `parallel_env`."""
    return OrderEnforcingWrapper(_CheckedTurns(parallel_env(**arguments)))


class _CheckedTurns(parallel_to_aec_wrapper):
    """Refuses a message on the speaker's own turn. PettingZoo would keep it until the listener's, too late to mend."""

    env: CommGscanEnv

    def step(self, action: Any) -> None:
        if self.agent_selection == SPEAKER and self.env.agents and not self.env._spoken:
            self.env._message(action)
        super().step(action)
