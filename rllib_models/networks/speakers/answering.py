"""A speaker that hears questions."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.channel import channel_of
from commgscan.dialogue import NO_QUESTION
from rllib_models.config.components import ADDITIVE_SPEAKER, DISCRETE, ONE_LENGTH, SINGLE_CLAUSES, always, declare
from rllib_models.config.settings import Settings
from rllib_models.networks.carry import Carry
from rllib_models.networks.inputs import SpeakerInput

_Remembers = Annotated[bool, Field(description="whether it knows the round, and what was asked before")]
_MOST_WEIGHTS = 2**24


def _contexts(settings: Settings, remembers: bool) -> int:
    return settings.rounds * max(1, settings.question_size) if remembers else settings.rounds + settings.question_size


def _is_small(settings: Settings) -> bool:
    contexts = _contexts(settings, settings.option("speaker", "remembers"))
    return (
        contexts * SpeakerInput(settings).size * channel_of(settings).message_size // settings.rounds <= _MOST_WEIGHTS
    )


@declare(
    hears_questions=True,
    reads=[],
    needs=DISCRETE | ONE_LENGTH | SINGLE_CLAUSES | {"a smaller input, answer or number of questions": _is_small},
    hints={ADDITIVE_SPEAKER: always},
)
class AnsweringSpeaker(nn.Module):
    """Each question has its own linear read of what the speaker sees, and so has each round with no question.

    If it `remembers`, each question has one in each round, and adds a learnt share of the round before's.
    """

    def __init__(self, settings: Settings, remembers: _Remembers = False) -> None:
        super().__init__()
        channel, self.input = channel_of(settings), SpeakerInput(settings)
        self.rounds, self.contexts = settings.rounds, _contexts(settings, remembers)
        self.reads = nn.Linear(self.input.size, self.contexts * channel.message_size // self.rounds, bias=False)
        self.value = nn.Linear(self.input.size + self.contexts, 1)
        self.memory = Carry(settings) if remembers else None

    def forward(self, concepts: Tensor, rounds: Tensor, questions: Tensor, said: Tensor) -> tuple[Tensor, Tensor]:
        """One round's logits [row, position × symbol], and values [row]."""
        seen, shares = self.input(concepts), self._shares(rounds, questions, said)
        logits = (self.reads(seen).unflatten(1, (self.contexts, -1)) * shares[..., None]).sum(1)
        return logits, self.value(torch.cat([seen, shares.detach()], 1))[:, 0]

    def norms(self) -> Tensor:
        """[read, attribute]: of the weights on each attribute. With no memory, the questions' reads are last."""
        by_group = self.reads.weight.unflatten(0, (self.contexts, -1)).unflatten(2, (-1, self.input.values))
        return torch.linalg.vector_norm(by_group, dim=(1, 3))

    def _shares(self, rounds: Tensor, questions: Tensor, said: Tensor) -> Tensor:
        """[row, context]: how much each read counts."""
        if self.memory is None:
            context = rounds.where(questions == NO_QUESTION, self.rounds + questions)
            return nn.functional.one_hot(context, self.contexts).float()
        now = nn.functional.one_hot(rounds, self.rounds).float()[..., None]
        asked = self.memory.parts(said)[0] * (1 - now)
        asked = asked + now * nn.functional.one_hot(questions.clamp(min=0), self.memory.questions)[:, None]
        return ((self.memory(asked) * now).sum(1)[..., None] * asked).flatten(1)
