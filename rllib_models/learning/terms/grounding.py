"""Losses that find a concept's attributes with no labels."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from rllib_models.config.components import LINEAR_READER, NO_QUESTIONS, always, declare
from rllib_models.learning.terms.batch import LossBatch
from rllib_models.learning.terms.structure import Ramp, progress
from rllib_models.networks import categorical
from rllib_models.networks.inputs import is_list
from rllib_models.networks.population import playing
from rllib_models.networks.speakers.perceiving import PerceivingSpeaker, sees_picture

_Orthogonality = Annotated[float, Field(ge=0, description="weight of the squared products of two slots' vectors")]
_Firmness = Annotated[float, Field(ge=0, description="weight of the variance that drawing the symbols adds")]
_PERCEIVING = {
    "the perceiving speaker": lambda settings: issubclass(settings.component("speaker"), PerceivingSpeaker),
}


@declare(
    needs=_PERCEIVING | {"a listener that sees a list of objects": lambda run: is_list(run) or not sees_picture(run)},
    priors={"an eye that learns from the listener's view": sees_picture},
)
def anticipation(batch: LossBatch) -> Tensor:
    """The speaker's eye must foresee the sum of the objects in the listener's first view. With no picture it is 0.

    Only what the picture shares with the scene can be foreseen, so the eye drops the picture's own size and place.
    """
    speaker = playing(batch.agents.speaker)
    if speaker.eye is None:
        return batch.task_reward.new_zeros(())
    scenes = batch.agents.tensor(batch.episodes.views[batch.episodes.first]).float().sum(1)
    return (speaker.foresight(batch.speaker_views) - (scenes - scenes.mean(0))).square().sum(1).mean()


@declare(
    needs=_PERCEIVING | NO_QUESTIONS,
    priors=LINEAR_READER | {"slots that span orthogonal spaces": always},
    ranges={"weight": "1:15:log", "orthogonality": "0.05:2:log"},
)
def quantisation(
    batch: LossBatch, ramp: Ramp = 1.0, orthogonality: _Orthogonality = 0.5, firmness: _Firmness = 0.6
) -> Tensor:
    """The vectors of a message's symbols must add up to the speaker's percept, and different slots' be orthogonal.

    The squared error is that of the mean sum. The variance that drawing the symbols adds, and the slots' overlap, count
    only gradually: from the start, they would fix a wrong division of the values among the slots.
    """
    agents, chances = batch.agents, categorical.softmax(batch.message_logits)
    speaker = playing(agents.speaker)
    percepts, vectors = speaker.percept(agents.told(batch.episodes.speaker_inputs)), speaker.vectors
    middle = percepts.mean(0)
    by_slot = torch.einsum("esv,svd->esd", chances, vectors)
    error = (by_slot.sum(1) - (percepts - middle)).square().sum(1).mean() + (speaker.centre - middle).square().sum()
    variance = (chances * vectors.square().sum(2)).sum((1, 2)) - by_slot.square().sum((1, 2))
    contrasts = vectors - (chances.detach().mean(0)[..., None] * vectors).sum(1, keepdim=True)
    overlaps = torch.einsum("svd,twd->stvw", contrasts, contrasts).square().sum((2, 3))
    overlap = overlaps.sum() - overlaps.trace()
    return error + progress(batch, ramp) * (firmness * variance.mean() + orthogonality * overlap)
