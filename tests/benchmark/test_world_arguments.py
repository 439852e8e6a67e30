import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import generated

from commgscan.concepts.split import draw
from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.scripted import floor, tour
from commgscan.splits import split_of
from commgscan.world.batch import World
from commgscan.world.scenes import scene_of
from commgscan.world.solver import solve

RNG = np.random.default_rng(0)


def parts(world):
    return world.episodes, world.objects, world.walls


def test_arbitrary_arrays_are_refused_or_stay_in_bounds(tmp_path):
    # Code cached without bounds checks would be reused, hence the empty cache. Unoptimised, it compiles sooner.
    numba = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "0"}
    script = Path(__file__).with_name("fuzz_world.py")
    done = subprocess.run([sys.executable, "-Wignore", script], env=os.environ | numba, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda world: world.step(np.array([10**6]), np.array([0])), "no episode 1000000.*holds 3"),
        (lambda world: world.step([0, 1], [0, 99]), "0 to 6; got 99"),
        (lambda world: world.step([0], [7]), "0 to 6; got 7"),
        (lambda world: world.step([0], [-1]), "0 to 6; got -1"),
        (lambda world: world.step([0], [1.5]), "whole numbers"),
        (lambda world: world.step([0, 1], [0]), "one action for each"),
        (lambda world: world.view([3]), "no episode 3"),
        (lambda world: world.view([-4]), "no episode -4"),
        (lambda world: world.view(np.array([2**64 - 1], np.uint64)), "whole numbers"),
        (lambda world: world.copy([True, False]), "one flag for each of the 3"),
        (lambda world: world.copy(0), "list of episodes"),
        (lambda world: world.restart([0, 1], [[0, 0, 0, 0]], RNG), "one concept for each"),
        (lambda world: world.restart([0], [[0, 4, 0, 0]], RNG), r"color \(0 to 3\).*got \[0, 4, 0, 0\]"),
        (lambda world: World.generate(world.config, [[0, 1]], RNG), r"got shape \(1, 2\)"),
        (lambda world: World.generate(world.config, [[0, 0, 0, 0]], 7), "default_rng"),
        (lambda world: World.generate({"grid_size": 4}, [[0, 0, 0, 0]], RNG), "WorldConfig"),
        (lambda world: World(WorldConfig(maze=True), *parts(world)), "walls of shape"),
        (lambda world: World(WorldConfig(distractors=4), *parts(world)).restart([0], [[0] * 4], RNG), "3 objects"),
        (lambda world: solve(world, 3), "no episode 3"),
        (lambda world: scene_of(world, 3), "no episode 3"),
        (tour, "one episode"),
        (lambda world: floor(world.config, 0), "above 0"),
        (lambda world: split_of(world.config).ids([[0, -1, 0, 0]]), r"got \[0, -1, 0, 0\]"),
        (lambda world: split_of(world.config).ids([[0, 1]]), "got shape"),
        (lambda world: split_of(world.config).task_weights(np.ones(2)), "one share for each of walk"),
        (lambda world: draw([0, 0], 1, RNG), "not all 0"),
        (lambda world: draw([2, -1], 1, RNG), "0 or more"),
        (lambda world: draw([1, np.nan], 1, RNG), "finite"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(call, cause):
    world = generated(3)
    with pytest.raises(UsageError, match=cause):
        call(world)
    np.testing.assert_equal(parts(world), parts(generated(3)))


@pytest.mark.parametrize(
    ("part", "field", "value", "cause"),
    [
        ("episodes", "col", 4, "listener off the grid"),
        ("episodes", "facing", -1, "facing"),
        ("episodes", "target", 3, "target"),
        ("objects", "row", 4, "object off the grid"),
        ("objects", ["row", "col"], (0, 0), "on another object"),
        ("objects", "color", 4, "color"),
    ],
)
def test_unsound_arrays_make_no_world(part, field, value, cause):
    world = generated(3)
    getattr(world, part)[field][1] = value
    with pytest.raises(UsageError, match=f"Episode 1 has .*{cause}"):
        World(world.config, *parts(world))


@pytest.mark.parametrize(
    ("observation", "part", "field"),
    [
        ("grid", "episodes", "row"),
        ("grid", "episodes", "facing"),
        ("grid", "objects", "col"),
        ("objects", "objects", "color"),
    ],
)
def test_arrays_edited_in_place_cannot_make_a_view_write_out_of_bounds(observation, part, field):
    world = generated(3, observation=observation)
    getattr(world, part)[field] = 4
    with pytest.raises(UsageError, match="edited"):
        world.view([2])


@pytest.mark.parametrize("rows", [[False, True, True], slice(1, None), [1, -1], (1.0, 2.0), np.uint8([1, 2])])
def test_rows_are_read_as_numpy_reads_them(rows):
    world = generated(3)
    assert world.copy(rows).objects.tolist() == world.objects[1:].tolist()
    np.testing.assert_equal(world.view(rows), world.view(np.arange(3))[1:])
    world.step(rows, [0, 1])
    assert world.episodes["steps"].tolist() == [0, 1, 1]
    world.restart(rows, [[3, 0, 0, 0]] * 2, RNG)
    assert world.episodes["verb"].tolist() == [0, 3, 3]


def test_ids_keep_their_leading_axes_and_mark_other_concepts():
    split, ids = split_of(WorldConfig()), np.arange(6).reshape(2, 3)
    assert split.ids(split.table[ids]).tolist() == ids.tolist()
    assert (split.ids(split.table[5]), split.ids([1, 0, 0, 0])) == (5, -1)
