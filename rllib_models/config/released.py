"""What an older folder's settings mean today, whatever the defaults have become."""

from collections.abc import Mapping
from typing import Any

from commgscan.config import PRESETS
from commgscan.errors import validated
from rllib_models.config.added import ADDED_SETTINGS
from rllib_models.config.methods import METHODS, UNSCALED, defaults_for, resolve
from rllib_models.config.settings import SAVED, Settings

_FIRST_DEFAULTS = {"coverage_to": "both", "discriminator": "mlp", "discriminator_period": 2, "discriminator_rate": 0.01}
_FIRST_PRESET_TRAINING: dict[str, dict[str, Any]] = {
    "walk": {"lambda1": 0.124, "lambda2": 3.25, "lambda3": 0.00672},
    "visual": {"listener": "hierarchical"},
    "numeral": {"listener": "hierarchical"},
    "strict-visual": {"episodes": 200_000},
    "strict-numeral": {"episodes": 200_000},
}
_SECOND_ADDED = {"plugin_declarations": False, "scored_pairs": 256}
_SECOND_TUNED = {
    "ippo": {"any": {"learning_rate": 0.0105, "speaker_entropy": 0.0587}},
    "mappo": {"any": {"learning_rate": 0.0106, "speaker_entropy": 0.0482}},
    "iql": {"any": {"exploration_share": 0.406, "learning_rate": 0.00796, "target_period": 11}},
    "vdn": {"any": {"exploration_share": 0.5, "learning_rate": 0.01, "target_period": 4}},
    "qmix": {"any": {"exploration_share": 0.421, "learning_rate": 0.0133, "target_period": 1}},
    "intrinsic": {"any": {"lambda1": 0.497, "lambda3": 0.00117}},
    "simple": {
        "numeral": {
            "learning_rate": 0.00785,
            "listener_entropy": 0.00642,
            "speaker_entropy": 0.0098,
            "speaker_rate": 0.000568,
        }
    },
}


def restored(values: Any) -> Settings:
    """Settings from every resolved value, as any release saved them. No method or preset is applied again."""
    return validated(Settings, ADDED_SETTINGS | values if isinstance(values, dict) else values, SAVED)


def resolved_as_at_first(values: Mapping[str, Any]) -> Settings:
    """`resolve` as it was in 0.1.0, whose searches saved only what the user gave."""
    preset, method = values.get("preset", "walk"), values.get("method", "intrinsic")
    merged = (
        UNSCALED | _FIRST_DEFAULTS | PRESETS[preset] | _FIRST_PRESET_TRAINING[preset] | METHODS[method] | dict(values)
    )
    reinforce = merged.get("algorithm", "reinforce") == "reinforce"
    return validated(Settings, ADDED_SETTINGS | {"speaker_gradient": "both" if reinforce else "score"} | merged)


def resolved_as_in_0_2(values: Mapping[str, Any]) -> Settings:
    """`resolve` as it was in 0.2.0, whose best.toml and RLlib checkpoints hold only what the user gave."""
    return validated(Settings, _SECOND_ADDED | defaults_for(values, _SECOND_TUNED) | dict(values))


def pinned(values: Mapping[str, Any], meant: Settings) -> dict[str, Any]:
    """`values`, and whatever else today's defaults need to be told so that they resolve to `meant`."""
    today = resolve(values).model_dump(mode="json")
    return dict(values) | {name: each for name, each in meant.model_dump(mode="json").items() if each != today[name]}
