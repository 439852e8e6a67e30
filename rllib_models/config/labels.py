"""Whether a file's values earn the method and the preset that a result would be labelled with."""

from collections.abc import Mapping, Set
from typing import Any

from commgscan.config import PRESETS, WorldConfig
from commgscan.errors import UsageError
from rllib_models.config.components.tables import TABLES
from rllib_models.config.methods import METHODS, resolve
from rllib_models.config.settings import Settings

LABELS: dict[str, Mapping[str, Mapping[str, Any]]] = {"preset": PRESETS, "method": METHODS}


def is_resolved(values: Mapping[str, Any]) -> bool:
    """Whether these are a run's saved settings, give or take some lines, and not a few that a person chose."""
    return 2 * len(values.keys() & Settings.model_fields.keys()) > len(Settings.model_fields)


def clashes(settings: Settings, label: str, former: str) -> list[str]:
    """The settings that their label changes from the `former` one, but that do not have its value."""
    own, other = (_plain(settings, label, name) for name in (getattr(settings, label), former))
    # A preset names a world. Values that were tuned on one may be tried on another.
    names = WorldConfig.model_fields if label == "preset" else Settings.model_fields.keys() - LABELS.keys()
    return [name for name, value in own if name in names and getattr(other, name) != value != getattr(settings, name)]


def lookalike(settings: Settings, label: str, given: Set[str]) -> str | None:
    """Another label that the `given` settings follow, and their own never, wherever the two differ."""
    names = ({name for values in LABELS[label].values() for name in values} & given) - set(TABLES)
    found, own = _traits(settings, names), _traits(_plain(settings, label, getattr(settings, label)), names)
    rivals = {name: _traits(_plain(settings, label, name), names) for name in LABELS[label]}
    fitting = [name for name, rival in rivals.items() if found & (rival - own) and not found & (own - rival)]
    return max(fitting, key=lambda name: len(found & rivals[name]), default=None)


def _plain(settings: Settings, label: str, name: str) -> Settings:
    try:
        return resolve({each: getattr(settings, each) for each in LABELS} | {label: name})
    except UsageError:  # Not every method runs on every preset.
        return resolve({label: name})


def _traits(settings: Settings, names: set[str]) -> set[tuple[str, Any]]:
    # Numbers are tuned, and change between releases. Only whether they are zero tells methods apart.
    return {(name, bool(value) if type(value) in (int, float) else value) for name, value in settings if name in names}
