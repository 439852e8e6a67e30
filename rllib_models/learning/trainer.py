"""One update: curriculum → episodes with their rewards → the agents learn → the discriminator learns."""

import time
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import torch

from rllib_models.config.settings import Settings
from rllib_models.learning import columns
from rllib_models.learning.algorithms import algorithm_of
from rllib_models.learning.curriculum import Curriculum
from rllib_models.learning.discriminator_trainer import DiscriminatorTrainer
from rllib_models.learning.episodes import Episodes
from rllib_models.learning.sampling import SampleRequest, sample_episodes, success
from rllib_models.learning.shaping import add_intrinsic_rewards, estimate_advantages
from rllib_models.networks.agents import Agents
from rllib_models.runtime.process import tune_process
from rllib_models.runtime.streams import stream
from rllib_models.storage.frozen import load_frozen_speaker
from rllib_models.storage.state import State, load_optimizer_state, nested, optimizer_state, part

Metrics = dict[str, float]

_CURRICULUM_SCENES = 128
_MAIN_RUN = 0  # The first counter of a batch's streams. The curriculum's single-task runs count from 1.


def collect(agents: Agents, request: SampleRequest) -> Episodes:
    """Training episodes with their rewards, returns and advantages, played in this process."""
    settings = agents.settings
    episodes_rng, rewards_rng = request.streams(settings.seed)
    episodes = sample_episodes(agents, request, episodes_rng)
    add_intrinsic_rewards(agents, episodes, rewards_rng)
    estimate_advantages(agents, episodes, settings.gamma, settings.gae_lambda)
    return episodes


def episode_metrics(episodes: Episodes, settings: Settings) -> Metrics:
    """Means over a batch of episodes."""
    sums = {
        "sampled_success": episodes.solved.sum(),
        "episode_steps": len(episodes.last) - len(episodes) * bool(settings.sub_policies),
        columns.COVERAGE: episodes.coverage_reward.sum(),
        columns.INFLUENCE: episodes.influence_reward.sum(),
    } | ({columns.PLUGIN: episodes.plugin_reward.sum()} if settings.reward else {})
    return {name: float(total) / len(episodes) for name, total in sums.items()}


class Trainer:
    """Owns all of a run's state. `source` stands in for `collect`, as RLlib's workers and callback do."""

    def __init__(self, agents: Agents, source: Callable[[SampleRequest], Episodes] | None = None) -> None:
        self.agents, self.settings = agents, agents.settings
        self.source = source or partial(collect, agents)
        self.algorithm = algorithm_of(agents)
        self.discriminator_trainer = DiscriminatorTrainer(agents)
        self.curriculum = Curriculum(len(agents.split.train_tasks), self.settings.curriculum_floor)
        self.episodes = self.updates = 0
        self.seconds = 0.0

    @classmethod
    def build(cls, settings: Settings) -> Self:
        """A trainer of fresh agents that needs no Ray."""
        tune_process(settings.threads)
        trainer = cls(Agents.build(settings))
        load_frozen_speaker(trainer.agents)
        return trainer

    def train(self) -> Self:
        """Update until the budget of episodes is spent."""
        while self.episodes < self.settings.episodes:
            self.step()
        return self

    def step(self) -> Metrics:
        """One update. Past the budget, as when it is called by hand, batches are whole again."""
        started, settings, split = time.perf_counter(), self.settings, self.agents.split
        weights, shares = split.train, {}
        if settings.curriculum and len(split.train_tasks) > 1:
            self._follow_progress()
            weights = split.task_weights(self.curriculum.shares())
            shares = {f"share/{task}": float(weights[split.tasks == task].sum()) for task in split.train_tasks}
        left = settings.episodes - self.episodes
        metrics = self._update(min(settings.batch_episodes, left) if left > 0 else settings.batch_episodes, weights)
        self.seconds += time.perf_counter() - started
        return metrics | shares

    def state_dict(self) -> State:
        """A copy of everything that the rest of the run depends on."""
        buffer, curriculum = self.discriminator_trainer, self.curriculum
        arrays = {
            "counters": np.array([self.episodes, self.updates]),
            "seconds": np.array(self.seconds),
            "buffer.ids": buffer.ids,
            "buffer.signals": buffer.signals,
            "curriculum.mean": curriculum.mean,
            "curriculum.progress": curriculum.progress,
        }
        state = nested("agents", self.agents.state_dict()) | {name: torch.tensor(a) for name, a in arrays.items()}
        state |= self.algorithm.state_dict() | nested("adam.discriminator", optimizer_state(buffer.optimizer))
        return {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`."""
        buffer, curriculum = self.discriminator_trainer, self.curriculum
        self.agents.load_state_dict(part("agents", state))
        self.algorithm.load_state_dict(state)
        load_optimizer_state(buffer.optimizer, part("adam.discriminator", state))
        self.episodes, self.updates = state["counters"].tolist()
        self.seconds = state["seconds"].item()
        buffer.ids, buffer.signals = state["buffer.ids"].numpy(), state["buffer.signals"].numpy()
        curriculum.mean, curriculum.progress = state["curriculum.mean"].numpy(), state["curriculum.progress"].numpy()

    def _update(self, count: int, concept_weights: np.ndarray, run: int = _MAIN_RUN) -> Metrics:
        settings, key = self.settings, (run, self.updates)
        episodes = self.source(SampleRequest(count, concept_weights, key, settings.epsilon(self.episodes)))
        metrics, rng = episode_metrics(episodes, settings), stream(settings.seed, "learning", *key)
        self.algorithm.anneal(settings.annealed(self.episodes))
        self.algorithm.update(episodes, self.updates, rng)
        if settings.lambda1:
            self.discriminator_trainer.remember(episodes.concept_ids, episodes.speaker.actions)
            if self.updates % settings.discriminator_period == 0:
                metrics["discriminator_loss"] = self.discriminator_trainer.update(rng)
        self.episodes += count
        self.updates += 1
        return metrics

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
                while (left := self.settings.curriculum_warmup - self.episodes) > 0:
                    self._update(min(left, self.settings.batch_episodes), split.train & (split.tasks == task), run)
                after.append(self._task_success(task))
            finally:
                self.load_state_dict(untrained)
        self.curriculum.mean, self.curriculum.progress = np.array(before), abs(np.array(after) - before)

    def _task_success(self, task: str) -> float:
        """Greedy success on scenes of training concepts that stay the same all run, and are never trained on."""
        split = self.agents.split
        rng = stream(self.settings.seed, f"curriculum {task}")
        return success(self.agents, split.train & (split.tasks == task), _CURRICULUM_SCENES, rng)
