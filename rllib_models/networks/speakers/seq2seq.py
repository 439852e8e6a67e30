"""General sequence models: a transformer's cross-attention, which knows positions but nothing of clauses or chunks."""

from typing import Any

import torch
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.components import declare
from rllib_models.config.settings import Settings
from rllib_models.networks.distributions import distribution_of
from rllib_models.networks.layers import is_exported
from rllib_models.networks.speakers.relative import tokens_of

_HEADS, _KEY_SIZE = 8, 8
_GAIN, _TOKEN_SHARE, _BIAS = 4.0, 0.25, -2.0


class CrossAttention(nn.Module):
    """Each head has a query for each output position, and keys from each token and its position's sinusoids.

    Weights are sigmoids, and frequencies are evenly spaced. With a softmax, or with slow waves that make neighbours
    alike, what is learnt on short messages is lost on longer ones. Scores are cosines, since unbounded ones
    saturate on the first clause, and leave no gradient for the next.
    """

    waves: Tensor

    def __init__(self, token_size: int, positions: int) -> None:
        super().__init__()
        self.size = _HEADS * token_size
        waves = (positions + 1) // 2
        angles = torch.arange(positions)[:, None] * torch.linspace(0, torch.pi, waves + 2)[1:-1]
        self.register_buffer("waves", torch.cat([angles.sin(), angles.cos()], 1), persistent=False)
        self.queries, self.place_keys = (nn.Linear(2 * waves, _HEADS * _KEY_SIZE, bias=False) for _ in range(2))
        self.token_keys = nn.Parameter(0.1 * torch.randn(token_size, _HEADS * _KEY_SIZE))

    def forward(self, tokens: Tensor, places: Tensor) -> Tensor:
        """One-hot tokens [row, position, token], zero after their end, read from `places` [row, query]."""
        if not is_exported():
            tokens = tokens[:, : max(1, int(tokens.flatten(1).sum(1).max()))]
        keys = torch.cat([self.place_keys(self.waves[: tokens.shape[1]]), self.token_keys])
        queries, keys = map(_unit_heads, (self.queries(self.waves), keys))
        # Few positions can ask, so their scores are worked out once and looked up.
        table = (_GAIN * queries @ keys.mT).transpose(0, 1)[places].flatten(1, 2)
        by_place, by_token = table.split(list(tokens.shape[1:]), dim=2)
        weights = torch.baddbmm(by_place + _BIAS, by_token, tokens.mT, alpha=_TOKEN_SHARE).sigmoid()
        return (weights @ tokens).view(*places.shape, self.size)


def _unit_heads(vectors: Tensor) -> Tensor:
    """[position, heads × size] → [head, position, size], each of length one."""
    return nn.functional.normalize(vectors.unflatten(1, (_HEADS, -1)), dim=2).transpose(0, 1)


@declare(chunked=False, reads=[], needs={"sequences. Use preset strict-sequence": lambda settings: settings.sequences})
class Seq2seqSpeaker(nn.Module):
    """Each position of the message reads the instruction's words, and may end the message."""

    takes_sequences = True

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        channel: Any = channel_of(settings)
        self.values, self.length = settings.most_values, channel.length
        self.words, self.raw_size = len(settings.attributes) * self.values, distribution_of(settings).raw_size
        positions = max(self.length, settings.most_clauses * len(settings.attributes) + 1)
        self.reader = CrossAttention(self.words + 1, positions)  # The last token ends the instruction.
        self.message = nn.Sequential(
            nn.Linear(self.reader.size, settings.hidden_size),
            nn.ReLU(),
            nn.Linear(settings.hidden_size, channel.symbols),
        )
        self.value = nn.Linear(self.words + 1, 1)

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Raw outputs and values, for [instruction, clause, attribute]."""
        words = (nn.functional.pad(tokens_of(concepts, self.values), (0, 1)) - 1) % (self.words + 1)
        tokens = (
            nn.functional.one_hot(words, self.words + 1) * ((words == self.words).cumsum(1) <= 1)[..., None].float()
        )
        places = torch.arange(self.length, device=concepts.device).expand(concepts.shape[0], -1)
        logits = self.message(self.reader(tokens, places)).flatten(1)
        return nn.functional.pad(logits, (0, self.raw_size - logits.shape[1])), self.value(tokens.sum(1))[:, 0]


class AttentionReader(nn.Module):
    """Reads the whole message for a listener, by asking with its number of finished clauses. A head fills a slot."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.slots, self.symbols = _HEADS, settings.slot_size + 1
        self.attention = CrossAttention(self.symbols, settings.most_clauses * settings.slots + 1)

    def forward(self, signals: Tensor, finished: Tensor) -> Tensor:
        """[row, signal, size] and [row] → [row, signal, slots × symbols without the end]."""
        # An episode's rows follow each other, and ask the same until a clause is finished.
        same = (signals[1:] == signals[:-1]).flatten(1).all(1) & (finished[1:] == finished[:-1])
        fresh = nn.functional.pad(~same, (1, 0), value=True)
        tokens = signals[fresh].flatten(0, 1).unflatten(1, (-1, self.symbols))
        read = self.attention(tokens, finished[fresh, None].repeat_interleave(signals.shape[1], 0))
        return read.view(-1, signals.shape[1], self.slots, self.symbols)[..., :-1].flatten(2)[fresh.cumsum(0) - 1]
