"""A world's concepts, and which of them are trained on or held out."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from reprlib import repr as brief

import numpy as np
from numpy.typing import ArrayLike

from commgscan.arrays import array_of, integers
from commgscan.concepts.holdouts import holdouts, spread_kinds
from commgscan.concepts.instructions import describe_sequence
from commgscan.concepts.vocabulary import MAX_CLAUSES, NO_CLAUSE, VERBS, WEIGHTS, AnyConcept, task_name
from commgscan.config import MIRROR, WorldConfig, check_config
from commgscan.errors import UsageError

# The numbers of clauses that are trained on and scored, in a run for the test and in one for validation.
_CLAUSES = {False: ((1, 2, 3), (4, 5, 6)), True: ((1, 2), (3,))}


class Split:
    """All concepts of a world. Everywhere else a concept is known by its id in `space`.

    `train` and `test` are masks by id. With `config.validation`, `test` marks the validation concepts, and the real
    test ones are in neither. Training concepts are drawn in proportion to `frequencies`.
    """

    def __init__(self, config: WorldConfig) -> None:
        check_config(config)
        self._config, self.space = config, config.space
        self.varying_columns = [list(config.words).index(name) for name in config.attributes]
        self.task_names, self.task_ids = self._name_tasks()
        self.train, self.test = self._divide()
        self.frequencies = self._zipf() if config.concept_frequencies == "zipf" else self.train
        self.train_tasks = self.tasks_in(self.train)

    @cached_property
    def concepts(self) -> list[AnyConcept]:
        """Each id's concept. This and the next five have an entry for each, so they are slow in a large world."""
        return self._config.concepts

    @cached_property
    def table(self) -> np.ndarray:
        """Each id's word indices."""
        return self.space.rows(np.arange(self.space.count))

    @cached_property
    def varying(self) -> np.ndarray:
        """The columns of `table` that vary."""
        return self.table[:, self.varying_columns]

    @cached_property
    def pairs(self) -> np.ndarray:
        """Each id's kind of object, such as "red square"."""
        return np.array([" ".join(word for _, word in concept.kind) for concept in self.concepts])

    @cached_property
    def tasks(self) -> np.ndarray:
        """Each id's task, by name."""
        return np.array(self.task_names)[self.task_ids]

    @cached_property
    def single_ids(self) -> np.ndarray:
        """The id of each concept as an instruction of its own."""
        return np.arange(self.space.count)

    def draw(self, weights: ArrayLike, count: int, rng: np.random.Generator) -> np.ndarray:
        """The ids of so many instructions, by `weights` that are laid out as `train` is, or are `task_weights`."""
        return draw(self._checked(weights), count, rng)

    def sample(self, count: int, among: np.ndarray | None = None) -> np.ndarray:
        """The ids in a mask, or all; or if they are more than `count`, so many, the same in every run."""
        ids = self.space.count if among is None else np.flatnonzero(among)
        total = ids if isinstance(ids, int) else len(ids)
        return np.sort(np.random.default_rng(0).choice(ids, min(count, total), replace=False, shuffle=False))

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The word indices of each id, as `World.generate` takes them."""
        return self.table[ids]

    def ids(self, concepts: ArrayLike) -> np.ndarray:
        """The ids of concepts given as rows of word indices; -1 for one outside this world."""
        concepts = integers(concepts, "concepts")
        try:
            return self.space.ids(concepts)
        except (TypeError, ValueError):
            raise concepts_error(concepts, self._config) from None

    def id_of(self, clauses: Sequence[AnyConcept]) -> np.ndarray:
        """The id of an instruction that is made of this world's concepts."""
        (concept,) = clauses
        return np.array(self.space.ids(np.array(self.space.row(concept))))

    def clauses(self, id: ArrayLike) -> list[AnyConcept]:
        """The concepts of one instruction, in order."""
        return [self.space.concept(self.rows(each)) for each in np.ravel(id) if each != NO_CLAUSE]

    def instruction(self, id: ArrayLike) -> str:
        """One instruction as text."""
        return describe_sequence(self.clauses(id))

    def trains_on(self, id: ArrayLike, train: np.ndarray | None = None) -> bool:
        """Whether training, or one with another mask than `train`, can draw one instruction."""
        return bool((self.train if train is None else train)[np.asarray(id)])

    def weights(self, subset: str) -> np.ndarray:
        """What the concepts of "train" or of "test" are drawn in proportion to."""
        return self.frequencies if subset == "train" else self.test

    def of_task(self, task: str) -> np.ndarray:
        """A mask of what belongs to a task."""
        return self.task_ids == self.task_names.index(task)

    def tasks_in(self, mask: np.ndarray) -> list[str]:
        """The tasks that a mask has any of, in the order of their first ids."""
        masks = {task: mask & self.of_task(task) for task in self.task_names}
        return sorted((task for task in masks if masks[task].any()), key=lambda task: masks[task].argmax())

    def task_weights(self, shares: np.ndarray | None = None) -> np.ndarray:
        """Weights for `draw` that give each of `train_tasks` its share, or with none follow `frequencies`."""
        if shares is None:
            return self.frequencies
        members = np.array(list(map(self.of_task, self.train_tasks))) * self.frequencies
        return (self._checked_shares(shares) / members.sum(axis=1)) @ members

    def weights_of_task(self, task: str) -> np.ndarray:
        """Weights for `draw` that give one of `train_tasks` alone."""
        return self.frequencies * self.of_task(task)

    def _checked(self, weights: ArrayLike) -> np.ndarray:
        if (weights := array_of(weights, "weights")).shape != self.train.shape:
            kinds = "numbers of clauses" if self._config.sequences else "concepts"
            raise UsageError(
                f"concept_weights needs one for each of the {len(self.train)} {kinds}; got shape {weights.shape}."
            )
        return weights

    def _checked_shares(self, shares: np.ndarray) -> np.ndarray:
        if np.shape(shares) != (len(self.train_tasks),):
            raise UsageError(f"Give one share for each of {', '.join(self.train_tasks)}; got {brief(shares)}.")
        return shares

    def _name_tasks(self) -> tuple[list[str], np.ndarray]:
        each = [task_name(verb, weight) for verb in VERBS for weight in WEIGHTS]
        names, shape = list(dict.fromkeys(each)), self.space.shape
        axes = [count if name in ("verb", "weight") else 1 for name, count in zip(self.space.words, shape, strict=True)]
        return names, self.space.by_id(np.array(list(map(names.index, each)), np.int8).reshape(axes))

    def _divide(self) -> tuple[np.ndarray, np.ndarray]:
        config = self._config
        if config.validation == MIRROR:
            return ~self.of_task("push twice"), self.of_task("push twice")
        if config.split == "numeral":
            # Training needs push twice, or it would never have the word "twice". So only some objects go without.
            withheld, validation = self.of_task("pull twice"), self.of_task("push twice") & spread_kinds(self.space)
        else:
            withheld, validation = holdouts(self.space, config.holdout)
        test = (validation if config.validation else withheld).copy()
        return ~(withheld | test), test

    def _zipf(self) -> np.ndarray:
        order = np.random.default_rng(self._config.ranking_seed).permutation(self.space.count)
        ranked, frequencies = order[self.train[order]], np.zeros(len(order))
        frequencies[ranked] = 1 / np.arange(1, len(ranked) + 1)
        return frequencies / frequencies.sum()


class LargeSplit(Split):
    """Too many concepts for an update to visit each. Its `task_weights` have one number for each training task."""

    def __init__(self, config: WorldConfig) -> None:
        super().__init__(config)
        for shared in (self.train, self.test, self.frequencies):
            shared.flags.writeable = False  # `draw` knows them by identity.
        members = [np.flatnonzero(self.train & self.of_task(task)).astype(np.int32) for task in self.train_tasks]
        self._by_task = np.concatenate(members)
        self._cumulative = self.frequencies[self._by_task].cumsum(dtype=float)
        self._edges = np.append(0, self._cumulative[np.cumsum(list(map(len, members))) - 1])

    def draw(self, weights: ArrayLike, count: int, rng: np.random.Generator) -> np.ndarray:
        """By `frequencies`, `test` or `task_weights`, this takes no longer in a larger world."""
        if weights is self.test:
            return rng.choice(self._test_ids, count).astype(np.int64)
        weights = self.task_weights() if weights is self.frequencies else weights
        if np.shape(weights) != (len(self.train_tasks),):
            return super().draw(weights, count, rng)
        tasks = draw(weights, count, rng)
        places = self._cumulative.searchsorted(rng.uniform(self._edges[tasks], self._edges[tasks + 1]), side="right")
        return self._by_task.take(places, mode="clip").astype(np.int64)

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The word indices of each id, as `World.generate` takes them."""
        return self.space.rows(ids)

    def task_weights(self, shares: np.ndarray | None = None) -> np.ndarray:
        """The shares themselves, or with none those that `frequencies` give."""
        return np.diff(self._edges) / self._edges[-1] if shares is None else self._checked_shares(shares)

    def weights_of_task(self, task: str) -> np.ndarray:
        """Weights for `draw` that give one of `train_tasks` alone."""
        return np.array([float(each == task) for each in self.train_tasks])

    @cached_property
    def _test_ids(self) -> np.ndarray:
        return np.flatnonzero(self.test).astype(np.int32)


class SequenceSplit(Split):
    """Instructions of several clauses, which are too many to list. `concepts` are the clauses.

    An instruction's id is a row of its clauses' ids, filled up with -1. What is held out is a length, so `tasks`,
    `train`, `test` and all weights have an entry for each number of clauses, from 1.
    """

    @cached_property
    def single_ids(self) -> np.ndarray:
        """The id of each concept as an instruction of its own."""
        return np.pad(np.arange(self.space.count)[:, None], ((0, 0), (0, MAX_CLAUSES - 1)), constant_values=NO_CLAUSE)

    def draw(self, weights: ArrayLike, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each picks a square of two values by two values, and tours it with any tasks, never staying put."""
        lengths, values = 1 + super().draw(weights, count, rng), self.space.kind_shape
        moves = np.column_stack([rng.integers(4, size=count), rng.integers(1, 4, size=(count, MAX_CLAUSES - 1))])
        words = self.table[rng.integers(len(self.table), size=moves.shape)]
        corners = moves.cumsum(1) % 4
        # The first attribute in this order varies by a corner's first bit, the second by its second, and no other.
        order = np.broadcast_to(np.arange(len(values)), (count, len(values)))
        order = rng.permuted(order, axis=1) if len(values) > 2 else order
        for index, size in enumerate(values):
            second = np.choose(order[:, index, None], [corners // 2, corners % 2, 0], mode="clip")
            first, gap = rng.integers(size, size=(count, 1)), rng.integers(1, size, size=(count, 1))
            words[..., 1 + index] = (first + gap * second) % size
        return np.where(np.arange(MAX_CLAUSES) < lengths[:, None], super().ids(words), NO_CLAUSE)

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The word indices of each clause, and -1 for each word of a missing one."""
        return np.where(ids[..., None] == NO_CLAUSE, NO_CLAUSE, self.table[ids])

    def ids(self, concepts: ArrayLike) -> np.ndarray:
        """The inverse of `rows`. A clause outside this world is -1 too."""
        concepts = integers(concepts, "concepts")
        missing = (concepts == NO_CLAUSE).all(-1)
        return np.where(missing, NO_CLAUSE, super().ids(concepts * ~missing[..., None]))

    def id_of(self, clauses: Sequence[AnyConcept]) -> np.ndarray:
        """The id of an instruction that is made of this world's concepts."""
        return np.array([*map(self.concepts.index, clauses), *[NO_CLAUSE] * (MAX_CLAUSES - len(clauses))])

    def trains_on(self, id: ArrayLike, train: np.ndarray | None = None) -> bool:
        """Whether training draws instructions of this one's length."""
        return bool((self.train if train is None else train)[len(self.clauses(id)) - 1])

    def _name_tasks(self) -> tuple[list[str], np.ndarray]:
        return ["1 clause", *(f"{length} clauses" for length in range(2, MAX_CLAUSES + 1))], np.arange(MAX_CLAUSES)

    def _divide(self) -> tuple[np.ndarray, np.ndarray]:
        train, test = (np.isin(self.task_ids + 1, each) for each in _CLAUSES[bool(self._config.validation)])
        return train, test


@lru_cache(maxsize=16)
def split_of(config: WorldConfig) -> Split:
    """A world's split, built once and shared."""
    check_config(config)
    return (SequenceSplit if config.sequences else LargeSplit if config.large else Split)(config)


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
