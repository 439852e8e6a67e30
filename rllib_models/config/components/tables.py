"""Components' options and terms are tables. A dotted name, such as losses.spread.weight, reaches into them."""

from collections.abc import Mapping
from typing import Any

from rllib_models.config import plugins
from rllib_models.config.components import ROLES, TERMS

PLUGIN_SETTINGS = (*ROLES, "reward", "speaker_model", "listener_model")
# The dots in the name of a value within each table.
_DEPTHS = {f"{role}_options": 1 for role in ROLES} | dict.fromkeys(TERMS, 2)
TABLES = tuple(_DEPTHS)


def root_of(name: str) -> str:
    """The setting that a dotted name reaches into. Any other name is its own."""
    return root if (root := name.partition(".")[0]) in _DEPTHS else name


def names_component(name: str) -> bool:
    """Whether a setting's value is a component's name or path."""
    return name in PLUGIN_SETTINGS or (root_of(name) in TERMS and name.endswith(".use"))


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` under dotted names, so that `|` merges their tables, with classes and functions as import paths."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        below = _DEPTHS.get(root_of(name := str(name)), 0) - name.count(".")
        is_term = below == 1 and root_of(name) in TERMS
        if is_term and (isinstance(value, str) or callable(value) or value == {}):
            name, value = f"{name}.use", value or ""
        if isinstance(value, Mapping) and below > 0:
            flat |= flattened({f"{name}.{key}": each for key, each in value.items()})
        else:
            flat[name] = _as_paths(value) if names_component(name) else value
    return flat


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with their dotted names gathered into tables. The later of two for one name wins."""
    found: dict[str, Any] = {}
    for name, value in flattened(values).items():
        *path, key = parts = name.split(".") if (depth := _DEPTHS.get(root_of(name))) else [name]
        if depth and len(parts) != depth + 1:
            form = f"{parts[0]}.NAME.KEY" if depth > 1 else f"{parts[0]}.OPTION"
            raise ValueError(f"{name} = {value!r}: {parts[0]} is a table, whose values are named {form}.")
        table = found
        for step in path:
            table = table.setdefault(step, {})
        table[key] = value
    return found


def _as_paths(value: Any) -> Any:
    if isinstance(value, list | tuple):  # A sweep's, or a search's.
        return list(map(_as_paths, value))
    return plugins.path_of(value) if callable(value) else value
