"""Trains the discriminator from a buffer of the latest ⟨concept, message⟩ pairs."""

import numpy as np
import torch

from rllib_models.networks.agents import Agents
from rllib_models.networks.discriminators import MatchingDiscriminator


class DiscriminatorTrainer:
    """The buffer holds arrays, not tensors, so no gradient can reach the speaker."""

    def __init__(self, agents: Agents) -> None:
        self.agents = agents
        self.ids = np.zeros(0, np.int64)
        self.signals = np.zeros((0, agents.voice.channel.signal_size), np.float32)
        weights = {"params": list(agents.discriminator.parameters())}
        self.optimizer = torch.optim.Adam([weights], lr=agents.settings.discriminator_rate, fused=True)

    def remember(self, ids: np.ndarray, signals: np.ndarray) -> None:
        size = self.agents.settings.discriminator_buffer
        self.ids = np.concatenate([self.ids, ids])[-size:]
        self.signals = np.concatenate([self.signals, signals])[-size:]

    def update(self, rng: np.random.Generator) -> float:
        """One step on a random batch from the buffer. Returns the mean loss before it."""
        agents, discriminator = self.agents, self.agents.discriminator
        picked = rng.integers(len(self.ids), size=agents.settings.discriminator_batch)
        signals, concepts = agents.tensor(self.signals[picked]), agents.tensor(agents.split.varying[self.ids[picked]])
        loss = discriminator(signals, concepts).mean()
        if isinstance(discriminator, MatchingDiscriminator):
            discriminator.fit(signals, concepts)
        else:
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
        return loss.item()
