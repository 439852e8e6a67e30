"""Listeners. Each scores one view against several signals, so pseudo-messages share one encoding of the grid.

Shapes: `view` is [row, object, feature], `signals` [row, signal, size] and `option` [row].
The results are logits [row, signal, action] and values [row, signal].
"""

import torch
from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models.config.components import ADDITIVE_ATTENTION, declare
from rllib_models.config.settings import AgentSettings
from rllib_models.networks.categorical import NEVER
from rllib_models.networks.encoders import encoder_of
from rllib_models.networks.layers import is_exported, logits_and_values, policy_head, rows_last

CHOOSING = 0  # The option while the master has yet to choose; sub-policies count from 1.
ONE_CLAUSE = {
    "single clauses. On sequences use the single listener, with clause_reader = 'pointer' to read the whole message": (
        lambda settings: not settings.sequences
    )
}


@declare(
    reads=["attention", "init_gain"],
    expects={
        "objects or pixels, to read walls": lambda settings: not (settings.walled and settings.observation == "grid")
    },
    defaults={"attention": lambda settings: "cosine" if settings.observation == "objects" else "dot"},
    priors=ADDITIVE_ATTENTION,
)
class AttentionListener(nn.Module):
    """Reads its view by attention from the message."""


class SingleListener(AttentionListener):
    """One policy for all tasks."""

    def __init__(self, settings: AgentSettings) -> None:
        super().__init__()
        signal_size = channel_of(settings).signal_size
        self.attention = encoder_of(settings, signal_size)
        self.head = policy_head(self.attention.size, settings.hidden_size, settings.action_count, settings.init_gain)

    def policies(self) -> list[nn.Module]:
        """The heads that read the message."""
        return [self.head]

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values. There is no option to read."""
        return logits_and_values(self.head(self.attention.read(view, rows_last(signals))))


@declare(sub_policies=True, expects=ONE_CLAUSE)
class HierarchicalListener(AttentionListener):
    """A master reads the message and picks a sub-policy, or NULL, as the listener's first action of an episode."""

    def __init__(self, settings: AgentSettings) -> None:
        super().__init__()
        count, actions = len(settings.sub_policies), settings.action_count
        signal_size, hidden, gain = channel_of(settings).signal_size, settings.hidden_size, settings.init_gain
        self.attention = encoder_of(settings, signal_size)
        self.master = policy_head(signal_size, hidden, count + 1, gain)
        self.heads = nn.ModuleList(policy_head(self.attention.size, hidden, actions, gain) for _ in range(count))
        self.unused_choices = actions - count - 1

    def policies(self) -> list[nn.Module]:
        """The heads that read the message."""
        return [self.master, *self.heads]

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """The master's logits and values on rows that are choosing, and the running sub-policy's on the rest."""
        signals = rows_last(signals)
        choosing = option == CHOOSING
        if not (exported := is_exported()) and choosing.all():
            return logits_and_values(self._choose(signals))
        inputs = self.attention.read(view, signals)
        outputs = self.heads[0](inputs)
        for index in range(1, len(self.heads)):
            outputs = self.heads[index](inputs).where(option == index + 1, outputs)
        if exported:
            outputs = self._choose(signals).where(choosing, outputs)
        elif choosing.any():
            rows = choosing.nonzero()[:, 0]
            outputs = outputs.index_copy(2, rows, self._choose(signals.index_select(2, rows)))
        return logits_and_values(outputs)

    def mixture(self, view: Tensor, signals: Tensor) -> tuple[Tensor, Tensor]:
        """The sub-policies, each weighted by its chance of being the one that runs."""
        signals = rows_last(signals)
        chances = self.master(signals)[:-1].softmax(0)
        weights = (chances[:-1] + chances[-1] / len(self.heads))[:, None]
        inputs = self.attention.read(view, signals)
        outputs = torch.stack([head(inputs) for head in self.heads])
        logits = (outputs[:, :-1].log_softmax(1) + weights.clamp(min=1e-30).log()).logsumexp(0)
        return logits_and_values(torch.cat([logits, (outputs[:, -1:] * weights).sum(0)]))

    def _choose(self, signals: Tensor) -> Tensor:
        outputs = self.master(signals)
        ruled_out = outputs.new_full((self.unused_choices, *signals.shape[1:]), NEVER)
        return torch.cat([outputs[:-1], ruled_out, outputs[-1:]])
