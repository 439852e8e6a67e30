"""A listener of your own, with an option. From this folder:

commgscan train --listener own_listener:FlatListener --set listener_options.dropout=0.05
"""

import torch
from torch import Tensor, nn

from commgscan.channel import channel_of
from commgscan.env import view_space


class FlatListener(nn.Module):
    """An MLP on the whole view and the message, with no attention."""

    def __init__(self, settings, dropout: float = 0.0):
        super().__init__()
        inputs = torch.Size(view_space(settings).shape).numel() + channel_of(settings).signal_size
        hidden = [nn.Linear(inputs, settings.hidden_size), nn.ReLU(), nn.Dropout(dropout)]
        self.layers = nn.Sequential(*hidden, nn.Linear(settings.hidden_size, settings.action_count + 1))

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [row, signal, action] and values [row, signal]."""
        seen = view.flatten(1).float()[:, None].expand(-1, signals.shape[1], -1)
        outputs = self.layers(torch.cat([seen, signals], -1))
        return outputs[..., 1:], outputs[..., 0]
