"""A speaker that reads an instruction of any length by relative position."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.channel import channel_of
from commgscan.concepts.vocabulary import NO_CLAUSE
from rllib_models.config.components import DISCRETE, WORDS, always, declare
from rllib_models.config.settings import Settings
from rllib_models.networks.categorical import NEVER

_Heads = Annotated[int, Field(ge=1, le=32, description="heads of attention")]
_Window = Annotated[int, Field(ge=1, le=32, description="words that each position of the message can read")]

_HEAD_SIZE = 16
_END_BIAS = -6.0  # Positions after an early end would get no gradient.


def tokens_of(concepts: Tensor, values: int) -> Tensor:
    """Concepts, or sequences of them, as [instruction, word]. Each word has its own number, and 0 is padding."""
    numbers = 1 + concepts + values * torch.arange(concepts.shape[-1], device=concepts.device)
    return numbers.where(concepts != NO_CLAUSE, 0).flatten(1)


@declare(
    chunked=False,
    reads=[],
    needs=WORDS | DISCRETE,
    defaults={"speaker_rate": 0.012},
    priors={"a speaker whose positions share their weights": always},
)
class RelativeSpeaker(nn.Module):
    """A transformer's cross-attention and feed-forward layer. Its scores are relative position biases alone.

    Position t reads the `window` words up to word t. The biases start equal, and several heads can mix the words.
    """

    takes_sequences = True
    distances: Tensor

    def __init__(self, settings: Settings, heads: _Heads = 4, window: _Window = 4) -> None:
        super().__init__()
        channel: Any = channel_of(settings)
        self.values, attributes, size = settings.most_values, len(settings.attributes), heads * _HEAD_SIZE
        words = settings.most_clauses * attributes
        # Distances wrap around, or heads that settle on any but 0 would leave the last words unread.
        distances = (torch.arange(channel.length)[:, None] - torch.arange(words)) % words
        self.register_buffer("distances", distances.clamp(max=window), persistent=False)
        self.biases = nn.Parameter(torch.zeros(heads, window))
        self.embedding = nn.Embedding(1 + attributes * self.values, size)
        self.hidden, self.value = nn.Linear(size, settings.hidden_size), nn.Linear(size, 1)
        self.symbol = nn.Linear(settings.hidden_size, channel.symbols)
        if settings.variable_length:
            self.symbol.bias.data[channel.end] = _END_BIAS

    def attention(self) -> Tensor:
        """[head, position, word]"""
        return nn.functional.pad(self.biases, (0, 1), value=NEVER)[:, self.distances].softmax(2)

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Raw outputs [instruction, signal size] and values [instruction]."""
        words = self.embedding(tokens_of(concepts, self.values)).unflatten(2, (-1, _HEAD_SIZE))
        read = torch.einsum("hpw,iwhs->iphs", self.attention(), words).flatten(2)
        return self.symbol(self.hidden(read).relu()).flatten(1), self.value(read.mean(1).detach()).squeeze(-1)
