"""The paper's listeners, which read their view by attention from the message."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from commgscan.channel import channel_of
from commgscan.config import AnyCase, Names
from rllib_models.config.components import ADDITIVE_ATTENTION, GRID, declare
from rllib_models.config.components.options import derived_by, inheritable
from rllib_models.config.settings import Settings
from rllib_models.networks.categorical import NEVER
from rllib_models.networks.layers import is_exported, logits_and_values, policy_head, rows_last
from rllib_models.networks.listeners.encoders import encoder_of

CHOOSING = 0  # The option while the master has yet to choose; sub-policies count from 1.
ONE_CLAUSE = {
    "single clauses. On sequences use the single listener, with clause_reader = 'pointer' to read the whole message": (
        lambda settings: not settings.sequences
    )
}


InitGain = Annotated[float, Field(gt=0, le=100, description="scales the first weights of the policy's layers")]
INIT_GAIN = 1.6
_Attention = Annotated[
    Literal["cosine", "dot"],
    AnyCase,
    Field(description="how the message scores what is seen (cosine on a list of objects; otherwise dot)"),
]
_SubPolicies = Annotated[
    Names,
    Field(
        max_length=6,
        description="names for the master's choices (push and pull; pickup if it is a task; walk under strict rules)",
    ),
]
_HearsMessage = Annotated[
    bool, Field(description="a policy that acts gets the message itself, beside what attention finds by it")
]
_READS_WALLS = GRID | {
    "objects or pixels, to read walls": lambda each: not (each.world.walled and each.world.observation == "grid")
}


def _usual_attention(settings: Settings) -> str:
    return "cosine" if settings.on_grid and settings.world.observation == "objects" else "dot"


def _usual_sub_policies(settings: Settings) -> tuple[str, ...]:
    """The paper's names. Nothing ties one to its verb: the master learns their uses."""
    if not settings.on_grid:
        return ()
    wanted = {"push": True, "pull": True, "pickup": "pickup" in settings.world.tasks, "walk": settings.world.strict}
    return tuple(name for name, is_wanted in wanted.items() if is_wanted)


@declare(reads=[], needs=_READS_WALLS, priors=ADDITIVE_ATTENTION)
class AttentionListener(nn.Module):
    """Reads its view by attention from the message."""

    @inheritable("listener")
    def __init__(
        self, settings: Settings, attention: _Attention = derived_by(_usual_attention), init_gain: InitGain = INIT_GAIN
    ) -> None:
        super().__init__()
        self.scoring, self.init_gain = attention, init_gain


class _PapersListener(AttentionListener):
    @inheritable("listener")
    def __init__(self, settings: Settings, policy_hears_message: _HearsMessage = True) -> None:
        super().__init__(settings)
        self.signal_size, self.hears_message = channel_of(settings).signal_size, policy_hears_message
        self.attention = encoder_of(settings, self.signal_size, self.scoring)

    def _acting_head(self, settings: Settings) -> nn.Sequential:
        size = self.attention.size - (0 if self.hears_message else self.signal_size)
        return policy_head(size, settings.hidden_size, settings.action_count, self.init_gain)

    def _read(self, view: Tensor, signals: Tensor) -> Tensor:
        inputs = self.attention.read(view, signals)
        return inputs if self.hears_message else inputs[: -self.signal_size]


class SingleListener(_PapersListener):
    """One policy for all tasks."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.head = self._acting_head(settings)

    def policies(self) -> list[nn.Module]:
        """The heads that read the message."""
        return [self.head] if self.hears_message else []

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and values. There is no option to read."""
        return logits_and_values(self.head(self._read(view, rows_last(signals))))


@declare(sub_policies=True, needs=ONE_CLAUSE | {"a sub-policy": lambda settings: settings.sub_policies})
class HierarchicalListener(_PapersListener):
    """A master reads the message and picks a sub-policy, or NULL, as the listener's first action of an episode."""

    @inheritable("listener")
    def __init__(self, settings: Settings, sub_policies: _SubPolicies = derived_by(_usual_sub_policies)) -> None:
        super().__init__(settings)
        count = len(sub_policies)
        self.master = policy_head(self.signal_size, settings.hidden_size, count + 1, self.init_gain)
        self.heads = nn.ModuleList(self._acting_head(settings) for _ in range(count))
        self.unused_choices = settings.action_count - count - 1

    def policies(self) -> list[nn.Module]:
        """The heads that read the message."""
        return [self.master, *self.heads] if self.hears_message else [self.master]

    def forward(self, view: Tensor, signals: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """The master's logits and values on rows that are choosing, and the running sub-policy's on the rest."""
        signals = rows_last(signals)
        choosing = option == CHOOSING
        if not (exported := is_exported()) and choosing.all():
            return logits_and_values(self._choose(signals))
        inputs = self._read(view, signals)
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
        inputs = self._read(view, signals)
        outputs = torch.stack([head(inputs) for head in self.heads])
        logits = (outputs[:, :-1].log_softmax(1) + weights.clamp(min=1e-30).log()).logsumexp(0)
        return logits_and_values(torch.cat([logits, (outputs[:, -1:] * weights).sum(0)]))

    def _choose(self, signals: Tensor) -> Tensor:
        outputs = self.master(signals)
        ruled_out = outputs.new_full((self.unused_choices, *signals.shape[1:]), NEVER)
        return torch.cat([outputs[:-1], ruled_out, outputs[-1:]])
