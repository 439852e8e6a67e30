"""What the reference game lines up: every combination of some attributes, or the rows of a file. Each has a number."""

import numpy as np
from gymnasium import spaces

from commgscan.concepts.product import ProductSpace
from commgscan.errors import UsageError
from commgscan.games.reference.data import Data

_MOST_DEVIATIONS = 5.0  # A feature that is nearly constant in training would otherwise dwarf the rest.
_PICTURE_SIDE, _GAP = 64, 4


class AttributeThings:
    """A thing is a concept, seen as one-hot words."""

    def __init__(self, concepts: ProductSpace, candidates: int) -> None:
        if candidates > concepts.count:
            raise UsageError(f"candidates = {candidates}, but these attributes make only {concepts.count} things.")
        self._concepts, self._candidates = concepts, candidates
        self.space = spaces.Box(0, 1, (sum(concepts.shape),), np.int8)

    def draw(self, concepts: np.ndarray, rng: np.random.Generator, subset: str) -> np.ndarray:
        """[episode, candidate]: each concept, and then any others."""
        return _with_others(self._concepts.ids(concepts), self._candidates, self._concepts.count, rng)

    def concepts(self, things: np.ndarray) -> np.ndarray:
        """Their word indices."""
        return self._concepts.rows(things)

    def features(self, things: np.ndarray) -> np.ndarray:
        """What an agent sees of them."""
        return (self.concepts(things)[..., None] == np.arange(self._concepts.shape[0])).reshape(*things.shape, -1)

    def text(self, thing: np.ndarray) -> str:
        """One thing's words."""
        return self._concepts.text(self.concepts(thing))

    def picture(self, things: np.ndarray) -> None:
        """They have none."""


class FileThings:
    """A thing is a row. The candidates of an episode are from one subset, and differ in their concepts, if any."""

    def __init__(self, data: Data, candidates: int, test_share: float, seed: int) -> None:
        self._data, self._candidates, self.words = data, candidates, data.words
        order, held = (
            np.random.default_rng(seed).permutation(len(data.features)),
            round(test_share * len(data.features)),
        )
        subsets = {"test": order[:held], "validation": order[held : 2 * held], "train": order[2 * held :]}
        self._groups = {name: self._grouped(name, rows) for name, rows in subsets.items()}
        trained = data.features[subsets["train"]]
        axis = 0 if trained.ndim == 2 else None  # An image's pixels share one scale.
        mean, deviation = trained.mean(axis, dtype=float), trained.std(axis, dtype=float)
        scaled = (data.features - mean) / np.where(deviation > 0, deviation, 1)
        self._features = scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).astype(np.float32)
        self.space = spaces.Box(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, trained.shape[1:], np.float32)

    def draw(self, concepts: np.ndarray, rng: np.random.Generator, subset: str) -> np.ndarray:
        """[episode, candidate]. All are drawn alike, so that nothing but the message tells the first from the rest."""
        rows, starts, sizes = self._groups[subset]
        groups = _with_others(rng.integers(len(starts), size=len(concepts)), self._candidates, len(starts), rng)
        return rows[starts[groups] + rng.integers(sizes[groups])]

    def concepts(self, things: np.ndarray) -> np.ndarray:
        """Their word indices."""
        return self._data.concepts[things]

    def features(self, things: np.ndarray) -> np.ndarray:
        """What an agent sees of them: deviations from the training rows' mean."""
        return self._features[things]

    def text(self, thing: np.ndarray) -> str:
        """One thing's place in the file, and its words."""
        words = (words[index] for words, index in zip(self._data.words.values(), self.concepts(thing), strict=True))
        return ", ".join([f"row {self._data.numbers[thing]}", *words])

    def picture(self, things: np.ndarray) -> np.ndarray | None:
        """Some of them side by side, if they are grey or RGB images."""
        images = self._data.features[things]
        images = images[..., None] if images.ndim == 3 else images
        if images.ndim != 4 or images.shape[-1] not in (1, 3):
            return None
        shades = 255 * (images - images.min()) / (np.ptp(images) or 1)
        zoom = max(1, _PICTURE_SIDE // max(images.shape[1:3]))
        large = np.broadcast_to(shades, (*images.shape[:3], 3)).repeat(zoom, 1).repeat(zoom, 2)
        return np.hstack(list(np.pad(large, ((0, 0), (0, 0), (0, _GAP), (0, 0)), constant_values=255))).astype(np.uint8)

    def _grouped(self, subset: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows in the order of their concepts, and where each concept's begin, and how many they are."""
        keys = self._data.concepts[rows] if self._data.words else rows[:, None]
        _, groups, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        if len(sizes) < self._candidates:
            kind = "combinations of attributes" if self._data.words else "rows"
            raise UsageError(
                f"An episode needs {self._candidates} candidates, but the data's {subset} subset has only "
                f"{len(sizes)} different {kind}. Lower candidates, or give more data."
            )
        return rows[groups.ravel().argsort(kind="stable")], sizes.cumsum() - sizes, sizes


def _with_others(firsts: np.ndarray, count: int, limit: int, rng: np.random.Generator) -> np.ndarray:
    """[episode, count]: numbers below `limit`, all different, which begin with `firsts`."""
    drawn = firsts[:, None]
    for taken in range(1, count):
        rank = rng.integers(limit - taken, size=(len(firsts), 1))  # Among the numbers that are left.
        skipped = (np.sort(drawn, axis=1) - np.arange(taken) <= rank).sum(1, keepdims=True)
        drawn = np.hstack([drawn, rank + skipped])
    return drawn
