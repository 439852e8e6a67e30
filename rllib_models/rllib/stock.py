"""What the callback does between the iterations of a stock PPO, in the learner's process."""

import math
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from ray.rllib.algorithms.ppo import PPOConfig

from commgscan.errors import UsageError
from rllib_models.analysis.logbook import Logbook
from rllib_models.config.settings import Settings
from rllib_models.learning.episodes import Episodes
from rllib_models.learning.trainer import Metrics, Trainer, episode_metrics
from rllib_models.rllib.models import ListenerModel, agents_of, policy_with
from rllib_models.rllib.results import custom_metrics
from rllib_models.rllib.turn_env import TurnEnv
from rllib_models.runtime.streams import stream
from rllib_models.storage.frozen import load_frozen_speaker


class Played(NamedTuple):
    """What the learner needs to know of an episode that a worker played."""

    concept_ids: np.ndarray
    messages: np.ndarray
    metrics: Metrics


def summarised(episodes: Episodes, settings: Settings) -> Played:
    """An episode without its steps."""
    return Played(episodes.concept_ids, episodes.speaker.actions, episode_metrics(episodes, settings))


def require_ppo(config: Any) -> None:
    """Refuse an algorithm whose loss would never see the callback's advantages."""
    if not isinstance(config, PPOConfig):
        raise UsageError(
            f"IntrinsicRewards works with PPOConfig and with the project's own algorithm, not {type(config).__name__}."
        )


class StockTraining:
    """PPO updates the agents. This keeps the rest of a `Trainer` going: the discriminator, the counters, the log."""

    def __init__(self, algorithm: Any) -> None:
        config = algorithm.config
        require_ppo(config)
        if config.enable_rl_module_and_learner or config.enable_env_runner_and_connector_v2:
            raise UsageError("IntrinsicRewards needs RLlib's old API stack. Pass the config through rllib_config.")
        policies = algorithm.env_runner.policy_map
        agents = agents_of(policies)
        _check(config, *(model.settings for model in agents.models.values()))
        load_frozen_speaker(agents)
        listener = policy_with(policies, ListenerModel)
        self.logbook = listener.logbook = Logbook(Trainer(agents))
        if not agents.settings.speaker_learns:
            algorithm.env_runner.set_is_policy_to_train(
                [name for name in config.policies if policies[name] is listener]
            )
        self.prepare_workers(algorithm)

    def prepare_workers(self, algorithm: Any) -> None:
        """Send the discriminator with the weights, and random streams that no other worker or iteration has."""
        trainer, group = self.logbook.trainer, algorithm.env_runner_group
        group.sync_weights()
        group.foreach_env_runner(partial(_seed_worker, seed=trainer.settings.seed, iteration=trainer.updates))

    def finish_iteration(self, algorithm: Any, result: dict) -> None:
        """Train the discriminator on the iteration's episodes, and add their metrics to its result."""
        trainer, config = self.logbook.trainer, algorithm.config
        played = [each for own in algorithm.env_runner_group.foreach_env_runner(_take_played) for each in own]
        if not played:
            return
        ids, messages, each = zip(*played, strict=True)
        metrics = {name: fmean(own[name] for own in each) for name in each[0]}
        concept_ids, settings = np.concatenate(ids), trainer.settings
        if concept_ids.min() < 0 or not trainer.agents.split.train[concept_ids].all():
            raise UsageError("The env trains on concepts that the models' settings withhold. Give both the same.")
        if settings.lambda1:
            trainer.discriminator_trainer.remember(concept_ids, np.concatenate(messages))
            speaker_steps = config.num_epochs * math.ceil(len(played) / config.minibatch_size)
            steps = math.ceil(speaker_steps / settings.discriminator_period)
            rng = stream(settings.seed, "learning", trainer.updates)
            metrics["discriminator_loss"] = fmean(trainer.discriminator_trainer.update(rng) for _ in range(steps))
        trainer.episodes += len(played)
        trainer.updates += 1
        trainer.seconds += result["time_this_iter_s"]
        self.logbook.add(metrics, len(played))
        result["custom_metrics"] |= custom_metrics(self.logbook)
        result["done"] |= trainer.episodes >= settings.episodes
        self.prepare_workers(algorithm)


def _check(config: Any, speaker: Settings, listener: Settings) -> None:
    needs: dict[str, Any] = {"batch_mode": "complete_episodes", "observation_filter": "NoFilter"}
    needs |= {} if listener.symbolic else {"normalize_actions": False}
    for name, needed in needs.items():
        if config[name] != needed:
            raise UsageError(f"IntrinsicRewards needs {name} = {needed!r}, not {config[name]!r}.")
    if listener.modular or listener.policy_sparsity:
        raise UsageError("RLlib's PPO has no sparsity penalty, which modular agents and policy_sparsity need.")
    # These can follow from the listener's own class and spaces.
    for name in Settings.model_fields.keys() - {"listener", "observation", "attention", "episodes", "anneal_episodes"}:
        if getattr(speaker, name) != getattr(listener, name):
            raise UsageError(f"The two models differ in {name}. Give both the same custom_model_config.")


def _take_played(worker: Any) -> list[Played]:
    played = list(worker.callbacks.played)
    worker.callbacks.played.clear()
    return played


def _seed_worker(worker: Any, seed: int, iteration: int) -> None:
    worker.callbacks.rng = stream(seed, "pseudo-messages", iteration, worker.worker_index)
    rng = stream(seed, "episodes", iteration, worker.worker_index)
    for env in worker.foreach_env(lambda env: env):
        if isinstance(env, TurnEnv):
            env.rng = rng
