"""The paper's grid as a `Game`."""

from collections.abc import Mapping
from inspect import Parameter, Signature
from typing import Annotated, Any, ClassVar

import numpy as np
from gymnasium import spaces
from pydantic import Field

from commgscan.concepts.space import ConceptSpace
from commgscan.concepts.vocabulary import ACTIONS
from commgscan.config import ChannelConfig, GridOptions, HoldoutConfig, WorldConfig
from commgscan.errors import validated
from commgscan.games.base import Game
from commgscan.games.scripts import Script
from commgscan.games.scripts.grid import grid_scripts
from commgscan.presets import RUN_SEED
from commgscan.scripted import floor
from commgscan.splits import GridSplit, split_of
from commgscan.world.batch import World
from commgscan.world.layout import TILE_PIXELS, layout_of
from commgscan.world.scenes import scene_of
from commgscan.world.speakers_eye import SpeakersEye
from commgscan.world.state import SOLVED


class TrainingWorld(WorldConfig):
    """A grid as the project's own listeners see it, with all that they know in one array."""

    usual_observation: ClassVar[str] = "objects"
    draws_force: ClassVar[bool] = True


class Grid(Game):
    """Comm-gSCAN: walk to an object, and push, pull or pick it up."""

    on_grid = True
    config_class: ClassVar[type[WorldConfig]] = TrainingWorld

    def __init__(self, **options: Any) -> None:
        self.config = config = validated(self.config_class, options)
        self.attributes, self.view_space = config.words, _view_space(config)
        self.action_count, self.action_names = config.action_count, ACTIONS[: config.action_count]
        self.most_clauses, self.max_steps = config.most_clauses, config.max_steps * config.most_clauses
        self.speakers_eye = None if config.speaker_sees == "words" else SpeakersEye(config, self.view_space.low.size)
        self.speaker_space = self.speakers_eye.space if self.speakers_eye else None

    def reset(self, concepts: np.ndarray, rng: np.random.Generator, subset: str) -> None:
        """A random solvable scene for each concept."""
        self.begin(World.generate(self.config, concepts, rng))
        self.show(concepts, rng)

    def begin(self, start: World) -> None:
        """Play on from some scenes, which stay as they are."""
        self.start, self.world = start, start.copy()

    def show(self, concepts: np.ndarray, rng: np.random.Generator) -> None:
        """Work out `speaker_view` for the scenes that have just begun."""
        if self.speakers_eye:
            self._shown = self.speakers_eye(concepts, self.start, rng)

    def speaker_view(self) -> np.ndarray:
        """What `speaker_sees` names, as a vector."""
        return self._shown

    def view(self, rows: np.ndarray) -> np.ndarray:
        """In the form that `observation` names."""
        return self.world.view(rows)

    def step(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The reward is 1 for solving the task."""
        statuses = self.world.step(rows, actions)
        return statuses == SOLVED, statuses

    def scene_text(self, row: int) -> str:
        """The grid, in characters."""
        from commgscan.world import render  # Pillow is only needed here.

        return render.text(scene_of(self.world, row), self.config.grid_size)

    @classmethod
    def saved_options(cls, options: dict[str, Any]) -> dict[str, Any]:
        """With those that are derived."""
        own = {name: value for name, value in options.items() if name in GridOptions.model_fields}
        config = validated(cls.config_class, own)
        return {name: getattr(config, name) for name in GridOptions.model_fields} | {
            name: value for name, value in options.items() if name not in own
        }

    @classmethod
    def seeded_options(cls, options: Mapping[str, Any], seed: int) -> Mapping[str, Any]:
        """With a number for the seed of any rotation."""
        own = {name: options[name] for name in ("speaker_sees", "rotation_seed") if name in options}
        config = validated(GridOptions, own)
        is_open = config.speaker_sees == "features" and config.rotation_seed == RUN_SEED
        return {**options, "rotation_seed": seed} if is_open else options

    def concept_space(self) -> ConceptSpace:
        """All that a clause can ask."""
        return self.config.space

    def checked_holdout(self, given: HoldoutConfig) -> HoldoutConfig:
        """With the red square, or whatever else its split withholds."""
        return HoldoutConfig(**self.world_under(given).holdout_values())

    def concept_split(self, holdout: HoldoutConfig) -> GridSplit:
        """By objects, by tasks or by lengths."""
        return split_of(self.world_under(holdout))

    def scripted_floors(self, holdout: HoldoutConfig, episodes: int, seed: int) -> dict[str, float | None]:
        """Those of the script that tries each likely object in turn."""
        world = self.world_under(holdout)
        floors: dict[str, float | None] = {"scripted_floor": floor(world, episodes, seed)}
        if world.sequences:
            floors["zero_shot_scripted_floor"] = floor(world, episodes, seed, "test")
        if world.withheld_share:
            floors["scripted_floor_without_holdout"] = floor(world, episodes, seed, knows_holdout=False)
        return floors

    def scripts(self, channel: ChannelConfig) -> dict[str, Script]:
        """Where a message has room for the task and for just the two attributes in which a scene's objects differ."""
        return grid_scripts(self.config, channel)

    def world_under(self, holdout: HoldoutConfig) -> WorldConfig:
        """This grid with a holdout."""
        options = {name: getattr(self.config, name) for name in GridOptions.model_fields}
        return validated(self.config_class, options | holdout.holdout_values())


class PublishedGrid(Grid):
    """The grid as its PettingZoo env shows it: from above unless asked otherwise, and with the force apart."""

    config_class = WorldConfig


def _view_space(config: WorldConfig) -> spaces.Box:
    size, layout = config.grid_size, layout_of(config)
    if config.observation == "pixels":
        return spaces.Box(0, 255, (size * TILE_PIXELS + config.force_in_view, size * TILE_PIXELS, 3), np.uint8)
    if config.observation == "grid":
        return spaces.Box(0, 1, (size, size, layout.grid_channels), np.int8)
    highest = max(size - 1, config.most_clauses)
    return spaces.Box(0, highest, (config.distractors[1] + 1, layout.object_features), np.int8)


def _keyword(name: str) -> Parameter:
    field = GridOptions.model_fields[name]
    annotation = Annotated[(field.annotation, *field.metadata, Field(description=field.description))]  # type: ignore[name-defined]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation)


# A component's options are read from its signature, and `WorldConfig` needs them as fields.
Grid.__init__.__signature__ = Signature(  # type: ignore[attr-defined]
    [Parameter("self", Parameter.POSITIONAL_ONLY), *map(_keyword, GridOptions.model_fields)]
)
