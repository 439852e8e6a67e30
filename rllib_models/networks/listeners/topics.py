"""A listener for dialogues in which an answer may be to an earlier question."""

from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.components import DISCRETE, ONE_LENGTH, always, declare
from rllib_models.config.settings import Settings
from rllib_models.networks.carry import Carry
from rllib_models.networks.inputs import Scaled


@declare(
    reads=[],
    needs=DISCRETE | ONE_LENGTH | {"a view with a row for each action": lambda settings: settings.has_candidates},
    priors={"a listener that adds up positions": always},
)
class TopicsListener(nn.Module):
    """Counts each answer towards the questions in its round's topic, and scores the candidates linearly by that."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.scaled, self.carry = Scaled(settings.view_space), Carry(settings, spread=0)
        counts = self.carry.questions * channel_of(settings).message_size
        self.query = nn.Linear(counts, self.scaled.size // settings.action_count, bias=False)
        self.value = nn.Linear(1, 1)

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values. There is no option to read."""
        questions, answers = self.carry.parts(signals)
        counts = questions[..., None] * (self.carry(questions).mT @ answers)[..., None, :]
        logits = self.query(counts.flatten(2)) @ self.scaled(view).flatten(2).mT
        # Detached, so that fitting the baseline never changes what is picked.
        return logits, self.value(logits.softmax(-1).amax(-1, keepdim=True).detach())[..., 0]
