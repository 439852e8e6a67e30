"""All the settings together, and what follows from them: the run's components, and what those can do."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from rllib_models.config.components import BUILT_IN, ROLES, TERMS, Declaration
from rllib_models.config.components.tables import PLUGIN_SETTINGS, flattened
from rllib_models.config.components.terms import FLAT_TERMS, Term, term_of
from rllib_models.config.fields import AgentSettings, LearningSettings, ResetSettings, RewardSettings, RunSettings
from rllib_models.config.plugins import is_import_path


class Part(NamedTuple):
    """One component of a run."""

    role: str
    name: str  # A term's own name; otherwise the same as `use`.
    use: str
    declared: Declaration

    @property
    def table(self) -> str:
        """The dotted name of its options."""
        return f"{self.role}.{self.name}" if self.role in TERMS else f"{self.role}_options"


class Assembly(ResetSettings, LearningSettings, RewardSettings, AgentSettings, RunSettings):
    """What `Settings` can be asked. Its checks are written against this class, which does no checking itself."""

    def terms(self, kind: str) -> dict[str, Term]:
        """The run's "rewards", "losses" or "metrics", by name. Built-in ones come first, unless they are off."""
        on = {"plugin": self.reward, "sparsity": self.sparsity and self.modular}
        entries = {name: self._entry(kind, name) for name in (*FLAT_TERMS[kind], *getattr(self, kind))}
        own = {name for name, entry in getattr(self, kind).items() if "use" in entry}
        return {
            name: term_of(kind, each) for name, each in entries.items() if name in own or on.get(name, each["weight"])
        }

    def _entry(self, kind: str, name: str) -> dict[str, Any]:
        if "use" in (entry := getattr(self, kind).get(name, {})) or name not in FLAT_TERMS[kind]:
            return entry
        flat = {key: getattr(self, setting) for key, setting in FLAT_TERMS[kind][name].items()}
        paid = {"paid_to": "speaker" if name == "length" else "both"} if kind == "rewards" else {}
        return {"use": name} | paid | flat | entry

    def parts(self) -> list[Part]:
        """All of the run's components."""
        named = [(role, getattr(self, role), getattr(self, role)) for role in ROLES]
        named += [(kind, name, term.use) for kind in TERMS for name, term in self.terms(kind).items()]
        return [Part(role, name, use, self.declared(role, use)) for role, name, use in named]

    def flat_name(self, name: str) -> str:
        """The setting that a dotted name stands for, such as lambda1 for rewards.coverage.weight, or else itself."""
        root, *path = name.split(".")
        if not path or root not in self.__dict__:
            return name
        tables = getattr(self, root)
        if name in flattened({root: tables}) or (root in TERMS and path[0] not in {*tables, *FLAT_TERMS[root]}):
            return name
        stands_for = FLAT_TERMS.get(root, {}).get(path[0], {})
        return stands_for.get(path[-1], path[-1] if path[-1] in self.__dict__ else name)

    def value(self, name: str) -> Any:
        """A setting's value by its plain or dotted name. None for an option that the run does not have."""
        root, *path = self.flat_name(name).split(".")
        value = self._entry(root, path.pop(0)) if root in TERMS and path else getattr(self, root)
        return value.get(path[0]) if path else value

    def saved_values(self, names: Iterable[str]) -> dict[str, Any]:
        """Those settings, as JSON holds them."""
        return {name: to_jsonable_python(self.value(name)) for name in names}

    @property
    def has_slot_for_each_attribute(self) -> bool:
        """Whether a message, or a clause's chunk of it, is always one symbol for each attribute."""
        fixed = self.declared("speaker").chunked if self.sequences else not self.variable_length
        return self.channel == "onehot" and fixed and self.slots == len(self.attributes)

    @property
    def algorithm_entry(self) -> Declaration:
        """What the algorithm declares."""
        return self.declared("algorithm")

    @property
    def symbolic(self) -> bool:
        """Whether messages are made of symbols, on which the language metrics are defined."""
        return self.channel != "continuous"

    @property
    def soft_messages(self) -> bool:
        """Whether the listener gets relaxed symbols in training."""
        return self.speaker_gradient == "gumbel" and self.symbolic

    @property
    def credits_parts(self) -> bool:
        """Whether a part of the message cannot change what the others earn, and so is credited with its own reward."""
        if not self.sequences:
            return True
        return not self.takes_sequences("speaker") and (self.plugin_declarations or self.speaker in BUILT_IN["speaker"])

    @property
    def modular(self) -> bool:
        """Whether either agent has modules, and so a penalty on the inputs that they read."""
        return self.declared("speaker").sparse or self.declared("listener").sparse

    @property
    def tabulates_speaker(self) -> bool:
        """Whether the speaker runs once for each concept, and not once for each episode."""
        return not (self.sequences or self.large or self.declared("speaker").autoregressive)

    @property
    def trains_discriminator(self) -> bool:
        """Whether any component uses it."""
        return any(part.declared.uses_discriminator for part in self.parts())

    @property
    def in_population(self) -> bool:
        """Whether there is more than one pair of a speaker and a listener."""
        return self.speakers * self.listeners > 1

    @property
    def speaker_learns(self) -> bool:
        """Whether the speaker is neither fixed nor frozen."""
        return not (self.declared("speaker").fixed or self.frozen_speaker)

    @property
    def plugins(self) -> list[str]:
        """The import paths of the user's own code that this run needs."""
        uses = [entry.get("use", "") for kind in TERMS for entry in getattr(self, kind).values()]
        return [
            path for path in (*(getattr(self, name) or "" for name in PLUGIN_SETTINGS), *uses) if is_import_path(path)
        ]

    @property
    def full_messages(self) -> int:
        """How many messages of a discrete channel fill all of its slots."""
        return (self.slot_size if self.channel == "onehot" else 2**self.slot_size) ** self.slots

    def channel_warning(self) -> str | None:
        """What to tell the user if the channel has fewer messages than there are concepts."""
        if not self.symbolic or not self.speaker_learns:
            return None
        messages = self.full_messages
        if self.variable_length and not self.sequences:
            messages += sum(self.slot_size**length for length in range(self.slots))
        concepts = self.space.count
        if messages >= concepts:
            return None
        return f"The channel has {messages:,} messages for {concepts:,} concepts, so some concepts must share one."

    def annealed(self, episodes: int) -> float:
        """The share of rates and entropy bonuses in force after so many episodes."""
        return 1 - (1 - self.final_share) * min(1, episodes / self.anneal_episodes)

    def epsilon(self, episodes: int) -> float | None:
        """A Q-learner's chance of a random choice after so many episodes. Other algorithms sample their policy."""
        if not self.algorithm_entry.q_learning:
            return None
        return max(self.final_epsilon, 1 - episodes / (self.exploration_share * self.anneal_episodes))
