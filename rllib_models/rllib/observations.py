"""Observations as the core reads them, whichever env made them and whether or not RLlib flattened them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from ray.rllib.models.modelv2 import restore_original_dimensions
from torch import Tensor

from commgscan.concepts.split import Split
from commgscan.errors import UsageError
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.columns import CONCEPT, MESSAGE, OPTION, SOLUTION, VIEW
from rllib_models.networks.listeners.attention import CHOOSING

_VIEW_KEYS = (VIEW, "objects", "grid", "pixels")


def view_key(space: Any) -> str:
    """Where the listener's observation holds its view. The PettingZoo env names it after its kind."""
    for key in getattr(space, "spaces", ()):
        if key in _VIEW_KEYS:
            return key
    raise UsageError(f"A listener's model reads a listener's observations from commgscan's env; got {space}.")


def speaker_parts(observations: Any, settings: Settings) -> Any:
    """The speaker's observations as word indices, which RLlib's preprocessor makes one-hot; or as views and ids."""
    if isinstance(observations, Mapping):
        return observations
    if (space := settings.speaker_space) is not None:
        if settings.labelled:
            raise UsageError("This env does not tell the speaker's concept. Make your config with rllib_config.")
        return {VIEW: observations.reshape(-1, *space.shape), CONCEPT: np.zeros(len(observations), np.int64)}
    if observations.shape[-1] == len(settings.words):
        return observations.astype(np.int64, copy=False)
    ends = np.cumsum(settings.word_counts)
    return np.stack([word.argmax(1) for word in np.split(observations, ends[:-1], axis=1)], axis=1)


def speaker_outputs(network: Any, observations: Any, settings: Settings, *said: Tensor) -> tuple[Tensor, Tensor]:
    """A speaker's raw outputs and values on its observations, in torch alone: a trace takes NumPy's for constants."""
    if (space := settings.speaker_space) is not None:
        views = observations[VIEW] if isinstance(observations, Mapping) else observations
        return network(views.reshape(-1, *space.shape).float(), *said)
    counts, split = settings.word_counts, settings.concept_split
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
    solutions = {SOLUTION: observations[SOLUTION]} if SOLUTION in observations else {}
    return {VIEW: observations[model.view_key], MESSAGE: signals, OPTION: options} | solutions
