"""A game with its holdout and its channel, checked once."""

import inspect
import pkgutil
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator
from pydantic_core import to_json

from commgscan.concepts.product import MOST_LISTED, ProductSpace
from commgscan.concepts.split import Split
from commgscan.config import ChannelConfig, HoldoutConfig, WorldConfig
from commgscan.errors import UsageError, nearest
from commgscan.games import BUILT_IN_GAMES
from commgscan.games.base import Game, require_game

if TYPE_CHECKING:
    from gymnasium.spaces import Box

    from commgscan.games.referee import Referee

_UNLABELLED_SLOTS, _UNLABELLED_SYMBOLS = 2, 10
_LARGEST_TRANSCRIPT = 2**14  # In numbers of its signal.


class _Recipe:
    """A game's class and options, and what is made of them on first use. Settings that agree in those share one."""

    def __init__(self, kind: Any, options: Mapping[str, Any]) -> None:
        self.kind, self.options = kind, options
        self._key = kind, to_json(sorted(options.items()), fallback=id)
        self.split = lru_cache(maxsize=16)(lambda holdout: self.referee.game.concept_split(holdout))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Recipe) and self._key == other._key

    def new_referee(self) -> "Referee":
        from commgscan.games.referee import Referee  # Gymnasium is slow to import.
        from commgscan.games.trial import raised

        try:
            game = self.kind(**self.options)
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"{self.kind.__name__}.__init__ {raised(error)}") from error
        return Referee(game)

    referee = cached_property(new_referee)


@lru_cache(maxsize=16)
def _shared(recipe: _Recipe, version: str) -> _Recipe:
    return recipe


class GameConfig(ChannelConfig, HoldoutConfig):
    """Game"""

    __slots__ = ("_kept_recipe", "_kept_split")  # Unlike fields, these are never copied, compared or pickled.

    game: Any = Field("grid", description="a plug-in as module:Class, or a built-in one")
    game_options: dict[str, Any] = Field({}, description="the game's own keyword arguments")

    @model_validator(mode="before")
    @classmethod
    def _options_by_bare_names(cls, values: Any) -> Any:
        if cls is not GameConfig or not isinstance(values, Mapping):  # A run's settings route names by themselves.
            return values
        own = {name: value for name, value in values.items() if name in cls.model_fields}
        bare = {name: value for name, value in values.items() if name not in own}
        if not isinstance(options := own.get("game_options") or {}, Mapping):
            raise ValueError(f"game_options must be a dictionary; got {options!r}.")
        for name in bare.keys() & options.keys():
            if bare[name] != options[name]:
                raise ValueError(f"{name} and game_options.{name} give two values for one option. Keep one of them.")
        return own | {"game_options": {**options, **bare}}

    @model_validator(mode="after")
    def _on_validation(self) -> Self:
        self._validated()
        return self

    def _validated(self) -> None:
        kind = require_game(self.game_class())
        parameters = inspect.signature(kind).parameters
        if all(each.kind is not each.VAR_KEYWORD for each in parameters.values()):
            for name in self.game_options.keys() - parameters.keys():
                known = [*parameters, *type(self).model_fields]
                raise UsageError(f"Unknown setting {name!r}. {nearest(name, known, 'setting')}")
        self.settle_game()
        self.check_frequencies()

    def check_frequencies(self) -> None:
        """Refuse uneven ones for a game that would ignore them."""
        if self.concept_frequencies != "even" and self.game_instance.draws_own_tasks():
            raise UsageError("The game draws its own tasks, so concept_frequencies must be 'even'.")

    def settle_game(self) -> None:
        """Fill in what follows from the game, and refuse a holdout or a channel that it cannot have."""
        self.__dict__["game_options"] = self._recipe().kind.saved_options(self.game_options)
        holdout = self.game_instance.checked_holdout(self.own_holdout())
        self.__dict__.update(holdout.model_dump(exclude={"withheld_seed"}))
        values = self.most_values if self.labelled else _UNLABELLED_SYMBOLS
        self._fill(slots=len(self.attributes) or _UNLABELLED_SLOTS, variable_length=self.sequences)
        self._fill(slot_size=values if self.channel == "onehot" else (values - 1).bit_length())
        if self.sequences and not (self.variable_length and self.channel == "onehot"):
            raise UsageError("A sequence's message grows with it, so it needs the onehot channel and variable_length.")
        if self.variable_length and self.channel != "onehot":
            raise UsageError("variable_length adds an end symbol, so it needs the onehot channel.")
        self._check_dialogue()

    def _check_dialogue(self) -> None:
        if (self.is_dialogue or self.channel_erasure) and (self.variable_length or self.channel == "continuous"):
            raise UsageError(
                "rounds, question_size and channel_erasure need a onehot or binary channel, and messages of one length."
            )
        if self.slots % self.rounds:
            raise UsageError(f"{self.rounds} rounds cannot share {self.slots} slots equally. Give slots a multiple.")
        if self.question_size and self.opens == "speaker" and self.rounds == 1:
            raise UsageError("If the speaker opens the only round, nothing is asked. Give more rounds.")
        by_question = self.slots * (self.slot_size + 1 if self.channel == "onehot" else 3 * self.slot_size)
        if (size := self.question_size * by_question) > _LARGEST_TRANSCRIPT:
            raise UsageError(
                f"A transcript would have {size:,} places for a question with its answer, and the limit is "
                f"{_LARGEST_TRANSCRIPT:,}. Lower question_size, slots or slot_size."
            )

    def game_class(self) -> Any:
        """The class that `game` names."""
        if not isinstance(self.game, str):
            return self.game
        games = BUILT_IN_GAMES | {"grid": "commgscan.games.grid:PublishedGrid"}
        try:
            return pkgutil.resolve_name(games.get(self.game.strip().lower(), self.game))
        except (ImportError, AttributeError, ValueError) as error:
            raise UsageError(
                f"Cannot import the game {self.game!r}: {error}. Give {', '.join(games)}, or module:Class."
            ) from None

    def game_arguments(self) -> tuple[Mapping[str, Any], str]:
        """What that class is called with, and a text that changes whenever a file among those does."""
        from commgscan.games.files import stamp

        return self.game_options, "".join(map(stamp, self.game_options.values()))

    def new_referee(self) -> "Referee":
        """Of an instance of the game that nothing else plays on."""
        return self._recipe().new_referee()

    @property
    def referee(self) -> "Referee":
        """Of this process's shared instance of the game, whose batch lasts until the next one is drawn."""
        return self._recipe().referee

    @property
    def game_instance(self) -> Game:
        """That instance."""
        return self.referee.game

    def own_holdout(self) -> HoldoutConfig:
        """The holdout alone, with a number for its seed."""
        return HoldoutConfig(**self.holdout_values() | {"withheld_seed": self.holdout_seed})

    @property
    def concept_split(self) -> Split:
        """The concepts for training and for the test."""
        if not hasattr(self, "_kept_split"):
            object.__setattr__(self, "_kept_split", self._recipe().split(self.own_holdout()))
        return self._kept_split  # type: ignore[attr-defined]

    @property
    def on_grid(self) -> bool:
        """Whether the game has a `world`."""
        return self._recipe().kind.on_grid

    @property
    def world(self) -> WorldConfig:
        """The grid's own settings."""
        if not self.on_grid:
            raise UsageError(f"This needs the grid, and the game is {self._recipe().kind.__name__}.")
        return self.concept_split.config  # type: ignore[attr-defined]

    def of_one_clause(self) -> Self:
        """For sequences, the game that one clause and its chunk of the message make. Any other game is its own."""
        if not self.sequences:
            return self
        return self.model_copy(
            update={"game_options": self.game_options | {"split": "visual"}, "variable_length": False}
        )

    def conditions(self) -> dict[str, Any]:
        """What like-for-like runs share: the game, its options by bare names, the holdout and the channel."""
        own = {name: getattr(self, name) for name in GameConfig.model_fields if name != "game_options"}
        return own | {f"game_options.{name}" if name in own else name: each for name, each in self.game_options.items()}

    @property
    def space(self) -> ProductSpace:
        """All that a clause can ask."""
        return self.referee.space

    @property
    def words(self) -> Mapping[str, tuple[str, ...]]:
        """The words that each column of a concept can hold."""
        return self.space.words

    @property
    def word_counts(self) -> list[int]:
        """How many those are."""
        return list(self.space.shape)

    @property
    def attributes(self) -> tuple[str, ...]:
        """Those that vary between concepts."""
        return self.space.varying

    @property
    def labelled(self) -> bool:
        """Whether concepts have attributes."""
        return bool(self.space.columns)

    @property
    def most_values(self) -> int:
        """Of any one attribute."""
        return max(self.space.shape, default=1)

    @property
    def large(self) -> bool:
        """Whether the concepts are too many to list."""
        return self.space.count > MOST_LISTED

    @property
    def action_count(self) -> int:
        """How many actions the listener has."""
        return int(self.game_instance.action_count)

    @property
    def view_space(self) -> "Box":
        """Of what the listener sees in one episode."""
        return self.game_instance.view_space

    @property
    def speaker_space(self) -> "Box | None":
        """Of what the speaker sees, unless that is the words."""
        return self.game_instance.speaker_space

    @property
    def episode_steps(self) -> int:
        """The most that an episode has; or a typical number, where that is far lower."""
        return int(self.game_instance.typical_steps or self.game_instance.max_steps)

    @property
    def most_clauses(self) -> int:
        """In one instruction."""
        return self.game_instance.most_clauses

    @property
    def sequences(self) -> bool:
        """Whether instructions can have several clauses."""
        return self.most_clauses > 1

    @property
    def is_dialogue(self) -> bool:
        """Whether there is more than one turn before the listener acts."""
        return self.rounds > 1 or self.question_size > 0

    @property
    def speaks_in_turns(self) -> bool:
        """Whether the speaker is shown its round, any question, and what it has said."""
        return self.is_dialogue

    def _recipe(self) -> _Recipe:
        if not hasattr(self, "_kept_recipe"):
            arguments, version = self.game_arguments()
            kind = require_game(self.game_class())
            recipe = _Recipe(kind, kind.seeded_options(arguments, getattr(self, "seed", 0)))
            object.__setattr__(self, "_kept_recipe", _shared(recipe, version))
        return self._kept_recipe  # type: ignore[attr-defined]
