"""A speaker with a module for each slot."""

import torch
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.components import (
    ADDITIVE_SPEAKER,
    ONE_LENGTH,
    WORDS,
    always,
    declare,
)
from rllib_models.config.settings import Settings
from rllib_models.networks.layers import SparseReader


@declare(sparse=True, reads=[], needs=ONE_LENGTH, hints={ADDITIVE_SPEAKER: always})
class SlotModules(nn.Module):
    """A linear read of `words` for each slot."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        attributes, outputs = len(settings.attributes), channel_of(settings).message_size // settings.slots
        self.values = settings.most_values
        self.slots = nn.ModuleList(SparseReader(attributes, self.values, outputs) for _ in range(settings.slots))
        self.value = nn.Linear(attributes * self.values, 1)

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Raw outputs [concept, signal size] and values [concept]."""
        words = self.words(concepts)
        return torch.cat([slot(words.T) for slot in self.slots]).T, self.value(words).squeeze(-1)

    def words(self, concepts: Tensor) -> Tensor:
        """One-hot: [concept, attribute × value]."""
        return nn.functional.one_hot(concepts, self.values).flatten(1).float()


@declare(needs=WORDS)
class ModularSpeaker(SlotModules):
    """Each slot is a linear read of the concept, which learns to keep to the attributes that it needs."""
