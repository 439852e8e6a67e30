"""A loss that divides the attributes among the questions."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from commgscan.concepts.vocabulary import TASK_WORDS
from rllib_models.config.components import WORDS, always, declare
from rllib_models.config.settings import Settings
from rllib_models.learning.terms.batch import LossBatch
from rllib_models.networks import categorical
from rllib_models.networks.population import playing
from rllib_models.networks.speakers import AnsweringSpeaker

_Certainty = Annotated[float, Field(ge=0, description="weight of each answer's own entropy")]
_Overlap = Annotated[
    float, Field(ge=0, description="weight of the penalty on a question's and an attribute's second use")
]
_Delay = Annotated[
    float, Field(ge=0, le=0.5, description="share of anneal_episodes that it waits, and then takes to rise")
]
_TINY = 1e-9


def _has_reads(settings: Settings) -> bool:
    is_answering = issubclass(settings.component("speaker"), AnsweringSpeaker)
    return is_answering and not settings.option("speaker", "remembers")


@declare(
    needs=WORDS | {"the answering speaker with no memory": _has_reads},
    hints={"each question tied to one attribute": always},
    ranges={"weight": "0.3:3:log", "overlap": "0.01:0.1:log"},
)
def division(batch: LossBatch, certainty: _Certainty = 0.3, overlap: _Overlap = 0.03, delay: _Delay = 0.0) -> Tensor:
    """Each question's answers should vary with the concept, and rest on one attribute, which no other question reads.

    It covers every question, asked or not, so an asker cannot starve one of its meaning. With none, it is 0.
    """
    agents, size, ids = batch.agents, batch.settings.question_size, batch.episodes.concept_ids
    if not size:
        return agents.tensor(np.zeros((), np.float32))
    questions = np.arange(size).repeat(len(ids))
    nothing_said = np.zeros((len(questions), agents.channel.signal_size), np.float32)
    outputs, _ = agents.answer_outputs(np.tile(ids, size), np.zeros_like(questions), questions, nothing_said)
    log_probs = categorical.log_softmax(agents.distribution.logits(outputs)).unflatten(0, (size, -1))
    of_all = categorical.entropy((log_probs.exp().mean(1) + _TINY).log())
    norms = _with_the_task_as_one(playing(agents.speaker).norms()[-size:], batch.settings)
    shared, mixed = ((norms.sum(axis) - norms.amax(axis)).sum() for axis in (0, 1))
    loss = (certainty * categorical.entropy(log_probs).mean(1) - of_all).sum() + overlap * (shared + mixed)
    waited = agents.episodes_trained / (delay * batch.settings.anneal_episodes) if delay else 2
    return min(1, max(0, waited - 1)) * loss


def _with_the_task_as_one(norms: Tensor, settings: Settings) -> Tensor:
    """On the grid a weight goes only with some verbs, so the two count as one attribute."""
    is_task = norms.new_tensor(
        [settings.on_grid and name in TASK_WORDS for name in settings.attributes], dtype=torch.bool
    )
    return torch.cat([torch.linalg.vector_norm(norms[:, is_task], dim=1, keepdim=True), norms[:, ~is_task]], 1)
