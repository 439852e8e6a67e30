"""Which of the grid's concepts are trained on or held out."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from commgscan.arrays import integers
from commgscan.concepts.holdouts import holdouts, spread_kinds
from commgscan.concepts.instructions import describe, describe_sequence, read_clause, read_clauses
from commgscan.concepts.space import ConceptSpace
from commgscan.concepts.split import LargeSplit, Split
from commgscan.concepts.vocabulary import MAX_CLAUSES, NO_CLAUSE, VERBS, WEIGHTS, AnyConcept, task_name
from commgscan.config import MIRROR, WorldConfig, world_of
from commgscan.errors import UsageError

# The numbers of clauses that are trained on and scored, in a run for the test and in one for validation.
_CLAUSES = {False: ((1, 2, 3), (4, 5, 6)), True: ((1, 2), (3,))}


class GridSplit(Split):
    """Its concepts have tasks, and are put into English."""

    space: ConceptSpace

    def __init__(self, config: WorldConfig) -> None:
        self.config, self.space = config, config.space
        super().__init__(config.space, *self._divide(), config.zipf_seed)

    @cached_property
    def concepts(self) -> list[AnyConcept]:
        """Each id's concept. This and the next two have an entry for each, so they are slow in a large world."""
        return self.config.concepts

    @cached_property
    def pairs(self) -> np.ndarray:
        """Each id's kind of object, such as "red square"."""
        return np.array([" ".join(word for _, word in concept.kind) for concept in self.concepts])

    @cached_property
    def tasks(self) -> np.ndarray:
        """Each id's task, by name."""
        names, ids = self._tasks
        return np.array(names)[ids]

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

    def read(self, instruction: str) -> np.ndarray:
        """The id of an instruction as people type it, or a UsageError."""
        clauses = clauses_in(instruction, self.config)
        for concept in (each for each in clauses if each not in self.space):
            sized = "each object is called" if self.config.relative_sizes else "no object is called"
            raise UsageError(
                f"This run has no concept for {describe(concept)!r}. Its tasks are: {', '.join(self.space.tasks)}; "
                f"and {sized} small or big."
            )
        return self.id_of(clauses)

    @cached_property
    def _tasks(self) -> tuple[list[str], np.ndarray]:
        each = [task_name(verb, weight) for verb in VERBS for weight in WEIGHTS]
        names, shape = list(dict.fromkeys(each)), self.space.shape
        axes = [count if name in ("verb", "weight") else 1 for name, count in zip(self.space.words, shape, strict=True)]
        return names, self.space.by_id(np.array(list(map(names.index, each)), np.int8).reshape(axes))

    def _divide(self) -> tuple[np.ndarray, np.ndarray]:
        config = self.config
        if config.validation == MIRROR:
            return ~self.of_task("push twice"), self.of_task("push twice")
        if config.split == "numeral":
            # Training needs push twice, or it would never have the word "twice". So only some objects go without.
            withheld, validation = self.of_task("pull twice"), self.of_task("push twice") & spread_kinds(self.space)
        else:
            withheld, validation = holdouts(self.space, config.holdout)
        test = (validation if config.validation else withheld).copy()
        return ~(withheld | test), test


class LargeGridSplit(LargeSplit, GridSplit):
    """Of a grid with too many concepts to list."""


class SequenceSplit(GridSplit):
    """Instructions of several clauses, which are too many to list. `concepts` are the clauses.

    An instruction's id is a row of its clauses' ids, filled up with -1. What is held out is a length, so `tasks`,
    `train`, `test` and all weights have an entry for each number of clauses, from 1.
    """

    _weighted = "numbers of clauses"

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

    @cached_property
    def _tasks(self) -> tuple[list[str], np.ndarray]:
        return ["1 clause", *(f"{length} clauses" for length in range(2, MAX_CLAUSES + 1))], np.arange(MAX_CLAUSES)

    def _divide(self) -> tuple[np.ndarray, np.ndarray]:
        train, test = (np.isin(self._tasks[1] + 1, each) for each in _CLAUSES[bool(self.config.validation)])
        return train, test


def split_of(config: Any) -> GridSplit:
    """The split of a `WorldConfig`, or of the one in a run's settings, built once and shared."""
    return _split_of(world_of(config))


@lru_cache(maxsize=16)
def _split_of(config: WorldConfig) -> GridSplit:
    return (SequenceSplit if config.sequences else LargeGridSplit if config.large else GridSplit)(config)


def clauses_in(instruction: str, config: WorldConfig) -> list[AnyConcept]:
    """The clauses of a typed instruction, in a world's own words."""
    words = config.object_words
    return read_clauses(instruction, words) if config.sequences else [read_clause(instruction, words)]
