"""Settings as TOML. Saved values override any method or preset, so they may not be used under another's name."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from commgscan.errors import UsageError
from rllib_models.config.defaults import Defaults
from rllib_models.config.labels import LABELS, clashes, is_resolved, lookalike
from rllib_models.config.names import SHORT_NAMES, flattened
from rllib_models.config.resolve import merged, pinned, resolve_layers, unchecked
from rllib_models.config.settings import Settings
from rllib_models.storage import folders, migrations

RUN_SETTINGS, BEST_SETTINGS = "settings.toml", "best.toml"

# A comment, so that the file stays a plain table of settings.
_ORIGIN = "# Saved for preset {preset} and method {method}."
_ORIGIN_PATTERN = _ORIGIN.format(preset=r"(?P<preset>\S+)", method=r"(?P<method>[\w-]+)")
_MOST_NAMED = 4


def write_settings_file(path: Path, values: Mapping[str, Any], notes: Iterable[str] = ()) -> None:
    """Save values that include a preset and a method, and note which those were."""
    lines = [
        _ORIGIN.format(**values),
        f"# Format {folders.FORMAT}.",
        *(f"# {note}" for note in notes),
        tomli_w.dumps(values),
    ]
    folders.write_atomically(path, "\n".join(lines).encode())


class SettingsFile:
    """A file given to --config. `search` is its [search] table, and `values` are the rest."""

    def __init__(self, path: Path) -> None:
        self.path, text = path, folders.read_text(path)
        values, beside = folders.parse_toml(text, path), _manifest_beside(path)
        self.search = values.pop("search", None)
        self.values, self._defaults = migrations.settings_file(values, text, path, beside)
        noted = re.search(_ORIGIN_PATTERN, text)
        self._origin = noted.groupdict() if noted else _labels_in(beside)

    def under(self, flags: Mapping[str, Any]) -> dict[str, Any]:
        """The file's values with `flags` on top."""
        return merged(self.layer_under(flags), flags)

    def layer_under(self, flags: Mapping[str, Any]) -> dict[str, Any]:
        """What the file gives beneath `flags`, unless the result would carry a label that it has not earned."""
        values = merged(self.values, flags)
        for label in LABELS:
            self._check_label(label, values, flattened(flags))
        if not (self._defaults and (tuned_on := Defaults(**self._defaults)).suit(values)):
            return self.values
        pins = pinned(values, resolve_layers(values, defaults=tuned_on))
        return self.values | {name: value for name, value in pins.items() if name not in values}

    def _check_label(self, label: str, values: Mapping[str, Any], flags: Mapping[str, Any]) -> None:
        formers = [self._origin.get(label), self.values.get(label)]
        settings_of = unchecked if is_resolved(self.values) else resolve_layers
        if is_resolved(self.values) and not self._origin:
            own = {SHORT_NAMES.get(name, name) for name in values.keys() - flags.keys()}
            formers.append(lookalike(settings_of(values), label, own))
        for former in formers:
            if former in (None, values.get(label)):
                continue
            settings = settings_of(values)
            overridden = set(map(settings.full_name, flags))
            if names := [name for name in clashes(settings, label, former) if name not in overridden]:
                found = [f"{settings.short_name(name)} = {settings.value(name)!r}" for name in names]
                shown = found if len(found) <= _MOST_NAMED else [*found[:_MOST_NAMED], "..."]
                raise UsageError(
                    f"{self.path} holds the values of {label} {former!r}, which would override {label} "
                    f"{getattr(settings, label)!r}: {', '.join(shown)}. Keep {label} "
                    f"{former!r}, or copy just the settings that you want into a file with no {label} line."
                )


def _manifest_beside(path: Path) -> dict[str, Any] | None:
    """The manifest of the folder that wrote a file, as it is stored."""
    if path.name not in (RUN_SETTINGS, BEST_SETTINGS) or not (path.parent / folders.MANIFEST).exists():
        return None
    folders.read_manifest(path.parent, "run" if path.name == RUN_SETTINGS else "search")  # Refuses a damaged one.
    return folders.read_json(path.parent / folders.MANIFEST)


def _labels_in(manifest: dict[str, Any] | None) -> dict[str, Any]:
    if not manifest:
        return {}
    saved = manifest.get("settings") or manifest["values"]
    return {label: saved.get(label, Settings.model_fields[label].default) for label in LABELS}
