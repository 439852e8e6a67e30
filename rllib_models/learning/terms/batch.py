"""What a reward, a loss or a metric is called with."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from commgscan.errors import UsageError
from rllib_models.learning.rollout.episodes import HIDDEN, Episodes
from rllib_models.learning.rollout.play import views_at
from rllib_models.networks.agents import Agents


def _concepts(agents: Agents, episodes: Episodes) -> np.ndarray:
    if (episodes.concept_ids == HIDDEN).all():
        raise UsageError("With labels = false, a reward or a loss cannot read batch.concepts. Use batch.speaker_views.")
    return agents.words(episodes.concept_ids).numpy(force=True)


_FIELDS: dict[str, Callable[[Agents, Episodes], np.ndarray]] = {
    "concepts": _concepts,
    "messages": lambda agents, episodes: episodes.messages,
    "questions": lambda agents, episodes: episodes.questions(agents.settings.rounds),
    "episode": lambda agents, episodes: episodes.episode,
    "speaker_views": lambda agents, episodes: episodes.speaker_views,
    "views": lambda agents, episodes: views_at(agents, episodes, np.arange(len(episodes.views)))(slice(None)),
    "solutions": lambda agents, episodes: episodes.solutions,
    "logits": lambda agents, episodes: episodes.listener.outputs,
    "actions": lambda agents, episodes: episodes.listener.actions,
    "task_reward": lambda agents, episodes: episodes.task_reward,
    "last": lambda agents, episodes: episodes.last,
}


class Batch:
    """Finished episodes as arrays, which docs/extending.md lists. Each is a copy, made when it is first read."""

    def __init__(self, agents: Agents, episodes: Episodes, rng: np.random.Generator) -> None:
        self.agents, self.settings, self.episodes, self.rng = agents, agents.settings, episodes, rng

    def __getattr__(self, name: str) -> Any:
        if name not in _FIELDS:
            raise AttributeError(f"A batch has no {name!r}. It has {', '.join(_FIELDS)}, and a loss's message_logits.")
        return vars(self).setdefault(name, self._converted(np.array(_FIELDS[name](self.agents, self.episodes))))

    def _converted(self, array: np.ndarray) -> Any:
        return array


class LossBatch(Batch):
    """The same as tensors. `logits` and `message_logits` come from the present weights, and carry gradients."""

    @cached_property
    def logits(self) -> Tensor:
        """[row, action]"""
        return self.agents.listen_again(self.episodes)[0][:, 0]

    @cached_property
    def message_logits(self) -> Tensor:
        """[episode, position, symbol], given the symbols before each position. Of numbers, their means."""
        outputs, _ = self.agents.speak_again(self.episodes)
        return self.agents.distribution.logits(outputs.reshape(len(self.episodes), -1), self.messages)

    def _converted(self, array: np.ndarray) -> Any:
        return self.agents.tensor(array)
