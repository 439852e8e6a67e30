"""Shares a batch of episodes among RLlib's rollout workers, and rides out the loss of some."""

import time
import traceback
from dataclasses import replace
from functools import partial
from typing import Any

from ray.rllib.policy.sample_batch import MultiAgentBatch, concat_samples

from rllib_models.config.settings import Settings
from rllib_models.errors import NoWorkersError, WorkerError
from rllib_models.learning.sampling import SampleRequest
from rllib_models.runtime.streams import torch_stream

_PROBE_SECONDS = 0.05
_SECONDS_BETWEEN_PROBES = 1.0


def sample_on(worker: Any, settings: Settings, request: SampleRequest) -> MultiAgentBatch:
    """Exactly the episodes requested, from one worker, with the callback's rewards."""
    rng, worker.callbacks.rng = request.streams(settings.seed)
    if settings.sampler == "batched":
        worker.input_reader.take(request, rng)
        return worker.sample()
    for env in worker.foreach_env(lambda env: env):
        env.rng, env.game.concept_weights = rng, request.concept_weights
    with torch_stream(settings.seed, "actions", *request.key):
        # In complete_episodes mode each call gives one episode.
        episodes = [worker.input_reader.next() for _ in range(request.episodes)]
    worker.get_metrics()  # Nothing else empties the sampler's queue of them.
    return concat_samples(episodes)


def _sample_remotely(
    worker: Any, settings: Settings, shard: int, request: SampleRequest, weights: dict
) -> tuple[int, Any]:
    # An exception that escaped would make RLlib restart the worker for ever, so it travels back as text.
    try:
        worker.set_weights(weights)
        return shard, sample_on(worker, settings, request)
    except Exception:
        return shard, traceback.format_exc()


class Workers:
    """A shard's episodes depend on its request alone, so it does not matter which worker ends up playing it."""

    def __init__(self, group: Any, settings: Settings) -> None:
        self.group, self.settings = group, settings
        self._probed_at = 0.0

    def sample(self, request: SampleRequest) -> MultiAgentBatch:
        """The episodes of a request, in the same sequence whichever workers played them."""
        count = min(self.settings.workers, request.episodes)
        if not count:
            return sample_on(self.group.local_env_runner, self.settings, request)
        # The weights travel with each request: Ray can restart a worker unnoticed, with its initial ones.
        weights = self.group.local_env_runner.get_weights()
        jobs = [
            partial(
                _sample_remotely,
                settings=self.settings,
                shard=shard,
                request=_shard(request, shard, count),
                weights=weights,
            )
            for shard in range(count)
        ]
        batches: dict[int, MultiAgentBatch] = {}
        deadline = time.monotonic() + self.settings.worker_patience
        while len(batches) < count:
            if finished := self._run([job for shard, job in enumerate(jobs) if shard not in batches]):
                batches |= finished
                deadline = time.monotonic() + self.settings.worker_patience
            elif time.monotonic() > deadline:
                raise NoWorkersError(f"No rollout worker answered for {self.settings.worker_patience:g} seconds.")
            else:
                time.sleep(_PROBE_SECONDS)
        return concat_samples([batches[shard] for shard in range(count)])

    def _run(self, jobs: list) -> dict[int, MultiAgentBatch]:
        """Give each healthy worker one job, and return the batches that come back."""
        if time.monotonic() > self._probed_at + _SECONDS_BETWEEN_PROBES:
            self.group.probe_unhealthy_env_runners(timeout_seconds=_PROBE_SECONDS)
            self._probed_at = time.monotonic()
        ids = self.group.healthy_worker_ids()[: len(jobs)]
        if not ids:
            return {}
        results = self.group.foreach_env_runner(
            jobs[: len(ids)],
            remote_worker_ids=ids,
            local_env_runner=False,
            timeout_seconds=self.settings.worker_patience,
        )
        for _, result in results:
            if isinstance(result, str):
                raise WorkerError(f"A rollout worker raised an exception:\n{result}")
        return dict(results)


def _shard(request: SampleRequest, shard: int, count: int) -> SampleRequest:
    return replace(request, episodes=len(range(shard, request.episodes, count)), key=(*request.key, shard))
