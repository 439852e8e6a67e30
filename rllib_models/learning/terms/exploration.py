"""A loss that keeps the listener trying every action."""

from torch import Tensor

from rllib_models.config.components import declare
from rllib_models.learning.terms.batch import LossBatch
from rllib_models.networks import categorical


@declare(
    needs={"a stochastic policy, which a Q-learner lacks": lambda settings: not settings.algorithm_entry.q_learning},
    ranges={"weight": "0.003:0.1:log"},
)
def barrier(batch: LossBatch) -> Tensor:
    """Minus the mean log-probability of the listener's actions, annealed like the entropy bonus.

    That bonus has no gradient on an action that has become very unlikely, as one does if it is fatal in the task that
    is learnt first. This pulls it back, so the tasks that need it are still found.
    """
    is_allowed = batch.logits > categorical.NEVER / 2
    share = batch.settings.annealed(batch.agents.episodes_trained)
    return -share * categorical.log_softmax(batch.logits)[is_allowed].mean()
