"""The named games, each with its holdout and its channel."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from commgscan.errors import UsageError
from commgscan.games import BUILT_IN_GAMES

RUN_SEED = "seed"  # The withheld_seed that stands for each run's own seed.
CUSTOM = "custom"  # The preset of a game that has none.

_VERBS = ("walk", "push", "pull")
_HALF_WITHHELD = {"withheld_share": 0.5, "withheld_seed": RUN_SEED, "validation_share": 0.1}
_RECONSTRUCTION = {"game": "reconstruction", "slots": 3}


def _grid(**options: Any) -> dict[str, Any]:
    return {"game_options": options}


_WIDE = {"rules": "strict", "tasks": _VERBS, "object_attributes": {"color": 8, "shape": 8}}
_NARROW = (
    _grid(rules="strict", tasks=_VERBS, object_attributes={"color": 5, "shape": 5, "texture": 5, "material": 5})
    | _HALF_WITHHELD
    | {"withheld_share": 0.2, "slots": 3, "slot_size": 5}
)

PRESETS: dict[str, dict[str, Any]] = {
    "walk": {},
    "visual": _grid(tasks=_VERBS),
    "numeral": _grid(split="numeral"),
    "strict-visual": _grid(rules="strict", tasks=_VERBS),
    "strict-numeral": _grid(rules="strict", split="numeral"),
    "strict-sequence": _grid(rules="strict", split="sequence"),
    "strict-wide": _grid(**_WIDE) | _HALF_WITHHELD,
    "strict-large": _grid(
        rules="strict", tasks=_VERBS, object_attributes={"color": 10, "shape": 10, "texture": 10, "material": 10}
    )
    | _HALF_WITHHELD,
    "strict-mixed": _grid(**_WIDE, speaker_sees="features") | _HALF_WITHHELD,
    "strict-pictures": _grid(rules="strict", tasks=_VERBS, speaker_sees="picture"),
    "strict-narrow": _NARROW,
    "strict-asking": _NARROW | {"rounds": 3, "question_size": 5},
    "reconstruction": _RECONSTRUCTION,
    "reconstruction-rare": _RECONSTRUCTION | {"game_options": {"rare": True}},
    "reference": {"game": "reference"},
    "task-and-talk": {"game": "task-and-talk", "slots": 2, "rounds": 2, "question_size": 3}
    | _HALF_WITHHELD
    | {"withheld_share": 0.2},
    "repair": {
        "game": "reference",
        "game_options": {"candidates": 2, "attribute_count": 4, "value_count": 4},
        "slots": 10,
        "slot_size": 2,
        "rounds": 10,
        "question_size": 2,
        "opens": "speaker",
        "channel_erasure": 0.7,
    },
    "speaker-listener": {
        "game": "pettingzoo",
        "game_options": {
            "env": "mpe2.simple_speaker_listener_v4:parallel_env",
            "speaker": "speaker_0",
            "listener": "listener_0",
            "heard": (8, 11),
        },
        "slots": 1,
        "slot_size": 3,
    },
    CUSTOM: {},
}


def preset_of(game: Any) -> str:
    """The preset of settings that name none, but may name a game."""
    name = "grid" if game is None else str(game).strip().lower()
    name = next((short for short, path in BUILT_IN_GAMES.items() if path.lower() == name), name)
    return "walk" if name == "grid" else name if name in PRESETS.keys() & BUILT_IN_GAMES.keys() else CUSTOM


def require_game_of(preset: str, kind: Any) -> None:
    """Refuse a game that is neither a preset's own nor a subclass of it, since its results would get that name."""
    own = PRESETS[preset].get("game", "grid")
    if preset != CUSTOM and inspect.isclass(kind) and not issubclass(kind, pkgutil.resolve_name(BUILT_IN_GAMES[own])):
        raise UsageError(f"The preset {preset} is for the game {own}, not {kind.__name__}. Leave preset out.")


def preset_under(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    """A preset's values, without those that a user's `values`, by their bare names, replace by another setting."""
    preset = dict(PRESETS[name])
    if "withheld" in values:
        preset = {key: value for key, value in preset.items() if key not in _HALF_WITHHELD}
    if table := preset.get("game_options", {}).get("object_attributes"):
        counts = {key: values.get(f"{key}s", count) for key, count in table.items()}
        preset["game_options"] = preset["game_options"] | {"object_attributes": counts}
    return preset
