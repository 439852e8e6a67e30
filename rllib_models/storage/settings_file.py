"""Settings as TOML. Saved values override any method or preset, so they may not be used under another's name."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from commgscan.errors import UsageError
from rllib_models.config.added import ADDED_SETTINGS
from rllib_models.config.components.tables import flattened
from rllib_models.config.labels import LABELS, clashes, is_resolved, lookalike
from rllib_models.config.methods import resolve
from rllib_models.config.released import pinned, resolved_as_at_first, resolved_as_in_0_2, restored
from rllib_models.config.settings import Settings
from rllib_models.storage import folders

RUN_SETTINGS, BEST_SETTINGS = "settings.toml", "best.toml"

# A comment, so that the file stays a plain table of settings.
_ORIGIN = "# Saved for preset {preset} and method {method}."
_ORIGIN_PATTERN = _ORIGIN.format(preset=r"(?P<preset>\S+)", method=r"(?P<method>[\w-]+)")
_MOST_NAMED = 4


def write_settings_file(path: Path, values: Mapping[str, Any], notes: Iterable[str] = ()) -> None:
    """Save values that include a preset and a method, and note which those were."""
    lines = [_ORIGIN.format(**values), *(f"# {note}" for note in notes), tomli_w.dumps(values)]
    folders.write_atomically(path, "\n".join(lines).encode())


class SettingsFile:
    """A file given to --config. `search` is its [search] table, and `values` are the rest."""

    def __init__(self, path: Path) -> None:
        self.path, text = path, folders.read_text(path)
        self.values = folders.parse_toml(text, path)
        self.search = self.values.pop("search", None)
        self._noted = re.search(_ORIGIN_PATTERN, text)
        self._origin = self._noted.groupdict() if self._noted else _origin_in_manifest(path)

    def under(self, flags: Mapping[str, Any]) -> dict[str, Any]:
        """The file's values with `flags` on top, unless the result would carry a label that it has not earned."""
        values = self.values | flattened(flags)
        if is_resolved(self.values):
            # Settings that its release lacked keep that release's behaviour. Lines that were cut are resolved again.
            cut = Settings.model_fields.keys() - ADDED_SETTINGS.keys() - values.keys()
            values = ADDED_SETTINGS | values if cut else restored(values).model_dump(mode="json")
        for label in LABELS:
            self._check_label(label, values, flags)
        if self.path.name == BEST_SETTINGS and self._origin and not self._noted:
            # Release 0.1.0 wrote it, so its values were tuned on that release's defaults.
            return pinned(values, resolved_as_at_first(values))
        if self.path.name == BEST_SETTINGS and (self.path.parent / folders.MANIFEST).exists():
            began_with = folders.read_manifest(self.path.parent, "search").get("defaults")
            if began_with and "scale_advantages" not in began_with:  # The same, for release 0.2.0.
                return pinned(values, resolved_as_in_0_2(values))
        return values

    def _check_label(self, label: str, values: Mapping[str, Any], flags: Mapping[str, Any]) -> None:
        formers = [self._origin.get(label), self.values.get(label)]
        if is_resolved(self.values) and not self._origin:
            formers.append(lookalike(resolve(values), label, self.values.keys() - flags.keys()))
        for former in formers:
            if former in (None, values.get(label)):
                continue
            settings = resolve(values)
            if names := [name for name in clashes(settings, label, former) if name not in flags]:
                found = ", ".join(f"{name} = {getattr(settings, name)!r}" for name in names[:_MOST_NAMED])
                raise UsageError(
                    f"{self.path} holds the values of {label} {former!r}, which would override {label} "
                    f"{getattr(settings, label)!r}: {found}{', ...' * (len(names) > _MOST_NAMED)}. Keep {label} "
                    f"{former!r}, or copy just the settings that you want into a file with no {label} line."
                )


def _origin_in_manifest(path: Path) -> dict[str, Any]:
    """The labels that a file was saved for. Release 0.1.0 noted them only in the manifest beside it."""
    if path.name not in (RUN_SETTINGS, BEST_SETTINGS) or not (path.parent / folders.MANIFEST).exists():
        return {}
    manifest = folders.read_manifest(path.parent, "run" if path.name == RUN_SETTINGS else "search")
    saved = manifest.get("settings") or manifest["values"]
    return {label: saved.get(label, Settings.model_fields[label].default) for label in LABELS}
