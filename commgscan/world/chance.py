"""Random draws in compiled code."""

import numpy as np

from commgscan.compiled import compiled


@compiled(inline="always")
def below(rng: np.random.Generator, limit: int) -> int:
    """A random integer from 0 to `limit` - 1."""
    # Numba's `rng.integers` allocates an array for each draw.
    return int(rng.random() * limit)
