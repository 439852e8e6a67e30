"""A world's concepts, and which of them are trained on or held out."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from reprlib import repr as brief

import numpy as np
from numpy.typing import ArrayLike

from commgscan.arrays import array_of, integers
from commgscan.config import WorldConfig, check_config
from commgscan.errors import UsageError
from commgscan.holdouts import holdouts
from commgscan.instructions import describe_sequence
from commgscan.vocabulary import MAX_CLAUSES, NO_CLAUSE, Concept

# The numbers of clauses that are trained on and scored, in a run for the test and in one for validation.
_CLAUSES = {False: ((1, 2, 3), (4, 5, 6)), True: ((1, 2), (3,))}


class Split:
    """All concepts of a world. Everywhere else a concept's id is its row here.

    With `config.validation`, `test` marks the validation concepts, so the real test ones are never scored.
    Training concepts are drawn in proportion to `frequencies`.
    """

    def __init__(self, config: WorldConfig) -> None:
        check_config(config)
        self._config = config
        self.concepts = config.concepts
        self.table = np.array([concept.indices() for concept in self.concepts])
        self.varying_columns = [list(config.words).index(name) for name in config.attributes]
        self.varying = self.table[:, self.varying_columns]
        self.pairs = np.array([f"{concept.color} {concept.shape}" for concept in self.concepts])
        self.tasks, self.train, self.test = self._divide()
        self.frequencies = self._zipf() if config.concept_frequencies == "zipf" else self.train
        self.train_tasks: list[str] = list(dict.fromkeys(self.tasks[self.train].tolist()))
        self._ids = np.full(config.word_counts, -1)
        self._ids[tuple(self.table.T)] = np.arange(len(self.table))

    @cached_property
    def single_ids(self) -> np.ndarray:
        """The id of each concept as an instruction of its own."""
        return np.array([self.id_of([concept]) for concept in self.concepts])

    def draw(self, weights: ArrayLike, count: int, rng: np.random.Generator) -> np.ndarray:
        """The ids of so many instructions, by `weights` that are laid out as `train` is."""
        return draw(weights, count, rng)

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The word indices of each id, as `World.generate` takes them."""
        return self.table[ids]

    def ids(self, concepts: ArrayLike) -> np.ndarray:
        """The ids of concepts given as rows of word indices; -1 for one outside this world."""
        concepts = integers(concepts, "concepts")
        try:
            return self._ids.take(np.ravel_multi_index(tuple(concepts.T), self._ids.shape).T)
        except (TypeError, ValueError):
            raise concepts_error(concepts, self._config) from None

    def id_of(self, clauses: Sequence[Concept]) -> np.ndarray:
        """The id of an instruction that is made of this world's concepts."""
        (concept,) = clauses
        return np.array(self.concepts.index(concept))

    def clauses(self, id: ArrayLike) -> list[Concept]:
        """The concepts of one instruction, in order."""
        return [self.concepts[each] for each in np.ravel(id) if each != NO_CLAUSE]

    def instruction(self, id: ArrayLike) -> str:
        """One instruction as text."""
        return describe_sequence(self.clauses(id))

    def trains_on(self, id: ArrayLike, train: np.ndarray | None = None) -> bool:
        """Whether training, or one with another mask than `train`, can draw one instruction."""
        return bool((self.train if train is None else train)[np.asarray(id)])

    def weights(self, subset: str) -> np.ndarray:
        """What the concepts of "train" or of "test" are drawn in proportion to."""
        return self.frequencies if subset == "train" else self.test

    def task_weights(self, shares: np.ndarray) -> np.ndarray:
        """A weight for each concept, such that each of `train_tasks` gets its share."""
        if np.shape(shares) != (len(self.train_tasks),):
            raise UsageError(f"Give one share for each of {', '.join(self.train_tasks)}; got {brief(shares)}.")
        members = (self.tasks == np.array(self.train_tasks)[:, None]) * self.frequencies
        return (shares / members.sum(axis=1)) @ members

    def _divide(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        config, tasks = self._config, np.array([concept.task for concept in self.concepts])
        if config.split == "numeral":
            test = tasks == ("push twice" if config.validation else "pull twice")
            return tasks, ~test, test
        withheld, validation = (np.array([each in group for each in self.concepts]) for group in holdouts(config))
        test = validation if config.validation else withheld
        return tasks, ~(withheld | test), test

    def _zipf(self) -> np.ndarray:
        order = np.random.default_rng(self._config.ranking_seed).permutation(len(self.concepts))
        ranked, frequencies = order[self.train[order]], np.zeros(len(order))
        frequencies[ranked] = 1 / np.arange(1, len(ranked) + 1)
        return frequencies / frequencies.sum()


class SequenceSplit(Split):
    """Instructions of several clauses, which are too many to list. `concepts` are the clauses.

    An instruction's id is a row of its clauses' ids, filled up with -1. What is held out is a length, so `tasks`,
    `train`, `test` and all weights have an entry for each number of clauses, from 1.
    """

    def draw(self, weights: ArrayLike, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each picks a square of two colours by two shapes, and tours it with any tasks, never staying put."""
        config, lengths = self._config, 1 + draw(weights, count, rng)
        moves = np.column_stack([rng.integers(4, size=count), rng.integers(1, 4, size=(count, MAX_CLAUSES - 1))])
        words = self.table[rng.integers(len(self.table), size=moves.shape)]
        corners = moves.cumsum(1) % 4
        for column, values, second in ((1, config.colors, corners // 2), (2, config.shapes, corners % 2)):
            first, gap = rng.integers(values, size=(count, 1)), rng.integers(1, values, size=(count, 1))
            words[..., column] = (first + gap * second) % values
        return np.where(np.arange(MAX_CLAUSES) < lengths[:, None], super().ids(words), NO_CLAUSE)

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The word indices of each clause, and -1 for each word of a missing one."""
        return np.where(ids[..., None] == NO_CLAUSE, NO_CLAUSE, self.table[ids])

    def ids(self, concepts: ArrayLike) -> np.ndarray:
        """The inverse of `rows`. A clause outside this world is -1 too."""
        concepts = integers(concepts, "concepts")
        missing = (concepts == NO_CLAUSE).all(-1)
        return np.where(missing, NO_CLAUSE, super().ids(concepts * ~missing[..., None]))

    def id_of(self, clauses: Sequence[Concept]) -> np.ndarray:
        """The id of an instruction that is made of this world's concepts."""
        return np.array([*map(self.concepts.index, clauses), *[NO_CLAUSE] * (MAX_CLAUSES - len(clauses))])

    def trains_on(self, id: ArrayLike, train: np.ndarray | None = None) -> bool:
        """Whether training draws instructions of this one's length."""
        return bool((self.train if train is None else train)[len(self.clauses(id)) - 1])

    def _divide(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lengths = np.arange(1, MAX_CLAUSES + 1)
        train, test = (np.isin(lengths, each) for each in _CLAUSES[self._config.validation])
        return np.array([f"{length} clause{'s' * (length > 1)}" for length in lengths.tolist()]), train, test


@lru_cache(maxsize=64)
def split_of(config: WorldConfig) -> Split:
    """A world's split, built once and shared."""
    check_config(config)
    return SequenceSplit(config) if config.sequences else Split(config)


def concepts_error(concepts: np.ndarray, config: WorldConfig) -> UsageError:
    """The error for an array that is not rows of this world's word indices."""
    columns = ", ".join(f"{name} (0 to {len(words) - 1})" for name, words in config.words.items())
    given = f"shape {concepts.shape}"
    if concepts.ndim > 1 and concepts.shape[-1] == len(config.words):
        wrong = concepts[((concepts < 0) | (concepts >= config.word_counts)).any(axis=-1)]
        given = str(wrong[0].tolist()) if len(wrong) else given
    return UsageError(f"concepts must be rows of word indices: {columns}; got {given}.")


def draw(weights: ArrayLike, count: int, rng: np.random.Generator) -> np.ndarray:
    """Concept ids, in proportion to `weights` (a mask will do)."""
    weights = array_of(weights, "weights")
    usable = weights.ndim == 1 and weights.size and weights.dtype.kind in "biuf" and weights.min() >= 0
    if not (usable and 0 < (cumulative := weights.cumsum())[-1] < np.inf):
        raise UsageError(f"Concepts' weights must be finite, 0 or more, and not all 0; got {brief(weights.tolist())}.")
    return cumulative.searchsorted(rng.random(count) * cumulative[-1], side="right")
