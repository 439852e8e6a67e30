"""Learning on Comm-gSCAN: a training core that needs no Ray, and the RLlib classes that call it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rllib_models.storage.migrations import forward_moved_classes

if TYPE_CHECKING:
    from rllib_models.config.components import declare
    from rllib_models.learning.algorithms.base import Algorithm
    from rllib_models.learning.terms.batch import Batch
    from rllib_models.learning.trainer import Trainer
    from rllib_models.rllib.config import rllib_config
    from rllib_models.rllib.old_stack.callback import IntrinsicRewards
    from rllib_models.rllib.old_stack.models import AskerModel, HierarchicalListenerModel, ListenerModel, SpeakerModel
    from rllib_models.runs.launcher import ray_session
    from rllib_models.runs.saving import save_run
    from rllib_models.storage.borrowed import resolve

_HOMES = {
    "resolve": "storage.borrowed",
    "declare": "config.components",
    "Algorithm": "learning.algorithms.base",
    "Batch": "learning.terms.batch",
    "Trainer": "learning.trainer",
    "IntrinsicRewards": "rllib.old_stack.callback",
    "rllib_config": "rllib.config",
    "ray_session": "runs.launcher",
    "save_run": "runs.saving",
} | dict.fromkeys(
    ("SpeakerModel", "ListenerModel", "HierarchicalListenerModel", "AskerModel"), "rllib.old_stack.models"
)

__all__ = sorted(_HOMES)

forward_moved_classes()


def __getattr__(name: str) -> Any:
    # Torch and RLlib take seconds to import, so they load on first use.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
