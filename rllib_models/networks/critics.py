"""What the centralised baselines use in training only: networks that see what both agents see.

Shapes: `view` is [row, ...], and `concepts` is what the speaker's network gets, [row, ...].
"""

import torch
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.settings import Settings
from rllib_models.networks.inputs import Scaled, SpeakerInput
from rllib_models.networks.layers import Conv1x1, policy_head, rows_last
from rllib_models.networks.listeners.encoders import encoder_of

_MIXING_SIZE = 16
_SYMBOL_SCALE = 0.1  # A symbol's value is fitted to a few noisy returns, so it must move slowly.
_FIRST_SLOPE = 0.1  # Of the mixer's weights on the state, as a share of torch's usual ones.


class StateEncoder(nn.Module):
    """The listener's view, read with the speaker's input in place of the message: [size, 1, row]."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.words = SpeakerInput(settings)
        if settings.on_grid:
            self.attention = encoder_of(settings, self.words.size, settings.listener_options.get("attention", "dot"))
        else:
            self.attention = _JointLayer(settings, self.words.size)
        self.size = self.attention.size

    def forward(self, view: Tensor, concepts: Tensor) -> Tensor:
        """What attention from the concept reads; off the grid, a hidden layer on both."""
        return self.attention.read(view, rows_last(self.words(concepts)[:, None]))


class _JointLayer(nn.Module):
    def __init__(self, settings: Settings, input_size: int) -> None:
        super().__init__()
        self.scaled, self.size = Scaled(settings.view_space), settings.hidden_size
        self.layer = Conv1x1(self.scaled.size + input_size, self.size)

    def read(self, view: Tensor, inputs: Tensor) -> Tensor:
        return self.layer(torch.cat([rows_last(self.scaled(view).flatten(1)[:, None]), inputs])).relu()


class CentralCritic(nn.Module):
    """MAPPO's value of the global state."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.encoder = StateEncoder(settings)
        self.head = policy_head(self.encoder.size, settings.hidden_size, choices=0)

    def forward(self, view: Tensor, concepts: Tensor) -> Tensor:
        """One value for each row."""
        return self.head(self.encoder(view, concepts)).flatten()


class ActionCritics(nn.Module):
    """MADDPG's critic for each agent. Both see the concept and the view, and the listener's also sees the message."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        signal_size, width = channel_of(settings).signal_size, settings.hidden_size
        self.encoder = StateEncoder(settings)
        self.actions = policy_head(self.encoder.size + signal_size, width, settings.action_count)
        self.symbols = nn.Linear(self.encoder.words.size, signal_size)
        self.centres_symbols = settings.option("algorithm", "centre_symbols")
        self.scene = policy_head(self.encoder.size, width, choices=0)
        for weights in (*self.symbols.parameters(), *self.actions[-1].parameters()):
            nn.init.zeros_(weights)  # Random values would outweigh the first rewards, and the agents would follow them.

    def forward(self, view: Tensor, concepts: Tensor, signals: Tensor) -> Tensor:
        """The value of each of the listener's actions: [row, action]."""
        outputs = self.actions(torch.cat([self.encoder(view, concepts), rows_last(signals[:, None])]))[:, 0].T
        return outputs[:, :-1] + outputs[:, -1:]

    def of_symbols(self, concepts: Tensor) -> Tensor:
        """What each symbol adds to a message's value: [row, signal size]."""
        values = _SYMBOL_SCALE * self.symbols(self.encoder.words(concepts))
        # While returns rise, the commonest symbols would seem the best for every concept, and become the only ones.
        return values - values.mean(0) if self.centres_symbols else values

    def of_message(self, view: Tensor, concepts: Tensor, signals: Tensor) -> Tensor:
        """The value of a message in an episode's first state: [row]."""
        return self.scene(self.encoder(view, concepts)).flatten() + (self.of_symbols(concepts) * signals).sum(1)


class MonotonicMixer(nn.Module):
    """QMIX (Rashid et al., 2018): a team value that rises with each agent's, by weights that the state sets."""

    def __init__(self, state_size: int, hidden: int) -> None:
        super().__init__()
        self.hyper = nn.Linear(state_size, 4 * _MIXING_SIZE)
        self.offset = nn.Sequential(nn.Linear(state_size, hidden), nn.ReLU(), nn.Linear(hidden, 1))
        with torch.no_grad():  # It starts near VDN's sum. Random weights are small, and would mute the agents.
            self.hyper.weight *= _FIRST_SLOPE
            self.hyper.bias.copy_(torch.tensor([1, 1, 0, 1]).repeat_interleave(_MIXING_SIZE) * _MIXING_SIZE**-0.5)
            for weights in self.offset[-1].parameters():
                weights.zero_()

    def forward(self, values: Tensor, states: Tensor) -> Tensor:
        """[row, 2], [row, size] → [row]."""
        first, second, bias, outer = self.hyper(states).chunk(4, dim=-1)
        hidden = nn.functional.elu(torch.addcmul(bias, values[:, :1], first.abs()) + values[:, 1:] * second.abs())
        return (hidden * outer.abs()).sum(-1) + self.offset(states).squeeze(-1)


class GridMixer(nn.Module):
    """QMIX's mixer on this game's global state."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.encoder = StateEncoder(settings)
        self.heard = channel_of(settings).signal_size if settings.option("algorithm", "mixer_hears_message") else 0
        self.mixer = MonotonicMixer(self.encoder.size + self.heard, settings.hidden_size)

    def forward(self, values: Tensor, view: Tensor, concepts: Tensor, signals: Tensor) -> Tensor:
        """The state is the view and the concept. The message is the speaker's action, so it is left out by default."""
        return self.mixer(values, torch.cat([self.encoder(view, concepts)[:, 0].T, signals[:, : self.heard]], -1))
