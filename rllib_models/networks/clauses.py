"""Networks for one clause, wired to serve any number: a chunk of the message for each, and chunk k after k clauses.

That wiring is a strong prior. A network whose class sets `takes_sequences = True` is given none of it.
Shapes: `concepts` is [instruction, clause, attribute], with -1 after the last clause.
"""

from typing import Any

import torch
from torch import Tensor, nn

from commgscan.channel import VariableChannel, channel_of
from commgscan.vocabulary import MAX_CLAUSES, NO_CLAUSE
from rllib_models.config.settings import AgentSettings
from rllib_models.networks.categorical import NEVER, certain
from rllib_models.networks.messages import distribution_of
from rllib_models.networks.speakers import MuteSpeaker


class ClauseSpeaker(nn.Module):
    """Names each clause apart from the others, and ends the message after the last."""

    def __init__(self, speaker: nn.Module, settings: AgentSettings) -> None:
        super().__init__()
        self.clause, self.symbols, self.raw_size = speaker, settings.slot_size, distribution_of(settings).raw_size
        # Even a message's length would tell something.
        self.keeps_length_secret = isinstance(speaker, MuteSpeaker)
        self.value_by_length = nn.Parameter(torch.zeros(MAX_CLAUSES)) if list(speaker.parameters()) else None

    def forward(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """Raw outputs for the variable-length channel, and values."""
        present = concepts[..., 0] != NO_CLAUSE
        if self.keeps_length_secret:
            present = torch.ones_like(present)
        raw, values = self.clause(concepts[present])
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


class ClauseListener(nn.Module):
    """Hears only the chunk of the clause that it has reached."""

    def __init__(self, listener: Any, settings: AgentSettings) -> None:
        super().__init__()
        self.clause, self.slots = listener, settings.slots
        self.channel: VariableChannel = channel_of(settings)  # type: ignore[assignment]

    @property
    def attention(self) -> Any:
        """Something with `weights`, if the listener inside has attention."""
        return self if hasattr(getattr(self.clause, "attention", None), "weights") else None

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values."""
        return self.clause(view[..., :-1], self._chunk(view, signals), option)

    def weights(self, view: Tensor, signals: Tensor) -> Tensor:
        """Attention, for one signal a row."""
        return self.clause.attention.weights(view[..., :-1], self._chunk(view, signals[:, None])[:, 0])

    def _chunk(self, view: Tensor, signals: Tensor) -> Tensor:
        by_clause = signals.unflatten(2, (MAX_CLAUSES, -1))
        return self.channel.chunks(by_clause[torch.arange(len(view)), :, finished_in(view)], self.slots)[:, :, 0]


class ClauseCritic(nn.Module):
    """The value of the present clause, times a learnt factor for the number that follow it."""

    def __init__(self, critic: nn.Module, settings: AgentSettings) -> None:
        super().__init__()
        self.clause, self.factors = critic, nn.Parameter(torch.ones(MAX_CLAUSES))

    def forward(self, view: Tensor, concepts: Tensor) -> Tensor:
        """One value for each row."""
        finished = finished_in(view)
        following = (concepts[..., 0] != NO_CLAUSE).sum(1) - finished - 1
        return self.clause(view[..., :-1], concepts[torch.arange(len(view)), finished]) * self.factors[following]


def finished_in(view: Tensor) -> Tensor:
    """[row]: the number of finished clauses, which is a view's last feature. After all twelve it stays at the last."""
    return view[:, 0, -1].long().clamp(max=MAX_CLAUSES - 1)


WIRING: dict[str, Any] = {"speaker": ClauseSpeaker, "listener": ClauseListener, "critic": ClauseCritic}
