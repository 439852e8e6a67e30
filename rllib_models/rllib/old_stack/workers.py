"""RLlib's rollout workers as the training core's `Pool`. It rides out the loss of some."""

import pickle
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError
from ray.rllib.policy.sample_batch import MultiAgentBatch, concat_samples

from rllib_models.config.settings import Settings
from rllib_models.errors import DivergedError, NoWorkersError, TrainingError, WorkerError
from rllib_models.learning.algorithms.base import BaseAlgorithm, algorithm_of
from rllib_models.learning.parallelism import Pending, Task
from rllib_models.learning.rollout import columns
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.sampling import SampleRequest
from rllib_models.learning.shaping import estimate_advantages
from rllib_models.networks.agents import Agents, Weights
from rllib_models.rllib.old_stack.models import agents_of
from rllib_models.runtime.streams import global_streams

_FEW = 2  # For more workers than this, one stored copy of the weights costs less than a copy in each call.
_PROBE_SECONDS = 0.05
_SECONDS_BETWEEN_PROBES = 1.0


def sample_on(worker: Any, settings: Settings, request: SampleRequest) -> MultiAgentBatch:
    """Exactly the episodes requested, from one worker, with the callback's rewards."""
    rng, worker.callbacks.rng = request.streams(settings.seed)
    if settings.sampler == "batched":
        worker.input_reader.take(request, rng)
        # `worker.sample()` does the same, after a copy of the batch that takes a twentieth of an update's time.
        batch = worker.input_reader.next()
    else:
        batch = _stock_sample(worker, settings, request, rng)
    worker.callbacks.on_sample_end(worker=worker, samples=batch)
    worker.output_writer.write(batch)
    return batch


def _stock_sample(worker: Any, settings: Settings, request: SampleRequest, rng: np.random.Generator) -> MultiAgentBatch:
    for env in worker.foreach_env(lambda env: env):
        env.rng, env.game.concept_weights = rng, request.concept_weights
    with global_streams(settings.seed, "actions", *request.key):
        # In complete_episodes mode each call gives one episode.
        episodes = [worker.input_reader.next() for _ in range(request.episodes)]
    worker.callbacks.episode_metrics.extend(worker.get_metrics())  # Nothing else empties the sampler's queue of them.
    # RLlib leaves the models in eval mode, where cuDNN's LSTM has no backward pass.
    agents = agents_of(worker.policy_map)
    agents.train(not agents.has_user_code)
    return concat_samples(episodes)


def take_episode_metrics(worker: Any) -> list:
    """Those of the stock sampler's episodes since the last call."""
    taken = list(worker.callbacks.episode_metrics)
    worker.callbacks.episode_metrics.clear()
    return taken


def episodes_on(worker: Any, agents: Agents, request: SampleRequest) -> Episodes:
    """`sample_on`, as the training core reads it."""
    settings = agents.settings
    episodes = columns.from_columns(sample_on(worker, settings, request).policy_batches, agents)
    if not len(episodes.listener.advantages):  # A subclass of the callback has left the task reward as it is.
        episodes.speaker.rewards, episodes.asker.rewards = np.zeros((2, len(episodes)), np.float32)
        estimate_advantages(agents, episodes, settings.gamma, settings.option("algorithm", "gae_lambda"))
    return episodes


class Workers:
    """A task's result depends on its request and weights alone, so it does not matter which worker ends up with it."""

    def __init__(self, group: Any, patience: float) -> None:
        self.group, self.patience = group, patience
        # RLlib's own asynchronous calls cannot wait for one named request.
        self._actors = group._worker_manager.actors()
        self._probed_at = 0.0

    def start(self, task: Task, requests: Sequence[SampleRequest], weights: Weights) -> Pending:
        """Hand the requests round the healthy workers. Calling the result waits for them all."""
        # The weights travel with each request: Ray can restart a worker unnoticed, with its initial ones.
        packed = _packed(weights)
        jobs = [(task, shard, request, packed) for shard, request in enumerate(requests)]
        ids, shared = self._healthy(), ray.put(packed) if len(jobs) > _FEW else packed
        sent = [self._actors[ids[job[1] % len(ids)]].apply.remote(_work, *job[:-1], shared) for job in jobs if ids]
        return partial(self._finish, jobs, sent)

    def _finish(self, jobs: list[tuple], sent: list) -> list[Any]:
        deadline = time.monotonic() + self.patience
        results: dict[int, bytes] = {}
        for each in sent:
            with suppress(RayError):
                results.update([ray.get(each, timeout=max(deadline - time.monotonic(), _PROBE_SECONDS))])
                deadline = time.monotonic() + self.patience
        while len(results) < len(jobs):
            if time.monotonic() > deadline:
                raise NoWorkersError(f"No rollout worker answered for {self.patience:g} seconds.")
            if redone := self._redo([job for shard, job in enumerate(jobs) if shard not in results]):
                results.update(redone)
                deadline = time.monotonic() + self.patience
            else:
                time.sleep(_PROBE_SECONDS)
        found = [pickle.loads(results[shard]) for shard in range(len(jobs))]
        for each in found:
            if isinstance(each, TrainingError):
                raise each
        return found

    def _redo(self, jobs: list[tuple]) -> list[tuple[int, bytes]]:
        """One job for each healthy worker, through RLlib, which notes those that fail."""
        ids = self._healthy()[: len(jobs)]
        calls = [lambda worker, job=job: _work(worker, *job) for job in jobs[: len(ids)]]
        options = {"remote_worker_ids": ids, "local_env_runner": False, "timeout_seconds": self.patience}
        return self.group.foreach_env_runner(calls, **options) if ids else []

    def _healthy(self) -> list[int]:
        if time.monotonic() > self._probed_at + _SECONDS_BETWEEN_PROBES:
            self.group.probe_unhealthy_env_runners(timeout_seconds=_PROBE_SECONDS)
            self._probed_at = time.monotonic()
        return self.group.healthy_worker_ids()


def _work(worker: Any, task: Task, shard: int, request: SampleRequest, weights: bytes) -> tuple[int, bytes]:
    # An exception that escaped would make RLlib restart the worker for ever, so it travels back as a result.
    try:
        algorithm = _algorithm_on(worker)
        algorithm.agents.load_weights(pickle.loads(weights))
        return shard, _packed(task(algorithm, partial(episodes_on, worker, algorithm.agents), request))
    except DivergedError as error:
        return shard, _packed(error)
    except Exception:
        return shard, _packed(WorkerError(f"A rollout worker raised an exception:\n{traceback.format_exc()}"))


@cache
def _algorithm_on(worker: Any) -> BaseAlgorithm:
    return algorithm_of(agents_of(worker.policy_map))


def _packed(value: Any) -> bytes:
    # Ray would keep each of the many small arrays apart, and hand them over read-only.
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
