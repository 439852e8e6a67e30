"""Games for a speaker and a listener: the Comm-gSCAN grid, the field's standard ones, and your own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from commgscan.concepts.instructions import parse, parse_sequence

if TYPE_CHECKING:
    from commgscan import metrics
    from commgscan.env import aec_env, parallel_env
    from commgscan.games.base import Game

__all__ = ["Game", "aec_env", "metrics", "parallel_env", "parse", "parse_sequence"]


def __getattr__(name: str) -> Any:
    # Numba, PettingZoo and SciPy are slow to import, so they load on first use.
    if name in ("aec_env", "parallel_env"):
        return getattr(import_module("commgscan.env"), name)
    if name == "Game":
        return import_module("commgscan.games.base").Game
    if name == "metrics":
        return import_module("commgscan.metrics")
    raise AttributeError(f"module 'commgscan' has no attribute {name!r}")
