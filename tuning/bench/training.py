"""Training speed on the `walk` preset with both intrinsic rewards. All sides start from the same agents."""

import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import ray
import torch

from rllib_models.rllib.config import build_algorithm
from rllib_models.rllib.old_stack.algorithm import CommAlgorithm
from rllib_models.runs.launcher import ray_session
from rllib_models.storage.borrowed import resolve
from rllib_models.storage.state import State
from tuning.bench.network_only import network_seconds
from tuning.bench.timing import medians, seconds

# Episodes get shorter as the agents learn, so the point at which speed is measured matters.
_WARM_UPDATES, _UPDATES, _ENV_UPDATES = 200, 40, 8
_STOCK_ENVS = (4, 16, 64, 256)
_LARGE_BATCH = 4096
_TENFOLD_GRID = 13  # 169 cells, against 16.


def measure_training(repeats: int) -> dict[str, Any]:
    """Episodes a second, beside the stock sampler, the networks alone and workers, and where the time goes."""
    with ray_session(log=Path(os.devnull)), ExitStack() as stack:
        build = partial(_built, stack)
        batched = build()
        for _ in range(_WARM_UPDATES):
            batched.train_unwatched()
        start, batch = batched.tensors(), batched.settings.batch_episodes
        stock = {
            envs: partial(_update_seconds, build(sampler="stock", stock_envs=envs), start, 1) for envs in _STOCK_ENVS
        }
        tried = medians({str(envs): measure for envs, measure in stock.items()}, min(repeats, 3))
        best = int(min(tried, key=tried.__getitem__))
        replay = network_seconds(batched, _UPDATES)
        times = medians(
            {
                "batched": partial(_update_seconds, batched, start, _UPDATES),
                "scored": partial(_update_seconds, batched, start, _UPDATES, scored=True),
                "networks": lambda: replay() / _UPDATES,
                "stock": stock[best],
                "batch": partial(_update_seconds, build(batch_episodes=10 * batch), start, _UPDATES // 10),
                "cells": partial(_update_seconds, build(grid_size=_TENFOLD_GRID), start, _UPDATES // 4),
            },
            repeats,
        )
        phases = _phases(build(), start, repeats)
        usual, large = (_speedups(start, size, repeats) for size in (batch, _LARGE_BATCH))
        on_an_env = _speedup_on_an_env(repeats)
    return {
        "workers_speedup": max(usual["cpu"].values()),
        "workers_speedup_large_batch": max(large["cpu"].values()),
        "workers_speedup_on_mpe2": on_an_env,
        "speedups": {batch: usual, _LARGE_BATCH: large},
        "episodes_per_s": batch / times["batched"],
        "cost_of_scoring_each_update": times["scored"] / times["batched"],
        "stock_episodes_per_s": batch / times["stock"],
        "stock_envs": best,
        "network_only_episodes_per_s": batch / times["networks"],
        "train_vs_stock_sampler": times["stock"] / times["batched"],
        "train_vs_network_only": times["networks"] / times["batched"],
        "cost_of_10x_batch": times["batch"] / times["batched"],
        "cost_of_10x_cells": times["cells"] / times["batched"],
        "phase_ms": phases,
    }


def _speedups(start: State, batch: int, repeats: int) -> dict[str, dict[int, float]]:
    """Against one core, by device and workers: 1, 2, 4 and so on, as far as each has a core beside the learner's."""
    spare = max(1, int(ray.cluster_resources()["CPU"]) - 1)
    counts = sorted({min(2**power, spare) for power in range(spare.bit_length() + 1)})
    updates = _UPDATES if batch < _LARGE_BATCH else _UPDATES // 4

    def against_one_core(**values: Any) -> float:
        with ExitStack() as stack:
            sides = {"one core": {}, "other": values}
            built = {side: _built(stack, batch_episodes=batch, **own) for side, own in sides.items()}
            times = medians({side: partial(_update_seconds, built[side], start, updates) for side in sides}, repeats)
        return times["one core"] / times["other"]

    tried = {"cpu": counts} | ({"cuda": [0, *counts]} if torch.cuda.is_available() else {})
    return {device: {n: against_one_core(device=device, workers=n) for n in tried[device]} for device in tried}


def _speedup_on_an_env(repeats: int) -> float:
    """Of the learner and one worker against one core, on `speaker-listener`, whose steps take most of the time."""
    with ExitStack() as stack:
        built = {str(workers): _built(stack, preset="speaker-listener", workers=workers) for workers in (0, 1)}
        start = built["0"].tensors()
        times = medians(
            {side: partial(_update_seconds, each, start, _ENV_UPDATES) for side, each in built.items()}, repeats
        )
    return times["0"] / times["1"]


def _built(stack: ExitStack, **values: Any) -> CommAlgorithm:
    algorithm = build_algorithm(resolve(values))
    stack.callback(algorithm.stop)
    algorithm.train_unwatched()
    return algorithm


def _update_seconds(algorithm: CommAlgorithm, start: State, updates: int, scored: bool = False) -> float:
    algorithm.load_tensors(start)
    train = algorithm.train if scored else algorithm.train_unwatched
    return seconds(lambda: [train() for _ in range(updates)]) / updates


def _phases(algorithm: CommAlgorithm, start: State, repeats: int) -> dict[str, float]:
    spent: Counter[str] = Counter()

    def timed(phase: str, work: Callable, *args: Any, **kwargs: Any) -> Any:
        started = time.perf_counter()
        result = work(*args, **kwargs)
        spent[phase] += time.perf_counter() - started  # type: ignore[assignment]
        return result

    worker = algorithm.env_runner
    for phase, owner, name in (
        ("episodes", worker.input_reader, "next"),
        ("intrinsic_rewards", worker.callbacks, "on_postprocess_trajectory"),
        ("agents_update", algorithm.trainer.algorithm, "update"),
        ("discriminator", algorithm.trainer.discriminator_trainer, "update"),
    ):
        setattr(owner, name, partial(timed, phase, getattr(owner, name)))
    total = fmean(_update_seconds(algorithm, start, _UPDATES) for _ in range(repeats))
    spent["episodes"] -= spent["intrinsic_rewards"]  # The sampler calls the callback.
    each = {phase: spent[phase] / (repeats * _UPDATES) for phase in spent}
    return {phase: 1000 * share for phase, share in (each | {"rllib_and_rest": total - sum(each.values())}).items()}
