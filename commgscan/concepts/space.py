"""The grid's concepts, in which only some verbs take a weight."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from commgscan.concepts.product import ProductSpace
from commgscan.concepts.vocabulary import FORCE_VERBS, VERBS, WEIGHTS, AnyConcept, concept_from, task_name, words_in


@dataclass(frozen=True)
class ConceptSpace(ProductSpace):
    """A *kind* is one value of each of the object's attributes."""

    verbs: tuple[str, ...]
    weights: bool

    @cached_property
    def kind_shape(self) -> tuple[int, ...]:
        """The number of values of each of the object's attributes."""
        return self.shape[1 : list(self.words).index("weight")]

    @cached_property
    def count(self) -> int:
        """How many concepts there are."""
        return math.prod(self.shape) // len(VERBS) // len(WEIGHTS) * int(self._weights.sum())

    @cached_property
    def varying(self) -> tuple[str, ...]:
        """The attributes that differ between concepts."""
        varies = {"verb": len(self.verbs) > 1, "weight": self._weights.max() > 1}
        return tuple(name for name in self.words if varies.get(name, True))

    @property
    def tasks(self) -> list[str]:
        """The name of each."""
        return [
            task_name(verb, each) for verb, count in zip(VERBS, self._weights, strict=True) for each in WEIGHTS[:count]
        ]

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The row of each id."""
        verbs = self._starts.searchsorted(ids, side="right") - 1
        rest, sizes = np.divmod(ids - self._starts[verbs], self._blocks[-1])
        kinds, weights = np.divmod(rest, self._weights[verbs])
        return np.stack(
            np.unravel_index(np.ravel_multi_index((verbs, kinds, weights, sizes), self._blocks), self.shape), -1
        )

    def ids(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `rows`, with -1 for a task that this world lacks. Other mistakes raise NumPy's errors."""
        cells = np.ravel_multi_index(tuple(rows.T), self.shape).T
        verbs, kinds, weights, sizes = np.unravel_index(cells, self._blocks)
        ids = self._starts[verbs] + (kinds * self._weights[verbs] + weights) * self._blocks[-1] + sizes
        return np.where(weights < self._weights[verbs], ids, -1)[()]

    def concept(self, row: np.ndarray) -> AnyConcept:
        """A row, in words."""
        return concept_from({name: words[index] for (name, words), index in zip(self.columns, row, strict=True)})

    def row(self, concept: AnyConcept) -> tuple[int, ...]:
        """The inverse of `concept`."""
        said = words_in(concept)
        return tuple(words.index(said[name]) for name, words in self.columns)

    def __contains__(self, concept: AnyConcept) -> bool:
        said = words_in(concept)
        known = said.keys() == self.words.keys() and all(word in self.words[name] for name, word in said.items())
        return known and bool(self.ids(np.array(self.row(concept))) >= 0)

    def by_id(self, grid: np.ndarray) -> np.ndarray:
        """A grid's entry for each concept. An axis of length 1 stands for all of its values."""
        blocks = np.broadcast_to(grid, self.shape).reshape(self._blocks)
        return np.concatenate([blocks[verb, :, :count].ravel() for verb, count in enumerate(self._weights)])

    def by_kind(self, kinds: np.ndarray) -> np.ndarray:
        """The same for an array of `kind_shape`, whatever the task."""
        return self.by_id(kinds.reshape(1, *kinds.shape, *[1] * (len(self.shape) - kinds.ndim - 1)))

    def grid(self, mask: np.ndarray | bool = True) -> np.ndarray:
        """The inverse of `by_id` for a mask, with False where there is no concept."""
        blocks, mask = np.zeros(self._blocks, bool), np.broadcast_to(mask, self.count)
        for verb, part in enumerate(np.split(mask, self._starts[1:])):
            own = blocks[verb, :, : self._weights[verb]]
            own[:] = part.reshape(own.shape)
        return blocks.reshape(self.shape)

    @cached_property
    def _weights(self) -> np.ndarray:
        """How many go with each verb: none if this world lacks it."""
        return np.array([(verb in self.verbs) * (1 + (self.weights and verb in FORCE_VERBS)) for verb in VERBS])

    @cached_property
    def _blocks(self) -> tuple[int, int, int, int]:
        """A grid's shape as [verb, kind, weight, size]."""
        return len(VERBS), math.prod(self.kind_shape), len(WEIGHTS), len(self.words.get("size", " "))

    @cached_property
    def _starts(self) -> np.ndarray:
        """Each verb's first id."""
        return (self._weights.cumsum() - self._weights) * self._blocks[1] * self._blocks[-1]
