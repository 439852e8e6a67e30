"""A reward for telling the listener what it could not already see."""

from typing import Annotated

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.components import DISCRETE, LABELS, LINEAR_READER, SINGLE_CLAUSES, declare
from rllib_models.config.settings import Settings
from rllib_models.learning.terms.batch import Batch, LossBatch
from rllib_models.networks import categorical
from rllib_models.networks.inputs import ViewSummary

_Gain = Annotated[float, Field(gt=0, description="scales the probes' logits, and so how fast they learn")]
_Haste = Annotated[float, Field(ge=0, le=1, description="share of it that is for the first round's news alone")]


@declare(
    needs=LABELS | DISCRETE | SINGLE_CLAUSES,
    priors=LINEAR_READER,
    ranges={"weight": "0.1:3:log", "gain": "2:20:log"},
)
class News(nn.Module):
    """How much better a linear probe guesses the concept with the transcript than from the listener's view alone."""

    def __init__(self, settings: Settings, gain: _Gain = 5.0, haste: _Haste = 0.0) -> None:
        super().__init__()
        self.gain, self.values, self.summary = gain, settings.most_values, ViewSummary(settings)
        self.haste, self.first_round = haste, channel_of(settings).signal_size // settings.rounds
        words = len(settings.attributes) * self.values
        self.view_alone, self.view = nn.Linear(self.summary.size, words), nn.Linear(self.summary.size, words)
        self.transcript = nn.Linear(channel_of(settings).signal_size, words, bias=False)
        for weights in self.parameters():
            nn.init.zeros_(weights)

    def forward(self, batch: Batch) -> np.ndarray:
        """In nats: [episode]."""
        before, after = self._surprises(batch)
        return (before - after).numpy(force=True)

    def loss(self, batch: LossBatch) -> Tensor:
        """The two probes' cross-entropies."""
        before, after = self._surprises(batch)
        return (before + after).mean()

    def _surprises(self, batch: Batch) -> tuple[Tensor, Tensor]:
        agents, episodes = batch.agents, batch.episodes
        seen, concepts = self.summary(agents.tensor(episodes.views[episodes.first])), agents.words(episodes.concept_ids)

        def surprise(logits: Tensor) -> Tensor:
            log_probs = categorical.log_softmax(self.gain * logits.unflatten(1, (-1, self.values)))
            return -categorical.chosen(log_probs, concepts).sum(1)

        signals, known = agents.tensor(episodes.signals), self.view(seen)
        before, after = surprise(self.view_alone(seen)), surprise(known + self.transcript(signals))
        if not self.haste:
            return before, after
        opening = signals[:, : self.first_round] @ self.transcript.weight[:, : self.first_round].T
        return before, after.lerp(surprise(known + opening), self.haste)
