"""Observations as the core reads them, whichever env made them and whether or not RLlib flattened them."""

from typing import Any

import numpy as np
from ray.rllib.models.modelv2 import restore_original_dimensions

from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from rllib_models.learning.columns import MESSAGE, OPTION, VIEW
from rllib_models.networks.listeners import CHOOSING

_VIEW_KEYS = (VIEW, "objects", "grid", "pixels")


def view_key(space: Any) -> str:
    """Where the listener's observation holds its view. The PettingZoo env names it after its kind."""
    for key in getattr(space, "spaces", ()):
        if key in _VIEW_KEYS:
            return key
    raise UsageError(f"A listener's model reads a listener's observations from commgscan's env; got {space}.")


def concepts_in(observations: np.ndarray, world: WorldConfig) -> np.ndarray:
    """The speaker's observations as word indices. RLlib's preprocessor makes each word one-hot."""
    if observations.shape[-1] == len(world.words):
        return observations.astype(np.int64, copy=False)
    ends = np.cumsum([len(words) for words in world.words.values()])
    return np.stack([word.argmax(1) for word in np.split(observations, ends[:-1], axis=1)], axis=1)


def listener_parts(observations: Any, model: Any) -> dict[str, np.ndarray]:
    """The view, the message and the option of each of a listener's observations."""
    if not isinstance(observations, dict):
        observations = restore_original_dimensions(observations, model.obs_space, "numpy")
    signals = observations[MESSAGE]
    options = observations[OPTION] if OPTION in observations else np.full(len(signals), CHOOSING)
    return {VIEW: observations[model.view_key], MESSAGE: signals, OPTION: options}
