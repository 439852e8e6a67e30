"""Penalties on groups of weights, which press modules and policies to leave out the inputs that they do not need."""

import torch
from torch import Tensor

from rllib_models.config.components import POSITION_PENALTY, SINGLE_CLAUSES, declare
from rllib_models.learning.terms.batch import Batch
from rllib_models.networks.layers import group_lasso, slot_lasso
from rllib_models.networks.population import playing

_POLICIES = {
    "the single or the hierarchical listener": lambda settings: hasattr(settings.component("listener"), "policies"),
}


@declare(priors=POSITION_PENALTY)
def sparsity(batch: Batch) -> Tensor:
    """A penalty on each input that a module reads."""
    return _grown(group_lasso(batch.agents), batch)


@declare(needs=_POLICIES | SINGLE_CLAUSES, priors=POSITION_PENALTY)
def policy_sparsity(batch: Batch) -> Tensor:
    """A penalty on each slot that one of the listener's policies reads."""
    heads = playing(batch.agents.listener).policies()
    return _grown(slot_lasso(heads, batch.settings.slots, batch.agents.channel.signal_size), batch)


def _grown(lasso: Tensor | float, batch: Batch) -> Tensor:
    # It grows with success, because it would drown the faint gradients of the first rewards.
    return float(batch.episodes.solved.mean()) ** 2 * torch.as_tensor(lasso)
