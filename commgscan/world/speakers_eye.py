"""What the grid's speaker sees, where that is not just the words."""

from functools import lru_cache
from itertools import product

import numpy as np
from gymnasium import spaces

from commgscan.concepts.vocabulary import COLORS, SHAPES, SIZES, TASK_WORDS
from commgscan.config import WorldConfig
from commgscan.world.batch import World

_SPRITE_PIXELS, PICTURE_PIXELS = 16, 20


class SpeakersEye:
    """Gives a vector for each episode: words one-hot, followed by any scene or picture; or else their rotation."""

    def __init__(self, config: WorldConfig, view_size: int) -> None:
        self.sees = config.speaker_sees
        named = [name for name in config.attributes if self.sees != "picture" or name in TASK_WORDS]
        self._columns = {list(config.words).index(name): len(config.words[name]) for name in named}
        self.words_size = size = sum(self._columns.values())
        if self.sees == "features":
            self._rotation = _rotation(size, int(config.rotation_seed))
            self.space = spaces.Box(-len(named), len(named), (size,), np.float32)
        elif self.sees == "scene":
            self.space = spaces.Box(0, max(config.grid_size - 1, 1), (size + view_size,), np.float32)
        else:
            self.space = spaces.Box(0, 1, (size + 3 * PICTURE_PIXELS**2,), np.float32)

    def __call__(self, concepts: np.ndarray, start: World, rng: np.random.Generator) -> np.ndarray:
        """[episode, size], from rows of word indices and their scenes."""
        parts = [concepts[:, [column]] == np.arange(count) for column, count in self._columns.items()]
        if self.sees == "features":
            return np.concatenate(parts, axis=1, dtype=np.float32) @ self._rotation
        seen = start.view(slice(None), marked=True) if self.sees == "scene" else _pictures(concepts, rng)
        return np.concatenate([*parts, seen.reshape(len(seen), -1)], axis=1, dtype=np.float32)


def _rotation(size: int, seed: int) -> np.ndarray:
    orthogonal, triangular = np.linalg.qr(np.random.default_rng(seed).standard_normal((size, size)))
    # With these signs it is uniform over all orthogonal matrices, whichever library factors it.
    return (orthogonal * np.sign(triangular.diagonal())).astype(np.float32)


def _pictures(concepts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[episode, y, x, 3]: each target at a size and a place of its own."""
    count = len(concepts)
    sprites = _sprites()[concepts[:, 1], concepts[:, 2], rng.integers(len(SIZES), size=count)]
    rows, cols = rng.integers(PICTURE_PIXELS - _SPRITE_PIXELS + 1, size=(2, count, 1)) + np.arange(_SPRITE_PIXELS)
    pictures = np.zeros((count, PICTURE_PIXELS, PICTURE_PIXELS, 3), np.float32)
    pictures[np.arange(count)[:, None, None], rows[:, :, None], cols[:, None]] = sprites
    return pictures


@lru_cache(maxsize=1)
def _sprites() -> np.ndarray:
    """[colour, shape, size, y, x, 3], as negatives, so that the background is 0."""
    from commgscan.world import render  # Pillow is only needed here.

    shrink = render.CELL_PIXELS // _SPRITE_PIXELS
    drawn = np.array([render.sprite(*looks).reduce(shrink) for looks in product(COLORS, SHAPES, SIZES)], np.float32)
    return 1 - drawn.reshape(len(COLORS), len(SHAPES), len(SIZES), *drawn.shape[1:]) / 255
