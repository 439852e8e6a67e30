"""Whether a file's values earn the method and the preset that a result would be labelled with."""

from collections.abc import Mapping, Set
from typing import Any

from commgscan.config import HoldoutConfig
from commgscan.errors import UsageError
from commgscan.presets import CUSTOM, PRESETS
from rllib_models.config.defaults import FOR, METHODS
from rllib_models.config.defaults import PRESETS as PRESET_DEFAULTS
from rllib_models.config.names import SHORT_NAMES, flattened, root_of
from rllib_models.config.resolve import resolve_layers
from rllib_models.config.settings import Settings

LABELS: dict[str, Mapping[str, Mapping[str, Any]]] = {"preset": PRESETS, "method": METHODS}


def is_resolved(values: Mapping[str, Any]) -> bool:
    """Whether these are settings that were saved, give or take some lines, and not a few that a person chose."""
    return 2 * len(set(map(root_of, values)) & Settings.model_fields.keys()) > len(Settings.model_fields)


def clashes(settings: Settings, label: str, former: str) -> list[str]:
    """The full names of the values that their label changes from the `former` one, but that do not have its value."""
    own, other = (_plain(settings, label, name) for name in (getattr(settings, label), former))
    unlike = set(own.differences(settings)) & own.flat().keys()
    names = [name for name in own.differences(other, LABELS) if name in unlike]
    if label == "method":
        return names
    # Values that were tuned on one preset may be tried on another.
    return [name for name in names if is_of_world(name, settings.preset, other.preset)]


def is_of_world(name: str, *presets: str) -> bool:
    """Whether a full name is that of the game, its options or its holdout, or of a channel that these presets fix."""
    is_fixed = any(name in PRESETS[preset] for preset in presets)
    return is_fixed or root_of(name) in ("game", "game_options", *HoldoutConfig.model_fields)


def lookalike(settings: Settings, label: str, given: Set[str]) -> str | None:
    """Another label that the `given` values follow, and their own never, wherever the two differ."""
    tables = ({name: each for name, each in table.items() if name != FOR} for table in LABELS[label].values())
    names = {SHORT_NAMES.get(name, name) for table in tables for name in flattened(table)}
    names &= {*given, *map(settings.full_name, given)}
    found, own = _traits(settings, names), _traits(_plain(settings, label, getattr(settings, label)), names)
    on_grid = (name for name, table in LABELS[label].items() if "game" not in table and name != CUSTOM)
    rivals = {name: _traits(_plain(settings, label, name), names) for name in on_grid}
    fitting = [name for name, rival in rivals.items() if found & (rival - own) and not found & (own - rival)]
    return max(fitting, key=lambda name: len(found & rivals[name]), default=None)


def _plain(settings: Settings, label: str, name: str) -> Settings:
    try:
        return resolve_layers({each: getattr(settings, each) for each in LABELS} | {label: name})
    except UsageError:  # Not every method runs on every preset.
        home = next((preset for preset, table in PRESET_DEFAULTS.items() if table.get(label) == name), None)
        return resolve_layers({label: name} | ({"preset": home} if home else {}))


def _traits(settings: Settings, names: set[str]) -> set[tuple[str, Any]]:
    # Numbers get tuned, so only whether they are zero tells methods apart.
    values = {name: value for name, value in settings.flat().items() if name in names}
    return {(name, bool(value) if type(value) in (int, float) else value) for name, value in values.items()}
