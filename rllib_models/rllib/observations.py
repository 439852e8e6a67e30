"""Observations as the core reads them, whichever env made them and whether or not RLlib flattened them."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from ray.rllib.models.modelv2 import restore_original_dimensions
from torch import Tensor

from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.splits import Split, split_of
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.columns import MESSAGE, OPTION, VIEW
from rllib_models.networks.listeners.attention import CHOOSING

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


def speaker_outputs(network: Any, observations: Tensor, settings: Settings, *said: Tensor) -> tuple[Tensor, Tensor]:
    """A speaker's raw outputs and values on its observations, in torch alone: a trace takes NumPy's for constants."""
    counts, split = settings.word_counts, split_of(settings)
    if observations.shape[-1] != len(counts):
        observations = torch.stack([word.argmax(1) for word in observations.split(counts, dim=1)], dim=1)
    if not settings.tabulates_speaker:
        return network(observations[..., split.varying_columns].long(), *said)
    tables = (*_id_table(split, *counts), split.varying)
    strides, ids, concepts = (torch.as_tensor(each, device=observations.device) for each in tables)
    raw, values = network(concepts)
    rows = ids[(observations.long() * strides).sum(1)]
    return raw[rows], values[rows]


@lru_cache(maxsize=64)
def _id_table(split: Split, *counts: int) -> tuple[np.ndarray, np.ndarray]:
    strides = np.cumprod([1, *counts[:0:-1]])[::-1].copy()
    return strides, split.ids(np.indices(counts).reshape(len(counts), -1).T).copy()


def listener_parts(observations: Any, model: Any) -> dict[str, np.ndarray]:
    """The view, the message and the option of each of a listener's observations."""
    if not isinstance(observations, dict):
        observations = restore_original_dimensions(observations, model.obs_space, "numpy")
    signals = observations[MESSAGE]
    options = observations[OPTION] if OPTION in observations else np.full(len(signals), CHOOSING)
    return {VIEW: observations[model.view_key], MESSAGE: signals, OPTION: options}
