"""Trains the discriminator from a buffer of the latest ⟨concept, message⟩ pairs."""

import numpy as np

from commgscan.channel import channel_of
from rllib_models.learning.adam import Adam
from rllib_models.networks.agents import Agents
from rllib_models.networks.discriminators import Discriminator


class DiscriminatorTrainer:
    """The buffer holds arrays, not tensors, so no gradient can reach the speaker."""

    def __init__(self, agents: Agents) -> None:
        self.agents, self.in_use = agents, agents.settings.trains_discriminator
        self.ids = np.zeros(0, np.int64)
        self.signals = np.zeros((0, channel_of(agents.settings.of_one_clause()).signal_size), np.float32)
        self.optimizer = Adam(agents.discriminator.parameters(), agents.settings.discriminator_rate)

    def remember(self, ids: np.ndarray, messages: np.ndarray) -> None:
        """Add pairs to the buffer, in place of its oldest."""
        size, (ids, signals) = self.agents.settings.discriminator_buffer, self.agents.clause_pairs(ids, messages)
        self.ids = np.concatenate([self.ids, ids])[-size:]
        self.signals = np.concatenate([self.signals, signals])[-size:]

    def update(self, rng: np.random.Generator) -> float:
        """One step on a random batch from the buffer. Returns the mean loss before it."""
        agents = self.agents
        picked = rng.integers(len(self.ids), size=agents.settings.discriminator_batch)
        signals, concepts = agents.tensor(self.signals[picked]), agents.words(self.ids[picked])
        learn = getattr(type(agents.discriminator), "learn", Discriminator.learn)  # It may be a plain module.
        self.optimizer.zero_grad()  # A loss term may have used it.
        with agents.mode(rng, training=True):
            return learn(agents.discriminator, signals, concepts, self.optimizer.step)
