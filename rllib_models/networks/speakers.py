"""Speakers. Each maps concepts, as [concept, attribute] word indices, to raw outputs and a value baseline."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.channel import channel_of
from commgscan.config import AnyCase
from rllib_models.config.components import (
    ADDITIVE_SPEAKER,
    NO_BITS,
    ONE_LENGTH,
    ONEHOT,
    SLOT_FOR_EACH_VALUE,
    SLOT_TIE,
    always,
    declare,
)
from rllib_models.config.components.options import inheritable
from rllib_models.config.settings import Settings
from rllib_models.networks.categorical import certain
from rllib_models.networks.layers import SparseReader
from rllib_models.networks.messages import distribution_of

_TOKEN_SIZE = 16
# The linear layer learns this much faster than the LSTM, whose states so stay nearly additive in the words. An LSTM
# that learns as fast fits the gaps in the training set, and misnames a withheld concept.
_READOUT_GAIN = 100.0
_ALONE = {
    "no population of its copies: speakers must be 1": lambda settings: settings.speakers == 1,
    "no frozen_speaker, since it has no weights to freeze": lambda settings: not settings.frozen_speaker,
}


def _reads_all(settings: Settings) -> bool:
    return settings.option("speaker", "speaker_reads") == "all"


def _lstm_rate(settings: Settings) -> float:
    if not _reads_all(settings):
        return 0.01
    return 0.0001 if settings.algorithm_entry.q_learning else 0.001  # Q-regression needs a lower one.


@declare(reads=[], defaults={"speaker_rate": _lstm_rate}, hints={ADDITIVE_SPEAKER: _reads_all})
class LstmSpeaker(nn.Module):
    """The paper's speaker: an LSTM reads the concept, and a linear layer gives the whole message."""

    offsets: Tensor

    @inheritable("speaker")
    def __init__(
        self,
        settings: Settings,
        speaker_reads: Annotated[
            Literal["all", "last"],
            AnyCase,
            Field(
                description="the states that give the message; all are read by a layer that learns 100 times as fast"
            ),
        ] = "all",
    ) -> None:
        super().__init__()
        attributes, values = len(settings.attributes), settings.most_values
        self.register_buffer("offsets", values * torch.arange(attributes), persistent=False)
        self.tokens = nn.Embedding(values * attributes, _TOKEN_SIZE)
        self.lstm = nn.LSTM(_TOKEN_SIZE, settings.hidden_size, batch_first=True)
        self.states_read, self.gain = (attributes, _READOUT_GAIN) if speaker_reads == "all" else (1, 1.0)
        self.message = nn.Linear(self.states_read * settings.hidden_size, distribution_of(settings).raw_size)
        self.value = nn.Linear(settings.hidden_size, 1)
        with torch.no_grad():
            for weights in self.message.parameters():
                weights.div_(self.gain)

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Raw outputs [concept, signal size] and values [concept]."""
        states = self.lstm(self.tokens(concepts + self.offsets))[0]
        outputs = self.gain * self.message(states[:, -self.states_read :].flatten(1))
        # Detached, so that fitting the baseline never changes what is said.
        return outputs, self.value(states[:, -1].detach()).squeeze(-1)


@declare(sparse=True, reads=[], needs=ONE_LENGTH, hints={ADDITIVE_SPEAKER: always})
class ModularSpeaker(nn.Module):
    """Each slot is a linear read of the concept, which learns to keep to the attributes that it needs."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        attributes, outputs = len(settings.attributes), channel_of(settings).signal_size // settings.slots
        self.values = settings.most_values
        self.slots = nn.ModuleList(SparseReader(attributes, self.values, outputs) for _ in range(settings.slots))
        self.value = nn.Linear(attributes * self.values, 1)

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Raw outputs [concept, signal size] and values [concept]."""
        words = nn.functional.one_hot(concepts, self.values).flatten(1).float()
        return torch.cat([slot(words.T) for slot in self.slots]).T, self.value(words).squeeze(-1)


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


@declare(needs=SLOT_FOR_EACH_VALUE, hints=SLOT_TIE)
class PerfectSpeaker(FixedSpeaker):
    """Learns nothing, and sends all of the concept's attributes."""


class MuteSpeaker(FixedSpeaker):
    """Learns nothing, and always sends zeros."""

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """The perfect message for a concept with no attributes."""
        return super().forward(concepts[:, :0])


@declare(random=True)
class RandomSpeaker(MuteSpeaker):
    """Learns nothing, and sends any message, in evaluation too."""

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Equal logits, and values of 0."""
        logits, values = super().forward(concepts)
        return torch.zeros_like(logits), values
