"""The one settings model: it is the TOML file, the flags and the saved record of a run."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import field_validator, model_validator
from pydantic_core import to_jsonable_python

from rllib_models.config.borrowed import borrowed_now
from rllib_models.config.checks import check_together
from rllib_models.config.components import BUILT_IN, ROLES, TERMS, Declaration, checked_name
from rllib_models.config.components.layering import with_components
from rllib_models.config.components.tables import PLUGIN_SETTINGS, flattened, nested
from rllib_models.config.components.terms import FLAT_TERMS, Term, checked_entry, term_of
from rllib_models.config.fields import MAX_EPISODES as MAX_EPISODES
from rllib_models.config.fields import AgentSettings as AgentSettings
from rllib_models.config.fields import LearningSettings, ResetSettings, RewardSettings, RunSettings
from rllib_models.config.paths import user_path
from rllib_models.config.plugins import is_import_path, packed, unpack

SAVED = "saved"  # The context in which a folder's settings are validated.
PATH_SETTINGS = ("init_from", "frozen_speaker", "frozen_listener", "plugin_folder")
_LARGE_BATCH = 1024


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


class Settings(ResetSettings, LearningSettings, RewardSettings, AgentSettings, RunSettings):
    """Everything about a run. `resolve` builds it from a preset, a method and overrides."""

    usual_observation: ClassVar[str] = "objects"
    draws_force: ClassVar[bool] = True

    @field_validator("*", mode="before")
    @classmethod
    def _reject_booleans(cls, value: Any, info: Any) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation is not bool:
            raise ValueError("this setting is not a yes or no")
        return value

    @field_validator(*PLUGIN_SETTINGS)
    @classmethod
    def _built_in_or_plugin(cls, name: str, info: Any) -> str:
        return checked_name(info.field_name, name)

    @field_validator(*TERMS)
    @classmethod
    def _checked_terms(cls, terms: dict[str, dict[str, Any]], info: Any) -> dict[str, dict[str, Any]]:
        return {name: checked_entry(info.field_name, name, entry) for name, entry in sorted(terms.items())}

    @field_validator(*PATH_SETTINGS)
    @classmethod
    def _from_any_folder(cls, path: str) -> str:
        return path and str(user_path(path, saved=True))

    @model_validator(mode="wrap")
    @classmethod
    def _resolved(cls, values: Any, handler: Any, info: Any) -> Self:
        if not isinstance(values, dict):
            return handler(values)
        values = nested(values)
        settings = handler(values)
        if not (is_import_path(settings.speaker) or is_import_path(settings.listener)):
            settings.__dict__["plugin_declarations"] = values["plugin_declarations"] = True
        if info.context == SAVED:  # A folder may come from anyone, so reading its settings imports no component.
            for name in (name for name, value in settings if value is None):
                raise ValueError(f"{name} is missing.")
            return settings
        settings._derive()
        settings = handler(with_components(settings, values))
        settings._derive()
        check_together(settings)
        settings.__dict__["borrowed"] = borrowed_now(settings)
        return settings

    def __hash__(self) -> int:
        return hash(tuple(value for value in self.__dict__.values() if not isinstance(value, dict)))

    def __getstate__(self) -> dict[str, Any]:
        # Trials and workers get their settings by cloudpickle, which can carry a notebook's classes along.
        return super().__getstate__() | {"plugins": packed(self.plugins, self.plugin_folder)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        unpack(*state.get("plugins", ({}, [])))
        from rllib_models.config.released import ADDED_SETTINGS  # RLlib's checkpoints hold older settings.

        super().__setstate__(state | {"__dict__": ADDED_SETTINGS | state["__dict__"]})

    def _derive(self) -> None:
        self._fill(plugin_folder=str(user_path(".", saved=True)) if self.plugins else "")
        self._fill(speaker_gradient="score", speaker_reads="last", attention="dot", speaker_value="no-op")
        self._fill(discriminator="slot" if self.has_slot_for_each_attribute else "mlp", anneal_episodes=self.episodes)
        # Q-regression needs a lower learning rate.
        joint, slower = self.algorithm_entry.joint_loss, 0.0001 if self.algorithm_entry.q_learning else 0.001
        self._fill(speaker_rate=slower if self.speaker_reads == "all" else 0.01)
        # A strong coverage reward fixes the first code that it finds, unless the speaker explores in proportion.
        self._fill(speaker_entropy=round(0.02 + 0.4 * self.lambda1, 6))
        self._fill(lambda2=round(math.log(self.space.count), 2))
        self._fill(parallelism="gradients" if joint and self.batch_episodes >= _LARGE_BATCH else "overlap")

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
        whole = getattr(self.component("speaker"), "takes_sequences", False)
        return not whole and (self.plugin_declarations or self.speaker in BUILT_IN["speaker"])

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
