"""The one settings model: it is the TOML file, the flags and the saved record of a run."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from pydantic import field_validator
from pydantic_core import to_jsonable_python

from commgscan.errors import UsageError, validated
from commgscan.games import CODE_OPTIONS
from rllib_models.config.components import BUILT_IN, ROLES, TERMS, Declaration, checked_name, declaration_of, find
from rllib_models.config.components.options import Option, arguments_for, built_in_options, options_of
from rllib_models.config.components.terms import KEYS, STANDING_TERMS, Term, checked_keys, is_standing, term_of
from rllib_models.config.data_files import located
from rllib_models.config.fields import AgentSettings, LearningSettings, ResetSettings, RewardSettings, RunSettings
from rllib_models.config.names import (
    PLUGIN_SETTINGS,
    SHORT_NAMES,
    TABLES,
    flattened,
    key_of,
    nested,
    root_of,
    table_of,
)
from rllib_models.config.paths import user_path
from rllib_models.config.plugins import find as find_plugin
from rllib_models.config.plugins import is_import_path, packed, unpack

PATH_SETTINGS = ("init_from", "frozen_speaker", "frozen_listener", "plugin_folder")
_LARGE_BATCH = 1024
_FEWEST_LINES, _MOST_BATCHES_A_LINE = 20, 40
_RETURN_SPREAD = 3.0  # Returns that differ by more drown the coverage reward, and the speaker settles on one message.


class Part(NamedTuple):
    """One component of a run."""

    role: str
    name: str  # A term's own name; otherwise the same as `use`.
    use: str
    component: Any

    @property
    def table(self) -> str:
        """The dotted name of its options."""
        return f"{self.role}.{self.name}" if self.role in TERMS else f"{self.role}_options"

    @property
    def declared(self) -> Declaration:
        """What its component declares."""
        return declaration_of(self.component)

    @property
    def options(self) -> dict[str, Option]:
        """What its component can be given."""
        return options_of(self.role, self.component)


class Settings(ResetSettings, LearningSettings, RewardSettings, AgentSettings, RunSettings):
    """Everything about a run. `resolve` builds it from a user's values, and `restored` from a run's own."""

    @field_validator("*", mode="before")
    @classmethod
    def _reject_booleans(cls, value: Any, info: Any) -> Any:
        kind = cls.model_fields[info.field_name].annotation
        if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
            raise ValueError("this setting does not take true or false")
        return value

    @field_validator(*PLUGIN_SETTINGS)
    @classmethod
    def _built_in_or_plugin(cls, name: str, info: Any) -> str:
        return checked_name(info.field_name, name)

    @field_validator(*PATH_SETTINGS)
    @classmethod
    def _from_any_folder(cls, path: str) -> str:
        return path and str(user_path(path, saved=True))

    def __hash__(self) -> int:
        # Each batch looks its world up by this, so it must be quick, and leaves the tables to `==`.
        return hash(tuple(value for value in self.__dict__.values() if not isinstance(value, dict)))

    def __getstate__(self) -> dict[str, Any]:
        if self.__dict__.keys() != type(self).model_fields.keys():  # Out of a checkpoint, and yet to be migrated.
            return super().__getstate__()
        # Trials and workers get their settings by cloudpickle, which can carry a notebook's classes along.
        return super().__getstate__() | {"plugins": packed(self.plugins, self.plugin_folder)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        unpack(*state.get("plugins", ({}, [])))
        super().__setstate__(state)

    if not TYPE_CHECKING:  # So that a mistyped attribute in the project's own code is still reported.

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or name in type(self).model_fields or (value := self.value(name)) is None:
                raise AttributeError(f"The run has no setting or option {name!r}.")
            return value

    def _validated(self) -> None:
        # Saved settings may come from anyone, so a game is only built when it is first asked something.
        if self.game in BUILT_IN["game"]:
            self.__dict__["game_options"] = self.game_class().saved_options(self.game_options)

    def _check_dialogue(self) -> None:
        if self.is_dialogue and self.variable_length:
            raise UsageError(
                f"The method {self.method} has variable_length here, but a dialogue needs messages of one length."
            )
        super()._check_dialogue()

    def game_class(self) -> Any:
        """The class that `game` names."""
        return self.component("game")

    def game_arguments(self) -> tuple[Mapping[str, Any], str]:
        """Its options, with the code that they name, and with their data files where this process has them."""
        arguments = arguments_for("game", self.game_class(), self.game_options)
        for name, value in arguments.items():
            if name in CODE_OPTIONS and isinstance(value, str) and is_import_path(value):
                arguments[name] = find_plugin(value, self.plugin_folder)
            elif isinstance(value, Path) and str(value) in self.data_sha256:
                arguments[name] = located(value, self.data_sha256[str(value)])
        return arguments, " ".join(self.data_sha256.values())

    def derive(self) -> None:
        """Fill in each setting that follows from others, as its help says."""
        self._fill(plugin_folder=str(user_path(".", saved=True)) if self.plugins else "")
        self.settle_game()
        if self.question_size:
            self._fill(speaker="answering")
        self._fill(speaker="lstm" if self.game_instance.speaker_space is None else "mlp")
        if self.on_grid:
            self._fill(listener="sequence" if self.variable_length and not self.sequences else "single")
        self._fill(listener="candidates" if self.has_candidates else "mlp")
        if not self.trains_on_labels:
            self._fill(discriminator="decoder")
        by_slot = self.has_slot_for_each_attribute and self.slots == len(self.attributes)
        self._fill(discriminator="slot" if by_slot else "mlp", anneal_episodes=self.episodes, speaker_rate=0.01)
        self._fill(task_reward=float(f"{_RETURN_SPREAD / max(_RETURN_SPREAD, self.game_instance.return_spread):.1g}"))
        self._fill(log_every=max(1, min(self.episodes // _FEWEST_LINES, _MOST_BATCHES_A_LINE * self.batch_episodes)))
        slow_to_play = self.batch_episodes >= _LARGE_BATCH or self.game_instance.most_episodes is not None
        shares_gradients = self.algorithm_entry.joint_loss and slow_to_play
        may_keep_state = self.own_classes("rewards") or self.own_classes("losses")
        self._fill(parallelism="gradients" if shares_gradients and not may_keep_state else "overlap")

    def flat(self) -> dict[str, Any]:
        """Every value, by its full name."""
        return flattened(self.__dict__)

    def full_name(self, name: str) -> str:
        """The one place that a short name reaches, such as algorithm_options.ppo_clip. Any other name is its own."""
        if name in SHORT_NAMES or root_of(name) in type(self).model_fields:
            return SHORT_NAMES.get(name, name)
        paths = [path for path in self._options() if key_of(path) == name]
        if len(paths) > 1:
            in_use = {f"{kind}.{term}" for kind in TERMS for term in self.terms(kind)}
            paths = [path for path in paths if root_of(path) not in TERMS or table_of(path) in in_use] or paths
        return paths[0] if paths else name

    def short_name(self, name: str) -> str:
        """The name by which the manual and reports know a value."""
        path = self.full_name(name)
        for short, full in SHORT_NAMES.items():
            if full == path:
                return short
        alone = sum(key_of(each) == key_of(path) for each in self.flat()) == 1
        return key_of(path) if alone and root_of(path) not in TERMS and path in self.flat() else path

    def value(self, name: str) -> Any:
        """A value by any of its names. A built-in option that the run lacks has its default, and any other is None."""
        path = self.full_name(name)
        if table_of(path):
            root, *term, key = path.split(".")
            table = self.__dict__[root].get(".".join(term), {}) if root in TERMS else self.__dict__[root]
            return table.get(key)
        if path in self.__dict__:
            return self.__dict__[path]
        return next((each[name].option.usual(self) for each in built_in_options().values() if name in each), None)

    def option(self, role: str, name: str) -> Any:
        """An option of the component in a role. One that lacks it gets the built-in default."""
        table = self.__dict__[f"{role}_options"]
        return table[name] if name in table else built_in_options()[role][name].option.usual(self)

    def saved_values(self, names: Iterable[str]) -> dict[str, Any]:
        """Those settings, as JSON holds them."""
        return {name: to_jsonable_python(self.value(name)) for name in names}

    def differences(self, other: "Settings", ignored: Collection[str] = ()) -> list[str]:
        """The full names of the values in which two runs differ."""
        ours, theirs = self.flat(), other.flat()
        return [name for name in ours | theirs if name not in ignored and ours.get(name) != theirs.get(name)]

    def component(self, role: str, name: str = "") -> Any:
        """The class or function in a role, or that a term uses."""
        return find(role, name or getattr(self, role), self.plugin_folder or "")

    def declared(self, role: str, name: str = "") -> Declaration:
        """What that component declares."""
        return declaration_of(self.component(role, name))

    def terms(self, kind: str, idle: bool = False) -> dict[str, Term]:
        """The run's "rewards", "losses" or "metrics", by name. With `idle`, also the standing ones that are off."""
        entries = getattr(self, kind)
        terms = {name: term_of(kind, entries[name]) for name in (*STANDING_TERMS[kind], *entries) if name in entries}
        return {name: term for name, term in terms.items() if idle or not self._is_off(kind, name, term)}

    def own_classes(self, kind: str) -> list[str]:
        """The names of the user's terms of a kind that are classes, and so may keep state."""
        own = {name: term.use for name, term in self.terms(kind).items() if is_import_path(term.use)}
        classes = {name: each for name, use in own.items() if isinstance(each := self.component(kind, use), type)}
        return [name for name, each in classes.items() if not each.__module__.startswith("rllib_models.")]

    def parts(self, idle: bool = False) -> list[Part]:
        """All of the run's components."""
        named = [
            (role, getattr(self, role), getattr(self, role)) for role in ROLES if role != "asker" or self.question_size
        ]
        named += [(kind, name, term.use) for kind in TERMS for name, term in self.terms(kind, idle).items()]
        return [Part(role, name, use, self.component(role, use)) for role, name, use in named]

    def takes_sequences(self, role: str) -> bool:
        """Whether the network in a role is given whole instructions or messages, and not one clause at a time."""
        return getattr(self.component(role), "takes_sequences", False)

    def _is_off(self, kind: str, name: str, term: Term) -> bool:
        return is_standing(kind, name, term.use) and (not term.weight or (name == "sparsity" and not self.modular))

    def _options(self) -> list[str]:
        paths = flattened({table: self.__dict__[table] for table in TABLES})
        return [path for path in paths if key_of(path) not in KEYS.get(root_of(path), ())]

    @property
    def sub_policies(self) -> tuple[str, ...]:
        """The names of the master's choices, if the listener has a master."""
        return tuple(self.option("listener", "sub_policies")) if self.declared("listener").sub_policies else ()

    @property
    def speaker_gradient(self) -> str:
        """The speaker's gradient estimator. Only one loss for both agents can have another than the score function."""
        return self.option("algorithm", "speaker_gradient") if self.algorithm_entry.joint_loss else "score"

    @property
    def has_slot_for_each_attribute(self) -> bool:
        """Whether a message, or a clause's chunk of it, always has a symbol for each attribute."""
        fixed = self.declared("speaker").chunked if self.sequences else not self.variable_length
        return self.channel == "onehot" and fixed and self.slots >= len(self.attributes) and not self.question_size

    @property
    def has_candidates(self) -> bool:
        """Whether the listener's view has a row for each of its actions."""
        return len(self.view_space.shape) > 1 and self.view_space.shape[0] == self.action_count

    @property
    def speaker_space(self) -> Any:
        """Of what the speaker sees, unless that is the words."""
        space = self.game_instance.speaker_space
        return None if space is None or self.declared("speaker").told_words else space

    @property
    def trains_on_labels(self) -> bool:
        """Whether concepts have attributes, and rewards, losses and discriminators may be told them."""
        return self.labelled and self.labels

    @property
    def has_success(self) -> bool:
        """Whether the game's episodes can be solved. If not, a run is judged by its return."""
        return self.game_instance.has_success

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
        return not (self.speaks_in_turns or (self.sequences and self.takes_sequences("speaker")))

    @property
    def modular(self) -> bool:
        """Whether either agent has modules, and so a penalty on the inputs that they read."""
        return self.declared("speaker").sparse or self.declared("listener").sparse

    @property
    def tabulates_speaker(self) -> bool:
        """Whether the speaker runs once for each concept, and not once for each episode."""
        listed = self.speaker_space is None and not (self.sequences or self.large)
        return listed and not ((speaker := self.declared("speaker")).autoregressive or speaker.hears_questions)

    @property
    def records_solutions(self) -> bool:
        """Whether any component uses the game's right actions."""
        return any(part.declared.uses_solutions for part in self.parts())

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
    def speaks_in_turns(self) -> bool:
        """One that hears questions is shown those even for one message."""
        return self.is_dialogue or self.declared("speaker").hears_questions

    @property
    def agents(self) -> tuple[str, ...]:
        """The names of those that take turns."""
        return ("speaker", "listener", "asker") if self.question_size else ("speaker", "listener")

    @property
    def asker_learns(self) -> bool:
        """Whether there is an asker that is neither fixed nor frozen with its listener."""
        return bool(self.question_size) and not (self.declared("asker").fixed or self.frozen_listener)

    @property
    def plugins(self) -> list[str]:
        """The import paths of the user's own code that this run needs."""
        uses = [entry.get("use", "") for kind in TERMS for entry in getattr(self, kind).values()]
        uses += [str(self.game_options.get(name)) for name in CODE_OPTIONS]
        return [
            path for path in (*(getattr(self, name) or "" for name in PLUGIN_SETTINGS), *uses) if is_import_path(path)
        ]

    @property
    def full_messages(self) -> int:
        """How many messages of a discrete channel fill all of its slots."""
        return (self.slot_size if self.channel == "onehot" else 2**self.slot_size) ** self.slots

    def channel_warning(self) -> str | None:
        """What to tell the user if the channel has fewer messages than there are concepts."""
        knows_what_matters = self.question_size or (self.on_grid and self.world.speaker_sees == "scene")
        if knows_what_matters or not (self.symbolic and self.speaker_learns):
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
        final, share = (self.option("algorithm", name) for name in ("final_epsilon", "exploration_share"))
        return max(final, 1 - episodes / (share * self.anneal_episodes))


def with_checked_terms(values: Mapping[str, Any], spellings: dict[str, str] | None = None) -> dict[str, Any]:
    """`values` in tables, with every standing term, and with each term's own keys checked and filled in."""
    tables = nested(values)
    for kind in TERMS:
        entries = {name: {} for name in STANDING_TERMS[kind]} | tables.get(kind, {})
        checked = {name: checked_keys(kind, name, entry, spellings or {}) for name, entry in sorted(entries.items())}
        tables[kind] = {name: keys | entries[name] | keys for name, keys in checked.items()}
    return tables


def restored(values: Mapping[str, Any]) -> Settings:
    """Settings from every resolved value. A folder may come from anyone, so this imports no component."""
    settings = validated(Settings, with_checked_terms(values))
    for name, value in settings:
        if value is None:
            raise UsageError(f"{name} is missing.")
    return settings
