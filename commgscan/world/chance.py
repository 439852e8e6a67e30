"""Random draws in compiled code."""

import numpy as np

from commgscan.compiled import compiled


@compiled(inline="always")
def below(rng: np.random.Generator, limit: int) -> int:
    # Numba's `rng.integers` allocates an array for each draw.
    return int(rng.random() * limit)
