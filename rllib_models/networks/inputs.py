"""What the speaker is given and what the listener sees, as vectors for a network's first layer."""

import math

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from rllib_models.config.settings import Settings


class Scaled(nn.Module):
    """Numbers of a space as floats. Small integers, such as pixels, are brought within -1 to 1."""

    scale: Tensor

    def __init__(self, space: Box) -> None:
        super().__init__()
        reach = np.maximum(abs(space.low.astype(float)), abs(space.high.astype(float)))
        # Floats are taken to be in their game's own units, and their bounds are often only a formality.
        scale = 1 / reach.clip(1) if space.dtype.kind in "iu" and reach.max() < 2**16 else np.ones(space.shape)  # type: ignore[union-attr]
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32), persistent=False)
        self.size = math.prod(space.shape)

    def forward(self, seen: Tensor) -> Tensor:
        """[row, ...] → the same shape."""
        return seen.float() * self.scale


class SpeakerInput(nn.Module):
    """The concept's words one-hot, or the speaker's view where the game gives it one."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        space, self.values = settings.speaker_space, settings.most_values
        self.view = None if space is None else Scaled(space)
        self.size = self.view.size if self.view else len(settings.attributes) * self.values

    def forward(self, given: Tensor) -> Tensor:
        """[row, ...] → [row, size]."""
        return (self.view(given) if self.view else nn.functional.one_hot(given, self.values).float()).flatten(1)


def is_list(settings: Settings) -> bool:
    """Whether the listener's view is a list of things."""
    return settings.has_candidates or (settings.on_grid and settings.world.observation == "objects")


class ViewSummary(nn.Module):
    """The listener's view as a vector. Of a list of things, each feature's mean and its range."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.scaled, self.is_list = Scaled(settings.view_space), is_list(settings)
        self.size = 2 * self.scaled.size // settings.view_space.shape[0] if self.is_list else self.scaled.size

    def forward(self, views: Tensor) -> Tensor:
        """[row, ...] → [row, size]."""
        seen = self.scaled(views)
        return (torch.cat([seen.mean(1), seen.amax(1) - seen.amin(1)], 1) if self.is_list else seen).flatten(1)
