"""Fresh networks in the place of trained ones, on a schedule: listeners, discriminators or a whole generation."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import torch

from commgscan.env import LISTENER, SPEAKER
from rllib_models.learning.adam import Adam
from rllib_models.learning.optimizers import Optimizer
from rllib_models.learning.rollout.scenes import draw_speaker_inputs
from rllib_models.networks.agents import Agents
from rllib_models.networks.building import build_member
from rllib_models.networks.population import members_of, playing
from rllib_models.runtime.streams import stream
from rllib_models.storage.state import State

_PAIRS_AT_ONCE = 2**17  # Of those that a new speaker imitates.


class Resets:
    """Weights change in place, so that optimisers, models and workers keep their hold on them."""

    def __init__(self, agents: Agents, optimizers: Sequence[Optimizer]) -> None:
        self.agents, self.settings, self.optimizers = agents, agents.settings, optimizers
        self.count = 0

    def due(self, updates: int, episodes: int) -> bool:
        """Whether a reset comes before the next update."""
        settings = self.settings
        in_time = settings.reset != "none" and episodes < settings.reset_share * settings.anneal_episodes
        return in_time and updates // settings.reset_period > self.count

    def before_update(self, updates: int, episodes: int) -> None:
        """Replace whoever is due."""
        if not self.due(updates, episodes):
            return
        self.count += 1
        if self.settings.reset == "generations":
            self.agents.over_pairs(partial(self._imitate, updates), every_listener=False)
            self._replace(LISTENER)
            self._replace("discriminator")
        else:
            self._replace(self.settings.reset.removesuffix("s"))

    def state_dict(self) -> State:
        """How many resets there have been, in a run that has them."""
        return {} if self.settings.reset == "none" else {"resets": torch.tensor(self.count)}

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`."""
        self.count = int(state.get("resets", 0))

    def _replace(self, role: str) -> None:
        members = members_of(getattr(self.agents, role))
        oldest = (self.count - 1) % len(members)
        for member in [members[oldest]] if self.settings.reset_staggered else members:
            self._renew(role, member)

    def _renew(self, role: str, member: torch.nn.Module) -> None:
        index = members_of(getattr(self.agents, role)).index(member)
        member.load_state_dict(build_member(self.settings, role, index, self.count).state_dict())
        self.agents.kept.forget(list(member.modules()))
        for optimizer in self.optimizers:
            optimizer.forget(member.parameters())

    def _imitate(self, updates: int) -> None:
        """Ren et al. (2020): a new speaker imitates the last, too briefly to learn what is irregular."""
        agents, settings, speaker = self.agents, self.settings, playing(self.agents.speaker)
        rng = stream(settings.seed, "imitation", updates)
        size, steps = settings.imitation_batch, settings.imitation_steps
        at_once = max(1, _PAIRS_AT_ONCE // size)
        teacher = deepcopy(agents) if steps > at_once else agents  # A copy, if it has more to say once it is replaced.
        optimizer = Adam(speaker.parameters(), settings.speaker_rate)
        for done in range(0, max(steps, 1), at_once):
            inputs = messages = np.zeros(0)
            if steps:
                _, inputs = draw_speaker_inputs(agents, min(at_once, steps - done) * size, rng)
                messages = teacher.greedy_messages(inputs, rng)
            if not done:
                self._renew(SPEAKER, speaker)
            for batch in (slice(first, first + size) for first in range(0, len(inputs), size)):
                with agents.mode(rng, batch.start, training=True):
                    outputs, _ = agents.speaker_outputs(inputs[batch], messages[batch])
                log_probs, _ = agents.distribution.log_prob_and_entropy(outputs, agents.tensor(messages[batch]))
                log_probs.sum(1).mean().neg().backward()
                optimizer.step()
