"""What defines a holdout and a grid, checked once."""

import re
from functools import lru_cache
from itertools import product
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WrapValidator,
    field_validator,
    model_validator,
)

from commgscan.concepts.attributes import MAX_VALUES, AttributeTable, checked_table
from commgscan.concepts.holdouts import Holdout, holdouts
from commgscan.concepts.instructions import words_of
from commgscan.concepts.product import MAX_CONCEPTS, MOST_LISTED
from commgscan.concepts.space import ConceptSpace
from commgscan.concepts.vocabulary import (
    COLORS,
    FORCE_VERBS,
    MAX_CLAUSES,
    PAPER_LOOKS,
    SHAPES,
    VERBS,
    AnyConcept,
    with_task_words,
)
from commgscan.errors import UsageError
from commgscan.presets import RUN_SEED

ENV_VERSION = 0  # Rises whenever a change to scenes, rules or views could change what is learnt.
MAX_DISTRACTORS = 30
# Under strict rules the objects fill a rectangle of one attribute's values by another's, at least two by two.
STRICT_DISTRACTORS = (3, 5, 7, 8, 11, 15)
MIRROR = "mirror"  # The validation that is the numeral split's mirror image, and so trains on its test task.
_USUAL_WITHHELD = ("red square",)
_USUAL_TASKS = {"visual": ("walk",), "numeral": FORCE_VERBS, "sequence": ("walk", *FORCE_VERBS)}


def _as_name(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def as_list(value: Any) -> Any:
    """Text with commas as a list. Anything else stays as it is."""
    return [item for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _number_or_run_seed(given: int | str) -> int | str:
    seed = int(text) if (text := str(given).strip().lower()).isdecimal() else text
    if seed != RUN_SEED and not (isinstance(seed, int) and seed < 2**63):
        raise ValueError(f"give a whole number from 0, or {RUN_SEED!r}")
    return seed


AnyCase = BeforeValidator(_as_name)
SeedOrRuns = Annotated[int | str, AfterValidator(_number_or_run_seed)]
Names = Annotated[tuple[Annotated[str, AnyCase], ...], BeforeValidator(as_list)]


@lru_cache(maxsize=64)
def _usual_attributes(colors: int, shapes: int) -> AttributeTable:
    return AttributeTable(color=colors, shape=shapes)


def derived(description: str, **limits: Any) -> Any:
    """A field whose default follows from other fields. Validation fills it in."""
    return Field(None, description=description, **limits)


class Config(BaseModel):
    """Settings that refuse unknown keys and do not change once checked."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def _fill(self, **defaults: Any) -> None:
        self.__dict__.update({name: value for name, value in defaults.items() if self.__dict__[name] is None})


_space = lru_cache(maxsize=64)(ConceptSpace)  # So that what a space has cached is used again.


class HoldoutConfig(Config):
    """Holdout"""

    withheld: Names = derived(
        "patterns of words, such as 'push * square', that training never has (red square on the grid; otherwise none)"
    )
    withheld_share: float = derived(
        "withhold this share of the kinds of object instead, drawn at random (0 on the grid, with withheld, and in a "
        "game that has its own test or none; otherwise 0.1)",
        ge=0,
        lt=1,
    )
    withheld_seed: SeedOrRuns = Field(0, description="the seed of that draw, or 'seed' for each run's own")
    validation_share: float = derived(
        "the share of the other kinds that validation withholds too (0.1; one kind on a grid of colours and shapes)",
        ge=0,
        lt=1,
    )
    validation: Annotated[bool | Literal["mirror"], AnyCase] = Field(
        False, description="hold out the validation concepts too, and score those; 'mirror' trains on numeral's test"
    )
    concept_frequencies: Annotated[Literal["even", "zipf"], AnyCase] = Field(
        "even", description="how often training concepts are drawn: uniformly, or in proportion to 1/rank"
    )
    ranking_seed: int = Field(0, ge=0, lt=2**63, description="the seed of the concepts' ranks under zipf")

    @field_validator("validation", mode="wrap")
    @classmethod
    def _switch_or_mirror(cls, given: Any, handler: Any) -> Any:
        try:
            return handler(given)
        except ValueError:
            raise ValueError(f"give true, false or {MIRROR!r}") from None

    def holdout_values(self) -> dict[str, Any]:
        """The fields of this class that have a value."""
        return {name: value for name in HoldoutConfig.model_fields if (value := self.__dict__[name]) is not None}

    @property
    def holdout_seed(self) -> int:
        """That of the draw. An env has no run, and takes 0 for its seed."""
        return int(getattr(self, "seed", 0) if self.withheld_seed == RUN_SEED else self.withheld_seed)

    @property
    def holdout_follows_seed(self) -> bool:
        """Whether runs of other seeds train on the concepts that this one withholds."""
        return bool(self.withheld_share) and self.withheld_seed == RUN_SEED

    @property
    def zipf_seed(self) -> int | None:
        """The seed of the concepts' ranks, unless they are drawn evenly."""
        return self.ranking_seed if self.concept_frequencies == "zipf" else None

    def subset_name(self, subset: str) -> str:
        """What "train" or "test" stands for. With `validation`, that takes the place of the test."""
        return "validation" if subset == "test" and self.validation else subset


class ChannelConfig(Config):
    """Channel"""

    channel: Annotated[Literal["onehot", "binary", "continuous"], AnyCase] = Field(
        "onehot", description="what a slot carries: a symbol, bits or real numbers"
    )
    slots: int = derived(
        "slots in a message, for each clause (one for each attribute that varies; with none, 2)", ge=1, le=16
    )
    slot_size: int = derived(
        "symbols, bits or numbers in a slot (just enough for an attribute; with none, for 10 values)", ge=1, le=1024
    )
    variable_length: bool = derived("a further symbol ends the message, and slots is the longest (only for sequences)")
    channel_noise: float = Field(
        0.0, ge=0, le=1, description="chance that a symbol or bit arrives as a random one; for numbers, a deviation"
    )
    channel_erasure: float = Field(0.0, ge=0, le=1, description="chance that a symbol or bit arrives as a blank")
    rounds: int = Field(1, ge=1, le=16, description="turns in which the message is sent, each with as many slots")
    question_size: int = Field(
        0, ge=0, le=256, description="symbols that the listener can send before each answer; with 0 it cannot ask"
    )
    opens: Annotated[Literal["listener", "speaker"], AnyCase] = Field(
        "listener", description="who begins; if the speaker does, the first round has no question"
    )


def _known_verbs(tasks: tuple[str, ...]) -> tuple[str, ...]:
    named = {re.sub(r"[\W_]", "", task) for task in tasks}
    if not named or not named <= set(VERBS):
        raise ValueError(f"name one or more of {', '.join(VERBS)}")
    return tuple(verb for verb in VERBS if verb in named)


def _as_range(value: Any) -> Any:
    bounds = as_list(value)
    bounds = list(bounds) if isinstance(bounds, list | tuple) else [bounds]
    return bounds * 2 if len(bounds) == 1 else bounds


class GridOptions(Config):
    """The options of the game `grid`."""

    rules: Annotated[Literal["paper", "strict"], AnyCase] = Field("paper", description="the rule set")
    split: Annotated[Literal["visual", "numeral", "sequence"], AnyCase] = Field(
        "visual", description="what is kept from training"
    )
    tasks: Annotated[Names, AfterValidator(_known_verbs)] = derived(
        "verbs, from walk, push, pull and pickup (walk; numeral: push and pull; sequence: all three)"
    )
    weights: bool = derived("whether objects can be heavy (yes on the numeral split and under strict rules)")
    grid_size: int = Field(4, ge=2, le=32, description="cells along a side")
    distractors: Annotated[tuple[int, int], BeforeValidator(_as_range)] = derived(
        "how many, or the fewest and the most (2; 3 under strict rules)"
    )
    max_steps: int = derived(
        "listener steps for each clause (10; 14 under strict rules; doubled in a maze)", ge=1, le=200
    )
    reveal_target: bool = Field(False, description="mark the target's cell for the listener")
    object_attributes: Annotated[dict[str, Any], WrapValidator(lambda given, _: checked_table(given))] = Field(
        AttributeTable(),
        description="the objects' attributes, each with a count or its words: color=10 shape=cup,key",
    )
    colors: int = Field(PAPER_LOOKS, ge=2, le=MAX_VALUES, description="how many colours there are")
    shapes: int = Field(PAPER_LOOKS, ge=2, le=MAX_VALUES, description="how many shapes there are")
    relative_sizes: bool = Field(False, description="the target has a twin, and is called the small or the big one")
    obstacles: int = Field(0, ge=0, description="cells that block the listener and objects")
    maze: bool = Field(False, description="walls that leave one path between any two open cells")
    observation: Annotated[Literal["grid", "objects", "pixels"], AnyCase] = derived(
        "what the listener sees (objects in training; grid in the PettingZoo env)"
    )
    lights_out: float = Field(0.0, ge=0, le=1, description="share of episodes whose pixels are dimmed")
    speaker_sees: Annotated[Literal["words", "scene", "features", "picture"], AnyCase] = Field(
        "words", description="the words; those and the scene; a rotation of them; or the task's words and a picture"
    )
    rotation_seed: SeedOrRuns = Field(RUN_SEED, description="the seed of that rotation, or 'seed' for each run's own")


class WorldConfig(GridOptions, HoldoutConfig):
    """A grid, and what it keeps from training."""

    usual_observation: ClassVar[str] = "grid"
    draws_force: ClassVar[bool] = False  # Into the grid and the pixels. The PettingZoo env has an entry for it instead.

    @model_validator(mode="after")
    def _resolve_world(self) -> Self:
        numeral = self.split == "numeral"
        self._fill(
            tasks=_USUAL_TASKS[self.split],
            weights=numeral or self.strict,
            distractors=(3, 3) if self.strict else (2, 2),
            max_steps=(14 if self.strict else 10) * (1 + self.maze),
            observation=self.usual_observation,
            withheld=_USUAL_WITHHELD,
            withheld_share=0.0,
            validation_share=0.1 if self.object_attributes else 0.0,
        )
        self._resolve_attributes()
        if numeral and not (self.weights and set(FORCE_VERBS) <= set(self.tasks)):
            raise ValueError("The numeral split needs weights, and both push and pull among the tasks.")
        if self.validation == MIRROR and not numeral:
            raise ValueError(f"Only the numeral split has a mirror image. For the {self.split} split, give true.")
        self._check_room()
        self._check_extras()
        self._check_speaker_sees()
        self._check_withheld()
        if self.sequences:
            self._check_sequences()
        return self

    def _resolve_attributes(self) -> None:
        for name in ("color", "shape") if self.object_attributes else ():
            short, count = getattr(self, f"{name}s"), len(self.object_words.get(name, range(PAPER_LOOKS)))
            if short not in (PAPER_LOOKS, count):
                raise ValueError(f"{name}s = {short} disagrees with object_attributes. Give only one of the two.")
            self.__dict__[f"{name}s"] = count
        if self.space.count > MAX_CONCEPTS:
            raise ValueError(
                f"This world has {self.space.count:,} concepts, and the limit is {MAX_CONCEPTS:,}. "
                "Give object_attributes fewer attributes or values."
            )

    def _check_withheld(self) -> None:
        patterns = {" ".join(words_of(text, self.object_words, wildcards=True)) for text in self.withheld}
        self.__dict__["withheld"] = tuple(sorted(patterns))
        named = self.withheld != _USUAL_WITHHELD
        if self.withheld_share and named:
            raise ValueError("Give withheld or withheld_share, not both.")
        if self.split != "visual" and (self.withheld_share or (named and not patterns <= set(self.pairs))):
            raise ValueError(f"The {self.split} split has its own test. withheld and withheld_share need split visual.")
        if self.withheld_share or named or self.object_attributes:
            _, validation = holdouts(self.space, self.holdout)
            if self.validation and not validation.any():
                raise ValueError(
                    "So much is withheld that a validation split would leave a word unseen. Withhold less."
                )

    def _check_sequences(self) -> None:
        if not self.strict or self.distractors != (3, 3):
            raise ValueError("The sequence split needs rules = 'strict', and its 3 distractors.")
        if self.large:
            raise ValueError(f"A clause of the sequence split has at most {MOST_LISTED:,} concepts. Use fewer values.")
        if "pickup" in self.tasks:
            raise ValueError("A later clause may need any object, so the sequence split has no pickup among its tasks.")
        if self.concept_frequencies != "even" or self.withheld != _USUAL_WITHHELD:
            raise ValueError("The sequence split draws clauses uniformly. Leave concept_frequencies and withheld out.")

    def _check_extras(self) -> None:
        if self.relative_sizes and (self.strict or not self.distractors[0]):
            raise ValueError("relative_sizes needs paper rules, and at least one distractor to be the target's twin.")
        if self.lights_out and self.observation != "pixels":
            raise ValueError("lights_out dims pictures, so it needs observation = 'pixels'.")
        drawable = {"color": COLORS[: self.colors], "shape": SHAPES[: self.shapes]}
        has_pixels = self.observation == "pixels" or self.speaker_sees == "picture"
        if has_pixels and list(self.object_words.items()) != list(drawable.items()):
            raise ValueError("Pixels have no room for labels, so they need at most 8 built-in colours by 8 shapes.")
        if self.reveal_target and self.observation == "pixels":
            raise ValueError("Pixels have no place for the mark of reveal_target. Use another observation.")

    def _check_speaker_sees(self) -> None:
        if self.speaker_sees != "words" and self.sequences:
            raise ValueError("A sequence has several targets, so it needs speaker_sees = 'words'.")
        if self.speaker_sees == "scene" and self.observation == "pixels":
            raise ValueError("Pixels have no place for the mark of speaker_sees = 'scene'. Use another observation.")
        if self.speaker_sees == "picture" and self.relative_sizes:
            raise ValueError("A picture of the target alone cannot show which twin it is. Leave relative_sizes out.")

    def _check_room(self) -> None:
        fewest, most = self.distractors
        if not 0 <= fewest <= most <= MAX_DISTRACTORS:
            raise ValueError(f"distractors must run upwards within 0 to {MAX_DISTRACTORS}; got {fewest} to {most}.")
        # A maze can take up half of the cells.
        if most + 2 + self.obstacles > self.grid_size**2 // (1 + self.maze):
            raise ValueError(
                f"A grid_size of {self.grid_size} has no room for a listener, a target and {most} distractors"
                f"{' between its walls' if self.walled else ''}. Use a larger grid, or put less on it."
            )
        if self.strict and not {fewest, most} <= set(STRICT_DISTRACTORS):
            raise ValueError(f"Under strict rules distractors must be one of {STRICT_DISTRACTORS}.")
        rows, cols = (range(2, min(count, PAPER_LOOKS) + 1) for count in sorted(self.space.kind_shape)[:2])
        counts = {count + 1 for count in STRICT_DISTRACTORS if fewest <= count <= most}
        if self.strict and not counts <= {height * width for height, width in product(rows, cols)}:
            raise ValueError(f"Some attributes have too few values for a rectangle of {most + 1} objects.")
        finish = 1 + ("weight" in self.attributes) if set(self.tasks) != {"walk"} else 0
        if self.max_steps < 1 + finish:
            raise ValueError(f"These tasks need max_steps of at least {1 + finish}; got {self.max_steps}.")

    def of_one_clause(self) -> Self:
        """For sequences, the world of one clause. Any other world is its own."""
        return self.model_copy(update={"split": "visual"}) if self.sequences else self

    @property
    def strict(self) -> bool:
        """Whether the strict rules hold."""
        return self.rules == "strict"

    @property
    def sequences(self) -> bool:
        """Whether instructions can have several clauses."""
        return self.split == "sequence"

    @property
    def most_clauses(self) -> int:
        """In one instruction."""
        return MAX_CLAUSES if self.sequences else 1

    @property
    def walled(self) -> bool:
        """Whether scenes have a maze or obstacles."""
        return self.maze or self.obstacles > 0

    @property
    def force_in_view(self) -> bool:
        """Whether the grid or the pixels show the force that the listener has built up."""
        return self.draws_force and self.strict and self.observation != "objects"

    @property
    def object_words(self) -> dict[str, tuple[str, ...]]:
        """The words of each of the objects' attributes."""
        return (self.object_attributes or _usual_attributes(self.colors, self.shapes)).words  # type: ignore[attr-defined]

    @property
    def words(self) -> dict[str, tuple[str, ...]]:
        """The words that each column of a concept can hold."""
        known = with_task_words(self.object_words)
        return {name: words for name, words in known.items() if name != "size" or self.relative_sizes}

    @property
    def space(self) -> ConceptSpace:
        """All that a clause can ask."""
        return _space(tuple(self.words.items()), self.tasks, self.weights)

    @property
    def large(self) -> bool:
        """Whether the concepts are too many to list."""
        return self.space.count > MOST_LISTED

    @property
    def holdout(self) -> Holdout:
        """What the visual split withholds."""
        patterns, (first, second, *others) = self.withheld, self.object_words.values()
        owners = {word: index for index, words in enumerate((first, second, *others)) for word in words}
        if patterns == _USUAL_WITHHELD and len({owners.get("red"), owners.get("square")} - {None}) < 2:
            patterns = (f"{first[0]} {second[1]}",)  # Where the red square would be.
        return Holdout(
            patterns, self.withheld_share, self.holdout_seed, self.validation_share, not self.object_attributes
        )

    @property
    def word_counts(self) -> list[int]:
        """How many words each column of a concept can hold."""
        return [len(words) for words in self.words.values()]

    @property
    def pairs(self) -> list[str]:
        """Every value of the objects' first attribute with each of their second, such as "red square"."""
        return list(map(" ".join, product(*list(self.object_words.values())[:2])))

    @property
    def concepts(self) -> list[AnyConcept]:
        """`space`, as a list. That is slow in a large world."""
        space = self.space
        return list(map(space.concept, space.rows(np.arange(space.count))))

    @property
    def most_values(self) -> int:
        """Of any one attribute."""
        return max(self.word_counts)

    @property
    def action_count(self) -> int:
        """How many actions the listener has."""
        return 8 if self.strict else 7

    @property
    def attributes(self) -> tuple[str, ...]:
        """The attributes that vary between this world's concepts."""
        return self.space.varying


def world_of(config: Any) -> WorldConfig:
    """Checked settings of a grid, or those within a run's. Refuses a dictionary, or anything else."""
    if not isinstance(world := getattr(config, "world", config), WorldConfig):
        raise UsageError(f"config must be a commgscan.config.WorldConfig; got a {type(config).__name__}.")
    return world
