"""Sums a trainer's updates up into the lines of the metrics file."""

from copy import deepcopy
from functools import partial
from statistics import fmean
from typing import Any

import torch

from rllib_models.analysis.evaluation import episode_count
from rllib_models.analysis.language import averaged, language_summary
from rllib_models.analysis.own_metrics import own_metrics
from rllib_models.learning.rollout.sampling import greedy_episodes, scores_of
from rllib_models.learning.rollout.summary import Metrics
from rllib_models.learning.trainer import Trainer
from rllib_models.runtime.streams import stream

Record = dict[str, Any]

_SCENES = 512  # Of each line but the last, which has as many as an evaluation.


class Logbook:
    """A record falls due after the first update, every `log_every` episodes, and as a generation or the budget ends."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer
        self.records: list[Record] = []
        self.pending: dict[str, list[float]] = {}  # Each update's metrics since the last record.
        self.latest: dict[str, Any] = {}  # The newest value of every metric, for those that not every update has.
        self._scored: tuple[int, Record] = -1, {}

    def add(self, metrics: Metrics, episodes: int) -> Record | None:
        """Take the metrics of an update on so many episodes, and return a record if one is due."""
        settings, now = self.trainer.settings, self.trainer.episodes
        for name, value in metrics.items():
            self.pending.setdefault(name, []).append(value)
        before = now - episodes
        due = now // settings.log_every > before // settings.log_every or before < settings.episodes <= now
        due |= not before or (settings.reset == "generations" and self.trainer.resets.due(self.trainer.updates, now))
        self.latest |= metrics
        if not due:
            return None
        scores = self.renew()
        means = {name: fmean(values) for name, values in self.pending.items()}
        self.records.append({"episodes": now, "seconds": self.trainer.seconds} | scores | means)
        self.pending = {}
        return self.records[-1]

    def renew(self) -> Record:
        """Score the present weights, for `latest`, unless that is done."""
        if self._scored[0] != self.trainer.episodes:
            self._scored = self.trainer.episodes, self._scores()
        self.latest |= self._scored[1]
        return self._scored[1]

    def records_to_date(self) -> list[Record]:
        """The records, with a last one for the present weights if there is none."""
        if not self.records or self.records[-1]["episodes"] < self.trainer.episodes:
            return [
                *self.records,
                {"episodes": self.trainer.episodes, "seconds": self.trainer.seconds} | self._scores(),
            ]
        return self.records

    def state(self) -> tuple[dict, dict]:
        """A copy of the trainer's state and of the log, for a checkpoint of RLlib's."""
        arrays = {name: tensor.numpy() for name, tensor in self.trainer.state_dict().items()}
        return arrays, deepcopy({"records": self.records, "pending": self.pending, "latest": self.latest})

    def restore(self, state: tuple[dict, dict]) -> None:
        """The inverse of `state`."""
        self.trainer.load_state_dict({name: torch.tensor(array) for name, array in state[0].items()})
        vars(self).update(deepcopy(state[1]))
        self._scored = -1, {}

    def _scores(self) -> Record:
        agents, settings = self.trainer.agents, self.trainer.settings
        rng = stream(settings.seed, "log")
        scenes = episode_count(None, settings)
        scenes = scenes if self.trainer.episodes == settings.episodes else min(scenes, _SCENES)

        def scored(subset: str, name: str) -> Record:
            play = partial(greedy_episodes, agents, agents.split.weights(subset), scenes, rng, subset)
            return averaged(agents.over_pairs(lambda: scores_of(agents, play(), name)))

        scores = scored("train", "train")
        # The test concepts are never scored while anything could still be steered by them.
        if settings.validation:
            scores |= scored("test", "validation")
        if agents.metrics:
            play = partial(greedy_episodes, agents, agents.split.frequencies, scenes, rng)
            scores |= averaged(agents.over_pairs(lambda: own_metrics(agents, play(), rng)))
        if settings.reset == "generations":
            scores["generation"] = self.trainer.resets.count + 1
        return scores | language_summary(agents)
