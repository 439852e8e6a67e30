"""One file and one class for each algorithm. `rllib_models.config.algorithms` has a line for each."""

import pkgutil

from rllib_models.learning.algorithms.base import Algorithm
from rllib_models.networks.agents import Agents


def algorithm_of(agents: Agents) -> Algorithm:
    """A fresh instance of the algorithm that the agents' settings name."""
    return pkgutil.resolve_name(f"{__name__}.{agents.settings.algorithm_entry.path}")(agents)
