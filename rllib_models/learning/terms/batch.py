"""What a term is called with."""

from typing import Any

import numpy as np

from rllib_models.learning.episodes import Episodes
from rllib_models.networks.agents import Agents

_FIELDS = {
    "concepts": lambda batch: batch.agents.words(batch.episodes.concept_ids).numpy(force=True),
    "messages": lambda batch: batch.episodes.speaker.actions,
    "logits": lambda batch: batch.episodes.listener.outputs,
    "actions": lambda batch: batch.episodes.listener.actions,
}


class Batch:
    """Finished episodes, with the fields of `Trajectories`. Each is a copy, made when it is first read."""

    def __init__(self, agents: Agents, episodes: Episodes, rng: Any = None) -> None:
        self.agents, self.settings, self.episodes, self.rng = agents, agents.settings, episodes, rng

    def __getattr__(self, name: str) -> Any:
        array = _FIELDS[name](self) if name in _FIELDS else getattr(self.episodes, name)
        return vars(self).setdefault(name, np.array(array))
