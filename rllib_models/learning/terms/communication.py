"""The losses of published communication methods: positive signalling and listening, and reconstruction."""

import math
from functools import reduce
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.components import DISCRETE, ONE_LENGTH, SINGLE_CLAUSES, WHOLE_MESSAGES, declare
from rllib_models.config.settings import Settings
from rllib_models.learning import shaping
from rllib_models.learning.terms.batch import LossBatch
from rllib_models.learning.terms.intrinsic import PSEUDO_MESSAGES, PseudoMessages
from rllib_models.networks import categorical
from rllib_models.networks.inputs import SpeakerInput

_MOST_MESSAGES = 4096
_SYMBOLS = DISCRETE | ONE_LENGTH | SINGLE_CLAUSES | WHOLE_MESSAGES
_ENUMERABLE = {
    "a speaker that draws its symbols independently": lambda settings: not settings.declared("speaker").autoregressive,
    f"a channel with at most {_MOST_MESSAGES:,} messages": lambda settings: settings.full_messages <= _MOST_MESSAGES,
}


def signalling_loss(logits: Tensor, target: float, certainty: float) -> Tensor:
    """certainty·(H(m | concept) − target·log |M|)² − H(m), from logits [episode, position, symbol]."""
    log_probs = categorical.log_softmax(logits)
    # Over whole messages, since positions that all name one attribute would each look varied.
    whole = reduce(lambda head, tail: (head[:, :, None] * tail[:, None]).flatten(1), log_probs.exp().unbind(1))
    marginal = whole.mean(0).clamp(min=1e-12).log()
    excess = categorical.entropy(log_probs).sum(1) - target * math.log(len(marginal))
    return certainty * excess.square().mean() - categorical.entropy(marginal)


def listening_loss(sent_logits: Tensor, pseudo_logits: Tensor) -> Tensor:
    """−‖π(·|sent) − mean of π(·|pseudo)‖₁, from [row, action] and [row, k, action]. The mean is held fixed."""
    unconditioned = categorical.softmax(pseudo_logits.detach()).mean(1)
    return -(categorical.softmax(sent_logits) - unconditioned).abs().sum(1).mean()


@declare(needs=_SYMBOLS | _ENUMERABLE, ranges={"weight": "0.01:3:log", "target": "0:0.4", "certainty": "0.03:3:log"})
def signalling(
    batch: LossBatch,
    target: Annotated[
        float, Field(description="the entropy wanted of a concept's message, as a share of the most")
    ] = 0.1,
    certainty: Annotated[float, Field(description="weight of the squared distance from that")] = 0.3,
) -> Tensor:
    """Positive signalling (Eccles et al., 2019): messages that vary with the concept, and are sure given it."""
    return signalling_loss(batch.message_logits, target, certainty)


@declare(ranges={"weight": "0.001:0.3:log"})
def listening(batch: LossBatch, pseudo_messages: PseudoMessages = PSEUDO_MESSAGES) -> Tensor:
    """Positive listening (Eccles et al., 2019): a policy that changes with the message."""
    with torch.no_grad():
        pseudo_logits = shaping.pseudo_logits(batch.agents, batch.episodes, pseudo_messages, batch.rng)
    return listening_loss(batch.logits, pseudo_logits)


@declare(needs=_SYMBOLS, ranges={"weight": "0.1:10:log"})
class Reconstruction(nn.Module):
    """Lin et al. (2021): a decoder must recover the speaker's input from the symbols that were drawn."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.values, width = settings.most_values, settings.hidden_size
        self.input = SpeakerInput(settings)
        size, words = channel_of(settings).signal_size, self.input.size
        self.decoder = nn.Sequential(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, words))

    def forward(self, batch: LossBatch) -> Tensor:
        """Its mean cross-entropy on an attribute, or its squared error on a view, straight through the symbols."""
        drawn = categorical.straight_through(batch.message_logits, batch.messages)
        guesses = self.decoder(drawn.flatten(1))
        if self.input.view:
            return nn.functional.mse_loss(guesses, self.input(batch.speaker_views))
        return nn.functional.cross_entropy(guesses.view(-1, self.values), batch.concepts.flatten())
