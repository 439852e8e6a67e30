"""Reading a long message through a window that moves by a learnt relative shift (after Oh et al., 2017)."""

import torch
from torch import Tensor, nn

from commgscan.concepts.vocabulary import MAX_CLAUSES
from rllib_models.config.settings import Settings

WINDOW = 8  # Positions that are read at once, and the longest shift.
_GAIN = 4.0  # A shift that is only fairly sure blurs the pointer more with every clause.


class PointerReader(nn.Module):
    """The pointer starts at the first symbol, and takes the same learnt shift whenever a clause is finished."""

    shifts: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.slots, self.symbols = WINDOW, settings.slot_size + 1
        self.shift_logits = nn.Parameter(torch.zeros(WINDOW + 1))
        places = torch.arange(settings.most_clauses * settings.slots)
        # For each distance from 0 up, the matrix that moves a pointer so far.
        moves = places[None] - places[:, None] == torch.arange(WINDOW + 1)[:, None, None]
        self.register_buffer("shifts", moves.float(), persistent=False)

    def forward(self, signals: Tensor, finished: Tensor) -> Tensor:
        """[row, signal, size] and [row] → [row, signal, window × symbols without the end]."""
        step = torch.tensordot((_GAIN * self.shift_logits).softmax(0), self.shifts, 1)
        pointers = [self.shifts[0, 0]]
        for _ in range(MAX_CLAUSES - 1):
            pointers.append(pointers[-1] @ step)
        windows = (torch.stack(pointers) @ self.shifts[:WINDOW]).transpose(0, 1)  # [finished, window, position]
        tokens = signals.unflatten(2, (-1, self.symbols))[..., :-1]
        return (windows.index_select(0, finished)[:, None] @ tokens).flatten(2)
