"""A listener made of small modules, each of which learns to keep to the few slots that it needs.

A module that reads the whole message picks up the gaps in the training set ("red is never a square", "heavy is
never pulled") and acts on them at test time. Which slot serves which module is learnt, not given.
"""

import torch
from torch import Tensor, nn

from commgscan.concepts.vocabulary import SIZES
from commgscan.world.layout import FORCE_UNITS
from rllib_models.config.components import (
    ADDITIVE_ATTENTION,
    GRID,
    NO_BITS,
    NO_QUESTIONS,
    OBJECTS,
    ONE_LENGTH,
    ONEHOT,
    TYPED_MODULES,
    declare,
)
from rllib_models.config.components.options import inheritable
from rllib_models.config.settings import Settings
from rllib_models.networks.layers import Conv1x1, SparseReader, logits_and_values, policy_head, rows_last
from rllib_models.networks.listeners.attention import INIT_GAIN, InitGain
from rllib_models.networks.listeners.encoders import ObjectAttention

_READ_SIZE = 8


def _reader(settings: Settings, outputs: int) -> SparseReader:
    return SparseReader(settings.slots, settings.slot_size, outputs)


class AttributeAttention(ObjectAttention):
    """A reader asks for each of the objects' attributes and, where instructions name one, for their size."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        first, second, *further = settings.space.kind_shape
        self.color, self.shape = _reader(settings, first), _reader(settings, second)
        self.further = nn.ModuleList(_reader(settings, values) for values in further)
        self.salience = Conv1x1(self.layout.object_features, 1)
        self.size = _reader(settings, len(SIZES)) if settings.world.relative_sizes else None

    def scores(self, cells: Tensor, signals: Tensor) -> Tensor:
        """How well each object's looks match what the readers ask for."""
        query = torch.cat([reader(signals) for reader in (self.color, self.shape, *self.further, self.size) if reader])
        return (cells[: len(query)] * query[:, None]).sum(0) + self.salience(cells)[0]


@declare(
    sparse=True,
    reads=[],
    needs=GRID | NO_BITS | ONE_LENGTH | OBJECTS | ONEHOT | NO_QUESTIONS,
    hints=TYPED_MODULES,
    priors=ADDITIVE_ATTENTION,
)
class ModularListener(nn.Module):
    """One module steers, blind to the force built up. Under strict rules another, blind to its direction, stops."""

    @inheritable("listener")
    def __init__(self, settings: Settings, init_gain: InitGain = INIT_GAIN) -> None:
        super().__init__()
        self.strict = settings.world.strict
        self.attention = AttributeAttention(settings)
        size = self.attention.content_size
        self.place = slice(self.attention.layout.here, self.attention.layout.force_direction)
        self.contents = Conv1x1(self.place.stop - self.place.start, size)
        self.steer_reader = _reader(settings, _READ_SIZE)
        self.steer = policy_head(
            size + _READ_SIZE, settings.hidden_size, settings.action_count - self.strict, init_gain
        )
        if self.strict:
            self.stop_reader = _reader(settings, _READ_SIZE)
            self.stop = policy_head(size + FORCE_UNITS + _READ_SIZE, settings.hidden_size, 1, init_gain)

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values. There is no option to read."""
        signals = rows_last(signals)
        cells, weights = self.attention(view, signals)
        place = (self.contents(cells[self.place]).relu() * weights).sum(1)
        steer = self.steer(torch.cat([place, self.steer_reader(signals)]))
        if not self.strict:
            return logits_and_values(steer)
        count = cells[self.attention.layout.force_count :, 0].expand(-1, *signals.shape[1:])
        stop = self.stop(torch.cat([place, count, self.stop_reader(signals)]))
        # Stopping starts out about as likely as any other action, and its odds do not depend on the steering.
        return logits_and_values(torch.cat([steer[:-1].log_softmax(0), stop[:1] - 2, steer[-1:] + stop[1:]]))
