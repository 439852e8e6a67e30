"""The `Trainer` as an RLlib `Algorithm`, with its episodes from RLlib's workers and the callback."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import ray
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.evaluation.metrics import summarize_episodes
from ray.tune import Trainable

from commgscan.env import LISTENER
from commgscan.errors import UsageError
from rllib_models.analysis.logbook import Logbook, Record
from rllib_models.config.settings import Settings
from rllib_models.learning.trainer import Trainer
from rllib_models.rllib.methods import adapt
from rllib_models.rllib.old_stack.batched_sampler import make_batched_sampler
from rllib_models.rllib.old_stack.models import agents_of
from rllib_models.rllib.old_stack.policies import ActingPolicy
from rllib_models.rllib.old_stack.workers import Workers, episodes_on, take_episode_metrics
from rllib_models.rllib.options import OF_STOCK_SAMPLER, OWN, refuse_replaced
from rllib_models.rllib.results import custom_metrics, env_runner_results
from rllib_models.rllib.sampler_choice import EPISODE_HOOKS, has_turn_env, own_hooks
from rllib_models.rllib.settings import check_options, own_settings, require_options
from rllib_models.rllib.sources import DEFAULTS_OF, load_borrowed_or_wait, pin_sources
from rllib_models.rllib.turn_env import TurnEnv
from rllib_models.storage import migrations
from rllib_models.storage.state import State

# Unset, so that to give one is noticed even at RLlib's default.
_UNSET = ("lr", "gamma", "minibatch_size", "num_epochs", "grad_clip")
_STEP_COUNTERS = [f"num_{unit}_steps_{use}" for unit in ("env", "agent") for use in ("sampled", "trained")]


class CommConfig(AlgorithmConfig):
    """The config of `CommAlgorithm`. `rllib_config` makes one that is ready to build."""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or CommAlgorithm)
        self.enable_rl_module_and_learner = self.enable_env_runner_and_connector_v2 = False
        self.exploration_config = {"type": "StochasticSampling"}
        self.rollout_fragment_length = 1
        self.log_sys_usage = False
        self.frozen_weights: State | None = None  # For a process that cannot read them from their folder.
        for name in _UNSET:
            setattr(self, name, None)

    def validate(self) -> None:
        """Check the settings, and set the options of RLlib's that follow from them."""
        pin_sources(self)
        settings = own_settings(self)
        following: dict[str, Any] = {"input_": make_batched_sampler, "num_env_runners": settings.workers}
        if settings.sampler == "stock":
            following |= {"input_": "sampler", "num_envs_per_env_runner": settings.stock_envs}
        if settings.worker_resource:
            marked = self.custom_resources_per_env_runner | {settings.worker_resource: 0.001}
            following["custom_resources_per_env_runner"] = marked
        if settings.device == "cuda":
            following["num_gpus"] = self.num_gpus or 1
        if not self.in_evaluation:
            self._check_options(settings, following)
        for option, value in following.items():
            if self[option] != value:
                setattr(self, option, value)
        super().validate()

    def _check_options(self, settings: Settings, following: dict[str, Any]) -> None:
        stock = settings.sampler == "stock"
        agreed = [name for name, value in following.items() if self[name] == value]
        route = OWN.also(" ".join(["frozen_weights", *agreed]))
        check_options(self, route.also(OF_STOCK_SAMPLER) if stock else route, CommConfig())
        if migrations.is_earlier(self.get(DEFAULTS_OF)) and has_turn_env(self):
            return
        require_options(self, {"batch_mode": "complete_episodes", "normalize_actions": False}, OWN.name)
        refuse_replaced(self, TurnEnv)
        if not stock and self.env is not TurnEnv:
            raise UsageError("The batched sampler steps no env. For your own, give rllib_config sampler='stock'.")
        for hook in () if stock else own_hooks(self.callbacks_class, EPISODE_HOOKS):
            raise UsageError(f"The batched sampler never calls {hook}. Give rllib_config sampler='stock'.")
        for hook in own_hooks(self.callbacks_class, ("on_learn_on_batch",)):
            raise UsageError(f"{OWN.name} never calls {hook}. Use on_sample_end, or a loss term.")


class CommAlgorithm(Algorithm):
    """An iteration is one update of the `Trainer`, unless the config's `reporting` asks for longer ones."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if not ray.is_initialized():
            # RLlib would start a Ray that listens on every interface and calls cloud metadata addresses.
            raise RuntimeError("Ray is not running. Build algorithms inside rllib_models.ray_session().")
        super().__init__(*args, **kwargs)

    @classmethod
    def get_default_config(cls) -> CommConfig:
        """A config with no env or policies yet."""
        return CommConfig(cls)

    @classmethod
    def get_default_policy_class(cls, config: Any) -> type:
        """The policies only act."""
        return ActingPolicy

    @classmethod
    def _should_create_evaluation_env_runners(cls, eval_config: Any) -> bool:
        return False  # Evaluation needs none.

    def setup(self, config: Any) -> None:
        """Build the workers, and a `Trainer` around the local one's models."""
        super().setup(config)
        self.agents = agents_of(self.env_runner.policy_map)
        self.settings = self.agents.settings
        pool = Workers(self.env_runner_group, self.settings.worker_patience) if self.settings.workers else None
        self.trainer = Trainer(self.agents, partial(episodes_on, self.env_runner, self.agents), pool)
        self.logbook = self.get_policy(LISTENER).logbook = Logbook(self.trainer)
        load_borrowed_or_wait(self.agents, config.frozen_weights)
        self._config_as_dict = self.config.to_dict()
        adapt(self, self.trainer)
        self._is_watched = True  # Whether anything reads each iteration's result.
        self._hooks = own_hooks(self.config.callbacks_class, EPISODE_HOOKS)

    @property
    def episodes(self) -> int:
        """How many have been trained on."""
        return self.trainer.episodes

    def step(self) -> dict[str, Any]:
        """RLlib's own would add a round trip to every worker, for statistics that the batch already has."""
        config, started, total, returns = self.config, time.monotonic(), Counter[str](), []
        least_steps = max(config.min_sample_timesteps_per_iteration, config.min_train_timesteps_per_iteration)
        while True:
            before, metrics = self.episodes, self.training_step()
            count = self.episodes - before
            turns = metrics["episode_steps"] + self.agents.turns_of_talk + bool(self.settings.sub_policies)
            total.update(
                episodes=count, solved=round(count * metrics.get("sampled_success", 0)), steps=round(count * turns)
            )
            returns.append(self.trainer.latest_returns)
            done = self.episodes >= self.settings.episodes
            long_enough = time.monotonic() - started >= (config.min_time_s_per_iteration or 0)
            if done or (long_enough and total["steps"] >= least_steps):
                break
        # One agent acts at each step, and every step is trained on.
        for name in _STEP_COUNTERS:
            self._counters[name] += total["steps"]
        if self._is_watched:
            self.logbook.renew()
        custom = custom_metrics(self.logbook)
        custom |= {"success": total["solved"] / total["episodes"]} if self.settings.has_success else {}
        runners = env_runner_results(np.concatenate(returns), total["steps"], len(self.settings.agents))
        if self._hooks and self.settings.sampler == "stock":
            played = [each for own in self.env_runner_group.foreach_env_runner(take_episode_metrics) for each in own]
            own = summarize_episodes(played, keep_custom_metrics=config.keep_per_episode_custom_metrics)[
                "custom_metrics"
            ]
            runners["custom_metrics"], custom = own, own | custom
        due = config.evaluation_interval and (self.iteration + 1) % config.evaluation_interval == 0
        return {
            **({"evaluation": self.evaluate()} if due else {}),
            "env_runners": runners,
            "sampler": self.settings.sampler,
            "custom_metrics": custom,
            "info": {"learner": {}, **self._counters},
            **self._counters,
            **dict.fromkeys(("num_env_steps_sampled_lifetime", "timesteps_total"), self._counters[_STEP_COUNTERS[0]]),
            "episodes_total": self.episodes,
            "num_healthy_workers": self.env_runner_group.num_healthy_remote_workers(),
            "done": done,
        }

    def training_step(self) -> dict[str, float]:
        """One update, and its metrics."""
        before = self.episodes
        metrics = self.trainer.step()
        self.logbook.add(metrics, self.episodes - before)
        return metrics

    def train_unwatched(self) -> None:
        """`train` for a caller that reads no result, so the agents are scored only when a line of the log is due."""
        self._is_watched = False
        try:
            self.train()
        finally:
            self._is_watched = True

    def iterations(self) -> Iterator[Record | None]:
        """Train to the budget. Each iteration yields its line of the metrics file, or None if none is due."""
        while self.episodes < self.settings.episodes:
            logged = len(self.logbook.records)
            self.train_unwatched()
            yield self.logbook.records[-1] if len(self.logbook.records) > logged else None

    def tensors(self) -> State:
        """A copy of everything that the rest of the run depends on."""
        return self.trainer.state_dict()

    def load_tensors(self, state: State) -> None:
        """The inverse of `tensors`."""
        self.trainer.load_state_dict(state)

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict:
        """RLlib would copy the whole config for each result, which takes a tenth of an update's time."""
        return Trainable.get_auto_filled_metrics(self, *args, **kwargs) | {"config": self._config_as_dict}

    def _setup_logdir(self) -> None:
        # Outside Tune nothing is written there, and RLlib would leave an empty folder in the user's home for every run.
        if self._storage:
            super()._setup_logdir()
        else:
            self._logdir = tempfile.gettempdir()
