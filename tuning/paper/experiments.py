"""The arms of the reproduction, which reproduction.toml lists by part."""

import tomllib
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any

from rllib_models.config.resolve import merged
from tuning.studies.design import Arm, Design

# gComm's names for its speakers, and the methods that match them.
GCOMM_METHODS = {"simple": "simple", "fixed": "mute", "perfect": "perfect"}

_DESIGN = Design.of(tomllib.loads(files(__package__).joinpath("reproduction.toml").read_text("utf-8")))
PARTS = _DESIGN.parts
# The names of the arms that had equal tuning.
TUNED = [*dict.fromkeys(label.split("/")[1] for label in PARTS["baselines"]), "literal"]


def arms(parts: Iterable[str], values: Mapping[str, Any], seeds: int | None = None) -> dict[str, Arm]:
    """`values` and `seeds` override every arm's own."""
    overridden = {label: merged(own, values) for label, own in _DESIGN.arms.items()}
    return _DESIGN.model_copy(update={"arms": overridden}).planned(parts, seeds)
