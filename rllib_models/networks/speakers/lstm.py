"""The paper's speaker."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.config import AnyCase
from rllib_models.config.components import (
    ADDITIVE_SPEAKER,
    WORDS,
    declare,
)
from rllib_models.config.components.options import inheritable
from rllib_models.config.settings import Settings
from rllib_models.networks.distributions import distribution_of

_TOKEN_SIZE = 16
# The linear layer learns this much faster than the LSTM, whose states so stay nearly additive in the words. An LSTM
# that learns as fast fits the gaps in the training set, and misnames a withheld concept.
READOUT_GAIN = 100.0


def _reads_all(settings: Settings) -> bool:
    return settings.option("speaker", "speaker_reads") == "all"


def _lstm_rate(settings: Settings) -> float:
    if not _reads_all(settings):
        return 0.01
    return 0.0001 if settings.algorithm_entry.q_learning else 0.001  # Q-regression needs a lower one.


@declare(reads=[], needs=WORDS, defaults={"speaker_rate": _lstm_rate}, hints={ADDITIVE_SPEAKER: _reads_all})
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
        self.states_read, self.gain = (attributes, READOUT_GAIN) if speaker_reads == "all" else (1, 1.0)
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
