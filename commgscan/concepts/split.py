"""A game's concepts, which of them are trained on or held out, and how they are drawn."""

from functools import cached_property
from reprlib import repr as brief
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from commgscan.arrays import array_of, integers
from commgscan.concepts.product import ProductSpace
from commgscan.errors import UsageError


class Split:
    """All concepts of a game. Everywhere else a concept is known by its id in `space`.

    `train` and `test` are masks by id. In a run for validation, `test` marks the validation concepts, and the real
    test ones are in neither. A game that holds no concepts out has all of them in both. Training concepts are drawn in
    proportion to `frequencies`.
    """

    _weighted = "concepts"  # What weights have an entry for.

    def __init__(self, space: ProductSpace, train: np.ndarray, test: np.ndarray, zipf_seed: int | None = None) -> None:
        self.space, self.train, self.test = space, train, test
        self.varying_columns = [list(space.words).index(name) for name in space.varying]
        self.frequencies = train if zipf_seed is None else self._zipf(zipf_seed)
        self.train_tasks = self.tasks_in(train)

    @cached_property
    def table(self) -> np.ndarray:
        """Each id's word indices. This and the next two have an entry for each, so they are slow in a large world."""
        return self.space.rows(np.arange(self.space.count))

    @cached_property
    def varying(self) -> np.ndarray:
        """The columns of `table` that vary."""
        return self.table[:, self.varying_columns]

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
        """The word indices of each id, as `Game.reset` takes them."""
        return self.table[ids]

    def ids(self, concepts: ArrayLike) -> np.ndarray:
        """The ids of concepts given as rows of word indices; -1 for one outside this world."""
        concepts = integers(concepts, "concepts")
        try:
            return self.space.ids(concepts)
        except (TypeError, ValueError):
            raise concepts_error(concepts, self.space) from None

    def instruction(self, id: ArrayLike) -> str:
        """One instruction as text."""
        return self.space.text(self.rows(np.asarray(id)))

    def read(self, instruction: str) -> np.ndarray:
        """The id of an instruction as people type it, or a UsageError."""
        said = self.space.named_in(instruction)
        for name, words in self.space.columns:
            if name not in said:
                raise UsageError(f"{instruction!r} names no {name}. Add one of {brief(list(words))}.")
        return np.array(self.ids([words.index(said[name]) for name, words in self.space.columns]))

    def trains_on(self, id: ArrayLike, train: np.ndarray | None = None) -> bool:
        """Whether training, or one with another mask than `train`, can draw one instruction."""
        return bool((self.train if train is None else train)[np.asarray(id)])

    def weights(self, subset: str) -> np.ndarray:
        """What the concepts of "train" or of "test" are drawn in proportion to."""
        return self.frequencies if subset == "train" else self.test

    def of_task(self, task: str) -> np.ndarray:
        """A mask of what belongs to a task."""
        names, ids = self._tasks
        return ids == names.index(task)

    def tasks_in(self, mask: np.ndarray) -> list[str]:
        """The tasks that a mask has any of, in the order of their first ids."""
        masks = {task: mask & self.of_task(task) for task in self._tasks[0]}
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
            raise UsageError(
                f"concept_weights needs one for each of the {len(self.train)} {self._weighted}; "
                f"got shape {weights.shape}."
            )
        return weights

    def _checked_shares(self, shares: np.ndarray) -> np.ndarray:
        if np.shape(shares) != (len(self.train_tasks),):
            raise UsageError(f"Give one share for each of {', '.join(self.train_tasks)}; got {brief(shares)}.")
        return shares

    @cached_property
    def _tasks(self) -> tuple[list[str], np.ndarray]:
        """The names of the tasks that a curriculum chooses between, and each id's place among them."""
        return ["all"], np.zeros(self.space.count, np.int8)

    def _zipf(self, seed: int) -> np.ndarray:
        order = np.random.default_rng(seed).permutation(self.space.count)
        ranked, frequencies = order[self.train[order]], np.zeros(len(order))
        frequencies[ranked] = 1 / np.arange(1, len(ranked) + 1)
        return frequencies / frequencies.sum()


class LargeSplit(Split):
    """Too many concepts for an update to visit each. Its `task_weights` have one number for each training task."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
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
        """The word indices of each id, as `Game.reset` takes them."""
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


def concepts_error(concepts: np.ndarray, space: ProductSpace) -> UsageError:
    """The error for an array that is not rows of this world's word indices."""
    columns = ", ".join(f"{name} (0 to {len(words) - 1})" for name, words in space.words.items())
    given = f"shape {concepts.shape}"
    if concepts.ndim > 1 and concepts.shape[-1] == len(space.words):
        wrong = concepts[((concepts < 0) | (concepts >= space.shape)).any(axis=-1)]
        given = str(wrong[0].tolist()) if len(wrong) else given
    return UsageError(f"concepts must be rows of word indices: {columns}; got {given}.")


def draw(weights: ArrayLike, count: int, rng: np.random.Generator) -> np.ndarray:
    """Concept ids, in proportion to `weights` (a mask will do)."""
    weights = array_of(weights, "weights")
    usable = weights.ndim == 1 and weights.size and weights.dtype.kind in "biuf" and weights.min() >= 0
    if not (usable and 0 < (cumulative := weights.cumsum())[-1] < np.inf):
        raise UsageError(f"Concepts' weights must be finite, 0 or more, and not all 0; got {brief(weights.tolist())}.")
    return cumulative.searchsorted(rng.random(count) * cumulative[-1], side="right")
