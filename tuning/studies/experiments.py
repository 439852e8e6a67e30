"""The arms of the reproduction, by part. A label is "PRESET/NAME"."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from rllib_models.config.methods import resolve

if TYPE_CHECKING:
    from tuning.studies.study import Arm

BASELINES = ("ippo", "mappo", "iql", "vdn", "qmix")
VOCABULARIES = (2, 8, 16)
OTHER_PAIRS = ("blue diamond", "yellow circle", "green cylinder")
ALIGNED_PRESETS = ("strict-visual", "strict-numeral", "visual", "numeral")

# Ablations decide what `aligned` keeps, so they see neither the test split nor the seeds of its results.
_DEVELOPMENT = {"method": "aligned", "validation": True, "seed": 100}
_ABLATED: dict[str, dict[str, Any]] = {
    "strict-visual/whole": {},
    "strict-visual/paper's speaker": {"speaker": "lstm"},
    "strict-visual/paper's listener": {"listener": "single"},
    "strict-visual/paper's discriminator": {"discriminator": "mlp"},
    "strict-visual/no sparsity": {"sparsity": 0},
    "strict-visual/coverage to both": {"coverage_to": "both"},
    "strict-numeral/whole": {},
    "strict-numeral/paper's listener": {"listener": "single"},
    "strict-numeral/no sparsity": {"sparsity": 0},
}
_MODULAR = {"speaker": "modular", "listener": "modular"}
# Methods that are far from solving these presets at the usual budget.
_LONGER = {
    f"{preset}/{method}, longer": {"method": method, "episodes": 600_000}
    for preset, methods in {
        "numeral": ("simple", "intrinsic"),
        "strict-visual": ("simple", "intrinsic", "mappo", "perfect"),
    }.items()
    for method in methods
}


def _methods(preset: str, *methods: str) -> dict[str, dict[str, Any]]:
    return {f"{preset}/{method}": {"method": method} for method in methods}


PARTS: dict[str, dict[str, dict[str, Any]]] = {
    "paper": {
        **_methods("visual", "intrinsic", "simple", "perfect", "oracle", "mute"),
        "visual/intrinsic, single policy": {"listener": "single"},
        **_methods("numeral", "intrinsic", "simple", "perfect", "mute"),
        **_methods("walk", "intrinsic", "simple", "perfect", "oracle", "mute", "random"),
        "walk/coverage only": {"lambda3": 0},
        "walk/influence only": {"lambda1": 0},
        "walk/no external reward": {"task_reward": 0},
        **{f"walk/simple, {size} symbols": {"method": "simple", "slot_size": size} for size in VOCABULARIES},
    },
    "beyond": {
        **{f"{preset}/aligned": {"method": "aligned"} for preset in ALIGNED_PRESETS},
        **{f"strict-visual/aligned, no {pair}": {"method": "aligned", "withheld": pair} for pair in OTHER_PAIRS},
        **_methods("strict-visual", "intrinsic", "simple", "perfect", "mute"),
        **_methods("strict-numeral", "intrinsic", "simple", "mute"),
        **{f"strict-visual/{name}, modular agents": {"method": name, **_MODULAR} for name in ("intrinsic", "simple")},
    },
    "ablations": {label: _DEVELOPMENT | values for label, values in _ABLATED.items()},
    "baselines": {
        **{
            f"walk/{method}, perfect speaker": {"method": method, "speaker": "perfect", "episodes": 50_000}
            for method in BASELINES
        },
        **_methods("visual", *BASELINES),
        **_methods("strict-visual", *BASELINES),
    },
    "longer": _LONGER,
}


def arms(parts: Iterable[str], values: Mapping[str, Any], seeds: int | None = None) -> dict[str, "Arm"]:
    """`values` and `seeds` override every arm's own."""
    from tuning.studies.study import Arm  # Imports torch, which listing the parts in --help does not need.

    return {
        label: Arm(resolve({"preset": label.split("/")[0]} | own | dict(values)), seeds or _usual_seeds(label))
        for part in parts
        for label, own in PARTS[part].items()
    }


def _usual_seeds(label: str) -> int:
    if label.endswith("/aligned"):
        return 10
    return 3 if label in _ABLATED | _LONGER or label.endswith((*OTHER_PAIRS, "perfect speaker")) else 5
