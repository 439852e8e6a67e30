"""The concepts of any game: every combination of its attributes' values, numbered by arithmetic."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from reprlib import repr as brief

import numpy as np

from commgscan.concepts.attributes import folded
from commgscan.errors import UsageError, nearest

MAX_CONCEPTS = 10_000_000
MOST_LISTED = 1024  # A larger world is only ever sampled.
SAMPLED_CONCEPTS = 512  # For its language metrics, which compare all pairs.
MAX_CHARACTERS = 1000  # In a typed instruction.


@dataclass(frozen=True)
class ProductSpace:
    """A *row* has a word's index for each attribute, and an *id* counts the rows that exist, in their order.

    A *grid* is an array with an axis for each attribute. With no attributes, there is one concept, which has no words.
    """

    columns: tuple[tuple[str, tuple[str, ...]], ...]  # Each attribute's name and words.

    @cached_property
    def words(self) -> Mapping[str, tuple[str, ...]]:
        """The columns, by name."""
        return dict(self.columns)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """A grid's."""
        return tuple(map(len, self.words.values()))

    @cached_property
    def kind_shape(self) -> tuple[int, ...]:
        """The number of values of each attribute that a holdout's share is drawn over."""
        return self.shape

    @cached_property
    def count(self) -> int:
        """How many concepts there are."""
        return math.prod(self.shape)

    @cached_property
    def varying(self) -> tuple[str, ...]:
        """The attributes that differ between concepts."""
        return tuple(self.words)

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The row of each id."""
        return np.asarray(ids)[..., None] // self._strides % np.array(self.shape, np.int64)

    def ids(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `rows`. Mistakes raise ValueError."""
        if rows.shape[-1:] != (len(self.shape),) or ((rows < 0) | (rows >= self.shape)).any():
            raise ValueError("not rows of word indices")
        return rows @ self._strides

    def by_id(self, grid: np.ndarray) -> np.ndarray:
        """A grid's entry for each concept. An axis of length 1 stands for all of its values."""
        return np.broadcast_to(grid, self.shape).flatten()

    def by_kind(self, kinds: np.ndarray) -> np.ndarray:
        """The same for an array of `kind_shape`."""
        return self.by_id(kinds)

    def grid(self, mask: np.ndarray | bool = True) -> np.ndarray:
        """The inverse of `by_id` for a mask."""
        return np.broadcast_to(mask, self.count).reshape(self.shape).copy()

    def translated(self, mask: np.ndarray, other: "ProductSpace") -> np.ndarray:
        """Which of these concepts are in another world's mask."""
        if self.words.keys() != other.words.keys():
            return np.zeros(self.count, bool)
        grid = other.grid(mask).transpose([list(other.words).index(name) for name in self.words])
        for axis, (name, words) in enumerate(self.columns):
            places = {word: index for index, word in enumerate(other.words[name])}
            grid = np.insert(grid, len(places), False, axis).take([places.get(word, -1) for word in words], axis)
        return self.by_id(grid)

    def fitting(self, pattern: Mapping[str, str]) -> tuple[slice, ...]:
        """The index into a grid of all that has these words."""
        places = {name: self.words[name].index(word) for name, word in pattern.items()}
        return tuple(slice(places[name], places[name] + 1) if name in places else slice(None) for name in self.words)

    def text(self, row: np.ndarray) -> str:
        """A concept's words, in order."""
        return self._separator.join(words[index] for words, index in zip(self.words.values(), row, strict=True))

    def named_in(self, text: str) -> dict[str, str]:
        """The value of each attribute that typed text names. A word that several have goes to the first one left."""
        if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
            raise UsageError(f"An instruction is text of up to {MAX_CHARACTERS} characters; got {brief(text)}.")
        said: dict[str, str] = {}
        for phrase in self._phrases.findall(_plain(text)):
            if phrase not in self._meanings:
                raise UsageError(f"Unknown word {phrase!r}. {nearest(phrase, self._meanings, 'word')[:MAX_CHARACTERS]}")
            owners = self._meanings[phrase]
            name = next((name for name in owners if name not in said), next(iter(owners)))
            if said.setdefault(name, owners[name]) != owners[name]:
                raise UsageError(f"{said[name]!r} and {owners[name]!r} contradict each other: name one {name}.")
        return said

    @cached_property
    def _strides(self) -> np.ndarray:
        return np.array([math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))], np.int64)

    @cached_property
    def _separator(self) -> str:
        return ", " if any(" " in word for words in self.words.values() for word in words) else " "

    @cached_property
    def _meanings(self) -> dict[str, dict[str, str]]:
        """For each way to type a word, alone or as NAME=WORD, the attributes that have it."""
        found: dict[str, dict[str, str]] = {}
        for named in (False, True):
            for name, words in self.columns:
                for word in words:
                    found.setdefault(_plain(f"{name}={word}" if named else word), {})[name] = word
        return found

    @cached_property
    def _phrases(self) -> re.Pattern:
        longest_first = sorted(self._meanings, key=len, reverse=True)
        return re.compile("|".join([*(rf"(?<!\w){re.escape(each)}(?!\w)" for each in longest_first), r"\w+"]))


def _plain(text: str) -> str:
    return re.sub(" ?= ?", "=", " ".join(folded(text).split()))
