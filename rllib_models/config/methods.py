"""Methods are named sets of settings. This module layers them over a preset, and a user's values over both."""

from collections.abc import Mapping
from typing import Any

from commgscan.config import PRESETS
from commgscan.errors import UsageError, validated
from rllib_models.config.settings import Settings

NO_INTRINSIC_REWARD = {"lambda1": 0.0, "lambda2": 0.0, "lambda3": 0.0}

METHODS: dict[str, dict[str, Any]] = {
    "intrinsic": {},
    "simple": NO_INTRINSIC_REWARD,
    "perfect": NO_INTRINSIC_REWARD | {"speaker": "perfect"},
    "oracle": NO_INTRINSIC_REWARD | {"speaker": "perfect", "reveal_target": True},
    "mute": NO_INTRINSIC_REWARD | {"speaker": "mute"},
    "random": NO_INTRINSIC_REWARD | {"speaker": "random"},
    "aligned": {
        "speaker": "modular",
        "listener": "modular",
        "discriminator": "matching",
        "coverage_to": "speaker",
        "speaker_gradient": "score",
        "lambda1": 1.0,
        "lambda3": 0.0,
        "curriculum": False,
        "grace_episodes": 150_000,
    },
    "ippo": NO_INTRINSIC_REWARD | {"algorithm": "ppo"},
    "mappo": NO_INTRINSIC_REWARD | {"algorithm": "mappo"},
    "iql": NO_INTRINSIC_REWARD | {"algorithm": "iql"},
    "vdn": NO_INTRINSIC_REWARD | {"algorithm": "vdn"},
    "qmix": NO_INTRINSIC_REWARD | {"algorithm": "qmix"},
}

# How each preset is trained, unless the method says otherwise.
PRESET_TRAINING: dict[str, dict[str, Any]] = {
    # The winner of the search in docs/search.md, which ran on this preset alone.
    "walk": {"lambda1": 0.124, "lambda2": 3.25, "lambda3": 0.00672},
    "visual": {"listener": "hierarchical"},
    "numeral": {"listener": "hierarchical"},
    "strict-visual": {"episodes": 200_000},
    "strict-numeral": {"episodes": 200_000},
}


def resolve(values: Mapping[str, Any]) -> Settings:
    """Checked settings from a user's values. Raises UsageError, naming each mistake."""
    preset, method = _named(values, "preset", PRESETS), _named(values, "method", METHODS)
    return validated(Settings, PRESETS[preset] | PRESET_TRAINING[preset] | METHODS[method] | dict(values))


def _named(values: Mapping[str, Any], key: str, known: Mapping[str, Any]) -> str:
    name = str(values.get(key, Settings.model_fields[key].default))
    if name.strip().lower() not in known:
        raise UsageError(f"Unknown {key} {name!r}. Choose from: {', '.join(known)}.")
    return name.strip().lower()
