"""Supervised learning for the listener, in a game that knows its right actions."""

from torch import Tensor, nn

from rllib_models.config.components import always, declare
from rllib_models.learning.terms.batch import LossBatch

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
