"""One episode as a plain dictionary, in both directions."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from commgscan.config import AnyCase, WorldConfig
from commgscan.errors import UsageError, validated
from commgscan.vocabulary import COLORS, FACINGS, SHAPES, VERBS, WEIGHTS, Concept
from commgscan.world.batch import World
from commgscan.world.state import ABSENT, EPISODE, OBJECT


def _one_of(words: tuple[str, ...]) -> Any:
    return Annotated[Literal[words], AnyCase]  # type: ignore[valid-type]


class _Listener(BaseModel):
    row: int
    col: int
    facing: _one_of(FACINGS)  # type: ignore[valid-type]


class _Object(BaseModel):
    row: int | None
    col: int | None
    shape: _one_of(SHAPES)  # type: ignore[valid-type]
    color: _one_of(COLORS)  # type: ignore[valid-type]
    size: int = Field(ge=1, le=4)
    weight: _one_of(WEIGHTS)  # type: ignore[valid-type]


class _Scene(BaseModel):
    verb: _one_of(VERBS)  # type: ignore[valid-type]
    listener: _Listener
    objects: list[_Object] = Field(min_length=1, max_length=1024)
    target: int = Field(ge=0)
    grid_size: int | None = None


def world_from_scene(config: WorldConfig, description: Any) -> World:
    """A world of one episode. Keys that a scene does not need are ignored."""
    scene = validated(_Scene, description)
    _check_layout(scene, config.grid_size)
    episodes = np.zeros(1, EPISODE)
    episodes["row"], episodes["col"] = scene.listener.row, scene.listener.col
    episodes["facing"] = FACINGS.index(scene.listener.facing)
    episodes["verb"], episodes["target"] = VERBS.index(scene.verb), scene.target
    objects = np.zeros((1, max(len(scene.objects), config.distractors[1] + 1)), OBJECT)
    objects["row"] = objects["col"] = ABSENT
    for index, thing in enumerate(scene.objects):
        cell = (ABSENT, ABSENT) if thing.row is None else (thing.row, thing.col)
        looks = (COLORS.index(thing.color), SHAPES.index(thing.shape), thing.size)
        objects[0, index] = (*cell, *looks, WEIGHTS.index(thing.weight))
    return World(config, episodes, objects)


def _check_layout(scene: _Scene, grid_size: int) -> None:
    if scene.grid_size not in (None, grid_size):
        raise UsageError(f"The scene needs grid_size={scene.grid_size}, but the env has {grid_size}.")
    if scene.target >= len(scene.objects):
        raise UsageError(f"The scene's target is {scene.target}, but its objects are 0 to {len(scene.objects) - 1}.")
    cells = [(thing.row, thing.col) for thing in scene.objects if (thing.row, thing.col) != (None, None)]
    for cell in [(scene.listener.row, scene.listener.col), *cells]:
        if not all(coordinate in range(grid_size) for coordinate in cell):
            raise UsageError(f"The scene's cell {cell} is off the grid; rows and cols run from 0 to {grid_size - 1}.")
    if len(set(cells)) < len(cells):
        raise UsageError(f"The scene has two objects on cell {max(cells, key=cells.count)}; give each its own.")


def scene_of(world: World, row: int = 0) -> dict[str, Any]:
    """The present state of one episode. A picked-up object's row and col are None."""
    episode = world.episodes[row]
    return {
        "verb": VERBS[episode["verb"]],
        "listener": {"row": int(episode["row"]), "col": int(episode["col"]), "facing": FACINGS[episode["facing"]]},
        "objects": [
            {
                "row": None if thing_row == ABSENT else thing_row,
                "col": None if thing_row == ABSENT else col,
                "shape": SHAPES[shape],
                "color": COLORS[color],
                "size": size,
                "weight": WEIGHTS[weight],
            }
            for thing_row, col, color, shape, size, weight in world.objects[row].tolist()
            if size  # Padding has none.
        ],
        "target": int(episode["target"]),
    }


def concept_of(scene: dict[str, Any]) -> Concept:
    target = scene["objects"][scene["target"]]
    return Concept(scene["verb"], target["color"], target["shape"], target["weight"])
