"""A world's concepts, and which of them are trained on or held out."""

from functools import lru_cache
from itertools import product
from reprlib import repr as brief

import numpy as np
from numpy.typing import ArrayLike

from commgscan.arrays import array_of, integers
from commgscan.config import WorldConfig, check_config
from commgscan.errors import UsageError
from commgscan.vocabulary import FORCE_VERBS, Concept


class Split:
    """All concepts of a world. Everywhere else a concept's id is its row here.

    With `config.validation`, `test` marks the validation concepts, so the real test ones are never scored.
    Training concepts are drawn in proportion to `frequencies`.
    """

    def __init__(self, config: WorldConfig) -> None:
        check_config(config)
        self._config = config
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
        self.frequencies = self._zipf() if config.concept_frequencies == "zipf" else self.train
        self.train_tasks: list[str] = list(dict.fromkeys(self.tasks[self.train].tolist()))
        self._ids = np.full(config.word_counts, -1)
        self._ids[tuple(self.table.T)] = np.arange(len(self.table))

    def ids(self, concepts: ArrayLike) -> np.ndarray:
        """The ids of concepts given as rows of word indices; -1 for one outside this world."""
        concepts = integers(concepts, "concepts")
        try:
            return self._ids.take(np.ravel_multi_index(tuple(concepts.T), self._ids.shape).T)
        except (TypeError, ValueError):
            raise concepts_error(concepts, self._config) from None

    def weights(self, subset: str) -> np.ndarray:
        """What the concepts of "train" or of "test" are drawn in proportion to."""
        return self.frequencies if subset == "train" else self.test

    def task_weights(self, shares: np.ndarray) -> np.ndarray:
        """A weight for each concept, such that each of `train_tasks` gets its share."""
        if np.shape(shares) != (len(self.train_tasks),):
            raise UsageError(f"Give one share for each of {', '.join(self.train_tasks)}; got {brief(shares)}.")
        members = (self.tasks == np.array(self.train_tasks)[:, None]) * self.frequencies
        return (shares / members.sum(axis=1)) @ members

    def _zipf(self) -> np.ndarray:
        order = np.random.default_rng(self._config.ranking_seed).permutation(len(self.concepts))
        ranked, frequencies = order[self.train[order]], np.zeros(len(order))
        frequencies[ranked] = 1 / np.arange(1, len(ranked) + 1)
        return frequencies / frequencies.sum()


@lru_cache(maxsize=64)
def split_of(config: WorldConfig) -> Split:
    """A world's split, built once and shared."""
    return Split(config)


def concepts_error(concepts: np.ndarray, config: WorldConfig) -> UsageError:
    """The error for an array that is not rows of this world's word indices."""
    columns = ", ".join(f"{name} (0 to {len(words) - 1})" for name, words in config.words.items())
    given = f"shape {concepts.shape}"
    if concepts.shape[1:] == (len(config.words),):
        given = str(concepts[((concepts < 0) | (concepts >= config.word_counts)).any(axis=1)][0].tolist())
    return UsageError(f"concepts must be rows of word indices: {columns}; got {given}.")


def validation_pair(config: WorldConfig) -> str:
    """The pair that shares the fewest words with the withheld ones: the blue circle, by default."""
    words = " ".join(config.withheld).split()
    free = [pair for pair in config.pairs if pair not in config.withheld]
    return min(free, key=lambda pair: sum(words.count(word) for word in pair.split()))


def draw(weights: ArrayLike, count: int, rng: np.random.Generator) -> np.ndarray:
    """Concept ids, in proportion to `weights` (a mask will do)."""
    weights = array_of(weights, "weights")
    usable = weights.ndim == 1 and weights.size and weights.dtype.kind in "biuf" and weights.min() >= 0
    if not (usable and 0 < (cumulative := weights.cumsum())[-1] < np.inf):
        raise UsageError(f"Concepts' weights must be finite, 0 or more, and not all 0; got {brief(weights.tolist())}.")
    return cumulative.searchsorted(rng.random(count) * cumulative[-1], side="right")
