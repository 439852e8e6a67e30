"""The Comm-gSCAN benchmark: a speaker reads an instruction, and a listener carries it out on a grid."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from commgscan.instructions import parse

if TYPE_CHECKING:
    from commgscan import metrics
    from commgscan.env import parallel_env

__all__ = ["metrics", "parallel_env", "parse"]


def __getattr__(name: str) -> Any:
    # Numba, PettingZoo and SciPy are slow to import, so they load on first use.
    if name == "parallel_env":
        return import_module("commgscan.env").parallel_env
    if name == "metrics":
        return import_module("commgscan.metrics")
    raise AttributeError(f"module 'commgscan' has no attribute {name!r}")
