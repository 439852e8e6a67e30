"""How a learner and its workers share an update. In each way, a seed repeats whichever worker plays what."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch

from rllib_models.learning.algorithms.base import BaseAlgorithm
from rllib_models.learning.rollout.episodes import Episodes, joined
from rllib_models.learning.rollout.sampling import SampleRequest
from rllib_models.learning.rollout.summary import Summary, merged, summary_of
from rllib_models.learning.shaping import add_learners_rewards
from rllib_models.networks.agents import Weights
from rllib_models.runtime.streams import stream
from rllib_models.storage.state import State, nested, part

Source = Callable[[SampleRequest], Episodes]
Task = Callable[[BaseAlgorithm, Source, SampleRequest], Any]
Pending = Callable[[], list[Any]]


class Pool(Protocol):
    """Processes that each hold a copy of the agents, an algorithm around them and a source of episodes."""

    def start(self, task: Task, requests: Sequence[SampleRequest], weights: Weights) -> Pending:
        """Begin a task on each request, with these weights. Calling the result waits for them all."""


class LocalUpdate:
    """The learner plays each batch, and then learns from it."""

    def __init__(self, algorithm: BaseAlgorithm, source: Source, pool: Any = None) -> None:
        self.algorithm, self.source = algorithm, source
        self.agents, self.settings = algorithm.agents, algorithm.settings
        self.pool: Pool = pool

    def update(self, request: SampleRequest, upcoming: SampleRequest | None, rng: np.random.Generator) -> Summary:
        """Update the agents on the episodes of `request`. `upcoming` is the next one, if it is known."""
        with self.agents.speaker_cached(*request.key):
            return self._learn(self.source(request), request, rng)

    def state_dict(self) -> State:
        """What the next update depends on, apart from the agents and the algorithm."""
        return {}

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`."""

    def _learn(self, episodes: Episodes, request: SampleRequest, rng: np.random.Generator) -> Summary:
        self.algorithm.learn(episodes, request.key[-1], rng)
        return summary_of(episodes, self.settings, self.algorithm.metrics)


class Lockstep(LocalUpdate):
    """The workers play each batch while the learner waits."""

    def update(self, request: SampleRequest, upcoming: SampleRequest | None, rng: np.random.Generator) -> Summary:
        """Wait for the workers' episodes, and learn from them."""
        return self._learn(self._finished(self._start(request, self.agents.weights()), request), request, rng)

    def _finished(self, batch: Pending, request: SampleRequest) -> Episodes:
        episodes = joined(batch())
        if self.agents.learners_rewards:
            add_learners_rewards(self.agents, episodes, request.streams(self.settings.seed)[1])
        return episodes

    def _start(self, request: SampleRequest, weights: Weights) -> Pending:
        return self.pool.start(_play, request.shards(self.settings.workers), weights)


class Overlap(Lockstep):
    """The workers play the next batch while the learner updates, so their weights are exactly one update old."""

    _stale_weights: tuple[Weights, np.ndarray] | None  # The weights of the agents and of the concepts, an update ago.
    _ordered: dict[tuple, Pending]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.load_state_dict({})

    def update(self, request: SampleRequest, upcoming: SampleRequest | None, rng: np.random.Generator) -> Summary:
        """Order the next batch first, so that a worker never waits for it."""
        with self.agents.speaker_cached(*request.key):  # One pass serves this loss and the workers' next batch.
            now = self.agents.weights(), request.concept_weights
            weights, concept_weights = self._stale_weights or now
            ordered, self._ordered = self._ordered, {}
            batch = ordered.get((request.key, request.episodes))
            batch = batch or self._start(replace(request, concept_weights=concept_weights), weights)
            if upcoming:
                self._ordered = {(upcoming.key, upcoming.episodes): self._start(upcoming, now[0])}
            summary = self._learn(self._finished(batch, request), request, rng)
        self._stale_weights = now
        return summary

    def state_dict(self) -> State:
        """What the next batch is played with, so that a resumed run plays it again."""
        if not self._stale_weights:
            return {}
        arrays = nested("agents", self._stale_weights[0]) | {"concept_weights": self._stale_weights[1]}
        return nested("behind", {name: torch.from_numpy(array) for name, array in arrays.items()})

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`. A batch that was on its way is dropped."""
        arrays = {name: tensor.numpy() for name, tensor in part("behind", state).items()}
        self._stale_weights = (part("agents", arrays), arrays["concept_weights"]) if arrays else None
        self._ordered = {}


class SharedGradients(LocalUpdate):
    """The learner and each worker play a shard and find its gradient. The learner steps down their weighted mean."""

    def update(self, request: SampleRequest, upcoming: SampleRequest | None, rng: np.random.Generator) -> Summary:
        """No episode travels, and no weights are out of date."""
        own, *others = request.shards(self.settings.workers + 1)
        pending = self.pool.start(_gradients, others, self.agents.weights())
        gradients, summaries = zip(_gradients(self.algorithm, self.source, own), *pending(), strict=True)
        self.algorithm.apply(gradients, [shard.episodes / request.episodes for shard in (own, *others)])
        return merged(summaries)


PARALLELISMS: dict[str, type[LocalUpdate]] = {"lockstep": Lockstep, "overlap": Overlap, "gradients": SharedGradients}


def _play(algorithm: BaseAlgorithm, source: Source, request: SampleRequest) -> Episodes:
    agents = algorithm.agents
    with torch.no_grad(), agents.as_worker(), agents.paired(*request.pair), agents.speaker_cached(*request.key):
        return source(request)


def _gradients(algorithm: BaseAlgorithm, source: Source, request: SampleRequest) -> tuple[Any, Summary]:
    settings = algorithm.settings
    algorithm.anneal(request.annealed)
    with algorithm.agents.paired(*request.pair), algorithm.agents.speaker_cached(*request.key):
        episodes = source(request)
        gradients = algorithm.gradients(episodes, stream(settings.seed, "learning", *request.key))
    return gradients, summary_of(episodes, settings, algorithm.metrics)
