"""The ways to name a value. Its full name is a setting's own, or a dotted path such as losses.spread.weight."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from commgscan.errors import UsageError
from commgscan.games import CODE_OPTIONS
from rllib_models.config import plugins
from rllib_models.config.components import ROLES, TERMS

# The paper's names, and the few others that stand for a path. Any other option is known by its last word too.
SHORT_NAMES = {
    "lambda1": "rewards.coverage.weight",
    "lambda2": "rewards.coverage.lambda2",
    "lambda3": "rewards.influence.weight",
    "coverage_to": "rewards.coverage.paid_to",
    "length_cost": "rewards.length.weight",
    "sparsity": "losses.sparsity.weight",
    "policy_sparsity": "losses.policy_sparsity.weight",
    "imitation": "losses.imitation.weight",
    "barrier": "losses.barrier.weight",
}
PLUGIN_SETTINGS = (*ROLES, "speaker_model", "listener_model")
# The dots in the name of a value within each table.
_DEPTHS = {f"{role}_options": 1 for role in ROLES} | dict.fromkeys(TERMS, 2)
TABLES = tuple(_DEPTHS)


def root_of(name: str) -> str:
    """The setting that a dotted name reaches into. Any other name is its own."""
    return root if (root := name.partition(".")[0]) in _DEPTHS else name


def table_of(path: str) -> str:
    """The dotted name of the table that holds a value, or "" for a setting of the run as a whole."""
    return path.rpartition(".")[0] if root_of(path) != path else ""


def key_of(path: str) -> str:
    """A value's name within its table."""
    return path.rpartition(".")[2]


def names_component(name: str) -> bool:
    """Whether a setting's value is a component's name or path, or the path of code that a game calls."""
    of_game = name.removeprefix("game_options.") in CODE_OPTIONS
    return name in PLUGIN_SETTINGS or of_game or (root_of(name) in TERMS and name.endswith(".use"))


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` under dotted names, with classes and functions as import paths."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        below = _DEPTHS.get(root_of(name := str(name)), 0) - name.count(".")
        is_term = below == 1 and root_of(name) in TERMS
        if is_term and (isinstance(value, str) or callable(value) or value == {}):
            name, value = f"{name}.use", value or ""
        if isinstance(value, Mapping) and below > 0:
            found = flattened({f"{name}.{key}": each for key, each in value.items()})
        else:
            found = {name: _as_paths(value) if names_component(name) else value}
        for path in found.keys() & flat.keys():
            require_agreement((path, flat[path]), (path, found[path]))
        flat |= found
    return flat


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with their dotted names gathered into tables."""
    found: dict[str, Any] = {}
    for name, value in flattened(values).items():
        require_well_formed(name, value)
        *path, key = name.split(".") if root_of(name) in _DEPTHS else [name]
        table = found
        for step in path:
            table = table.setdefault(step, {})
        table[key] = value
    return found


def require_well_formed(name: str, value: Any) -> None:
    """Refuse a name that stops short of a table's values, or goes past them."""
    root = root_of(name)
    if root in _DEPTHS and name.count(".") != _DEPTHS[root]:
        form = f"{root}.NAME.KEY" if root in TERMS else f"{root}.OPTION"
        raise UsageError(f"{name} = {value!r}: {root} is a table, whose values are named {form}.")


def require_agreement(first: tuple[str, Any], second: tuple[str, Any]) -> None:
    """Refuse two names and values that were given together for one thing, unless they say the same."""
    one, other = (str(value).strip().lower() for _, value in (first, second))
    with suppress(ValueError):  # A flag's number is still text.
        if float(one) == float(other):
            return
    if one != other:
        both = " and ".join(f"{name} = {value!r}" for name, value in (first, second))
        raise UsageError(f"{both} give two values for one setting. Keep one of them.")


def _as_paths(value: Any) -> Any:
    if isinstance(value, list | tuple):  # A sweep's, or a search's.
        return list(map(_as_paths, value))
    return plugins.path_of(value) if callable(value) else value
