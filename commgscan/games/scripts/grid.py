"""Scripts for the grid under strict rules, where a scene's objects differ in two attributes."""

import numpy as np

from commgscan.config import ChannelConfig, WorldConfig
from commgscan.games.scripts import Script
from commgscan.world.layout import attribute_places

_SLOTS = 3  # The task, and two more.


class _NamesTheFirstTwo(Script):
    def __init__(self, config: WorldConfig) -> None:
        self.places, space = attribute_places(config), config.space
        self.kind = slice(1, len(self.places))  # Of a concept's columns, which end with the weight.
        self.tasks = np.argwhere(space.grid().reshape(space.shape[0], -1, space.shape[-1])[:, 0])

    def answers(self, concepts: np.ndarray, questions: np.ndarray) -> np.ndarray:
        return self._words(concepts)[..., :_SLOTS]

    def suspects(self, views: np.ndarray) -> np.ndarray:
        kinds = self._kinds(views).repeat(len(self.tasks), axis=1)
        tasks = np.tile(self.tasks, (len(views), views.shape[1], 1))
        return np.concatenate([tasks[..., :1], kinds, tasks[..., 1:]], axis=-1)

    def _words(self, concepts: np.ndarray) -> np.ndarray:
        """The task's number, and then the object's values."""
        tasks = (concepts[..., None, [0, -1]] == self.tasks).all(-1).argmax(-1)
        return np.concatenate([tasks[..., None], concepts[..., self.kind]], axis=-1)

    def _kinds(self, views: np.ndarray) -> np.ndarray:
        return np.stack([each.argmax(-1) for each in np.split(views, self.places[1:], axis=-1)[:-1]], axis=-1)


class _AsksForThoseThatDiffer(_NamesTheFirstTwo):
    """A speaker that sees the scene can do the same with no question."""

    def __init__(self, config: WorldConfig) -> None:
        super().__init__(config)
        self.question_size = len(self.places)

    def questions(self, views: np.ndarray) -> np.ndarray:
        is_shared = np.ptp(self._kinds(views), axis=1) == 0
        return np.pad(1 + is_shared.argsort(1, kind="stable")[:, : _SLOTS - 1], ((0, 0), (1, 0)))

    def answers(self, concepts: np.ndarray, questions: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self._words(concepts), questions[:, None], axis=-1)


class _SendsChecksums(_NamesTheFirstTwo):
    """Two sums of all the values, from which a listener that sees the others can work out any two."""

    def __init__(self, config: WorldConfig, modulus: int) -> None:
        super().__init__(config)
        self.modulus = modulus

    def answers(self, concepts: np.ndarray, questions: np.ndarray) -> np.ndarray:
        values = concepts[..., self.kind]
        sums = np.stack([values.sum(-1), values @ np.arange(values.shape[-1])], axis=-1) % self.modulus
        return np.concatenate([self._words(concepts)[..., :1], sums], axis=-1)


def grid_scripts(config: WorldConfig, channel: ChannelConfig) -> dict[str, Script]:
    """By what they do."""
    space, (fewest, most) = config.space, config.distractors
    is_plain = config.strict and config.observation == "objects" and fewest == most and not config.sequences
    is_narrow = channel.channel == "onehot" and channel.slots == _SLOTS <= len(space.kind_shape)
    if not (is_plain and is_narrow and channel.slot_size >= max(len(space.tasks), *space.kind_shape)):
        return {}
    return {
        "asks for, or sees, the attributes that differ": _AsksForThoseThatDiffer(config),
        "names the first two": _NamesTheFirstTwo(config),
        "sends two checksums": _SendsChecksums(config, channel.slot_size),
    }
