"""General sequence models: a transformer's cross-attention, which knows positions but nothing of clauses or chunks."""

from typing import Any

import torch
from torch import Tensor, nn

from commgscan.channel import channel_of
from commgscan.vocabulary import NO_CLAUSE
from rllib_models.config.settings import AgentSettings
from rllib_models.networks import categorical
from rllib_models.networks.categorical import NEVER
from rllib_models.networks.encoders import encoder_of
from rllib_models.networks.layers import logits_and_values, policy_head, rows_last
from rllib_models.networks.messages import distribution_of

_HEADS, _KEY_SIZE = 8, 8
_WAVES, _LONGEST_WAVE = 16, 100.0


class CrossAttention(nn.Module):
    """Each head has a query for each output position, and keys from each token and its position's sinusoids."""

    waves: Tensor

    def __init__(self, token_size: int, positions: int) -> None:
        super().__init__()
        self.size = _HEADS * token_size
        angles = torch.arange(positions)[:, None] * _LONGEST_WAVE ** -torch.linspace(0, 1, _WAVES)
        self.register_buffer("waves", torch.cat([angles.sin(), angles.cos()], 1), persistent=False)
        self.queries, self.place_keys = (nn.Linear(2 * _WAVES, _HEADS * _KEY_SIZE) for _ in range(2))
        self.token_keys = nn.Parameter(0.1 * torch.randn(token_size, _HEADS * _KEY_SIZE))

    def forward(self, tokens: Tensor, places: Tensor) -> Tensor:
        """One-hot tokens [row, position, token], zero after their end, read from `places` [row, query]."""
        tokens = tokens[:, : max(1, int(tokens.flatten(1).sum(1).max()))]
        keys = torch.cat([self.place_keys(self.waves[: tokens.shape[1]]), self.token_keys])
        queries, keys = (each.unflatten(1, (_HEADS, -1)).transpose(0, 1) for each in (self.queries(self.waves), keys))
        # Few positions can ask, so their scores are worked out once and looked up.
        table = (queries @ keys.mT).transpose(0, 1)[places].flatten(1, 2)
        by_place, by_token = table.split(list(tokens.shape[1:]), dim=2)
        scores = torch.baddbmm(by_place + NEVER * (1 - tokens.sum(2))[:, None], by_token, tokens.mT)
        return (categorical.softmax(scores) @ tokens).view(*places.shape, self.size)


class Seq2seqSpeaker(nn.Module):
    """Each position of the message reads the instruction's words, and may end the message."""

    takes_sequences = True

    def __init__(self, settings: AgentSettings) -> None:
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
        words = concepts + self.values * torch.arange(concepts.shape[2], device=concepts.device)
        words = nn.functional.pad(words.where(concepts != NO_CLAUSE, self.words).flatten(1), (0, 1), value=self.words)
        tokens = (
            nn.functional.one_hot(words, self.words + 1) * ((words == self.words).cumsum(1) <= 1)[..., None].float()
        )
        places = torch.arange(self.length, device=concepts.device).expand(len(concepts), -1)
        logits = self.message(self.reader(tokens, places)).flatten(1)
        return nn.functional.pad(logits, (0, self.raw_size - logits.shape[1])), self.value(tokens.sum(1))[:, 0]


class Seq2seqListener(nn.Module):
    """The single listener, on what it reads of the whole message by asking with its number of finished clauses."""

    takes_sequences = True

    def __init__(self, settings: AgentSettings) -> None:
        super().__init__()
        self.symbols = settings.slot_size + 1
        self.reader = CrossAttention(self.symbols, settings.most_clauses * settings.slots + 1)
        self.encoder = encoder_of(settings.of_one_clause(), self.reader.size)
        self.head = policy_head(self.encoder.size, settings.hidden_size, settings.action_count)

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values. There is no option to read."""
        finished = view[:, :1, -1].long()
        # An episode's rows follow each other, and ask the same until a clause is finished.
        same = (signals[1:] == signals[:-1]).flatten(1).all(1) & (finished[1:, 0] == finished[:-1, 0])
        fresh = nn.functional.pad(~same, (1, 0), value=True)
        tokens = signals[fresh].flatten(0, 1).unflatten(1, (-1, self.symbols))
        read = self.reader(tokens, finished[fresh].repeat_interleave(signals.shape[1], 0))
        read = read.view(-1, signals.shape[1], self.reader.size)[fresh.cumsum(0) - 1]
        return logits_and_values(self.head(self.encoder.read(view[..., :-1], rows_last(read))))
