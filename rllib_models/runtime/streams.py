"""Random streams. Each follows from the seed, a purpose and counters, so none has state to save."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from zlib import crc32

import numpy as np
import torch

from commgscan.errors import UsageError


def stream(seed: int, purpose: str, *counters: int) -> np.random.Generator:
    """A generator that is independent of every other seed's, purpose's and counter's."""
    if seed < 0:
        raise UsageError(f"A seed must be 0 or more; got {seed}.")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(crc32(purpose.encode()), *counters)))


def integer_seed(seed: int, purpose: str, *counters: int) -> int:
    """A seed for another library's generator."""
    return int(stream(seed, purpose, *counters).integers(2**63))


@contextmanager
def global_streams(seed: int, purpose: str, *counters: int) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python for a block, and put them back afterwards."""
    number, before = integer_seed(seed, purpose, *counters), (np.random.get_state(), random.getstate())
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(number)
        np.random.seed(divmod(number, 2**32))
        random.seed(number + 1)  # Both are Mersenne Twisters, and must not give the same draws.
        try:
            yield
        finally:
            np.random.set_state(before[0])
            random.setstate(before[1])
