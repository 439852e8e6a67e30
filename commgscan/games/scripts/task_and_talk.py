"""Scripts for Task and Talk."""

import numpy as np

from commgscan.config import ChannelConfig
from commgscan.games.scripts import Script


class _NamesTheFirstTwo(Script):
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.objects = np.indices(shape).reshape(len(shape), -1).T

    def answers(self, concepts: np.ndarray, questions: np.ndarray) -> np.ndarray:
        return concepts[..., :2]

    def suspects(self, views: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.objects, (len(views), *self.objects.shape))

    def suffices(self, guesses: np.ndarray, concepts: np.ndarray, views: np.ndarray) -> np.ndarray:
        is_right = np.take_along_axis(guesses == concepts[:, None], _tasks(views)[:, None], axis=-1)
        return is_right[..., 0] & is_right[..., 1]


class _AsksForTheTask(_NamesTheFirstTwo):
    question_size = 3

    def questions(self, views: np.ndarray) -> np.ndarray:
        return _tasks(views)

    def answers(self, concepts: np.ndarray, questions: np.ndarray) -> np.ndarray:
        return np.take_along_axis(concepts, questions[:, None], axis=-1)


def task_scripts(shape: tuple[int, ...], channel: ChannelConfig) -> dict[str, Script]:
    """By what they do."""
    if not (channel.channel == "onehot" and channel.slots == 2 and channel.slot_size >= max(shape)):
        return {}
    return {"asks for the two attributes": _AsksForTheTask(shape), "names the first two": _NamesTheFirstTwo(shape)}


def _tasks(views: np.ndarray) -> np.ndarray:
    return views.reshape(len(views), 2, -1).argmax(-1)
