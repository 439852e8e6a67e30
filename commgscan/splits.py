"""A world's concepts, and which of them are trained on or held out."""

from functools import lru_cache
from itertools import product

import numpy as np

from commgscan.config import WorldConfig
from commgscan.vocabulary import FORCE_VERBS, Concept


class Split:
    """All concepts of a world. Everywhere else a concept's id is its row here.

    With `config.validation`, `test` marks the validation concepts, so the real test ones are never scored.
    """

    def __init__(self, config: WorldConfig) -> None:
        every = (Concept(*words) for words in product(*(config.words | {"verb": config.tasks}).values()))
        self.concepts = [
            each for each in every if each.weight == "light" or (config.weights and each.verb in FORCE_VERBS)
        ]
        self.table = np.array([concept.indices() for concept in self.concepts])
        self.varying = self.table[:, [list(config.words).index(name) for name in config.attributes]]
        self.tasks = np.array([concept.task for concept in self.concepts])
        self.pairs = np.array([f"{concept.color} {concept.shape}" for concept in self.concepts])
        if config.split == "numeral":
            self.test = self.tasks == ("push twice" if config.validation else "pull twice")
            self.train = ~self.test
        else:
            withheld = np.isin(self.pairs, config.withheld)
            self.test = self.pairs == validation_pair(config) if config.validation else withheld
            self.train = ~(withheld | self.test)
        self.train_tasks: list[str] = list(dict.fromkeys(self.tasks[self.train].tolist()))
        self._ids = np.full([len(words) for words in config.words.values()], -1)
        self._ids[tuple(self.table.T)] = np.arange(len(self.table))

    def ids(self, concepts: np.ndarray) -> np.ndarray:
        """The ids of concepts given as rows of word indices; -1 for one outside this world."""
        return self._ids[tuple(concepts.T)]

    def task_weights(self, shares: np.ndarray) -> np.ndarray:
        """A weight for each concept, such that each of `train_tasks` gets its share."""
        members = (self.tasks == np.array(self.train_tasks)[:, None]) & self.train
        return (shares / members.sum(axis=1)) @ members


@lru_cache(maxsize=64)
def split_of(config: WorldConfig) -> Split:
    return Split(config)


def validation_pair(config: WorldConfig) -> str:
    """The pair that shares the fewest words with the withheld ones: the blue circle, by default."""
    words = " ".join(config.withheld).split()
    free = [pair for pair in config.pairs if pair not in config.withheld]
    return min(free, key=lambda pair: sum(words.count(word) for word in pair.split()))


def draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Concept ids, in proportion to `weights` (a mask will do)."""
    cumulative = weights.cumsum()
    return cumulative.searchsorted(rng.random(count) * cumulative[-1], side="right")
