"""Discriminators guess the concept from the signal. `forward` gives their loss on each ⟨signal, concept⟩ pair.

Shapes: `signals` is [pair, size] and `concepts` is [pair, attribute]; or with no labels, the speaker's views.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.components import (
    DISCRETE,
    LABELS,
    LINEAR_READER,
    NO_QUESTIONS,
    ONE_LENGTH,
    ONEHOT,
    SLOT_FOR_EACH_VALUE,
    SLOT_TIE,
    declare,
)
from rllib_models.config.components.options import inheritable
from rllib_models.config.settings import Settings
from rllib_models.networks import categorical
from rllib_models.networks.population import Group

_BALANCING_ROUNDS = 3
_REMEMBERED, _MIXER = 1024, 1021
_ALONE = {"discriminators = 1. For several, use discriminator 'mlp'": lambda settings: settings.discriminators == 1}
_REFITTED = _ALONE | {"no reset, since it is refitted anyway": lambda settings: settings.reset != "discriminators"}
_SLOTS = {"a onehot slot for each attribute. Use discriminator mlp": lambda each: each.has_slot_for_each_attribute}


class Discriminator(nn.Module):
    """One that learns by gradient descent, unless a subclass says otherwise."""

    def learn(self, signals: Tensor, concepts: Tensor, step: Callable[[], None]) -> float:
        """Take one `step` of an optimiser, or `fit` if the class has that, and return the mean loss before it."""
        loss = self(signals, concepts).mean()
        if fit := getattr(self, "fit", None):
            fit(signals, concepts)
        else:
            loss.backward()
            step()
        return loss.item()


@declare(reads=[], needs=LABELS)
class MlpDiscriminator(Discriminator):
    """q(c|m), read from the whole message. Its loss is the cross-entropy in nats, summed over attributes."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.values = settings.most_values
        self.layers = nn.Sequential(
            nn.Linear(channel_of(settings).signal_size, settings.hidden_size),
            nn.ReLU(),
            nn.Linear(settings.hidden_size, len(settings.attributes) * self.values),
        )

    def forward(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """−log q(concept | signal): [pair]."""
        logits = self.layers(signals.detach()).unflatten(-1, (-1, self.values))
        return -categorical.chosen(categorical.log_softmax(logits), concepts).sum(-1)


@declare(reads=[], needs=LABELS | DISCRETE | _REFITTED, priors=LINEAR_READER)
class YoungDiscriminator(Discriminator):
    """A linear probe on the whole message, refitted with one gradient step at each update.

    The step is on the latest pairs, from weights of zero and biases that guess each value's share. So it reads best
    the language that is quickest to learn. Its loss is the cross-entropy, summed over attributes.
    """

    weights: Tensor
    shares: Tensor

    @inheritable("discriminator")
    def __init__(
        self,
        settings: Settings,
        young_rate: Annotated[
            float, Field(gt=0, le=1000, description="the size of the one step by which it is refitted")
        ] = 7.0,
    ) -> None:
        super().__init__()
        self.values, self.rate = settings.most_values, young_rate
        words = len(settings.attributes) * self.values
        self.register_buffer("weights", torch.zeros(channel_of(settings).signal_size, words))
        self.register_buffer("shares", torch.full((words,), 1 / self.values))

    def forward(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """−log q(concept | signal): [pair]."""
        logits = torch.addmm(self.shares.log(), signals.detach(), self.weights)
        return -categorical.chosen(categorical.log_softmax(logits.unflatten(-1, (-1, self.values))), concepts).sum(-1)

    def fit(self, signals: Tensor, concepts: Tensor) -> None:
        """Start from zero, and take the one step."""
        words = nn.functional.one_hot(concepts, self.values).flatten(1).float()
        self.shares.copy_((words.sum(0) + 1 / self.values) / (len(words) + 1))  # An unseen value stays possible.
        self.weights.copy_(self.rate * signals.T @ (words - self.shares) / len(words))


@declare(reads=[], needs=LABELS | DISCRETE | _REFITTED)
class MemoryDiscriminator(Discriminator):
    """A count-based posterior over concepts, from the latest pairs. Its loss is the other concepts' share of it.

    Another concept counts its uses of this message, and the sender its uses of any, each to the power
    1 + `memory_priority`. So an unused message costs nothing, and a common concept can take a rare one's message.
    """

    codes: Tensor
    heard: Tensor  # Hashes of the remembered signals, and then of their concepts.

    @inheritable("discriminator")
    def __init__(
        self,
        settings: Settings,
        memory_priority: Annotated[
            float, Field(ge=0, le=8, description="how strongly it favours the commoner of two concepts")
        ] = 0.0,
    ) -> None:
        super().__init__()
        self.priority = memory_priority
        width = max(channel_of(settings).signal_size, len(settings.attributes))
        self.register_buffer("codes", torch.from_numpy(np.random.default_rng(0).integers(2**48, size=width)), False)
        self.register_buffer("heard", torch.full((2, _REMEMBERED), -1))

    def forward(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """1 − q(concept | signal): [pair]."""
        same_signal, same_concept = self._hashes(signals, concepts)[..., None] == self.heard[:, None]
        _, pair, counts = (self.heard[0] - _MIXER * self.heard[1]).unique(return_inverse=True, return_counts=True)
        # A pair stands in the memory once for each use, which adds the 1 to the power.
        rivals = (same_signal & ~same_concept).float() @ counts[pair].float() ** self.priority
        return rivals / (rivals + (same_concept.sum(1) + 1.0) ** (1 + self.priority))

    def fit(self, signals: Tensor, concepts: Tensor) -> None:
        """Remember these pairs in place of the oldest."""
        self.heard.copy_(torch.cat([self.heard, self._hashes(signals, concepts)], 1)[:, -_REMEMBERED:])

    def _hashes(self, *rows: Tensor) -> Tensor:
        return torch.stack([(each.long() * self.codes[: each.shape[1]]).sum(1) for each in rows])


@declare(
    reads=[],
    needs={
        "a game with no attributes, or labels = false. Use discriminator mlp": lambda each: not each.trains_on_labels
    }
    | _ALONE,
    defaults={"discriminator_rate": 0.01},
)
class DecoderDiscriminator(Discriminator):
    """Reconstructs the speaker's view from the whole message. Its loss is the share of variance unexplained."""

    mean: Tensor
    variance: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        size, hidden = settings.speaker_space.low.size, settings.hidden_size
        self.layers = nn.Sequential(
            nn.Linear(channel_of(settings).signal_size, hidden), nn.ReLU(), nn.Linear(hidden, size)
        )
        # Of the latest views that it has learnt from. With no variance yet, every message is as good as any other.
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.zeros(()))

    def forward(self, signals: Tensor, views: Tensor) -> Tensor:
        """The mean squared error, over the variance: [pair]."""
        scale = self.variance.rsqrt().where(self.variance > 0, 0)
        return (self.layers(signals.detach()) - (views.flatten(1) - self.mean) * scale).square().mean(1) * (scale > 0)

    def learn(self, signals: Tensor, views: Tensor, step: Callable[[], None]) -> float:
        """Take the views' scale from them, so that the loss does not depend on their units, and then one step."""
        self.mean.copy_(views.flatten(1).mean(0))
        self.variance.copy_((views.flatten(1) - self.mean).square().mean())
        return super().learn(signals, views, step)


class Ensemble(Group, Discriminator):
    """Several discriminators, which all learn by gradient descent, and all judge."""

    def forward(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """The mean of their losses: [pair]."""
        return torch.stack([member(signals, concepts) for member in self.members]).mean(0)


@declare(by_slot=True, reads=[], needs=LABELS | NO_QUESTIONS | ONE_LENGTH | _SLOTS | _ALONE, hints=SLOT_TIE)
class SlotDiscriminator(Discriminator):
    """Reads attribute i from slot i, by a table of logits. Its loss is the cross-entropy, summed over attributes.

    The table is balanced, so that no two values can both claim a symbol while another symbol goes unclaimed. A speaker
    that merges two values is then paid for trying the free symbol on one of them.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(len(settings.attributes), settings.slot_size, settings.most_values))
        self.spare_slots = settings.slots - len(settings.attributes)

    def forward(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """−log q(concept | signal): [pair]."""
        return self.by_slot(signals, concepts).sum(-1)

    def by_slot(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """−log q(attribute | its slot's symbol): [pair, slot]. It is 0 for any slots after the last attribute's."""
        table: Tensor = self.table
        for _ in range(_BALANCING_ROUNDS):  # Sinkhorn's scaling, in logarithms.
            table = table.log_softmax(2).log_softmax(1)
        symbols = signals.detach().unflatten(1, (-1, table.shape[1]))[:, : len(table)]
        losses = -categorical.chosen(torch.bmm(symbols.transpose(0, 1), table.log_softmax(2)), concepts.T).T
        return nn.functional.pad(losses, (0, self.spare_slots)) if self.spare_slots else losses


@declare(reads=[], needs=NO_QUESTIONS | ONEHOT | ONE_LENGTH | SLOT_FOR_EACH_VALUE | _REFITTED, hints=SLOT_TIE)
class MatchingDiscriminator(Discriminator):
    """Reads each attribute from one slot and each value from one symbol, by whichever matching fits the speaker best.

    Its loss is the number of attributes that it misreads. Merged values and synonyms both cost reward.
    """

    # For each attribute and value, the place in the signal that stands for it; -1 before the first fit.
    places: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.slots, self.symbols, self.values = settings.slots, settings.slot_size, settings.most_values
        self.register_buffer("places", torch.full((len(settings.attributes), self.values), -1))

    def forward(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """The number of attributes misread: [pair]."""
        places = self.places.T.gather(0, concepts)
        return (1 - signals.detach().gather(1, places.clamp(min=0)) * (places >= 0)).sum(-1)

    def fit(self, signals: Tensor, concepts: Tensor) -> None:
        """Take the matching that reads these pairs best."""
        values = nn.functional.one_hot(concepts, self.values).flatten(1).float()
        counts = (values.T @ signals).cpu().numpy().reshape(-1, self.values, self.slots, self.symbols)
        hits = np.zeros((len(counts), self.slots))
        symbols = np.zeros((*hits.shape, self.values), dtype=np.int64)
        for attribute, slot in np.ndindex(hits.shape):
            table = counts[attribute, :, slot]
            _, symbols[attribute, slot] = linear_sum_assignment(table, maximize=True)
            hits[attribute, slot] = table[np.arange(self.values), symbols[attribute, slot]].sum()
        attributes, slots = linear_sum_assignment(hits, maximize=True)
        self.places.copy_(torch.as_tensor(slots[:, None] * self.symbols + symbols[attributes, slots]))
