"""A speaker that speaks of what it perceives, and not of pixels."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.world.speakers_eye import PICTURE_PIXELS
from rllib_models.config.components import ADDITIVE_SPEAKER, ONE_LENGTH, ONEHOT, SINGLE_CLAUSES, always, declare
from rllib_models.config.settings import Settings
from rllib_models.networks.inputs import SpeakerInput

_Streams = Annotated[bool, Field(description="whether a picture's hue and its outline are read apart, and added up")]
_Sharpness = Annotated[float, Field(gt=0, description="scales the logits")]
_PICTURE = (PICTURE_PIXELS, PICTURE_PIXELS, 3)
_PICTURE_SIZE = 3 * PICTURE_PIXELS**2
_TINY = 1e-6


def sees_picture(settings: Settings) -> bool:
    """Whether the speaker's view ends with one."""
    return settings.on_grid and settings.world.speaker_sees == "picture"


class Eye(nn.Module):
    """Two convolutions, pooled over all places. With two streams they see only the outline, and another the hue."""

    def __init__(self, size: int, two_streams: bool) -> None:
        super().__init__()
        self.form = nn.Sequential(
            nn.Conv2d(1 if two_streams else 3, 16, 4, stride=2),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3),
            nn.ReLU(),
        )
        self.read = nn.Linear(32, size)
        self.hue = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, size)) if two_streams else None

    def forward(self, pictures: Tensor) -> Tensor:
        """[row, channel, y, x] → [row, size]."""
        if self.hue is None:
            return self.read(self.form(pictures).amax((2, 3)))
        ink = pictures.mean(1, keepdim=True) + _TINY
        outline, hue = ink / ink.amax((2, 3), keepdim=True), pictures.mean((2, 3)) / ink.mean((2, 3))
        return self.read(self.form(outline).amax((2, 3))) + self.hue(hue - 1)


@declare(
    reads=[],
    needs=ONEHOT | ONE_LENGTH | SINGLE_CLAUSES,
    defaults={"speaker_rate": 0.01},
    hints={
        ADDITIVE_SPEAKER: always,
        "an eye that reads hue and outline apart": lambda run: (
            sees_picture(run) and run.option("speaker", "two_streams")
        ),
    },
)
class PerceivingSpeaker(nn.Module):
    """Each symbol has a vector, and is likelier the nearer that is to the `percept`.

    No gradient passes from the message to its eye, which the loss `anticipation` trains.
    """

    def __init__(self, settings: Settings, two_streams: _Streams = True, sharpness: _Sharpness = 14.0) -> None:
        super().__init__()
        self.input, foreseen = SpeakerInput(settings), settings.view_space.shape[-1]
        self.eye = Eye(foreseen, two_streams) if sees_picture(settings) else None
        self.sharpness, size = sharpness, self.input.size + (foreseen - _PICTURE_SIZE if self.eye else 0)
        self.vectors = nn.Parameter(0.02 * torch.randn(settings.slots, settings.slot_size, size))
        self.centre = nn.Parameter(torch.zeros(size))
        self.value = nn.Linear(size, 1)

    def forward(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        """Raw outputs [row, signal size] and values [row]."""
        percept, vectors = self.percept(seen), self.vectors.flatten(0, 1)
        nearness = (percept - self.centre.detach()) @ vectors.T - vectors.square().sum(1) / 2
        return self.sharpness * nearness, self.value(percept)[:, 0]

    def percept(self, seen: Tensor) -> Tensor:
        """[row, size]: its input, with what the eye makes of any picture in the place of the pixels."""
        given = self.input(seen)
        if self.eye is None:
            return given
        with torch.no_grad():
            return torch.cat([given[:, :-_PICTURE_SIZE], self.foresight(seen)], 1)

    def foresight(self, seen: Tensor) -> Tensor:
        """[row, feature]: the eye's outputs."""
        assert self.eye
        return self.eye(seen[:, -_PICTURE_SIZE:].unflatten(1, _PICTURE).permute(0, 3, 1, 2))
