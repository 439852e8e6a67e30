"""A listener that reads a message one symbol at a time, up to its end."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rllib_models.config.components import NO_BITS, ONEHOT, declare
from rllib_models.config.settings import Settings
from rllib_models.networks.layers import is_exported, logits_and_values, policy_head, rows_last
from rllib_models.networks.listeners.attention import ONE_CLAUSE, AttentionListener
from rllib_models.networks.listeners.encoders import encoder_of

_GIST_SIZE, _GIST_GAIN = 32, 0.2


class SequenceReader(nn.Module):
    """An encoder that gets the symbols, and beside them a GRU's gist of all up to the last.

    From the gist alone, a listener fails to learn even a perfect language under strict rules.
    """

    def __init__(self, settings: Settings, attention: str) -> None:
        super().__init__()
        self.slots = settings.slots
        self.gru = nn.GRU(settings.slot_size + settings.variable_length, settings.hidden_size, batch_first=True)
        self.gist = nn.Linear(settings.hidden_size, _GIST_SIZE)
        self.encoder: Any = encoder_of(settings, self.slots * self.gru.input_size + _GIST_SIZE, attention)
        self.size = self.encoder.size

    def forward(self, signals: Tensor) -> Tensor:
        """[message, signal size] → [message, signal size + gist size]."""
        if signals.requires_grad or is_exported():  # A straight-through gradient belongs to its own row.
            return self._gist(signals)
        # An episode's rows share a message, and so do many episodes.
        bits = np.packbits(signals.numpy(force=True) > 0, axis=1).copy("C")
        _, firsts, places = np.unique(bits.view(f"V{bits.shape[1]}").ravel(), return_index=True, return_inverse=True)
        return self._gist(signals[firsts])[places]

    def weights(self, view: Tensor, signals: Tensor) -> Tensor:
        """Attention, for one signal a row."""
        return self.encoder.weights(view, self(signals))

    def _gist(self, signals: Tensor) -> Tensor:
        symbols = signals.unflatten(1, (self.slots, -1))
        last = (symbols.detach().sum((1, 2)).long() - 1).clamp(min=0)
        states, _ = self.gru(symbols if is_exported() else symbols[:, : int(last.max()) + 1])
        return torch.cat([signals, _GIST_GAIN * self.gist(states[torch.arange(states.shape[0]), last]).tanh()], 1)


@declare(needs=NO_BITS | ONEHOT | ONE_CLAUSE)
class SequenceListener(AttentionListener):
    """One policy for all tasks, which also reads the message one symbol at a time, up to its end."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.attention = SequenceReader(settings, self.scoring)
        self.head = policy_head(self.attention.size, settings.hidden_size, settings.action_count, self.init_gain)

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values. There is no option to read."""
        gists = self.attention(signals.flatten(0, 1)).unflatten(0, signals.shape[:2])
        return logits_and_values(self.head(self.attention.encoder.read(view, rows_last(gists))))
