"""Tune's `reuse_actors`, which RLlib's algorithms do not support by themselves."""

from functools import partial
from typing import Any


def allow_reuse(algorithm: Any) -> None:
    """Let Tune give an algorithm's process another trial."""
    algorithm.reset_config = partial(_built_again, algorithm)


def _built_again(algorithm: Any, config: dict) -> bool:
    storage, trial = algorithm._storage, algorithm._trial_info
    algorithm.config = algorithm.evaluation_config  # Tune has put a dictionary there, which `cleanup` cannot read.
    algorithm.cleanup()
    vars(algorithm).pop("evaluate", None)
    type(algorithm).__init__(algorithm, config=config, storage=storage)
    algorithm._trial_info = trial
    return True
