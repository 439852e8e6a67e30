"""A run's networks together, built from its settings."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from commgscan.channel import VariableChannel
from commgscan.env import SPEAKER
from commgscan.errors import UsageError
from commgscan.splits import split_of
from commgscan.vocabulary import NO_CLAUSE
from rllib_models.config import plugins
from rllib_models.config.settings import Settings
from rllib_models.networks.clauses import WRAPPERS
from rllib_models.networks.discriminators import Ensemble
from rllib_models.networks.messages import MessageDistribution, distribution_of
from rllib_models.networks.population import Population
from rllib_models.runtime.streams import torch_stream

Weights = dict[str, np.ndarray]
Result = TypeVar("Result")

_SPOKEN_AT_ONCE = 2048  # A pass on 100,000 sequences would take gigabytes.
_ROLES = ("speaker", "listener", "discriminator")
_TABLE = ("table.outputs", "table.values")


def build_network(settings: Settings, role: str) -> nn.Module:
    """A fresh speaker, listener or discriminator, or the group of them that the settings ask for."""
    first = build_member(settings, role)
    others = [build_member(settings, role, index) for index in range(1, getattr(settings, f"{role}s"))]
    return (Ensemble if role == "discriminator" else Population)([first, *others]) if others else first


def build_member(settings: Settings, role: str, *counters: int) -> nn.Module:
    """One fresh network. Each role and `counters` have their own stream, so none changes another's weights."""
    name, kind = getattr(settings, role), settings.component(role)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise UsageError(f"A plug-in {role} is a subclass of torch.nn.Module, and {name} is not.")
    with torch_stream(settings.seed, role, *counters):
        network = _fitted(kind, settings, role)
    return network.requires_grad_(False) if getattr(settings, f"frozen_{role}", "") else network


def build_critic(settings: Settings) -> nn.Module | None:
    """MAPPO's critic or QMIX's mixer. Other algorithms have none."""
    with torch_stream(settings.seed, "critic"):
        return _fitted(kind, settings, "critic") if (kind := settings.algorithm_entry.critic) else None


def _fitted(kind: type[nn.Module], settings: Settings, role: str) -> nn.Module:
    if not settings.sequences or getattr(kind, "takes_sequences", False):
        return kind(settings)
    return WRAPPERS[role](kind, settings) if role in WRAPPERS else kind(settings.of_one_clause())


def owner_of(name: str) -> str:
    """The network that a tensor of `Agents` belongs to. A user's own model counts as its agent."""
    first, second, *_ = name.split(".")
    if first.endswith("_model") and second in ("discriminator", "critic"):
        return second
    return first.removesuffix("_model")


class Agents(nn.Module):
    """The speaker, the listener, and the networks that serve only their training."""

    concepts: Tensor
    cached_table: tuple[Tensor, Tensor] | None = None

    def __init__(
        self,
        settings: Settings,
        speaker: nn.Module,
        listener: Any,
        discriminator: Any,
        critic: nn.Module | None,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.split = split_of(settings)
        self.distribution = distribution_of(settings)
        self.channel = self.distribution.channel
        self.speaker, self.listener, self.discriminator, self.critic = speaker, listener, discriminator, critic
        self.device = next(listener.parameters(), torch.empty(0)).device
        self._on_cpu = self.device.type == "cpu"
        self.rewards, self.losses = (
            {name: (term, settings.component(kind, term.use)) for name, term in settings.terms(kind).items()}
            for kind in ("rewards", "losses")
        )
        self._every_id = np.arange(len(self.split.concepts))
        self.register_buffer("concepts", self.tensor(self.split.varying), persistent=False)

    @classmethod
    def build(cls, settings: Settings) -> "Agents":
        """Untrained agents."""
        if model := settings.speaker_model or settings.listener_model:
            if not hasattr(kind := plugins.load(model, settings.plugin_folder), "build_agents"):
                raise UsageError(f"{model} is not a subclass of rllib_models.SpeakerModel or ListenerModel.")
            return kind.build_agents(settings)
        speaker, listener, discriminator = (build_network(settings, role) for role in _ROLES)
        return cls(settings, speaker, listener, discriminator, build_critic(settings))

    @property
    def voice(self) -> MessageDistribution:
        """Release 0.1.0's name for `distribution`."""
        return self.distribution

    def moved_to(self, device: str) -> Self:
        """These agents, on another device."""
        self.device, self._on_cpu = torch.device(device), device == "cpu"
        return self.to(device)

    def tensor(self, array: np.ndarray) -> Tensor:
        """An array on the networks' device."""
        tensor = torch.from_numpy(array)
        return tensor if self._on_cpu else tensor.to(self.device)

    def words(self, ids: np.ndarray) -> Tensor:
        """What the networks are told of each instruction: the attributes that vary."""
        return self.tensor(self.split.rows(ids)[..., self.split.varying_columns])

    def speak(self, ids: np.ndarray) -> tuple[Tensor, Tensor]:
        """The speaker's outputs and values for each instruction. Sequences are too many for a table."""
        if self.settings.sequences:
            return self._speak(ids)
        outputs, values = self.speaker_table()
        rows = self.tensor(ids)
        return outputs.index_select(0, rows), values.index_select(0, rows)

    def clause_pairs(self, ids: np.ndarray, messages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What a discriminator reads: the id of each clause in turn, and the signal of its chunk of the message."""
        signals, channel = self.channel.signals(messages), self.channel
        if not (self.settings.sequences and isinstance(channel, VariableChannel)):
            return ids, signals
        return ids[ids != NO_CLAUSE], channel.chunks(signals, self.settings.slots)[ids != NO_CLAUSE]

    def speaker_table(self) -> tuple[Tensor, Tensor]:
        """The speaker's outputs and values for every concept, by id. It runs once a concept, not once an episode."""
        return self.cached_table or self._speak(self._every_id)

    @contextmanager
    def speaker_cached(self) -> Iterator[None]:
        """Run the speaker once for a block's messages, pseudo-messages and first loss."""
        self.cached_table = None if self.settings.sequences else self.speaker_table()
        try:
            yield
        finally:
            self.cached_table = None

    @contextmanager
    def paired(self, speaker: int, listener: int) -> Iterator[None]:
        """Let these members of a population play in a block. Outside one, the first of each does."""
        chosen = zip((self.speaker, self.listener), (speaker, listener), strict=True)
        groups = {group: index for group, index in chosen if isinstance(group, Population)}
        for group, index in groups.items():
            group.playing, self.cached_table = index, None
        try:
            yield
        finally:
            for group in groups:
                group.playing = 0

    def over_pairs(self, measure: Callable[[], Result], every_listener: bool = True) -> list[Result]:
        """`measure` with each pair playing in turn, in the order of speakers; or just with each speaker."""
        results = []
        for pair in product(range(self.settings.speakers), range(self.settings.listeners if every_listener else 1)):
            with self.paired(*pair):
                results.append(measure())
        return results

    def listen(self, views: Tensor, signals: Tensor, options: Tensor) -> tuple[Tensor, Tensor]:
        """The listener's logits [row, signal, action] and values [row, signal], for signals [row, signal, size]."""
        return self.listener(views, signals, options)

    def listen_again(self, episodes: Any, signals: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`listen` on the rows of played `Episodes`, with the signals that arrived unless others are given."""
        signals = self.tensor(episodes.row_signals)[:, None] if signals is None else signals
        return self.listen(self.tensor(episodes.views), signals, self.tensor(episodes.options))

    def parameters_of(self, agent: str) -> list[nn.Parameter]:
        """What an agent's optimiser trains. The critic goes with the listener."""
        networks = [self.speaker] if agent == SPEAKER else [self.listener, self.critic]
        return [weights for network in networks if network is not None for weights in network.parameters()]

    def lexicon(self, ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The messages used in evaluation: the likeliest ones, except from the speaker whose point is to be random."""
        with torch.no_grad():
            parts = np.split(ids, range(_SPOKEN_AT_ONCE, len(ids), _SPOKEN_AT_ONCE))
            outputs = np.concatenate([self.speak(part)[0].numpy(force=True) for part in parts])
        return self.distribution.pick(outputs, rng if self.settings.declared("speaker").random else None)

    def weights(self) -> Weights:
        """A copy of `state_dict` and of any cached table, as arrays that can travel between processes."""
        tensors = self.state_dict() | dict(zip(_TABLE, self.cached_table or (), strict=False))
        return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}

    def load_weights(self, weights: Weights) -> None:
        """The inverse of `weights`, without the slow checks of `load_state_dict`."""
        for name, tensor in self.state_dict().items():
            tensor.copy_(torch.from_numpy(weights[name]))
        outputs, values = _TABLE
        self.cached_table = (
            (self.tensor(weights[outputs]), self.tensor(weights[values])) if outputs in weights else None
        )

    def weights_sha256(self) -> str:
        """A fingerprint of the speaker's and the listener's weights."""
        digest = hashlib.sha256()
        for name, weights in sorted(self.state_dict().items()):
            if name.startswith(("speaker", "listener")) and ".discriminator." not in name:
                digest.update(name.encode() + weights.numpy(force=True).tobytes())
        return digest.hexdigest()

    def _speak(self, ids: np.ndarray) -> tuple[Tensor, Tensor]:
        raw, values = self.speaker(self.words(ids))
        return self.distribution.outputs(raw), values


def check_outputs(agents: Agents, ids: np.ndarray, views: np.ndarray) -> None:
    """Refuse plug-in networks whose outputs have the wrong shapes, which broadcasting might otherwise hide."""
    rows, concepts, size = len(views), len(ids), agents.channel.signal_size
    inputs = (agents.tensor(views), torch.zeros(rows, 2, size), torch.zeros(rows, dtype=torch.int64))
    for role, outputs, wanted in (
        ("speaker", agents.speaker(agents.words(ids)), [(concepts, agents.distribution.raw_size), (concepts,)]),
        ("listener", agents.listener(*inputs), [(rows, 2, agents.settings.action_count), (rows, 2)]),
    ):
        found = [tuple(each.shape) for each in (outputs if isinstance(outputs, tuple | list) else [outputs])]
        if found != wanted:
            name = getattr(agents.settings, role)
            raise UsageError(f"The {role} {name} must return logits and values of shapes {wanted}; got {found}.")
