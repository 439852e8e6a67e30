"""A memory for dialogues: each question learns how much of the round before it to carry on."""

import torch
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.settings import Settings

_SPREAD = 2.0  # Of the first logits. Questions that start alike would have no reason to come to differ.


class Carry(nn.Module):
    """A round's *topic* is its own question, plus a learnt share of the last round's topic."""

    def __init__(self, settings: Settings, spread: float = _SPREAD) -> None:
        super().__init__()
        channel = channel_of(settings)
        self.rounds, self.questions = settings.rounds, max(1, settings.question_size)
        self.positions, self.has_blanks = channel.answer_length, bool(settings.question_size)
        self.logits = nn.Parameter(torch.linspace(spread, -spread, self.questions) * (self.questions > 1))

    def parts(self, signals: Tensor) -> tuple[Tensor, Tensor]:
        """Transcripts' questions as [..., round, question] and answers as [..., round, size], both one-hot."""
        pairs = signals.unflatten(-1, (self.rounds, self.positions, self.questions, -1))
        if not self.has_blanks:
            return signals.new_ones(*signals.shape[:-1], self.rounds, 1), pairs.flatten(-3)
        return pairs[..., 0, :, :].sum(-1), pairs[..., :-1].sum(-2).flatten(-2)

    def forward(self, questions: Tensor) -> Tensor:
        """[..., round, earlier round]: the share that each earlier question, or its own, has in a round's topic."""
        kept = (questions @ nn.functional.logsigmoid(self.logits)).cumsum(-1)
        return (kept[..., :, None] - kept[..., None, :]).clamp(max=0).exp().tril()
