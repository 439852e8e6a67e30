"""Discriminators guess the concept from the signal. `forward` gives their loss on each ⟨signal, concept⟩ pair.

Shapes: `signals` is [pair, size] and `concepts` is [pair, attribute].
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.settings import AgentSettings
from rllib_models.networks import categorical
from rllib_models.networks.population import Group

_BALANCING_ROUNDS = 3


class Discriminator(nn.Module):
    """One that learns by gradient descent, unless a subclass says otherwise."""

    def learn(self, signals: Tensor, concepts: Tensor, step: Callable[[], None]) -> float:
        """Take one `step` of an optimiser, and return the mean loss before it."""
        loss = self(signals, concepts).mean()
        loss.backward()
        step()
        return loss.item()


class MlpDiscriminator(Discriminator):
    """q(c|m), read from the whole message. Its loss is the cross-entropy in nats, summed over attributes."""

    def __init__(self, settings: AgentSettings) -> None:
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


class YoungDiscriminator(Discriminator):
    """A linear reader of the whole message that is born anew at each update, and has had one lesson.

    Each symbol, in each position, votes for every value of every attribute, by how far it raises that value's share
    of the latest pairs. So it reads best the language that is quickest to learn. Its loss is the cross-entropy.
    """

    votes: Tensor
    shares: Tensor

    def __init__(self, settings: AgentSettings) -> None:
        super().__init__()
        self.values, self.gain = settings.most_values, settings.young_gain
        words = len(settings.attributes) * self.values
        self.register_buffer("votes", torch.zeros(channel_of(settings).signal_size, words))
        self.register_buffer("shares", torch.full((words,), 1 / self.values))

    def forward(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """−log q(concept | signal): [pair]."""
        logits = torch.addmm(self.shares.log(), signals.detach(), self.votes, alpha=self.gain)
        return -categorical.chosen(categorical.log_softmax(logits.unflatten(-1, (-1, self.values))), concepts).sum(-1)

    def learn(self, signals: Tensor, concepts: Tensor, step: Callable[[], None]) -> float:
        """Forget all and count these pairs, and return the mean loss before that."""
        loss = self(signals, concepts).mean().item()
        words = nn.functional.one_hot(concepts, self.values).flatten(1).float()
        # One imagined pair keeps an unseen value possible, and an unheard symbol silent.
        self.shares.copy_((words.sum(0) + 1 / self.values) / (len(words) + 1))
        self.votes.copy_(signals.T @ (words - self.shares) / (signals.sum(0)[:, None] + 1))
        return loss


class Ensemble(Group, Discriminator):
    """Several discriminators, which all learn and all judge."""

    def forward(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """The mean of their losses: [pair]."""
        return torch.stack([member(signals, concepts) for member in self.members]).mean(0)


class SlotDiscriminator(Discriminator):
    """Reads attribute i from slot i, by a table of logits. Its loss is the cross-entropy, summed over attributes.

    The table is balanced, so that no two values can both claim a symbol while another symbol goes unclaimed. A speaker
    that merges two values is then paid for trying the free symbol on one of them.
    """

    def __init__(self, settings: AgentSettings) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(settings.slots, settings.slot_size, settings.most_values))

    def forward(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """−log q(concept | signal): [pair]."""
        return self.by_slot(signals, concepts).sum(-1)

    def by_slot(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """−log q(attribute | its slot's symbol): [pair, slot]."""
        table: Tensor = self.table
        for _ in range(_BALANCING_ROUNDS):  # Sinkhorn's scaling, in logarithms.
            table = table.log_softmax(2).log_softmax(1)
        guesses = torch.bmm(signals.detach().view(-1, *table.shape[:2]).transpose(0, 1), table.log_softmax(2))
        return -categorical.chosen(guesses, concepts.T).T


class MatchingDiscriminator(Discriminator):
    """Reads each attribute from one slot and each value from one symbol, by whichever matching fits the speaker best.

    Its loss is the number of attributes that it misreads. Merged values and synonyms both cost reward.
    """

    # For each attribute and value, the place in the signal that stands for it; -1 before the first fit.
    places: Tensor

    def __init__(self, settings: AgentSettings) -> None:
        super().__init__()
        self.slots, self.symbols, self.values = settings.slots, settings.slot_size, settings.most_values
        self.register_buffer("places", torch.full((len(settings.attributes), self.values), -1))

    def forward(self, signals: Tensor, concepts: Tensor) -> Tensor:
        """The number of attributes misread: [pair]."""
        places = self.places.T.gather(0, concepts)
        return (1 - signals.detach().gather(1, places.clamp(min=0)) * (places >= 0)).sum(-1)

    def learn(self, signals: Tensor, concepts: Tensor, step: Callable[[], None]) -> float:
        """Fit the matching anew, and return the mean loss before that."""
        loss = self(signals, concepts).mean().item()
        self.fit(signals, concepts)
        return loss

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


DISCRIMINATORS: dict[str, type[nn.Module]] = {
    "slot": SlotDiscriminator,
    "mlp": MlpDiscriminator,
    "matching": MatchingDiscriminator,
    "young": YoungDiscriminator,
}
