"""One iteration of training, as an RLlib `Algorithm`. Subclasses say how the agents learn from a batch."""

import math
import tempfile
import time
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.policy.sample_batch import SampleBatch

from commgscan.env import LISTENER, SPEAKER
from rllib_models.adapters.models import agents_of
from rllib_models.adapters.policies import ActingPolicy
from rllib_models.adapters.workers import Workers
from rllib_models.analysis.episodes import success
from rllib_models.errors import DivergedError
from rllib_models.learning import columns
from rllib_models.learning.curriculum import Curriculum
from rllib_models.learning.discriminator_trainer import DiscriminatorTrainer
from rllib_models.learning.sampling import Order
from rllib_models.learning.state import State, load_optimizer_state, nested, optimizer_state, part
from rllib_models.process import tune_process
from rllib_models.settings import Settings
from rllib_models.streams import stream

_CURRICULUM_SCENES = 128
_MAIN_RUN = 0  # The first counter of a batch's streams. The curriculum's single-task runs count from 1.


class CommAlgorithm(Algorithm):
    """curriculum → episodes, with the callback's rewards → update the agents → update the discriminator."""

    @classmethod
    def get_default_config(cls) -> AlgorithmConfig:
        return AlgorithmConfig(algo_class=cls)

    @classmethod
    def get_default_policy_class(cls, config: Any) -> type:
        return ActingPolicy

    def setup(self, config: Any) -> None:
        self.settings: Settings = config.env_config["settings"]
        tune_process(self.settings.threads)
        super().setup(config)
        self.agents = agents_of(self.env_runner.policy_map)
        self.rollout_workers = Workers(self.env_runner_group, self.settings)
        self.discriminator_trainer = DiscriminatorTrainer(self.agents)
        self.curriculum = Curriculum(len(self.agents.split.train_tasks), self.settings.curriculum_floor)
        self.optimizers = {agent: self.get_policy(agent).adam for agent in (SPEAKER, LISTENER)}
        self.episodes = self.updates = 0
        self.seconds = 0.0

    def learn(self, speaker: SampleBatch, listener: SampleBatch, rng: np.random.Generator) -> None:
        """Update both agents from one batch of episodes."""
        raise NotImplementedError

    def step(self) -> dict[str, Any]:
        # RLlib's own step would add a round trip to every worker, for episode statistics that the batch has.
        return {"figures": self.training_step()}

    def training_step(self) -> dict[str, float]:
        started, settings, split = time.perf_counter(), self.settings, self.agents.split
        weights, shares = split.train, {}
        if settings.curriculum and len(split.train_tasks) > 1:
            self._follow_progress()
            weights = split.task_weights(self.curriculum.shares())
            shares = {f"share/{task}": float(weights[split.tasks == task].sum()) for task in split.train_tasks}
        # Past the budget, as when `train()` is called by hand, batches are whole again.
        left = settings.episodes - self.episodes
        figures = self._update(min(settings.batch_episodes, left) if left > 0 else settings.batch_episodes, weights)
        self.seconds += time.perf_counter() - started
        return figures | shares

    def tensors(self) -> State:
        """A copy of everything that the rest of the run depends on."""
        trainer, curriculum = self.discriminator_trainer, self.curriculum
        arrays = {
            "counters": np.array([self.episodes, self.updates]),
            "seconds": np.array(self.seconds),
            "buffer.ids": trainer.ids,
            "buffer.signals": trainer.signals,
            "curriculum.mean": curriculum.mean,
            "curriculum.progress": curriculum.progress,
        }
        state = nested("agents", self.agents.state_dict()) | {name: torch.tensor(a) for name, a in arrays.items()}
        for name, optimizer in self._all_optimizers().items():
            state |= nested(f"adam.{name}", optimizer_state(optimizer))
        return {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}

    def load_tensors(self, state: State) -> None:
        self.agents.load_state_dict(part("agents", state))
        for name, optimizer in self._all_optimizers().items():
            load_optimizer_state(optimizer, part(f"adam.{name}", state))
        self.episodes, self.updates = state["counters"].tolist()
        self.seconds = state["seconds"].item()
        trainer, curriculum = self.discriminator_trainer, self.curriculum
        trainer.ids, trainer.signals = state["buffer.ids"].numpy(), state["buffer.signals"].numpy()
        curriculum.mean, curriculum.progress = state["curriculum.mean"].numpy(), state["curriculum.progress"].numpy()

    def descend(self, loss: torch.Tensor) -> None:
        """One step of both agents' optimisers down a joint loss."""
        self.require_finite(loss.item())
        for optimizer in self.optimizers.values():
            optimizer.zero_grad()
        loss.backward()
        for optimizer in self.optimizers.values():
            optimizer.step()

    def require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise DivergedError(f"The loss became {loss} after {self.episodes:,} episodes. Lower the rates or the λs.")

    def _all_optimizers(self) -> dict[str, torch.optim.Optimizer]:
        return self.optimizers | {"discriminator": self.discriminator_trainer.optimizer}

    def _update(self, episodes: int, concept_weights: np.ndarray, run: int = _MAIN_RUN) -> dict[str, float]:
        settings = self.settings
        order = Order(episodes, concept_weights, (run, self.updates), settings.epsilon(self.episodes))
        batch = self.rollout_workers.sample(order)
        speaker, listener = batch[SPEAKER], batch[LISTENER]
        figures = {
            "sampled_success": float(listener[columns.TASK].sum()) / episodes,
            "episode_steps": listener.count / episodes - (settings.listener == "hierarchical"),
            columns.COVERAGE: float(speaker[columns.COVERAGE].sum()) / episodes,
            columns.INFLUENCE: float(listener[columns.INFLUENCE].sum()) / episodes,
        }
        if settings.reward:
            figures[columns.PLUGIN] = float(listener[columns.PLUGIN].sum()) / episodes
        for agent, rate in ((SPEAKER, settings.speaker_rate), (LISTENER, settings.learning_rate)):
            self.optimizers[agent].param_groups[0]["lr"] = rate * settings.annealed(self.episodes)
        rng = stream(settings.seed, "learning", run, self.updates)
        self.learn(speaker, listener, rng)
        if settings.lambda1:
            signals = self.agents.voice.channel.signals(speaker[columns.ACTIONS])
            self.discriminator_trainer.remember(self.agents.split.ids(speaker[columns.OBS]), signals)
            if self.updates % settings.discriminator_period == 0:
                figures["discriminator_loss"] = self.discriminator_trainer.update(rng)
        self.episodes += episodes
        self.updates += 1
        return figures

    def _follow_progress(self) -> None:
        if self.updates == 0:
            self._start_curriculum()
        elif self.updates % self.settings.curriculum_period == 0:
            self.curriculum.observe(np.array([self._task_success(task) for task in self.agents.split.train_tasks]))

    def _start_curriculum(self) -> None:
        """Each task's first learning progress is the gain of a short run on it alone, which is then discarded."""
        split, untrained = self.agents.split, self.tensors()
        before, after = [], []
        for run, task in enumerate(split.train_tasks, start=_MAIN_RUN + 1):
            before.append(self._task_success(task))
            try:
                while (left := self.settings.curriculum_warmup - self.episodes) > 0:
                    self._update(min(left, self.settings.batch_episodes), split.train & (split.tasks == task), run)
                after.append(self._task_success(task))
            finally:
                self.load_tensors(untrained)
        self.curriculum.mean, self.curriculum.progress = np.array(before), abs(np.array(after) - before)

    def _task_success(self, task: str) -> float:
        """Greedy success on scenes of training concepts that stay the same all run, and are never trained on."""
        split = self.agents.split
        rng = stream(self.settings.seed, f"curriculum {task}")
        return success(self.agents, split.train & (split.tasks == task), _CURRICULUM_SCENES, rng)

    def _setup_logdir(self) -> None:
        # Nothing is written there, and RLlib would leave an empty folder in the user's home for every run.
        self._logdir = tempfile.gettempdir()
