"""The Comm-gSCAN benchmark: a speaker reads an instruction, and a listener carries it out on a grid."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from commgscan.concepts.instructions import parse, parse_sequence

if TYPE_CHECKING:
    from commgscan import metrics
    from commgscan.env import aec_env, parallel_env

__all__ = ["aec_env", "metrics", "parallel_env", "parse", "parse_sequence"]


def __getattr__(name: str) -> Any:
    # Numba, PettingZoo and SciPy are slow to import, so they load on first use.
    if name in ("aec_env", "parallel_env"):
        return getattr(import_module("commgscan.env"), name)
    if name == "metrics":
        return import_module("commgscan.metrics")
    raise AttributeError(f"module 'commgscan' has no attribute {name!r}")
