"""Python values as JSON and arrays, and back. Nothing is pickled, and no class is ever found by its name."""

import json
import logging
import random
from collections import Counter, OrderedDict, defaultdict, deque
from copy import copy
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

Node = Any  # A plain JSON value, or a dictionary with a "kind".

ABSENT: Any = object()  # What is decoded for an object that only its owner can make.

_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, Counter, OrderedDict)}
_FACTORIES = {kind.__name__: kind for kind in (int, float)} | _SEQUENCES | _MAPPINGS
_SHARED = (type, FunctionType, MethodType, ModuleType, logging.Logger)  # These belong to the process, not to a run.


def encoded(value: Any, arrays: list[np.ndarray], within: tuple[int, ...] = ()) -> Node:
    """A value as JSON, whose arrays are added to `arrays` as bytes. `within` has the ids of the objects around it."""

    def inner(each: Any) -> Node:
        return encoded(each, arrays, (*within, id(value)))

    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is bytes:
        return {"kind": "bytes", "hex": value.hex()}
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return {"kind": "scalar", "dtype": value.dtype.str, "item": value.item()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufcSU":
        arrays.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        return {"kind": "array", "dtype": value.dtype.str, "shape": list(value.shape), "at": len(arrays) - 1}
    if isinstance(value, torch.Tensor):
        return {"kind": "tensor", "array": inner(value.numpy(force=True))}
    if id(value) in within or isinstance(value, _SHARED) or kind.__module__.startswith(("rllib_models.", "commgscan.")):
        return {"kind": "opaque"}
    if kind in (set, frozenset):
        return {"kind": kind.__name__, "items": sorted(map(inner, value), key=json.dumps)}
    if kind in (list, tuple, deque):
        return {"kind": kind.__name__, "items": list(map(inner, value)), "longest": getattr(value, "maxlen", None)}
    if kind is defaultdict or kind in _MAPPINGS.values():
        factory = getattr(getattr(value, "default_factory", None), "__name__", None)
        return {"kind": kind.__name__, "pairs": [[inner(k), inner(v)] for k, v in value.items()], "factory": factory}
    if (state := _state_of(value)) is not None:
        return {"kind": "object", "state": inner(state)}
    return {"kind": "opaque"}


def decoded(node: Node, arrays: list[np.ndarray], present: Any = ABSENT) -> Any:
    """The inverse of `encoded`. An object is restored in place, so it must be `present` where its value belongs."""
    if not isinstance(node, dict):
        return node
    kind = node["kind"]
    if kind == "bytes":
        return bytes.fromhex(node["hex"])
    if kind == "scalar":
        return np.dtype(node["dtype"]).type(node["item"])
    if kind == "array":
        return arrays[node["at"]].view(node["dtype"]).reshape(node["shape"]).copy()
    if kind == "tensor":
        tensor = torch.from_numpy(decoded(node["array"], arrays))
        return tensor.to(present.device) if isinstance(present, torch.Tensor) else tensor
    if "items" in node:
        return _sequence(node, arrays, present)
    if "pairs" in node:
        return _mapping(node, arrays, present)
    if kind == "object" and (state := _state_of(present)) is not None:
        _restore(present, decoded(node["state"], arrays, state))
        return present
    return present if kind == "opaque" else ABSENT


def _sequence(node: Node, arrays: list[np.ndarray], present: Any) -> Any:
    before = dict(enumerate(present)) if isinstance(present, list | tuple | deque) else {}
    items = [decoded(item, arrays, before.get(at, ABSENT)) for at, item in enumerate(node["items"])]
    items = [item for item in items if item is not ABSENT]
    return deque(items, node["longest"]) if node["kind"] == "deque" else _SEQUENCES[node["kind"]](items)


def _mapping(node: Node, arrays: list[np.ndarray], present: Any) -> dict:
    before = present if isinstance(present, dict) else {}
    found: dict
    if node["kind"] != "defaultdict":
        found = _MAPPINGS[node["kind"]]()
    else:
        found = defaultdict(getattr(before, "default_factory", None) or _FACTORIES.get(node["factory"]))
    for key_node, value_node in node["pairs"]:
        key, factory = decoded(key_node, arrays), getattr(found, "default_factory", None)
        value = decoded(value_node, arrays, before[key] if key in before else factory() if factory else ABSENT)
        if key is not ABSENT and value is not ABSENT:
            found[key] = value
    return found


def _state_of(value: Any) -> Any:
    if value is ABSENT or isinstance(value, _SHARED):
        return None
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState | torch.Generator):
        return value.get_state()
    if isinstance(value, random.Random):
        return value.getstate()
    if hasattr(value, "load_state_dict"):
        return value.state_dict()
    return copy(getattr(value, "__dict__", None))


def _restore(value: Any, state: Any) -> None:
    if isinstance(value, np.random.Generator):
        value.bit_generator.state = state
    elif isinstance(value, np.random.RandomState | torch.Generator):
        value.set_state(state)
    elif isinstance(value, random.Random):
        value.setstate(state)
    elif hasattr(value, "load_state_dict"):
        value.load_state_dict(state)
    else:
        vars(value).clear()
        vars(value).update(state)
