"""Released import paths, and where each module lives now."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "adapters": "rllib",
    "adapters.build": "rllib.config",
    "adapters.callback": "rllib.callback",
    "adapters.models": "rllib.models",
    "adapters.turn_env": "rllib.turn_env",
    "config.algorithms": "config.components",
    "launcher": "runs.launcher",
    "methods": "config.methods",
    "plugins": "config.plugins",
    "runs.folders": "storage.folders",
    "runs.run_folder": "storage.run_folder",
    "settings": "config.settings",
    "storage.shapes": "storage.schemas",
    "streams": "runtime.streams",
}
_PREFIX = "rllib_models."


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name.startswith(_PREFIX) and name.removeprefix(_PREFIX) in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_PREFIX + MOVED[module.__name__.removeprefix(_PREFIX)])


def keep_released_paths() -> None:
    """Make each old path import the very module that took its place."""
    sys.meta_path.insert(0, _Forwarder())
