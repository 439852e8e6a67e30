"""Speakers that learn nothing, which serve as controls."""

import torch
from torch import Tensor, nn

from rllib_models.config.components import (
    NO_BITS,
    ONE_LENGTH,
    ONEHOT,
    SLOT_FOR_EACH_VALUE,
    SLOT_TIE,
    declare,
)
from rllib_models.config.settings import Settings
from rllib_models.networks.categorical import certain

_ALONE = {
    "no population of its copies: speakers must be 1": lambda settings: settings.speakers == 1,
    "no frozen_speaker, since it has no weights to freeze": lambda settings: not settings.frozen_speaker,
}


@declare(fixed=True, reads=[], needs=NO_BITS | ONE_LENGTH | ONEHOT | _ALONE)
class FixedSpeaker(nn.Module):
    """Sends each of the attributes that it is given in its own slot, and learns nothing."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.slots, self.symbols = settings.slots, settings.slot_size

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Logits that rule out all other symbols, and values of 0."""
        message = nn.functional.pad(concepts, (0, self.slots - concepts.shape[1]))
        logits = certain(message, self.symbols).flatten(1)
        return logits, logits.new_zeros(concepts.shape[0])


@declare(needs=SLOT_FOR_EACH_VALUE, told_words=True, hints=SLOT_TIE)
class PerfectSpeaker(FixedSpeaker):
    """Learns nothing, and sends all of the concept's attributes."""


class MuteSpeaker(FixedSpeaker):
    """Learns nothing, and always sends zeros."""

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """The perfect message for a concept with no attributes."""
        return super().forward(concepts.flatten(1)[:, :0].long())


@declare(random=True)
class RandomSpeaker(MuteSpeaker):
    """Learns nothing, and sends any message, in evaluation too."""

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Equal logits, and values of 0."""
        logits, values = super().forward(concepts)
        return torch.zeros_like(logits), values
