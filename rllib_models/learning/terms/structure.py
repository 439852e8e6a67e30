"""Losses that favour a regular language. They treat all positions alike, and are told nothing of clauses."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.concepts.vocabulary import NO_CLAUSE
from commgscan.errors import warn
from rllib_models.config.components import (
    LABELS,
    LINEAR_READER,
    NO_QUESTIONS,
    ONEHOT,
    POSITION_PENALTY,
    always,
    declare,
)
from rllib_models.config.settings import Settings
from rllib_models.learning.terms.batch import LossBatch
from rllib_models.networks import categorical
from rllib_models.networks.population import playing
from rllib_models.networks.speakers.relative import tokens_of

Ramp = Annotated[float, Field(gt=0, le=1, description="share of anneal_episodes over which its factor rises")]
_Final = Annotated[float, Field(ge=0, description="the factor that it ends with")]
_Gain = Annotated[float, Field(gt=0, description="scales the decoder's logits")]

_REACH = 9  # Positions that the probe reads on each side of a word: enough for the longest single concept.
_TINY = 1e-9


def balancing_weights(concepts: Tensor, values: int) -> Tensor:
    """[episode], summing to 1: the product of how rare each of its words is, among the values of its attribute."""
    tokens = tokens_of(concepts, values)
    counts = tokens.flatten().bincount(minlength=1 + concepts.shape[-1] * values)[1:].view(-1, values)
    rarity = counts.sum(1, keepdim=True) / (counts > 0).sum(1, keepdim=True) / counts
    weights = nn.functional.pad(rarity.flatten(), (1, 0), value=1.0)[tokens].prod(1)
    return weights / weights.sum()


@declare(needs=LABELS | ONEHOT | NO_QUESTIONS, priors=LINEAR_READER, ranges={"weight": "0.3:3:log", "gain": "2:20:log"})
class Probe(nn.Module):
    """A linear decoder must recover each word from the symbols within reach. Its gradient passes straight through."""

    def __init__(self, settings: Settings, gain: _Gain = 7.0) -> None:
        super().__init__()
        self.gain, self.symbols, words = gain, settings.slot_size, (len(settings.attributes), settings.most_values)
        self.weight = nn.Parameter(torch.zeros(*words, self.symbols, 2 * _REACH + 1))
        self.bias = nn.Parameter(torch.zeros(words))

    def forward(self, batch: LossBatch) -> Tensor:
        """The cross-entropy, summed over an instruction's words."""
        words = batch.concepts.flatten(1)
        words = words[:, (words >= 0).any(0)]
        attribute = torch.arange(words.shape[1], device=words.device) % len(self.bias)
        drawn = categorical.straight_through(batch.message_logits, batch.messages)[..., : self.symbols]
        padded = nn.functional.pad(drawn, (0, 0, _REACH, _REACH + words.shape[1] - drawn.shape[1]))
        logits = torch.einsum("ewsd,wvsd->evw", padded.unfold(1, 2 * _REACH + 1, 1), self.weight[attribute])
        logits = self.gain * (logits + self.bias[attribute].T)
        return nn.functional.cross_entropy(logits, words, ignore_index=NO_CLAUSE, reduction="sum") / len(words)


@declare(
    needs=LABELS | ONEHOT | NO_QUESTIONS,
    priors={"a bonus and then a penalty on each position's entropy": always},
    ranges={"weight": "0.1:5:log", "ramp": "0.05:0.6", "final": "0:0.3"},
)
def marginal_entropy(batch: LossBatch, ramp: Ramp = 0.35, final: _Final = 0.1) -> Tensor:
    """The entropy of each position's symbols over the batch, times a factor that rises from −1 to `final`.

    The early bonus separates values that share a symbol, and the late penalty removes synonyms. Rare words count as
    much as common ones, or two rare values would be paid to share a symbol.
    """
    chances = categorical.softmax(batch.message_logits[..., : batch.settings.slot_size])  # Given that it goes on.
    shares = torch.tensordot(balancing_weights(batch.concepts, batch.settings.most_values), chances, 1)
    return ((1 + final) * progress(batch, ramp) - 1) * _entropy(shares).sum()


def _speaker_attends(settings: Settings) -> bool:
    wrapped = settings.sequences and not settings.takes_sequences("speaker")
    return hasattr(settings.component("speaker"), "attention") and not wrapped


@declare(priors=dict.fromkeys(POSITION_PENALTY, _speaker_attends), ranges={"weight": "0.3:30:log", "ramp": "0.05:0.6"})
def attention_entropy(batch: LossBatch, ramp: Ramp = 0.25) -> Tensor:
    """The mean entropy of the speaker's attention, with its heads pooled, times a factor that rises from 0 to 1."""
    if not _speaker_attends(batch.settings):  # No refusal, so that `general` takes any speaker.
        warn(f"The loss attention_entropy has no effect. The {batch.settings.speaker} speaker has no attention.")
        return torch.zeros(())
    return progress(batch, ramp) * _entropy(playing(batch.agents.speaker).attention().mean(0)).mean()


def progress(batch: LossBatch, ramp: float) -> float:
    """From 0 to 1, over a share `ramp` of the annealing."""
    return min(1, batch.agents.episodes_trained / (ramp * batch.settings.anneal_episodes))


def _entropy(chances: Tensor) -> Tensor:
    return -(chances * (chances + _TINY).log()).sum(-1)
