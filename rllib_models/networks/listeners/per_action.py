"""A listener with a small network for each action, which learns to keep to the inputs that it needs.

One network for all actions picks up the gaps in the training set, such as "a pull always ends after one unit".
"""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.components import OBJECTS, declare
from rllib_models.config.settings import Settings
from rllib_models.networks.layers import Conv1x1, Sparse, logits_and_values, policy_head, rows_last
from rllib_models.networks.listeners.attention import AttentionListener
from rllib_models.networks.listeners.encoders import encoder_of

_Width = Annotated[int, Field(ge=1, le=256, description="hidden units for each action")]

_FIRST_GAIN = 1.5


class ActionNetworks(Sparse):
    """One hidden layer for each action, all alike. The inputs are single features, and then the message's positions."""

    def __init__(self, settings: Settings, features: int, width: int, init_gain: float) -> None:
        super().__init__()
        channel, self.actions = channel_of(settings), settings.action_count
        self.features, self.positions = features, channel.length
        self.first = Conv1x1(features + channel.signal_size, self.actions * width)
        self.first.weight.data *= _FIRST_GAIN * init_gain
        self.last = nn.Parameter(torch.empty(self.actions, 1, width).uniform_(-1, 1) / width**0.5)
        self.bias = nn.Parameter(torch.zeros(self.actions, 1, 1))

    def forward(self, inputs: Tensor) -> Tensor:
        """[input, ...] → [action, ...]."""
        hidden = self.first.of_columns(inputs.flatten(1)).relu_().unflatten(0, (self.actions, -1))
        return torch.baddbmm(self.bias, self.last, hidden).view(-1, *inputs.shape[1:])

    def norms(self) -> Tensor:
        """[action, feature or position]. They span both layers, or one could grow while the other shrank."""
        paths = self.first.weight.unflatten(0, (self.actions, -1)) * self.last.mT
        by_position = paths[..., self.features :].unflatten(2, (self.positions, -1))
        norm = torch.linalg.vector_norm
        return torch.cat([norm(paths[..., : self.features], dim=1), norm(by_position, dim=(1, 3))], 1)

    def penalty(self) -> Tensor:
        """Concave, or it would shrink the inputs in use until the best action led by less than the weights' noise."""
        return self.norms().log1p().sum()


@declare(sparse=True, needs=OBJECTS)
class PerActionListener(AttentionListener):
    """A small network for each action, which is not told what its action or any of its inputs means."""

    def __init__(self, settings: Settings, width: _Width = 24) -> None:
        super().__init__(settings)
        signal_size = channel_of(settings).signal_size
        self.attention = encoder_of(settings, signal_size, self.scoring)
        del self.attention.contents  # A layer that all actions shared would mix the features.
        features = self.attention.layout.object_features - self.attention.layout.here
        self.policy = ActionNetworks(settings, features, width, self.init_gain)
        self.value = policy_head(features + signal_size, settings.hidden_size, 0, self.init_gain)

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values. There is no option to read."""
        signals = rows_last(signals)
        cells, weights = self.attention(view, signals)
        inputs = torch.cat([(cells[self.attention.layout.here :] * weights).sum(1), signals])
        return logits_and_values(torch.cat([self.policy(inputs), self.value(inputs)]))
