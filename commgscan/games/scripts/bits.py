"""Scripts that tell two candidates apart a bit at a time, on a channel that loses bits."""

import numpy as np

from commgscan.config import ChannelConfig
from commgscan.games.scripts import Script


class _SendsEachBit(Script):
    """Sends the bits of the values in turn, and then the parities of neighbouring ones."""

    def __init__(self, shape: tuple[int, ...], slots: int) -> None:
        self.attributes, self.slots = len(shape), slots
        self.places = np.arange((max(shape) - 1).bit_length())

    def answers(self, concepts: np.ndarray, questions: np.ndarray) -> np.ndarray:
        bits = (concepts[..., None] >> self.places & 1).reshape(*concepts.shape[:-1], -1)
        parities = bits ^ np.roll(bits, -self.places.size, axis=-1)
        return np.concatenate([bits, parities], axis=-1).take(np.arange(self.slots), axis=-1, mode="wrap")

    def suspects(self, views: np.ndarray) -> np.ndarray:
        return views.reshape(*views.shape[:2], self.attributes, -1).argmax(-1)


class _RepeatsOnRequest(_SendsEachBit):
    """The listener asks for the next bit until one differs between its candidates, and then for that one again."""

    question_size, speaker_opens = 2, True

    def questions(self, views: np.ndarray) -> np.ndarray:
        bits = super().answers(self.suspects(views), views)
        telling = (bits != bits[:, :1]).any(1).argmax(-1)
        return ((np.arange(self.slots) > 0) & (np.arange(self.slots) <= telling[:, None])).astype(np.int64)

    def answers(self, concepts: np.ndarray, questions: np.ndarray) -> np.ndarray:
        return np.take_along_axis(super().answers(concepts, questions), questions.cumsum(1)[:, None], axis=-1)


def bit_scripts(shape: tuple[int, ...], channel: ChannelConfig) -> dict[str, Script]:
    """By what they do."""
    if not (channel.channel == "onehot" and channel.slot_size == 2 and channel.channel_erasure):
        return {}
    return {
        "asks for a telling bit again": _RepeatsOnRequest(shape, channel.slots),
        "sends each bit once": _SendsEachBit(shape, channel.slots),
    }
