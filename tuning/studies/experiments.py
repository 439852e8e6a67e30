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
    "strict-visual/LSTM speaker": {"speaker": "lstm"},
    "strict-visual/single listener": {"listener": "single"},
    "strict-visual/whole-message discriminator": {"discriminator": "mlp"},
    "strict-visual/no sparsity": {"sparsity": 0},
    "strict-visual/coverage to both": {"coverage_to": "both"},
    "strict-numeral/whole": {},
    "strict-numeral/single listener": {"listener": "single"},
    "strict-numeral/no sparsity": {"sparsity": 0},
}
_CHOICES: dict[str, dict[str, Any]] = {
    "visual/as chosen": {},
    "visual/coverage paid to both": {"coverage_to": "both"},
    "visual/dot attention": {"attention": "dot"},
    "visual/speaker reads the last state": {"speaker_reads": "last"},
    "visual/straight-through alone": {"speaker_gradient": "straight-through"},
    "visual/both gradients": {"speaker_gradient": "both"},
    "visual/no curriculum": {"curriculum": False},
}
_MODULAR = {"speaker": "modular", "listener": "modular"}
_AID = {"policy_sparsity": 0.003}
# gComm's names for its speakers, and the methods that match them.
GCOMM_METHODS = {"simple": "simple", "random": "random", "fixed": "mute", "perfect": "perfect", "oracle": "oracle"}
GRID_TASKS = {"walk": "walk", "push and pull": "push,pull"}
_HEADLINE = (
    "walk/intrinsic",
    *(f"{preset}/{name}" for preset in ("visual", "numeral") for name in ("intrinsic", "simple")),
)


def _methods(preset: str, *methods: str) -> dict[str, dict[str, Any]]:
    return {f"{preset}/{method}": {"method": method} for method in methods}


PARTS: dict[str, dict[str, dict[str, Any]]] = {
    "paper": {
        **_methods("visual", "intrinsic", "simple", "perfect", "oracle", "mute"),
        "visual/intrinsic, single policy": {"listener": "single"},
        **_methods("numeral", "intrinsic", "simple", "perfect", "mute"),
        **{
            f"{preset}/{name}": values
            for preset in ("visual", "numeral")
            for name, values in {
                "intrinsic, whole-message discriminator": {"discriminator": "mlp"},
                "intrinsic, with the aid": _AID,
                "simple, with the aid": _AID | {"method": "simple"},
            }.items()
        },
        **_methods("walk", "intrinsic", "simple", "perfect", "oracle", "mute", "random"),
        "walk/coverage only": {"lambda3": 0},
        "walk/influence only": {"lambda1": 0},
        "walk/no external reward": {"task_reward": 0},
        **{f"walk/simple, {size} symbols": {"method": "simple", "slot_size": size} for size in VOCABULARIES},
    },
    "choices": {label: {"validation": True, "seed": 100} | values for label, values in _CHOICES.items()},
    "grid": {
        f"walk/{method}, bird's-eye, {name}": {"method": method, "observation": "grid", "tasks": tasks}
        for name, tasks in GRID_TASKS.items()
        for method in GCOMM_METHODS.values()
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
        **_methods("walk", *BASELINES),
        **_methods("visual", *BASELINES),
        **_methods("strict-visual", *BASELINES),
        **{
            f"{preset}/mappo, modular listener": {"method": "mappo", "listener": "modular"}
            for preset in ("visual", "strict-visual")
        },
    },
    "longer": {
        f"strict-visual/{method}, longer": {"method": method, "episodes": 600_000} for method in ("simple", "mappo")
    },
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
    if label in _HEADLINE or label.endswith("/aligned") or label.startswith("walk/perfect, bird's-eye"):
        return 10
    return 3 if label in _ABLATED | _CHOICES or label.endswith((*OTHER_PAIRS, "longer")) else 5
