"""Trains the discriminator from a buffer of the latest ⟨concept, message⟩ pairs."""

from typing import Annotated

import numpy as np
from pydantic import Field

from commgscan.channel import channel_of
from rllib_models.config.components.options import inheritable
from rllib_models.learning.adam import Adam
from rllib_models.networks.agents import Agents
from rllib_models.networks.discriminators import Discriminator


class DiscriminatorTrainer:
    """The buffer holds arrays, not tensors, so no gradient can reach the speaker."""

    @inheritable("discriminator")
    def __init__(
        self,
        agents: Agents,
        discriminator_rate: Annotated[float, Field(gt=0, le=1, description="Adam's rate")] = 0.2,
        discriminator_period: Annotated[int, Field(ge=1, description="updates of the agents for each of its own")] = 1,
        discriminator_batch: Annotated[int, Field(ge=1, le=65_536, description="pairs in an update")] = 512,
        discriminator_buffer: Annotated[
            int, Field(ge=1, le=100_000, description="latest ⟨concept, message⟩ pairs kept")
        ] = 2048,
    ) -> None:
        self.period, self.batch_size, self.buffer_size = discriminator_period, discriminator_batch, discriminator_buffer
        self.agents, self.in_use = agents, agents.settings.trains_discriminator
        self.subjects = np.zeros(0, np.int64)
        if not agents.settings.trains_on_labels:
            self.subjects = np.zeros((0, *agents.settings.speaker_space.shape), np.float32)
        self.signals = np.zeros((0, channel_of(agents.settings.of_one_clause()).signal_size), np.float32)
        self.optimizer = Adam(agents.discriminator.parameters(), discriminator_rate)

    def remember(self, subjects: np.ndarray, messages: np.ndarray, questions: np.ndarray | None = None) -> None:
        """Add pairs to the buffer, in place of its oldest."""
        size, (subjects, signals) = self.buffer_size, self.agents.clause_pairs(subjects, messages, questions)
        self.subjects = np.concatenate([self.subjects, subjects])[-size:]
        self.signals = np.concatenate([self.signals, signals])[-size:]

    def update(self, rng: np.random.Generator) -> float:
        """One step on a random batch from the buffer. Returns the mean loss before it."""
        agents = self.agents
        picked = rng.integers(len(self.subjects), size=self.batch_size)
        signals, concepts = agents.tensor(self.signals[picked]), agents.guessed(self.subjects[picked])
        learn = getattr(type(agents.discriminator), "learn", Discriminator.learn)  # It may be a plain module.
        self.optimizer.zero_grad()  # A loss term may have used it.
        with agents.mode(rng, training=True):
            return learn(agents.discriminator, signals, concepts, self.optimizer.step)
