"""Listeners that serve any game, since they know nothing of a view but its shape."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.components import ONE_LENGTH, SINGLE_CLAUSES, always, declare
from rllib_models.config.settings import Settings
from rllib_models.networks.inputs import Scaled
from rllib_models.networks.layers import Sparse

_Layers = Annotated[int, Field(ge=1, le=16, description="hidden layers")]

_MOST_GATED_WEIGHTS = 2**24


@declare(reads=[], needs=SINGLE_CLAUSES)
class MlpListener(nn.Module):
    """Hidden layers on the flattened view and the message."""

    def __init__(self, settings: Settings, layers: _Layers = 2) -> None:
        super().__init__()
        hidden, self.scaled = settings.hidden_size, Scaled(settings.view_space)
        self.view, self.message = (
            nn.Linear(self.scaled.size, hidden),
            nn.Linear(channel_of(settings).signal_size, hidden),
        )
        further = (part for _ in range(layers - 1) for part in (nn.Linear(hidden, hidden), nn.ReLU()))
        self.head = nn.Sequential(nn.ReLU(), *further, nn.Linear(hidden, settings.action_count + 1))

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values. There is no option to read."""
        outputs = self.head(self.view(self.scaled(view).flatten(1))[:, None] + self.message(signals))
        return outputs[..., :-1], outputs[..., -1]


@declare(reads=[], needs={"a view with a row for each action": lambda settings: settings.has_candidates})
class CandidatesListener(nn.Module):
    """Scores each row of the view against the message, and picks one."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        hidden, self.scaled = settings.hidden_size, Scaled(settings.view_space)
        features = self.scaled.size // settings.action_count
        self.keys = nn.Sequential(nn.Linear(features, hidden), nn.Tanh())
        self.query = nn.Linear(channel_of(settings).signal_size, hidden)
        self.value = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, 1))

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values. There is no option to read."""
        keys, queries = self.keys(self.scaled(view).flatten(2)), self.query(signals)
        logits = queries @ keys.mT / math.sqrt(keys.shape[-1])
        # Detached, so that fitting the baseline never changes what is picked.
        return logits, self.value((logits.softmax(-1) @ keys * queries).detach())[..., 0]


def _is_small(settings: Settings) -> bool:
    weights = settings.view_space.low.size * channel_of(settings).signal_size * settings.action_count
    return weights <= _MOST_GATED_WEIGHTS


@declare(
    sparse=True,
    reads=[],
    needs=SINGLE_CLAUSES | ONE_LENGTH | {"a smaller view, message or number of actions": _is_small},
    priors={"a listener that adds up positions": always},
)
class BilinearListener(Sparse):
    """Each number of the view weighs a linear read of the message, which learns to keep to the slots that it needs."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.scaled, signal_size = Scaled(settings.view_space), channel_of(settings).signal_size
        slots, outputs = settings.slots, settings.action_count
        self.weight = nn.Parameter(torch.zeros(slots, signal_size // slots, self.scaled.size, outputs))
        self.value = nn.Linear(self.scaled.size, 1)

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values. There is no option to read."""
        features = self.scaled(view).flatten(1)
        reads = (signals @ self.weight.flatten(0, 1).flatten(1)).unflatten(-1, self.weight.shape[2:])
        return (reads * features[:, None, :, None]).sum(2), self.value(features).expand(signals.shape[:2])

    def norms(self) -> Tensor:
        """[slot, number of the view]"""
        return torch.linalg.vector_norm(self.weight, dim=(1, 3))
