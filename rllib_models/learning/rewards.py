"""The intrinsic rewards and the returns, as pure functions."""

import math

import numpy as np
from torch import Tensor

from commgscan.compiled import compiled


def influence(sent_logits: Tensor, pseudo_logits: Tensor) -> Tensor:
    """Equation 2, KL(π(·|sent) ‖ mean of π(·|pseudo)): [row, action], [row, k, action] → [row]."""
    # Short axes go first, where torch reduces fastest.
    sent = sent_logits.T.log_softmax(0)
    marginal = pseudo_logits.permute(2, 1, 0).log_softmax(0).logsumexp(1) - math.log(pseudo_logits.shape[1])
    return (sent.exp() * (sent - marginal)).sum(0).clamp(min=0)


@compiled
def discounted_sums(values: np.ndarray, last: np.ndarray, discount: float) -> np.ndarray:
    """Each row's value plus the discounted ones after it, up to the row that `last` marks as its episode's end."""
    sums = np.empty(len(values), np.float32)
    following = 0.0
    for row in range(len(values) - 1, -1, -1):
        following = values[row] + (0.0 if last[row] else discount * following)
        sums[row] = following
    return sums


def advantages(rewards: np.ndarray, values: np.ndarray, last: np.ndarray, gamma: float, decay: float) -> np.ndarray:
    """Generalised advantage estimates. Running out of steps is a failure, so nothing is bootstrapped at an end."""
    next_values = np.append(values[1:], np.float32(0)) * ~last
    return discounted_sums(rewards + np.float32(gamma) * next_values - values, last, gamma * decay)
