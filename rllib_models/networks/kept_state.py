"""What a user's terms and discriminator keep beside their weights, such as counts of visits."""

import json
from collections.abc import Collection, Mapping
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from rllib_models.networks.plain_values import ABSENT, Node, decoded, encoded

Arrays = dict[str, np.ndarray]

_OF_EVERY_MODULE = vars(nn.Module()).keys()  # Parameters and buffers are among these, and in `Agents.state_dict`.
_OWN_STATE = "state_dict"


class _Saved(NamedTuple):
    node: Node
    arrays: list[np.ndarray]

    def equals(self, other: "_Saved | None") -> bool:
        same_form = other is not None and json.dumps(self.node) == json.dumps(other.node)
        return same_form and all(map(np.array_equal, self.arrays, other.arrays))  # type: ignore[union-attr]


class KeptState:
    """Saves only the attributes that have changed since their owners were built, so most runs have none."""

    def __init__(self, components: Mapping[str, Any]) -> None:
        self._owners = {
            f"{name}/{inner.replace('.', '/')}": each
            for name, component in components.items()
            for inner, each in (component.named_modules() if isinstance(component, nn.Module) else [("", component)])
            if type(each).__module__.partition(".")[0] not in ("torch", "rllib_models", "functools")
        }
        self._initial = {
            name: {key: _Saved(node, [each.copy() for each in arrays]) for key, (node, arrays) in _saved(owner).items()}
            for name, owner in self._owners.items()
        }

    def arrays(self, of: str = "") -> Arrays:
        """A copy of the state of the components whose names begin with `of`, as bytes."""
        found = {}
        for name, owner in self._chosen(of).items():
            for key, saved in _saved(owner).items():
                if not saved.equals(self._initial[name].get(key)):
                    found[f"{name}.{key}.json"] = np.frombuffer(json.dumps(saved.node).encode(), np.uint8).copy()
                    found |= {f"{name}.{key}.{at}": array.copy() for at, array in enumerate(saved.arrays)}
        return found

    def load(self, arrays: Mapping[str, np.ndarray], of: str = "") -> None:
        """The inverse of `arrays`. What they lack goes back to its first value."""
        for name in self._chosen(of):
            changed = {}
            for stem in (key.removesuffix(".json") for key in arrays if key.startswith(f"{name}.")):
                if f"{stem}.json" in arrays:
                    parts = takewhile(arrays.__contains__, (f"{stem}.{at}" for at in count()))
                    node = json.loads(arrays[f"{stem}.json"].tobytes())
                    changed[stem.removeprefix(f"{name}.")] = _Saved(node, [arrays[part] for part in parts])
            self._restore(name, self._initial[name] | changed)

    def forget(self, modules: Collection[nn.Module]) -> None:
        """Put these modules' attributes back to their first values."""
        for name, owner in self._owners.items():
            if any(owner is module for module in modules):
                self._restore(name, self._initial[name])

    def _chosen(self, of: str) -> dict[str, Any]:
        return {name: owner for name, owner in self._owners.items() if name.startswith(of)}

    def _restore(self, name: str, wanted: Mapping[str, _Saved]) -> None:
        owner = self._owners[name]
        present, now = _attributes(owner), _saved(owner)
        for key in present.keys() - wanted.keys():
            del vars(owner)[key]
        for key, saved in wanted.items():
            if saved.equals(now.get(key)) or (value := decoded(*saved, present.get(key, ABSENT))) is ABSENT:
                continue
            if _saves_itself(owner):
                owner.load_state_dict(value)
            else:
                vars(owner)[key] = value


def _saves_itself(owner: Any) -> bool:
    return hasattr(owner, "load_state_dict") and not isinstance(owner, nn.Module)


def _attributes(owner: Any) -> dict[str, Any]:
    if _saves_itself(owner):
        return {_OWN_STATE: owner.state_dict()}
    skipped = _OF_EVERY_MODULE if isinstance(owner, nn.Module) else ()
    return {key: value for key, value in getattr(owner, "__dict__", {}).items() if key not in skipped}


def _saved(owner: Any) -> dict[str, _Saved]:
    found = {}
    for key, value in _attributes(owner).items():
        arrays: list[np.ndarray] = []
        found[key] = _Saved(encoded(value, arrays, (id(owner),)), arrays)
    return found
