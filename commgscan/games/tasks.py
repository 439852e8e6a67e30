"""An episode on a concept that a person has named."""

import numpy as np

from commgscan.errors import UsageError
from commgscan.games.referee import Referee

_MOST_TRIES = 5000


def start_on(referee: Referee, concept: np.ndarray, rng: np.random.Generator, subset: str) -> None:
    """Start a batch of one. A game that draws its own tasks is reset until it draws this one."""
    for _ in range(_MOST_TRIES):
        if np.array_equal(referee.reset(concept[None], rng, subset)[0], concept):
            return
    raise UsageError(f"The game did not draw {referee.space.text(concept)!r} in {_MOST_TRIES:,} episodes.")
