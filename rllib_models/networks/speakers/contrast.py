"""A speaker that says how its target stands out from the scene."""

import torch
from torch import Tensor, nn

from commgscan.world.layout import attribute_places, layout_of
from rllib_models.config.components import OBJECTS, SINGLE_CLAUSES, declare
from rllib_models.config.settings import Settings
from rllib_models.networks.speakers.modular import SlotModules

_WORDS_OR_SCENE = {"speaker_sees 'words' or 'scene'": lambda each: each.world.speaker_sees in ("words", "scene")}


@declare(
    needs=OBJECTS | SINGLE_CLAUSES | _WORDS_OR_SCENE,
    priors={"a speaker that subtracts the scene from its target": lambda settings: settings.speaker_space is not None},
)
class ContrastSpeaker(SlotModules):
    """The modular speaker. If it sees the scene, each of the target's values counts less the more objects share it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        world = settings.world
        self.counts, self.sees_scene = (
            [len(world.words[name]) for name in world.attributes],
            world.speaker_sees == "scene",
        )
        self.view_shape, self.present = settings.view_space.shape, layout_of(world).present
        self.looks = int(attribute_places(world)[-1])  # The features of an object that words name.
        self.first_look = len(world.words["verb"]) if "verb" in world.attributes else 0

    def words(self, seen: Tensor) -> Tensor:
        """[row, attribute × value]"""
        if not self.sees_scene:
            return super().words(seen)
        words, objects = seen[:, : sum(self.counts)], seen[:, sum(self.counts) :].unflatten(1, self.view_shape)
        shares = objects[..., : self.looks].sum(1) / objects[..., self.present].sum(1, keepdim=True)
        looks = slice(self.first_look, self.first_look + self.looks)
        # Doubled, since in a scene of two by two a value that tells anything has half of the objects.
        contrasts = words.slice_scatter(2 * (words[:, looks] - shares), 1, looks.start, looks.stop)
        by_attribute = (
            nn.functional.pad(each, (0, self.values - each.shape[1])) for each in contrasts.split(self.counts, 1)
        )
        return torch.cat(list(by_attribute), 1)
