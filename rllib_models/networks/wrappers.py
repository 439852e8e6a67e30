"""Networks for one clause, wrapped to serve any number. A class that sets `takes_sequences = True` needs no wrapper.

Shapes: `concepts` is [instruction, clause, attribute], with -1 after the last clause.
"""

from typing import Any

import torch
from torch import Tensor, nn

from commgscan.channel import VariableChannel, channel_of
from commgscan.concepts.vocabulary import MAX_CLAUSES, NO_CLAUSE
from rllib_models.config.settings import Settings
from rllib_models.networks.categorical import NEVER, certain
from rllib_models.networks.distributions import distribution_of
from rllib_models.networks.layers import is_exported
from rllib_models.networks.listeners.pointer import PointerReader
from rllib_models.networks.speakers.fixed import MuteSpeaker
from rllib_models.networks.speakers.seq2seq import AttentionReader


class ClauseSpeaker(nn.Module):
    """Names each clause apart from the others, and ends the message after the last."""

    def __init__(self, kind: Any, settings: Settings) -> None:
        super().__init__()
        speaker = kind(settings.of_one_clause())
        self.clause, self.symbols, self.raw_size = speaker, settings.slot_size, distribution_of(settings).raw_size
        # Even a message's length would tell something.
        self.keeps_length_secret = isinstance(speaker, MuteSpeaker)
        self.value_by_length = nn.Parameter(torch.zeros(MAX_CLAUSES)) if list(speaker.parameters()) else None

    def forward(self, concepts: Tensor, *messages: Tensor) -> tuple[Tensor, Tensor]:
        """Raw outputs for the variable-length channel, and values. Only an autoregressive speaker has `messages`."""
        present = concepts[..., 0] != NO_CLAUSE
        if self.keeps_length_secret:
            present = torch.ones_like(present)
        chunks = [each.unflatten(1, (MAX_CLAUSES, -1)).clamp(max=self.symbols - 1) for each in messages]
        if is_exported():  # An exported LSTM cannot take a number of rows that depends on the data.
            outputs = self.clause(*(each.flatten(0, 1) for each in (concepts.clamp(min=0), *chunks)))
            raw, values = (each[present.flatten()] for each in outputs)
        else:
            raw, values = self.clause(*(each[present] for each in (concepts, *chunks)))
        symbols = nn.functional.pad(raw.unflatten(1, (-1, self.symbols)), (0, 1), value=NEVER)
        ends = certain(
            torch.full((*present.shape, symbols.shape[1]), self.symbols, device=raw.device), self.symbols + 1
        )
        logits = ends.index_put((present,), symbols).flatten(1)
        lengths = present.sum(1)
        values = values.new_zeros(present.shape).index_put((present,), values).sum(1) / lengths
        if self.value_by_length is not None:
            values = values + self.value_by_length[lengths - 1]
        return nn.functional.pad(logits, (0, self.raw_size - logits.shape[1])), values


class ChunkReader(nn.Module):
    """Gives a listener chunk k of the message after k clauses, and nothing else."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.slots = settings.slots
        self.channel: VariableChannel = channel_of(settings)  # type: ignore[assignment]

    def forward(self, signals: Tensor, finished: Tensor) -> Tensor:
        """[row, signal, size] and [row] → [row, signal, chunk's size]."""
        by_clause = signals.unflatten(2, (MAX_CLAUSES, -1))
        return self.channel.chunks(by_clause[torch.arange(signals.shape[0]), :, finished], self.slots)[:, :, 0]


class ClauseListener(nn.Module):
    """Acts on what its reader takes from the message for the present clause."""

    def __init__(self, kind: Any, settings: Settings) -> None:
        super().__init__()
        self.reader = READERS[settings.clause_reader](settings)
        self.clause = kind(settings.of_one_clause().model_copy(update={"slots": self.reader.slots}))

    @property
    def attention(self) -> Any:
        """Something with `weights`, if the listener inside has attention."""
        return self if hasattr(getattr(self.clause, "attention", None), "weights") else None

    def forward(self, view: Tensor, signals: Tensor, option: Tensor, *memory: Tensor) -> tuple[Tensor, ...]:
        """Logits and values, and any memory."""
        return self.clause(view[..., :-1], self.reader(signals, finished_in(view)), option, *memory)

    def weights(self, view: Tensor, signals: Tensor) -> Tensor:
        """Attention, for one signal a row."""
        return self.clause.attention.weights(view[..., :-1], self.reader(signals[:, None], finished_in(view))[:, 0])


class ClauseCritic(nn.Module):
    """The value of the present clause, times a learnt factor for the number that follow it."""

    def __init__(self, kind: Any, settings: Settings) -> None:
        super().__init__()
        self.clause, self.factors = kind(settings.of_one_clause()), nn.Parameter(torch.ones(MAX_CLAUSES))

    def forward(self, view: Tensor, concepts: Tensor) -> Tensor:
        """One value for each row."""
        finished = finished_in(view)
        following = (concepts[..., 0] != NO_CLAUSE).sum(1) - finished - 1
        return self.clause(view[..., :-1], concepts[torch.arange(len(view)), finished]) * self.factors[following]


def finished_in(view: Tensor) -> Tensor:
    """[row]: the number of finished clauses, which is a view's last feature. After all twelve it stays at the last."""
    return view[:, 0, -1].long().clamp(max=MAX_CLAUSES - 1)


READERS: dict[str, Any] = {"chunk": ChunkReader, "attention": AttentionReader, "pointer": PointerReader}
WRAPPERS: dict[str, Any] = {"speaker": ClauseSpeaker, "listener": ClauseListener, "critic": ClauseCritic}
