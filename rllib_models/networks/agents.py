"""A run's networks together, built from its settings."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from itertools import product
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from commgscan.channel import VariableChannel
from commgscan.concepts.vocabulary import NO_CLAUSE
from commgscan.env import ASKER, LISTENER, SPEAKER
from commgscan.errors import UsageError
from rllib_models.config import plugins
from rllib_models.config.components import TERMS
from rllib_models.config.components.terms import Term, logged_name
from rllib_models.config.settings import Settings
from rllib_models.networks.building import build_asker, build_critic, build_network, build_terms, side_of
from rllib_models.networks.distributions import distribution_of
from rllib_models.networks.kept_state import KeptState
from rllib_models.networks.population import Population, sampled_pairs
from rllib_models.runtime.streams import global_streams

Weights = dict[str, np.ndarray]
Result = TypeVar("Result")

_SPOKEN_AT_ONCE = 2048  # A pass on 100,000 sequences would take gigabytes.
_ROLES = ("speaker", "listener", "discriminator")
_DISCRIMINATOR, _KEPT = "discriminator/", "kept."
_TABLE = ("table.outputs", "table.values")


def owner_of(name: str) -> str:
    """The network that a tensor of `Agents` belongs to. A user's model counts as its agent; an asker as listener."""
    first, second, *_ = name.split(".")
    if first.endswith("_model") and second in ("discriminator", "critic"):
        return second
    return side_of(first.removesuffix("_model"))


class Agents(nn.Module):
    """The speaker, the listener, any asker, and the networks that serve only their training."""

    cached_table: tuple[Tensor, Tensor] | None = None
    episodes_trained = 0
    unreadable_source = ""  # Why borrowed weights are still missing, until a checkpoint brings them.

    def __init__(
        self,
        settings: Settings,
        speaker: nn.Module,
        listener: Any,
        discriminator: Any,
        critic: nn.Module | None,
        asker: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.split = settings.concept_split
        self.sees_words, self.records_solutions = settings.speaker_space is None, settings.records_solutions
        self.distribution = distribution_of(settings)
        self.channel = self.distribution.channel
        self.speaker, self.listener, self.discriminator, self.critic = speaker, listener, discriminator, critic
        self.asker = asker
        self.device = next(listener.parameters(), torch.empty(0)).device
        self._on_cpu = self.device.type == "cpu"
        self.rewards, self.losses, self.metrics = (build_terms(settings, kind) for kind in TERMS)
        # A reward's own `loss` is what trains its weights.
        self.losses |= {
            f"{name}_loss": (Term(term.use), each.loss)
            for name, (term, each) in self.rewards.items()
            if hasattr(each, "loss")
        }
        built = {name: each for name, (_, each) in (self.rewards | self.losses | self.metrics).items()}
        self.terms = nn.ModuleDict(
            {f"of_{name}": each for name, each in built.items() if isinstance(each, nn.Module)}
        ).to(self.device)
        self.kept = KeptState({"discriminator": discriminator} | {f"term/{name}": each for name, each in built.items()})
        # A class may keep state, which must see every episode once and in order. So no worker calls it.
        self.learners_rewards = [logged_name("rewards", name) for name in settings.own_classes("rewards")]
        self.autoregressive = settings.declared("speaker").autoregressive
        self.hears_questions = settings.declared("speaker").hears_questions
        sizes = (getattr(module, "memory_size", None) for module in listener.modules())
        self.memory_size = (
            next(filter(None, sizes), settings.hidden_size) if settings.declared("listener").memory else 0
        )
        self._tabulated = settings.tabulates_speaker
        self.find_user_code()

    @classmethod
    def build(cls, settings: Settings) -> "Agents":
        """Untrained agents."""
        if model := settings.speaker_model or settings.listener_model:
            if not hasattr(kind := plugins.find(model, settings.plugin_folder), "build_agents"):
                raise UsageError(f"{model} is not a subclass of rllib_models.SpeakerModel or ListenerModel.")
            return kind.build_agents(settings)
        speaker, listener, discriminator = (build_network(settings, role) for role in _ROLES)
        return cls(settings, speaker, listener, discriminator, build_critic(settings), build_asker(settings))

    @property
    def concepts(self) -> Tensor:
        """`words` for every concept, by id. That is slow in a large world."""
        return self.tensor(self.split.varying)

    @property
    def has_lexicon(self) -> bool:
        """Whether each concept has one message, whatever the scene."""
        return self.sees_words and not (self.hears_questions or self.settings.question_size)

    @property
    def turns_of_talk(self) -> int:
        """How many decisions the speaker and any asker make in an episode."""
        rounds = self.channel.rounds
        return rounds.questions + (rounds.count if self.hears_questions else 1)

    def find_user_code(self) -> None:
        """Note whether there are plug-ins. Built-in networks act alike in both of torch's modes, and skip `mode`."""
        packages = {type(module).__module__.partition(".")[0] for module in self.modules()}
        self.has_user_code = bool(self.settings.plugins or packages - {"torch", "rllib_models"})
        if self.has_user_code:
            self.eval()

    def mode(self, rng: np.random.Generator | None, *counters: int, training: bool = False) -> AbstractContextManager:
        """A block in torch's evaluation or training mode, with global generators seeded by `rng` and counters."""
        return self._in_mode(rng, counters, training) if self.has_user_code else nullcontext()

    @contextmanager
    def _in_mode(self, rng: np.random.Generator | None, counters: tuple[int, ...], training: bool) -> Iterator[None]:
        state = rng.bit_generator.state["state"]["state"] if rng else 0  # A draw would change later ones.
        before = self.training
        if training:
            self.cached_table = None
        self.train(training)
        try:
            with global_streams(self.settings.seed, "networks", state, *counters):
                yield
        finally:
            self.train(before)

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
        return self.tensor(self.split.rows(ids).take(self.split.varying_columns, axis=-1))

    def told(self, inputs: np.ndarray) -> Tensor:
        """What the speaker's network gets. *Inputs* are concepts' ids, or the speaker's views if the game has those."""
        return self.words(inputs) if self.sees_words else self.tensor(inputs)

    def subjects(self, episodes: Any) -> np.ndarray:
        """What a discriminator must guess: the concepts' ids, or with no labels the speaker's views."""
        return episodes.concept_ids if self.settings.trains_on_labels else episodes.speaker_views

    def guessed(self, subjects: np.ndarray) -> Tensor:
        """`subjects` as a discriminator gets them."""
        return self.words(subjects) if self.settings.trains_on_labels else self.tensor(subjects)

    def speaker_outputs(self, inputs: np.ndarray, messages: np.ndarray | None = None) -> tuple[Tensor, Tensor]:
        """The speaker's outputs and values for each input. An autoregressive one's follow from its `messages`."""
        if not self._tabulated:
            return self._speak(inputs, messages)
        outputs, values = self.speaker_table()
        rows = self.tensor(inputs)
        return outputs.index_select(0, rows), values.index_select(0, rows)

    def sample_messages(
        self, inputs: np.ndarray, rng: np.random.Generator | None, pick: Any = None, at_once: int = 2**62
    ) -> tuple[np.ndarray, ...]:
        """Messages, the outputs that they were picked from, and values. With no `rng`, the likeliest symbols."""
        pick, parts = (
            pick or self.distribution.pick,
            [slice(first, first + at_once) for first in range(0, len(inputs), at_once)],
        )

        def outputs_after(said: np.ndarray | None) -> list[np.ndarray]:
            spoken = (self.speaker_outputs(inputs[part], None if said is None else said[part]) for part in parts)
            return [torch.cat(each).numpy(force=True) for each in zip(*spoken, strict=True)]

        said, (outputs, values) = None, outputs_after(None)
        # Each pass draws the same random numbers, so it keeps the symbols that were right and gets one more right.
        for _ in range(self.channel.length - 1 if self.autoregressive else 0):
            before, said = said, pick(outputs, deepcopy(rng))
            if before is not None and np.array_equal(before, said):
                break
            outputs, values = outputs_after(said)
        return pick(outputs, rng), outputs, values

    def answer_outputs(
        self, inputs: np.ndarray, rounds: np.ndarray, questions: np.ndarray, said: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Those of a speaker that hears questions, for one round of each row. `said` is its signal of those before."""
        raw, values = self.speaker(self.told(inputs), *map(self.tensor, (rounds, questions, said)))
        return self.distribution.outputs(raw), values

    def asker_outputs(self, views: np.ndarray, rounds: np.ndarray, signals: np.ndarray) -> tuple[Tensor, Tensor]:
        """The asker's logits and values for one round of each row, given what has arrived before it."""
        assert self.asker is not None
        return self.asker(*map(self.tensor, (views, rounds, signals)))

    def speak_again(self, episodes: Any) -> tuple[Tensor, Tensor]:
        """The speaker's present outputs and values, on its rows of played `Episodes`."""
        if self.hears_questions:
            return self.answer_outputs(*episodes.speakers_turns(self.channel))
        return self.speaker_outputs(episodes.speaker_inputs, episodes.speaker.actions)

    def ask_again(self, episodes: Any) -> tuple[Tensor, Tensor]:
        """The same for the asker."""
        return self.asker_outputs(*episodes.askers_turns(self.channel))

    def clause_pairs(
        self, ids: np.ndarray, messages: np.ndarray, questions: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """What a discriminator reads: `subjects` and their signals; of sequences, each clause's and its chunk's."""
        signals, channel = self.channel.signals(messages, questions), self.channel
        if not (self.settings.sequences and isinstance(channel, VariableChannel)):
            return ids, signals
        return ids[ids != NO_CLAUSE], channel.chunks(signals, self.settings.slots)[ids != NO_CLAUSE]

    def fed(self, count: int, messages: np.ndarray | None = None) -> list[Tensor]:
        """The speaker's further argument if it is autoregressive: so many messages, or else zeros."""
        if not self.autoregressive:
            return []
        return [self.tensor(np.zeros((count, self.channel.length), np.int64) if messages is None else messages)]

    def speaker_table(self) -> tuple[Tensor, Tensor]:
        """The speaker's outputs and values for every concept, by id. It runs once a concept, not once an episode."""
        return self.cached_table or self._speak(self.split.single_ids)

    @contextmanager
    def speaker_cached(self, *key: int) -> Iterator[None]:
        """Run the speaker once for a block's messages, pseudo-messages and first loss. `key` seeds a random one."""
        with self.mode(None, *key):
            self.cached_table = self.speaker_table() if self._tabulated else None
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

    @contextmanager
    def as_worker(self) -> Iterator[None]:
        """Leave `learners_rewards` out in a block."""
        every = self.rewards
        self.rewards = {name: each for name, each in every.items() if name not in self.learners_rewards}
        try:
            yield
        finally:
            self.rewards = every

    def scored_pairs(self) -> list[tuple[int, int]]:
        """The pairs of a population that its success is measured on."""
        return sampled_pairs(
            self.settings.speakers, self.settings.listeners, self.settings.scored_pairs, self.settings.seed
        )

    def over_pairs(self, measure: Callable[[], Result], every_listener: bool = True, skip: int = 0) -> list[Result]:
        """`measure` with each of `scored_pairs` after `skip` playing in turn; or just with each speaker."""
        results = []
        for pair in self.scored_pairs()[skip:] if every_listener else product(range(self.settings.speakers), [0]):
            with self.paired(*pair):
                results.append(measure())
        return results

    def listen(self, views: Tensor, signals: Tensor, options: Tensor, memory: Tensor | None = None) -> Any:
        """The listener's logits [row, signal, action] and values [row, signal], for signals [row, signal, size].

        One with a memory also gives its next, [row, signal, memory size]. An episode starts with zeros.
        """
        if not self.memory_size:
            return self._listen(views, signals, options)
        blank = signals.new_zeros(*signals.shape[:2], self.memory_size)
        return self._listen(views, signals, options, blank if memory is None else memory)

    def listen_again(self, episodes: Any, signals: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`listen` on the rows of played `Episodes`, with the signals that arrived unless others are given."""
        signals = self.tensor(episodes.row_signals)[:, None] if signals is None else signals
        views, options = self.tensor(episodes.views), self.tensor(episodes.options)
        if not self.memory_size:
            return self.listen(views, signals, options)
        rows, memory, turns = episodes.first, None, []
        while len(rows):
            at = self.tensor(rows)
            *outputs, memory = self.listen(views[at], signals[at], options[at], memory)
            turns.append((at, *outputs))
            going = ~episodes.last[rows]
            rows, memory = rows[going] + 1, memory[self.tensor(going)]
        played, logits, values = map(torch.cat, zip(*turns, strict=True))
        return logits[order := played.argsort()], values[order]

    def parameters_of(self, agent: str) -> list[nn.Parameter]:
        """What an agent's optimiser trains. The critic goes with the listener."""
        networks = {SPEAKER: [self.speaker], LISTENER: [self.listener, self.critic], ASKER: [self.asker]}[agent]
        return [weights for network in networks if network is not None for weights in network.parameters()]

    def greedy_messages(self, inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The messages used in evaluation: the likeliest ones, except from the speaker whose point is to be random."""
        if self.hears_questions:
            raise UsageError("This speaker answers in rounds. For whole dialogues, use tuning.api.export or api.play.")
        with torch.no_grad(), self.mode(rng):
            return self.sample_messages(
                inputs, rng if self.settings.declared("speaker").random else None, at_once=_SPOKEN_AT_ONCE
            )[0]

    def weights(self) -> Weights:
        """What a worker needs, as arrays: `state_dict`, any cached table, and what the discriminator keeps."""
        tensors = self.state_dict() | dict(zip(_TABLE, self.cached_table or (), strict=False))
        kept = {_KEPT + name: array for name, array in self.kept.arrays(_DISCRIMINATOR).items()}
        return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()} | kept

    def load_weights(self, weights: Weights) -> None:
        """The inverse of `weights`, without the slow checks of `load_state_dict`."""
        for name, tensor in self.state_dict().items():
            tensor.copy_(torch.from_numpy(weights[name]))
        if self.has_user_code:
            kept = {name.removeprefix(_KEPT): array for name, array in weights.items() if name.startswith(_KEPT)}
            self.kept.load(kept, _DISCRIMINATOR)
        outputs, values = _TABLE
        self.cached_table = (
            (self.tensor(weights[outputs]), self.tensor(weights[values])) if outputs in weights else None
        )

    def weights_sha256(self) -> str:
        """A fingerprint of the speaker's, the listener's and any asker's weights."""
        digest = hashlib.sha256()
        for name, weights in sorted(self.state_dict().items()):
            if name.startswith((SPEAKER, LISTENER, ASKER)) and ".discriminator." not in name:
                digest.update(name.encode() + weights.numpy(force=True).tobytes())
        return digest.hexdigest()

    def _speak(self, inputs: np.ndarray, messages: np.ndarray | None = None) -> tuple[Tensor, Tensor]:
        raw, values = self.speaker(self.told(inputs), *self.fed(len(inputs), messages))
        return self.distribution.outputs(raw), values

    def _listen(self, *inputs: Tensor) -> Any:
        return self.listener(*inputs)
