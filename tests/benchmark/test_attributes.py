"""Worlds whose objects have any attributes, and worlds too large to list."""

import math

import numpy as np
import pytest
from helpers import GRID_PRESETS, assert_all_solvable
from pettingzoo.test import parallel_api_test

from commgscan import parallel_env, parse, parse_sequence
from commgscan.concepts.instructions import describe, read_clauses
from commgscan.config import WorldConfig
from commgscan.errors import UsageError
from commgscan.scripted import floor
from commgscan.splits import split_of
from commgscan.world import render
from commgscan.world.batch import World
from commgscan.world.scenes import clauses_of, scene_of, world_from_scene

OWN = {"color": 10, "shape": ["cup", "key", "ball", "box"], "texture": ["plain", "striped", "dotted"]}
ODD = ["c", "c++", "Größe", "<b>", "$x$", "a/b", "to-do", "then?", "हिंदी", "[red]", "1", "a,b"]
MILLION = GRID_PRESETS["strict-large"] | {"object_attributes": dict.fromkeys("wxyz", 22)}


def random_world(seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(["color", "shape", "texture", "wood", "age"])[: rng.integers(2, 6)].tolist()
    table = {name: int(rng.integers(3, 12)) for name in names}
    table[names[0]] = rng.permutation(ODD)[: table[names[0]]].tolist()
    kinds = (
        {"rules": "strict", "tasks": "walk,push,pull,pickup"},
        {"rules": "strict", "distractors": (3, 5), "grid_size": 5, "concept_frequencies": "zipf"},
        {"tasks": "walk,pull", "weights": True, "relative_sizes": True},
        {"tasks": "push", "obstacles": 2},
    )
    holdout = {"withheld_share": 0.4, "withheld_seed": seed} if seed % 3 else {}
    view = ("objects", "grid")[seed // 4 % 2]
    return WorldConfig(object_attributes=table, observation=view, **kinds[seed % 4], **holdout)


@pytest.mark.parametrize("seed", range(24))
def test_any_world_is_solvable_names_one_object_and_never_trains_on_what_it_withholds(seed):
    config, rng = random_world(seed), np.random.default_rng(seed)
    split, validation = split_of(config), split_of(config.model_copy(update={"validation": True}))
    shares = split.task_weights(rng.dirichlet(np.ones(len(split.train_tasks))))
    ids = np.concatenate([split.draw(weights, 1000, rng) for weights in (split.frequencies, shares)])
    assert split.train[ids].all() and not split.test[ids].any()
    assert not (split.test | validation.test)[validation.draw(validation.frequencies, 1000, rng)].any()
    withheld = split.draw(split.test, 20, rng)
    assert split.test[withheld].all()
    world = World.generate(config, split.rows(ids := np.append(ids[:20], withheld)), rng)
    for row, id in enumerate(ids):
        scene, [concept] = scene_of(world, row), read_clauses(split.instruction(id), config.object_words)
        fitting = [thing for thing in scene["objects"] if dict(concept.kind).items() <= thing.items()]
        assert len({thing["size"] for thing in fitting}) == len(fitting) == 1 + config.relative_sizes
        assert split.id_of(clauses_of(scene, config.relative_sizes)) == split.id_of([concept]) == id
        np.testing.assert_array_equal(world_from_scene(config, scene).view([0]), world.view([row]))
    # Each word has a feature of its own, in the order of the table.
    places = np.cumsum([0, *config.space.kind_shape])
    seen = world.view([0]).reshape(-1, world.view([0]).shape[-1])[:, : places[-1]]
    kinds = world.kinds[0, world.objects["size"][0] > 0] + places[:-1]
    assert sorted(np.flatnonzero(each).tolist() for each in seen if each.any()) == sorted(kinds.tolist())
    assert_all_solvable(world)


def test_a_strict_scene_is_a_square_of_two_attributes_drawn_for_it():
    split, rng = split_of(config := WorldConfig(**GRID_PRESETS["strict-large"])), np.random.default_rng(0)
    kinds = np.sort(World.generate(config, split.rows(split.draw(split.train, 3000, rng)), rng).kinds, axis=1)
    assert ((kinds[:, 0] == kinds[:, 1]) & (kinds[:, 2] == kinds[:, 3])).all()
    pairs, counts = np.unique(kinds[:, 0] != kinds[:, 3], axis=0, return_counts=True)
    assert (pairs.sum(1).tolist(), counts.min() > 420) == ([2] * 6, True)


@pytest.mark.parametrize(("preset", "kinds", "validated"), [("strict-wide", 64, 3), ("strict-large", 10_000, 500)])
def test_the_larger_presets_withhold_half_and_cannot_be_solved_without_listening(preset, kinds, validated):
    config = WorldConfig(**GRID_PRESETS[preset])
    counts = [split_of(config.model_copy(update={"validation": each})).test.sum() for each in (False, True)]
    assert counts == [5 * kinds // 2, 5 * validated]
    # It picks 1 object of 4, and 3 of the 5 tasks take the force that it guesses.
    assert floor(config, 1500, knows_holdout=False) == pytest.approx(0.15, abs=0.03)
    assert floor(config, 1500) == pytest.approx(0.28, abs=0.04)


def test_a_million_concepts_are_drawn_evenly_and_never_listed():
    env, rng = parallel_env(**MILLION), np.random.default_rng(0)
    split = split_of(env.config)
    env.reset(seed=0)
    rows = split.rows(ids := split.draw(split.task_weights(np.array([0.6, 0.1, 0.1, 0.1, 0.1])), 22_000, rng))
    assert (len(split.train), split.test.mean()) == (5 * 22**4, 0.5)
    assert (rows[:, 0] == 0).mean() == pytest.approx(0.6, abs=0.02)
    assert np.bincount(rows[:, 2]) == pytest.approx(1000, rel=0.15)
    np.testing.assert_array_equal(split.ids(rows), ids)
    assert not {"concepts", "table", "varying", "pairs", "tasks"} & vars(split).keys()


def test_sequences_tour_a_square_of_any_two_attributes():
    config = WorldConfig(**GRID_PRESETS["strict-sequence"], object_attributes=OWN)
    split, rng = split_of(config), np.random.default_rng(0)
    world = World.generate(config, split.rows(ids := split.draw(split.train, 60, rng)), rng)
    for row, id in enumerate(ids):
        assert clauses_of(scene_of(world, row)) == parse_sequence(split.instruction(id), object_attributes=OWN)
        assert len(np.unique(world.kinds[row], axis=0)) == 4
    assert np.unique(np.ptp(world.kinds, axis=1) > 0, axis=0).sum(1).tolist() == [2, 2, 2]
    assert_all_solvable(world)


def test_the_env_follows_the_table():
    env = parallel_env(preset="strict-visual", object_attributes=OWN, render_mode="ansi")
    parallel_api_test(env, 50)
    seen, _ = env.reset(seed=0, options={"instruction": "Pull the CUP: color9, striped. Twice!"})
    assert (env.instruction, seen["speaker"].tolist()) == ("pull the striped color9 cup twice", [2, 8, 0, 1, 1])
    assert env.state() in env.state_space
    assert ": striped color9 cup" in env.render()
    scenes = [
        {"listener": env.scene()["listener"], "objects": [env.scene()["objects"][0] | {"shape": word}]} for word in ODD
    ]
    assert len({render.picture(scene, 4).tobytes() for scene in scenes}) == len(ODD)


def test_colors_and_shapes_are_short_forms():
    short, table = (parallel_env(**each) for each in ({"colors": 9}, {"object_attributes": "color=9 shape=4"}))
    short.reset(seed=1), table.reset(seed=1)
    assert (short.scene(), table.config.world.colors) == (table.scene(), 9)
    assert parallel_env(preset="strict-large", colors=3).config.space.kind_shape == (3, 10, 10, 10)
    assert split_of(parallel_env(preset="strict-wide", withheld="red star").config).test.sum() == 5


@pytest.mark.parametrize("word", ODD)
def test_any_text_can_be_a_word(word):
    table = {"mark": ODD, "shape": 4}
    concept = parse(f"“Push the {word.upper()}, circle.”", object_attributes=table)
    assert describe(concept) == f"push the {word} circle"
    split = split_of(WorldConfig(object_attributes=table, withheld=[f"{word} circle"]))
    assert [split.instruction(each) for each in np.flatnonzero(split.test)] == [f"walk to the {word} circle"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"color": ["push", "red"], "shape": 4}, "'push'.*color.*instructions"),
        ({"color": ["orange", "red"], "fruit": ["Orange", "pear"]}, "'Orange'.*fruit.*color"),
        ({"color": ["red", "RED"], "shape": 4}, "'RED' cannot"),
        ({"color": ["dark red", "red"], "shape": 4}, "no spaces"),
        ({"color": 4, "size": 3}, "'size' has a meaning already"),
        ({"color": 4, "Color": 3}, "the same name"),
        ({"color": 4}, "from 2 to 8"),
        (dict.fromkeys("bcdefghij", 2), "from 2 to 8"),
        ({"color": 10**12, "shape": 4}, "from 2 to 1,000 values"),
        ({"color": 2.5, "shape": 4}, "a whole number or a list"),
        (dict.fromkeys("bcdefghi", 1000), f" {math.prod([1000] * 8):,} concepts.* 10,000,000"),
        (["color", "shape"], "for each attribute"),
    ],
)
def test_a_bad_table_is_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        parallel_env(object_attributes=settings)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"colors": 6}, "disagrees"),
        ({"observation": "pixels"}, "no room for labels"),
        ({"rules": "strict", "distractors": 15, "grid_size": 6}, "too few values"),
        ({"withheld": "striped"}, "leaves striped out"),
    ],
)
def test_what_does_not_fit_a_table_is_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        parallel_env(object_attributes=OWN, **settings)
