"""One update: any reset → curriculum → episodes with their rewards → the agents learn → the discriminator learns."""

import time
from copy import copy
from functools import partial
from typing import Self

import numpy as np
import torch

from commgscan.errors import UsageError
from rllib_models.config.settings import Settings
from rllib_models.errors import TrainingError
from rllib_models.learning.algorithms.base import BaseAlgorithm, algorithm_of
from rllib_models.learning.curriculum import Curriculum
from rllib_models.learning.discriminator_trainer import DiscriminatorTrainer
from rllib_models.learning.optimizers import Optimizer
from rllib_models.learning.parallelism import PARALLELISMS, LocalUpdate, Pool, SharedGradients, Source
from rllib_models.learning.resets import Resets
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.sampling import SampleRequest, sample_episodes, success
from rllib_models.learning.rollout.summary import Metrics
from rllib_models.learning.setup_warnings import warn_of
from rllib_models.learning.shaping import add_intrinsic_rewards, estimate_advantages
from rllib_models.networks.agents import Agents
from rllib_models.networks.checks import check_game, warn_if_random
from rllib_models.runtime.devices import make_repeatable, require_device
from rllib_models.runtime.process import configure_process
from rllib_models.runtime.streams import stream
from rllib_models.storage.borrowed import with_sources
from rllib_models.storage.frozen import load_borrowed_weights
from rllib_models.storage.state import State, agents_state, load_agents_state, nested, part

_CURRICULUM_SCENES = 128
_MAIN_RUN = 0  # The first counter of a batch's streams. The curriculum's single-task runs count from 1.


def collect(agents: Agents, request: SampleRequest) -> Episodes:
    """Training episodes with their rewards, returns and advantages, played in this process."""
    settings = agents.settings
    episodes_rng, rewards_rng = request.streams(settings.seed)
    episodes = sample_episodes(agents, request, episodes_rng)
    add_intrinsic_rewards(agents, episodes, rewards_rng)
    estimate_advantages(agents, episodes, settings.gamma, settings.option("algorithm", "gae_lambda"))
    return episodes


class Trainer:
    """Owns all of a run's state. `source` stands in for `collect`, as RLlib's callback does, and a `pool` helps."""

    def __init__(self, agents: Agents, source: Source | None = None, pool: Pool | None = None) -> None:
        self.agents, self.settings = agents, agents.settings
        make_repeatable(agents.device)
        self.source = source or partial(collect, agents)
        kind = PARALLELISMS[self.settings.parallelism] if pool else LocalUpdate
        self.parallelism = kind(algorithm_of(agents), self.source, pool)
        self.discriminator_trainer = DiscriminatorTrainer(agents)
        self.resets = Resets(agents, self._optimizers())
        self.curriculum = Curriculum(len(agents.split.train_tasks), self.settings.curriculum_floor)
        self.episodes = self.updates = 0
        self.seconds = 0.0
        self.latest_returns = np.zeros(0)  # Those of the last batch's episodes.

    @classmethod
    def build(cls, settings: Settings) -> Self:
        """A trainer of fresh agents that needs no Ray."""
        configure_process(settings.threads)
        require_device(settings.device)
        check_game(settings)
        trainer = cls(Agents.build(with_sources(settings)).moved_to(settings.device))
        load_borrowed_weights(trainer.agents)
        warn_of(settings)
        warn_if_random(trainer.agents)
        return trainer

    @property
    def algorithm(self) -> BaseAlgorithm:
        """What updates the agents. Assign an instance to replace it in this process."""
        return self.parallelism.algorithm

    @algorithm.setter
    def algorithm(self, algorithm: BaseAlgorithm) -> None:
        if isinstance(self.parallelism, SharedGradients):
            raise UsageError("Workers compute gradients by the settings' algorithm. Give yours as `algorithm`.")
        self.parallelism.algorithm = algorithm
        self.resets.optimizers = self._optimizers()

    @property
    def episodes(self) -> int:
        """How many have been trained on."""
        return self.agents.episodes_trained

    @episodes.setter
    def episodes(self, count: int) -> None:
        self.agents.episodes_trained = count

    def train(self) -> Self:
        """Update until the budget of episodes is spent."""
        while self.episodes < self.settings.episodes:
            self.step()
        return self

    def step(self) -> Metrics:
        """One update. Past the budget, as when it is called by hand, batches are whole again."""
        started, settings, split = time.perf_counter(), self.settings, self.agents.split
        self.resets.before_update(self.updates, self.episodes)
        weights, shares, curriculum = split.task_weights(), {}, copy(self.curriculum)
        try:
            if settings.curriculum and len(split.train_tasks) > 1:
                self._follow_progress()
                weights = split.task_weights(self.curriculum.shares())
                shares = {
                    f"share/{task}": float(weights[split.weights_of_task(task) > 0].sum()) for task in split.train_tasks
                }
            metrics = self._update(weights, settings.episodes)
        except TrainingError:
            self.curriculum = curriculum  # Or a resumed run would take the same measurement twice.
            raise
        self.seconds += time.perf_counter() - started
        return metrics | shares

    def state_dict(self) -> State:
        """A copy of everything that the rest of the run depends on."""
        buffer, curriculum = self.discriminator_trainer, self.curriculum
        arrays = {
            "counters": np.array([self.episodes, self.updates]),
            "seconds": np.array(self.seconds),
            "buffer.ids": buffer.subjects,
            "buffer.signals": buffer.signals,
            "curriculum.mean": curriculum.mean,
            "curriculum.progress": curriculum.progress,
        }
        state = agents_state(self.agents) | {name: torch.tensor(a) for name, a in arrays.items()}
        state |= self.algorithm.state_dict() | nested("adam.discriminator", buffer.optimizer.state_dict())
        state |= self.parallelism.state_dict() | self.resets.state_dict()
        return {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`."""
        buffer, curriculum = self.discriminator_trainer, self.curriculum
        load_agents_state(self.agents, state)
        self.algorithm.load_state_dict(state)
        buffer.optimizer.load_state_dict(part("adam.discriminator", state))
        self.parallelism.load_state_dict(state)
        self.resets.load_state_dict(state)
        self.episodes, self.updates = state["counters"].tolist()
        self.seconds = state["seconds"].item()
        buffer.subjects, buffer.signals = state["buffer.ids"].numpy(), state["buffer.signals"].numpy()
        curriculum.mean, curriculum.progress = state["curriculum.mean"].numpy(), state["curriculum.progress"].numpy()

    def _optimizers(self) -> list[Optimizer]:
        return [*self.algorithm.optimizers.values(), self.discriminator_trainer.optimizer]

    def _update(self, concept_weights: np.ndarray, budget: int, run: int = _MAIN_RUN) -> Metrics:
        settings = self.settings

        def request_after(episodes: int, updates: int) -> SampleRequest:
            count = min(settings.batch_episodes, budget - episodes) if episodes < budget else settings.batch_episodes
            exploration = settings.epsilon(episodes), settings.annealed(episodes)
            return SampleRequest(count, concept_weights, (run, updates), *exploration, self._pair(run, updates))

        request = request_after(self.episodes, self.updates)
        after, rng = self.episodes + request.episodes, stream(settings.seed, "learning", *request.key)
        self.algorithm.anneal(request.annealed)
        upcoming = None if after == budget else request_after(after, self.updates + 1)
        with self.agents.paired(*request.pair):
            summary = self.parallelism.update(request, upcoming, rng)
        metrics, self.latest_returns = summary.metrics, summary.task_returns
        if self.discriminator_trainer.in_use:
            self.discriminator_trainer.remember(self.agents.subjects(summary), summary.messages, summary.questions)
            if self.updates % self.discriminator_trainer.period == 0:
                metrics["discriminator_loss"] = self.discriminator_trainer.update(rng)
        self.episodes, self.updates = after, self.updates + 1
        return metrics

    def _pair(self, *key: int) -> tuple[int, int]:
        settings = self.settings
        if not settings.in_population:
            return 0, 0
        pair = int(stream(settings.seed, "pair", *key).integers(settings.speakers * settings.listeners))
        return divmod(pair, settings.listeners)

    def _follow_progress(self) -> None:
        if self.updates == 0:
            self._start_curriculum()
        elif self.updates % self.settings.curriculum_period == 0:
            self.curriculum.observe(np.array([self._task_success(task) for task in self.agents.split.train_tasks]))

    def _start_curriculum(self) -> None:
        """Each task's first learning progress is the gain of a short run on it alone, which is then discarded."""
        split, untrained = self.agents.split, self.state_dict()
        before, after = [], []
        for run, task in enumerate(split.train_tasks, start=_MAIN_RUN + 1):
            before.append(self._task_success(task))
            try:
                while self.episodes < self.settings.curriculum_warmup:
                    self._update(split.weights_of_task(task), self.settings.curriculum_warmup, run)
                after.append(self._task_success(task))
            finally:
                self.load_state_dict(untrained)
        self.curriculum.mean, self.curriculum.progress = np.array(before), abs(np.array(after) - before)

    def _task_success(self, task: str) -> float:
        """Greedy success on scenes of training concepts that stay the same all run, and are never trained on."""
        split = self.agents.split
        rng = stream(self.settings.seed, f"curriculum {task}")
        return success(self.agents, split.weights_of_task(task), _CURRICULUM_SCENES, rng)
