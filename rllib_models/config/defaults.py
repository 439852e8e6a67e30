"""The layers of defaults under a user's values. methods.toml holds all but the first."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from commgscan.errors import UsageError
from commgscan.presets import preset_of
from rllib_models.config.components import BUILT_IN, find
from rllib_models.config.components.options import options_of
from rllib_models.config.components.terms import STANDING_TERMS
from rllib_models.config.names import flattened
from rllib_models.config.settings import Settings

OWN, DERIVED, PRESET, METHOD, METHOD_ON_PRESET = "own", "derived", "preset", "method", "method on preset"
FOR, WHEN, ANY = "for", "when", "any"  # The words of methods.toml.

_FILE = tomllib.loads(files(__package__).joinpath("methods.toml").read_text("utf-8"))
PRESETS: dict[str, dict[str, Any]] = _FILE["presets"]
METHODS: dict[str, dict[str, Any]] = _FILE["methods"]


class Defaults(NamedTuple):
    """The layers for one method on one preset, from the lowest, each as a table of methods.toml."""

    preset: str
    method: str
    layers: dict[str, dict[str, Any]]

    def saved(self) -> dict[str, Any]:
        """The arguments that give these again, whatever the settings' and the components' own defaults become."""
        return self._replace(layers={OWN: _own_defaults()} | self.layers)._asdict()

    def suit(self, values: Mapping[str, Any]) -> bool:
        """Whether they are for the preset and the method that `values` name."""
        return labels_of(values) == (self.preset, self.method)


def defaults_for(values: Mapping[str, Any]) -> Defaults:
    """Today's, for the preset and the method that `values` name."""
    preset, method = labels_of(values)
    tables = {
        PRESET: PRESETS[preset],
        METHOD: METHODS[method],
        METHOD_ON_PRESET: METHODS[method].get("on", {}).get(preset, {}),
    }
    layers = {
        layer: {name: value for name, value in table.items() if name not in ("description", "on")}
        for layer, table in tables.items()
    }
    return Defaults(preset, method, layers)


def labels_of(values: Mapping[str, Any]) -> tuple[str, str]:
    """The preset and the method that `values` name, or a UsageError."""
    preset = _named({"preset": preset_of(values.get("game")), **values}, "preset", PRESETS)
    return preset, _named({**PRESETS[preset], **values}, "method", METHODS)


def _named(values: Mapping[str, Any], key: str, known: Mapping[str, Any]) -> str:
    name = str(values.get(key, Settings.model_fields[key].default))
    if name.strip().lower() not in known:
        raise UsageError(f"Unknown {key} {name!r}. Choose from: {', '.join(known)}.")
    return name.strip().lower()


def _own_defaults() -> dict[str, Any]:
    fields = {name: each.default for name, each in Settings.model_fields.items() if each.default not in (None, {})}
    by_component: dict[str, dict[str, Any]] = {}
    for role, uses in BUILT_IN.items():
        for use in uses:
            options = {name: option.saved_default for name, option in options_of(role, find(role, use)).items()}
            if plain := {name: default for name, default in options.items() if default is not None}:
                by_component.setdefault(role, {})[use] = plain
    return to_jsonable_python(fields | flattened(STANDING_TERMS) | {FOR: by_component})
