"""Methods are named sets of settings. This module layers them over a preset, and a user's values over both."""

import json
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from typing import Any

from pydantic import TypeAdapter, ValidationError

from commgscan.config import PRESETS
from commgscan.errors import UsageError, validated
from commgscan.presets import preset_under
from rllib_models.config.components.tables import flattened
from rllib_models.config.paths import user_path
from rllib_models.config.plugins import is_import_path
from rllib_models.config.settings import Settings

NO_INTRINSIC_REWARD = {"lambda1": 0.0, "lambda2": 0.0, "lambda3": 0.0}

# Coverage from a discriminator that reads the whole message, which has no slot prior.
_WHOLE_MESSAGE = {
    "discriminator": "mlp",
    "lambda1": 1.0,
    "lambda3": 0.0,
    "discriminator_rate": 0.02,
    "speaker_entropy": 0.2,
}

# tuned.toml adds what searches found, such as the weights of a method's losses and rewards.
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
        "discriminator_period": 2,
        "discriminator_rate": 0.01,
        "curriculum": False,
        "grace_episodes": 150_000,
    },
    "population": _WHOLE_MESSAGE | {"speakers": 4, "listeners": 2, "speaker_rate": 0.0024, "episodes": 400_000},
    "reset": _WHOLE_MESSAGE
    | {"reset": "discriminators", "discriminators": 4, "reset_staggered": True, "reset_period": 3, "reset_share": 1.0}
    | {"episodes": 300_000},
    "iterated": _WHOLE_MESSAGE
    | {"reset": "generations", "reset_share": 0.5, "imitation_steps": 8, "episodes": 400_000},
    "teachable": _WHOLE_MESSAGE | {"discriminator": "young", "speaker_entropy": 0.5, "episodes": 300_000},
    "concise": _WHOLE_MESSAGE
    | {"variable_length": True, "slots": 8, "listener": "sequence", "concept_frequencies": "zipf"}
    | {"discriminator": "memory", "memory_priority": 3.0, "discriminator_buffer": 256, "discriminator_batch": 256}
    # These dwarf the task's reward, which would hold a concept to the first message that the listener learns.
    | {"lambda1": 40.0, "length_cost": 2.6, "speaker_entropy": 0.65}
    | {"speaker_rate": 0.0006, "listener_entropy": 0.002}
    # One fresh listener, once most messages have settled: the first has often ruled out "twice" by then.
    | {"reset": "listeners", "reset_period": 800, "reset_share": 0.25, "episodes": 1_000_000},
    "general": NO_INTRINSIC_REWARD
    | {"speaker": "relative", "listener": "per-action", "clause_reader": "pointer", "speaker_entropy": 0.05}
    | {"losses.probe.use": "probe", "losses.probe.weight": 1.0}
    | {"losses.marginal_entropy.use": "marginal_entropy", "losses.marginal_entropy.weight": 1.5}
    | {"losses.attention_entropy.use": "attention_entropy", "losses.attention_entropy.weight": 6.0}
    | {"sparsity": 0.03, "final_share": 0.03, "curriculum": False, "episodes": 300_000},
    "ippo": NO_INTRINSIC_REWARD | {"algorithm": "ppo"},
    "mappo": NO_INTRINSIC_REWARD | {"algorithm": "mappo"},
    "iql": NO_INTRINSIC_REWARD | {"algorithm": "iql"},
    "vdn": NO_INTRINSIC_REWARD | {"algorithm": "vdn"},
    "qmix": NO_INTRINSIC_REWARD | {"algorithm": "qmix"},
    "maddpg": NO_INTRINSIC_REWARD | {"algorithm": "maddpg"},
    "gumbel": NO_INTRINSIC_REWARD | {"speaker_gradient": "gumbel"},
    "signalling": NO_INTRINSIC_REWARD | {"losses.signalling.use": "signalling", "losses.listening.use": "listening"},
    "influence": NO_INTRINSIC_REWARD | {"rewards.influence.paid_to": "speaker"},
    "autoencoder": NO_INTRINSIC_REWARD | {"speaker_gradient": "none", "losses.reconstruction.use": "reconstruction"},
    "literal": {"speaker_gradient": "straight-through", "speaker_reads": "last", "discriminator": "mlp"}
    | {"coverage_to": "both", "observation": "grid", "episodes": 200_000},
}

# The defaults from before REINFORCE scaled its advantages. What has been tuned only with these keeps them.
_UNSCALED_WEIGHTS = {"learning_rate": 0.01, "listener_entropy": 0.02, "value_weight": 0.5, "gae_lambda": 1.0}
_UNSCALED_WEIGHTS |= {"pseudo_messages": 4, "discriminator_rate": 0.05, "sparsity": 0.003}
UNSCALED = _UNSCALED_WEIGHTS | {"scale_advantages": False, "adam_beta1": 0.9, "adam_beta2": 0.999, "init_gain": 1.0}
_KEPT = dict.fromkeys(("concise", "literal"), UNSCALED)
_KEPT |= dict.fromkeys(("ippo", "mappo", "iql", "vdn", "qmix"), _UNSCALED_WEIGHTS)
# The episodes that `intrinsic` and `aligned` need, where that is fewer than the preset's.
_QUICK = {"walk": 50_000, "visual": 60_000, "numeral": 100_000, "strict-visual": 100_000, "strict-numeral": 100_000}
BUDGETS = {"intrinsic": _QUICK, "aligned": _QUICK}

# How each preset is trained, unless the method says otherwise.
PRESET_TRAINING: dict[str, dict[str, Any]] = {
    "walk": {"episodes": 100_000},
    "visual": {"listener": "hierarchical"},
    "numeral": {"listener": "hierarchical"},
    # Any tilt towards the easy tasks can leave "twice" unlearnt under strict rules, so no method gets the curriculum.
    "strict-visual": {"episodes": 200_000, "curriculum": False},
    "strict-numeral": {"episodes": 200_000, "curriculum": False},
    "strict-sequence": {"episodes": 300_000, "curriculum": False},
    "strict-wide": {"episodes": 200_000, "curriculum": False},
    "strict-large": {"episodes": 200_000, "curriculum": False},
}
_LARGER = ("strict-wide", "strict-large")  # These withhold a share already, and have their own budgets.
# An absolute view takes longer to learn to read than one from the listener's own place.
OBSERVATION_TRAINING: dict[str, dict[str, Any]] = {"grid": {"episodes": 200_000}, "pixels": {"episodes": 150_000}}
# With many pairs withheld, a shape hints at its colour, and a module needs more pressure to leave that hint alone.
# With scaled advantages no weight that was tried did as well, so modular methods keep the unscaled defaults there.
SHARE_TRAINING = {"episodes": 300_000, "sparsity": 0.015, "final_share": 0.03}
# Long messages earn nothing at first, so the value loss and the entropy bonus would train the reader to detect length.
READER_TRAINING = {"attention": UNSCALED | {"episodes": 400_000, "listener_entropy": 0.003, "value_weight": 0.05}}

_TUNED = tomllib.loads(files(__package__).joinpath("tuned.toml").read_text("utf-8"))


def resolve(values: Mapping[str, Any]) -> Settings:
    """Checked settings from a user's values. Raises UsageError, naming each mistake."""
    return validated(Settings, flattened(defaults_for(values)) | flattened(values))


def defaults_for(values: Mapping[str, Any], tuned_in_0_2: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """What the preset and the method that `values` name put under them; or with its tuned values, what 0.2.0 did."""
    preset, method = _named(values, "preset", PRESETS), _named(values, "method", METHODS)
    tuned, training = (_TUNED | dict(tuned_in_0_2 or {})).get(method, {}), PRESET_TRAINING[preset]
    if kept := UNSCALED if tuned_in_0_2 else _KEPT.get(method):
        # Only a third of a sequence's episodes can give the first rewards, which the usual bonus would drown.
        training = kept | ({"listener_entropy": 0.007} if preset == "strict-sequence" else {}) | training
    elif budget := BUDGETS.get(method, {}).get(preset):
        training = training | {"episodes": budget}
    training = training | OBSERVATION_TRAINING.get(str(values.get("observation")).strip().lower(), {})
    if sequences := str((PRESETS[preset] | dict(values)).get("split")).strip().lower() == "sequence":
        training = training | READER_TRAINING.get(str(values.get("clause_reader")).strip().lower(), {})
    with suppress(ValidationError):  # It is reported with the other mistakes.
        if TypeAdapter(bool).validate_python(values.get("variable_length", False)) and not sequences:
            training = training | {"listener": "sequence"}
        if TypeAdapter(float).validate_python(values.get("withheld_share", 0)) and preset not in _LARGER:
            training = training | (UNSCALED if METHODS[method].get("speaker") == "modular" else {}) | SHARE_TRAINING
    untuned, borrowed = preset_under(values, preset) | training | METHODS[method], _of_borrowed_agents(values)
    tuned = tuned.get("any", {}) | tuned.get(preset, {})
    unsuited = [] if tuned_in_0_2 else _unsuited(tuned, untuned, borrowed | flattened(values))
    return untuned | {name: each for name, each in tuned.items() if name not in unsuited} | borrowed


def _unsuited(tuned: Mapping[str, Any], untuned: dict[str, Any], values: dict[str, Any]) -> list[str]:
    """The tuned settings that were found for a speaker or an algorithm that `values` replace."""
    if tuned and values.keys() & {"speaker", "speaker_reads", "algorithm", "speaker_value"}:
        with suppress(UsageError):  # It is reported with the other mistakes.
            run = validated(Settings, flattened(untuned) | values)
            suits = {
                "speaker_rate": run.speaker_reads == untuned.get("speaker_reads", "all"),
                "algorithm_options.td_lambda": "td_lambda" in run.algorithm_options
                and not (run.algorithm_entry.q_learning and run.speaker_value == "no-op"),
            }
            return [name for name, holds in suits.items() if not holds]
    return []


def _of_borrowed_agents(values: Mapping[str, Any]) -> dict[str, Any]:
    """An agent from another run keeps the form that it had, if the default has changed since."""
    kept: dict[str, Any] = {}
    for role, name, older in (("speaker", "speaker_reads", "last"), ("listener", "attention", "dot")):
        # A folder that cannot be read is reported when it is opened.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            if folder := values.get(f"frozen_{role}") or values.get("init_from"):
                saved = json.loads((user_path(folder) / "commgscan.json").read_bytes())["settings"]
                kept |= {name: older} if saved.get(name, older) == older else {}
                if is_import_path(saved[role]) and not saved.get("plugin_declarations"):
                    kept["plugin_declarations"] = False
    return kept


def _named(values: Mapping[str, Any], key: str, known: Mapping[str, Any]) -> str:
    name = str(values.get(key, Settings.model_fields[key].default))
    if name.strip().lower() not in known:
        raise UsageError(f"Unknown {key} {name!r}. Choose from: {', '.join(known)}.")
    return name.strip().lower()
