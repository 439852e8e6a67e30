"""A user's own metrics, on greedy episodes."""

import math
from numbers import Real

import numpy as np
import torch

from commgscan.errors import UsageError
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.terms.batch import Batch
from rllib_models.networks.agents import Agents


@torch.no_grad()
def own_metrics(agents: Agents, played: Episodes, rng: np.random.Generator) -> dict[str, float | None]:
    """Each under its own name. One that is not finite is None."""
    found: dict[str, float | None] = {}
    for name, (term, function) in agents.metrics.items():
        with agents.mode(rng):
            value = function(Batch(agents, played, rng))
        if isinstance(value, np.generic | np.ndarray | torch.Tensor) and math.prod(value.shape) == 1:
            value = value.item()
        if not (value is None or isinstance(value, Real)):
            raise UsageError(f"The metric {term.use} must return one number; got {type(value).__name__}.")
        found[name] = float(value) if value is not None and math.isfinite(value) else None
    return found
