"""Speakers. Each maps concepts, as [concept, attribute] word indices, to raw outputs and a value baseline."""

import torch
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.networks.categorical import NEVER
from rllib_models.networks.layers import SparseReader
from rllib_models.settings import FIXED_SPEAKERS, Settings

_TOKEN_SIZE = 16


class LstmSpeaker(nn.Module):
    """The paper's speaker: an LSTM reads the concept, and a linear layer gives the whole message."""

    offsets: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        attributes, values = len(settings.attributes), settings.most_values
        self.register_buffer("offsets", values * torch.arange(attributes), persistent=False)
        self.tokens = nn.Embedding(values * attributes, _TOKEN_SIZE)
        self.lstm = nn.LSTM(_TOKEN_SIZE, settings.hidden_size, batch_first=True)
        self.message = nn.Linear(settings.hidden_size, channel_of(settings).signal_size)
        self.value = nn.Linear(settings.hidden_size, 1)

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        state = self.lstm(self.tokens(concepts + self.offsets))[0][:, -1]
        # Detached, so that fitting the baseline never changes what is said.
        return self.message(state), self.value(state.detach()).squeeze(-1)


class ModularSpeaker(nn.Module):
    """Each slot is a linear read of the concept, which learns to keep to the attributes that it needs."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        attributes, outputs = len(settings.attributes), channel_of(settings).signal_size // settings.slots
        self.values = settings.most_values
        self.slots = nn.ModuleList(SparseReader(attributes, self.values, outputs) for _ in range(settings.slots))
        self.value = nn.Linear(attributes * self.values, 1)

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        words = nn.functional.one_hot(concepts, self.values).flatten(1).float()
        return torch.cat([slot(words.T) for slot in self.slots]).T, self.value(words).squeeze(-1)


class FixedSpeaker(nn.Module):
    """`perfect` sends each attribute in its own slot, `mute` always sends zeros, and `random` any message."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.kind, self.slots, self.symbols = settings.speaker, settings.slots, settings.slot_size

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        symbols = concepts.new_zeros(len(concepts), self.slots)
        if self.kind == "perfect":
            symbols[:, : concepts.shape[1]] = concepts
        others = 1.0 - nn.functional.one_hot(symbols, self.symbols).flatten(1)
        return others * (0 if self.kind == "random" else NEVER), others.new_zeros(len(concepts))


SPEAKERS: dict[str, type[nn.Module]] = {"lstm": LstmSpeaker, "modular": ModularSpeaker} | dict.fromkeys(
    FIXED_SPEAKERS, FixedSpeaker
)
