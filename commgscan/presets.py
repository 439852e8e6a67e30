"""The named worlds."""

from collections.abc import Mapping
from typing import Any

RUN_SEED = "seed"  # The withheld_seed that stands for each run's own seed.

_VERBS = ("walk", "push", "pull")
_HALF_WITHHELD = {"withheld_share": 0.5, "withheld_seed": RUN_SEED, "validation_share": 0.1}

PRESETS: dict[str, dict[str, Any]] = {
    "walk": {},
    "visual": {"tasks": _VERBS},
    "numeral": {"split": "numeral"},
    "strict-visual": {"rules": "strict", "tasks": _VERBS},
    "strict-numeral": {"rules": "strict", "split": "numeral"},
    "strict-sequence": {"rules": "strict", "split": "sequence"},
    "strict-wide": {"rules": "strict", "tasks": _VERBS, "object_attributes": {"color": 8, "shape": 8}} | _HALF_WITHHELD,
    "strict-large": {"rules": "strict", "tasks": _VERBS}
    | {"object_attributes": {"color": 10, "shape": 10, "texture": 10, "material": 10}}
    | _HALF_WITHHELD,
}


def preset_under(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    """A preset's values, without those that a user's `values` replace by another setting."""
    preset = dict(PRESETS[name])
    if "withheld" in values:
        preset = {key: value for key, value in preset.items() if key not in _HALF_WITHHELD}
    if table := preset.get("object_attributes"):
        preset["object_attributes"] = {key: values.get(f"{key}s", count) for key, count in table.items()}
    return preset
