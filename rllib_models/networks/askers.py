"""Askers choose the listener's questions.

`forward` takes a row for each question: the listener's first view, the round's number, and the signal of the rounds
before it. It gives logits [row, question] and values [row].
"""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.channel import channel_of
from commgscan.games.scripts.playing import asking_script
from rllib_models.config.components import always, declare
from rllib_models.config.settings import Settings
from rllib_models.networks import categorical
from rllib_models.networks.inputs import ViewSummary, is_list

_Hears = Annotated[bool, Field(description="whether it reads the earlier rounds")]


@declare(reads=[], priors={"an asker that sees in which features things differ": is_list})
class MlpAsker(nn.Module):
    """A hidden layer on a `ViewSummary` and the transcript, and an output layer for each round."""

    def __init__(self, settings: Settings, hears_answers: _Hears = True) -> None:
        super().__init__()
        hidden, self.summary, self.rounds = settings.hidden_size, ViewSummary(settings), settings.rounds
        self.view = nn.Linear(self.summary.size, hidden)
        self.transcript = nn.Linear(channel_of(settings).signal_size, hidden) if hears_answers else None
        self.questions = nn.Linear(hidden, self.rounds * settings.question_size)
        self.values = nn.Linear(hidden, self.rounds)

    def forward(self, views: Tensor, rounds: Tensor, signals: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values."""
        state = self.view(self.summary(views))
        state = (state if self.transcript is None else state + self.transcript(signals)).relu()
        rows = torch.arange(rounds.shape[0], device=rounds.device)
        logits = self.questions(state).unflatten(1, (self.rounds, -1))[rows, rounds]
        # Detached, so that fitting the baseline never changes what is asked.
        return logits, self.values(state.detach())[rows, rounds]


@declare(
    fixed=True,
    reads=[],
    needs={"a game with a script for these rounds and questions, as its presets have": asking_script},
    hints={"questions from a script": always},
)
class ScriptedAsker(nn.Module):
    """Learns nothing, and asks as the game's script does."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.script, self.question_size = asking_script(settings), settings.question_size
        self.value = nn.Parameter(torch.zeros(1))  # RLlib's optimisers refuse a model with no weights.

    def forward(self, views: Tensor, rounds: Tensor, signals: Tensor) -> tuple[Tensor, Tensor]:
        """Logits that rule out all other questions, and values of 0."""
        assert self.script
        every = torch.as_tensor(self.script.questions(views.numpy(force=True)), device=views.device)
        return categorical.certain(categorical.chosen(every, rounds), self.question_size), self.value.expand(len(views))
