"""Supervised learning for the listener, in a game that knows its right actions."""

import numpy as np
from scipy.special import log_softmax
from torch import Tensor, nn

from rllib_models.config.components import always, declare
from rllib_models.learning.terms.batch import Batch, LossBatch

_NEEDS = {
    "a game with a method solution": lambda settings: settings.game_instance.offers("solution"),
    "a policy, which a Q-learner lacks": lambda settings: not settings.algorithm_entry.q_learning,
}


@declare(
    needs=_NEEDS,
    uses_solutions=True,
    hints={"a listener that is shown the right actions": always},
    ranges={"weight": "0.3:30:log"},
)
def imitation(batch: LossBatch) -> Tensor:
    """The cross-entropy of the listener's policy with the game's solution."""
    return nn.functional.cross_entropy(batch.logits, batch.solutions)


@declare(needs=_NEEDS, uses_solutions=True, hints={"a reward for the listener's belief in the right actions": always})
def confidence(batch: Batch) -> np.ndarray:
    """The logarithm of the chance that the listener gave to the game's solution, at each step."""
    return np.take_along_axis(log_softmax(batch.logits, axis=1), batch.solutions[:, None], axis=1)[:, 0]
