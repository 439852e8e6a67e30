"""One episode as a plain dictionary, in both directions."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from commgscan.concepts.attributes import folded
from commgscan.concepts.vocabulary import (
    FACINGS,
    FORCE_VERBS,
    MAX_CLAUSES,
    VERBS,
    WEIGHTS,
    AnyConcept,
    concept_from,
    kind_in,
)
from commgscan.config import AnyCase, WorldConfig, world_of
from commgscan.errors import UsageError, nearest, validated, warn_of_unknown
from commgscan.world.batch import World
from commgscan.world.state import ABSENT, blank, blank_clauses, blank_further, set_kinds


def _one_of(words: tuple[str, ...]) -> Any:
    return Annotated[Literal[words], AnyCase]  # type: ignore[valid-type]


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow")  # Kept, to be named in a warning.


class _Listener(_Part):
    row: int
    col: int
    facing: _one_of(FACINGS)  # type: ignore[valid-type]


class _Object(_Part):
    """Its attributes are among the extra keys, since they differ between worlds."""

    row: int | None
    col: int | None
    size: int = Field(ge=1, le=4)
    weight: _one_of(WEIGHTS)  # type: ignore[valid-type]


class _Weightless(_Object):
    weight: _one_of(WEIGHTS) = "light"  # type: ignore[valid-type]  # Its clauses say what force it takes.


class _Clause(_Part):
    verb: _one_of(("walk", *FORCE_VERBS))  # type: ignore[valid-type]
    target: int = Field(ge=0)
    weight: _one_of(WEIGHTS) = "light"  # type: ignore[valid-type]


class _Layout(_Part):
    listener: _Listener
    objects: Sequence[_Object] = Field(min_length=1, max_length=1024)
    grid_size: int | None = None
    walls: list[tuple[int, int]] = []
    dark: bool = False
    # A recorded episode is a scene with these two as well.
    max_steps: Any = None
    steps: Any = None


class _Scene(_Layout):
    verb: _one_of(VERBS)  # type: ignore[valid-type]
    target: int = Field(ge=0)


class _SequenceScene(_Layout):
    objects: Sequence[_Weightless] = Field(min_length=1, max_length=1024)
    clauses: list[_Clause] = Field(min_length=1, max_length=MAX_CLAUSES)
    finished: int = Field(0, ge=0)


def world_from_scene(config: WorldConfig, description: Any) -> World:
    """A world of one episode. Keys that have no effect get a warning."""
    config = world_of(config)
    if not config.sequences and isinstance(description, Mapping) and "clauses" in description:
        raise UsageError("The scene has clauses. Make the env with preset='strict-sequence'.")
    scene: Any = validated(_SequenceScene if config.sequences else _Scene, description)
    tasks, finished = (scene.clauses, scene.finished) if config.sequences else ([scene], 0)
    if finished >= len(tasks):
        raise UsageError(f"The scene has finished {finished} of its {len(tasks)} clauses, so nothing is left to do.")
    _check_layout(scene, max(task.target for task in tasks), config.grid_size)
    _check_visible(scene, config)
    _warn_of_ignored(scene, config)
    clauses = blank_clauses(1, MAX_CLAUSES * config.sequences)
    for index, clause in enumerate(tasks * config.sequences):
        clauses[0, index] = (VERBS.index(clause.verb), clause.target, WEIGHTS.index(clause.weight))
    count = max(len(scene.objects), config.distractors[1] + 1)
    episodes, objects, walls = blank(1, count, config.grid_size * config.walled)
    episodes["row"], episodes["col"] = scene.listener.row, scene.listener.col
    episodes["facing"] = FACINGS.index(scene.listener.facing)
    episodes["verb"], episodes["target"] = VERBS.index(tasks[finished].verb), tasks[finished].target
    episodes["dark"], episodes["finished"] = scene.dark, finished
    for row, col in scene.walls:
        walls[0, row, col] = True
    objects["row"] = objects["col"] = ABSENT
    kinds = np.zeros((1, count, len(config.object_words)), np.int16)
    for index, thing in enumerate(scene.objects):
        cell = (ABSENT, ABSENT) if thing.row is None else (thing.row, thing.col)
        objects[0, index] = (*cell, 0, 0, thing.size, WEIGHTS.index(thing.weight))
        kinds[0, index] = [_value(thing, f"objects.{index}", *each) for each in config.object_words.items()]
    set_kinds(objects, further := blank_further(objects, kinds.shape[-1]), kinds)
    return World(config, episodes, objects, walls, clauses, further)


def _value(thing: _Object, place: str, attribute: str, words: tuple[str, ...]) -> int:
    if attribute not in (given := thing.model_extra or {}):
        raise UsageError(f"{place}.{attribute} is missing.")
    word, known = folded(str(given[attribute]).strip()), list(map(folded, words))
    if word not in known:
        remedy = "Make the env with more colors or shapes, or other object_attributes."
        raise UsageError(
            f"{place}.{attribute} = {word!r}: this world has no such value. {nearest(word, words, 'value')} {remedy}"
        )
    return known.index(word)


def _check_layout(scene: _Layout, target: int, grid_size: int) -> None:
    if scene.grid_size not in (None, grid_size):
        raise UsageError(f"The scene needs grid_size={scene.grid_size}, but the env has {grid_size}.")
    if target >= len(scene.objects):
        raise UsageError(f"The scene's target is {target}, but its objects are 0 to {len(scene.objects) - 1}.")
    cells = [(thing.row, thing.col) for thing in scene.objects if (thing.row, thing.col) != (None, None)]
    taken = [(scene.listener.row, scene.listener.col), *cells]
    for cell in [*taken, *scene.walls]:
        if not all(coordinate in range(grid_size) for coordinate in cell):
            raise UsageError(f"The scene's cell {cell} is off the grid; rows and cols run from 0 to {grid_size - 1}.")
    if len(set(cells)) < len(cells):
        raise UsageError(f"The scene has two objects on cell {max(cells, key=cells.count)}; give each its own.")
    if buried := set(taken) & set(scene.walls):
        raise UsageError(f"The scene has a wall on cell {buried.pop()}, where the listener or an object is.")


def _check_visible(scene: _Layout, config: WorldConfig) -> None:
    """Refuse what this world's views have no place for."""
    if scene.walls and not config.walled:
        raise UsageError("The scene has walls. Make the env with maze=True or some obstacles.")
    if config.observation == "objects" and len(scene.objects) > config.distractors[1] + 1:
        raise UsageError(f"The objects view is too small. Make the env with distractors={len(scene.objects) - 1}.")


def _warn_of_ignored(scene: _Layout, config: WorldConfig) -> None:
    for part in (scene, scene.listener, *scene.objects, *getattr(scene, "clauses", ())):
        known = [*type(part).model_fields, *(config.object_words if isinstance(part, _Object) else ())]
        warn_of_unknown("scene key", part.model_extra or (), known)
    if scene.max_steps not in (None, config.max_steps):
        warnings.warn(
            f"The scene's max_steps is ignored in favour of the env's {config.max_steps}. "
            f"Make the env with max_steps={scene.max_steps}.",
            stacklevel=2,
        )


def scene_of(world: World, row: int = 0) -> dict[str, Any]:
    """The present state of one episode. A picked-up object's row and col are None."""
    world = world.copy([row])
    episode, attributes = world.episodes[0], world.config.object_words.items()
    extras = {"walls": np.argwhere(world.walls[0]).tolist(), "dark": bool(episode["dark"])}
    task: dict[str, Any] = {"verb": VERBS[episode["verb"]], "target": int(episode["target"])}
    if world.config.sequences:
        listed = [each for each in world.clauses[0].tolist() if each[0] != ABSENT]
        clauses = [
            {"verb": VERBS[verb], "target": target, "weight": WEIGHTS[weight]} for verb, target, weight in listed
        ]
        task = {"clauses": clauses, "finished": int(episode["finished"])}
    return (
        {name: value for name, value in extras.items() if value}
        | task
        | {
            "listener": {"row": int(episode["row"]), "col": int(episode["col"]), "facing": FACINGS[episode["facing"]]},
            "objects": [
                {
                    "row": None if thing_row == ABSENT else thing_row,
                    "col": None if thing_row == ABSENT else col,
                    **{name: words[index] for (name, words), index in zip(attributes, kind, strict=True)},
                    "size": size,
                    "weight": WEIGHTS[weight],
                }
                for (thing_row, col, _, _, size, weight), kind in zip(
                    world.objects[0].tolist(), world.kinds[0], strict=True
                )
                if size  # Padding has none.
            ],
        }
    )


def clauses_of(scene: dict[str, Any], relative_sizes: bool = False) -> list[AnyConcept]:
    """The concepts that a scene asks for, in order."""
    if "clauses" not in scene:
        return [concept_of(scene, relative_sizes)]
    return [concept_of(scene | clause)._replace(weight=clause["weight"]) for clause in scene["clauses"]]


def concept_of(scene: dict[str, Any], relative_sizes: bool = False) -> AnyConcept:
    """The concept that names a scene's verb and target."""
    target = scene["objects"][scene["target"]]
    concept = concept_from({"verb": scene["verb"], **kind_in(target), "weight": target["weight"]})
    if not relative_sizes:
        return concept
    alike = sorted(each["size"] for each in scene["objects"] if kind_in(each) == kind_in(target))
    if len(alike) < 2 or alike.count(target["size"]) > 1 or target["size"] not in (alike[0], alike[-1]):
        raise UsageError("With relative_sizes, the target must be the smallest or biggest of two or more like it.")
    return concept._replace(size="small" if target["size"] == alike[0] else "big")
