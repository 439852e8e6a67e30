"""Timing that a noisy machine treats evenly."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any


def seconds(work: Callable[[], Any]) -> float:
    """The wall-clock time of one call."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(measures: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """The median of each measure. They take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(repeats)]
    return {name: median(timings[name] for timings in rounds) for name in measures}
