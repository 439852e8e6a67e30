"""The agents that the field usually starts from. They use nothing that a plug-in could not."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.components import DISCRETE, declare
from rllib_models.config.settings import Settings
from rllib_models.networks.distributions import distribution_of
from rllib_models.networks.inputs import SpeakerInput
from rllib_models.networks.layers import logits_and_values, policy_head, rows_last
from rllib_models.networks.listeners.attention import AttentionListener
from rllib_models.networks.listeners.encoders import encoder_of

_Layers = Annotated[int, Field(ge=1, le=16, description="hidden layers")]
_EmbeddingSize = Annotated[int, Field(ge=1, le=1024, description="numbers that stand for each symbol fed back")]
_MemorySize = Annotated[int, Field(ge=1, le=1024, description="numbers that are carried from step to step")]


@declare(reads=[], defaults={"speaker_rate": 0.02})
class MlpSpeaker(nn.Module):
    """Hidden layers on the one-hot words or the speaker's view, and a linear layer that gives the whole message."""

    def __init__(self, settings: Settings, layers: _Layers = 1) -> None:
        super().__init__()
        self.input, hidden = SpeakerInput(settings), settings.hidden_size
        sizes = [self.input.size, *[hidden] * (layers - 1)]
        self.hidden = nn.Sequential(*(part for size in sizes for part in (nn.Linear(size, hidden), nn.ReLU())))
        self.message, self.value = nn.Linear(hidden, distribution_of(settings).raw_size), nn.Linear(hidden, 1)

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Raw outputs [concept, signal size] and values [concept]."""
        state = self.hidden(self.input(concepts))
        return self.message(state), self.value(state.detach()).squeeze(-1)


@declare(autoregressive=True, needs=DISCRETE, reads=[])
class GruSpeaker(nn.Module):
    """What it sees sets a GRU's first state, and each symbol that it has sampled is its next input."""

    def __init__(self, settings: Settings, embedding_size: _EmbeddingSize = 16) -> None:
        super().__init__()
        channel: Any = channel_of(settings)
        self.input, self.start, hidden = SpeakerInput(settings), channel.symbols, settings.hidden_size
        self.encoder = nn.Linear(self.input.size, hidden)
        self.embedding = nn.Embedding(channel.symbols + 1, embedding_size)
        self.gru = nn.GRU(embedding_size, hidden, batch_first=True)
        self.message, self.value = nn.Linear(hidden, channel.symbols), nn.Linear(hidden, 1)

    def forward(self, concepts: Tensor, messages: Tensor) -> tuple[Tensor, Tensor]:
        """Each position's logits, given the symbols of `messages` before it, and values."""
        state = self.encoder(self.input(concepts)).tanh()
        before = nn.functional.pad(messages[:, :-1], (1, 0), value=self.start)
        states, _ = self.gru(self.embedding(before), state[None])
        return self.message(states).flatten(1), self.value(state.detach()).squeeze(-1)


@declare(memory=True)
class RecurrentListener(AttentionListener):
    """The single listener, whose policy also reads a GRU's memory of what it has attended to in this episode."""

    def __init__(self, settings: Settings, memory_size: _MemorySize = 32) -> None:
        super().__init__(settings)
        self.memory_size = memory_size
        self.attention = encoder_of(settings, channel_of(settings).signal_size, self.scoring)
        self.cell = nn.GRUCell(self.attention.size, memory_size)
        self.head = policy_head(
            self.attention.size + memory_size, settings.hidden_size, settings.action_count, self.init_gain
        )

    def forward(self, view: Tensor, signals: Tensor, option: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits, values and the next memory, which is [row, signal, memory size] like the last."""
        inputs = self.attention.read(view, rows_last(signals))
        memory = self.cell(inputs.permute(2, 1, 0).flatten(0, 1), memory.flatten(0, 1)).view(memory.shape)
        return *logits_and_values(self.head(torch.cat([inputs, rows_last(memory)]))), memory
