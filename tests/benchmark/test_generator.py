from itertools import product

import numpy as np
import pytest
from helpers import GRID_PRESETS, assert_all_solvable, generated, scene, thing
from hypothesis import given
from hypothesis import strategies as st

from commgscan import parallel_env
from commgscan.concepts.split import draw
from commgscan.concepts.vocabulary import VERBS
from commgscan.config import WorldConfig
from commgscan.scripted import floor, tour
from commgscan.splits import split_of
from commgscan.world.batch import World
from commgscan.world.scenes import concept_of, world_from_scene
from commgscan.world.solver import solve

PAIRS = WorldConfig().pairs


@pytest.mark.parametrize("task", VERBS)
def test_the_solver_solves_10000_scenes(task):
    assert_all_solvable(generated(10_000, tasks=task, weights=True))


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": "strict"},
        {"rules": "strict", "distractors": (3, 8), "grid_size": 5, "max_steps": 10},
        {"grid_size": 2, "max_steps": 3},
        {"grid_size": 9, "max_steps": 4},
        {"distractors": 14, "max_steps": 5},
    ],
)
def test_scenes_stay_solvable_where_it_is_tight(settings):
    assert_all_solvable(generated(300, tasks=VERBS, weights=True, **settings))


def test_the_solver_finds_the_shortest_plan_even_an_odd_one():
    # In a corner, facing the wall: pulling the target back and pushing it is shorter than turning round.
    cornered = scene("push", [thing(0, 3), thing(1, 3, "blue")], row=0, col=2)
    assert solve(world_from_scene(WorldConfig(), cornered)) == [2, 5, 4]
    assert solve(world_from_scene(WorldConfig(max_steps=2), cornered)) is None


def test_a_world_with_no_solvable_scene_says_so():
    with pytest.raises(ValueError, match="Raise max_steps"):
        generated(1, rules="strict", max_steps=2)


def test_a_world_whose_solvable_layouts_are_rare_is_not_refused_by_bad_luck():
    # Each of these scenes takes thousands of layouts.
    assert_all_solvable(generated(10, grid_size=32, max_steps=22, maze=True, rules="strict"))


def test_distractors_share_one_look_and_weight_is_apart_from_size():
    world = generated(4000, distractors=(1, 4), tasks="push", weights=True)
    things, there = world.objects, world.objects["row"] >= 0
    same_color, same_shape = (things[look][:, 1:] == things[look][:, :1] for look in ("color", "shape"))
    assert (same_color != same_shape)[there[:, 1:]].all()
    assert set(there.sum(axis=1)) == {2, 3, 4, 5}
    assert abs(np.corrcoef(things["size"][there], things["weight"][there])[0, 1]) < 0.03
    for episode, row, present in zip(world.episodes, things, there, strict=True):
        assert len({(each["row"], each["col"]) for each in [episode, *row[present]]}) == 1 + present.sum()


@pytest.mark.parametrize("distractors", [3, 5, 8])
def test_a_strict_grid_gives_no_hint_of_the_target(distractors):
    world = generated(40, **GRID_PRESETS["strict-visual"], distractors=distractors)
    for row, things in enumerate(world.objects):
        assert sorted(things[["color", "shape"]].tolist()) == sorted(
            product(set(things["color"]), set(things["shape"]))
        )
        for verb, target in product(range(3), range(len(things))):
            other = world.copy(np.array([row]))
            other.episodes["verb"], other.episodes["target"], other.objects["weight"] = verb, target, 1
            assert solve(other)


@given(st.sets(st.sampled_from(PAIRS), min_size=1, max_size=6), st.sampled_from(["paper", "strict"]), st.booleans())
def test_no_withheld_pair_is_a_target_in_training(withheld, rules, validation):
    def targets(subset):
        env = parallel_env(rules=rules, withheld=tuple(withheld), validation=validation, subset=subset)
        concepts = [(env.reset(seed=seed), concept_of(env.scene()))[1] for seed in range(100)]
        return {f"{concept.color} {concept.shape}" for concept in concepts}

    trained, held_out = targets("train"), targets("test")
    assert not trained & (withheld | held_out)
    assert (len(held_out) == 1 and not held_out & withheld) if validation else held_out == withheld


def test_the_withheld_pair_still_occurs_as_a_distractor():
    config, rng = WorldConfig(), np.random.default_rng(0)
    things = World.generate(config, split_of(config).table[draw(split_of(config).train, 200, rng)], rng).objects
    assert ((things["color"] == 0) & (things["shape"] == 1))[:, 1:].any()


@pytest.mark.parametrize(("validation", "held_out"), [(False, "pull twice"), ("mirror", "push twice")])
def test_the_numeral_split_and_its_mirror(validation, held_out):
    split = split_of(WorldConfig(split="numeral", validation=validation))
    assert set(split.tasks[split.test]) == {held_out}
    assert set(split.train_tasks) == {"push", "pull", "push twice", "pull twice"} - {held_out}


def test_presets_have_their_concepts():
    counts = [
        len(split_of(WorldConfig(**values)).train) for name, values in GRID_PRESETS.items() if "sequence" not in name
    ]
    assert counts == [16, 48, 64, 80, 64, 320, 50_000, 320, 80, 3125, 3125]
    assert len(WorldConfig(**GRID_PRESETS["strict-sequence"]).concepts) == 80


def test_a_script_beats_the_paper_rules_but_not_the_strict_ones():
    assert floor(WorldConfig(), 300) > 0.95
    assert floor(WorldConfig(**GRID_PRESETS["strict-visual"]), 300) < 0.25


def test_the_script_is_not_told_the_target():
    world = generated(600, rules="strict", tasks="walk")
    # It gets one guess among four objects. Knowing that the target is stored first would score 1.
    assert np.mean([tour(world.copy(np.array([row]))) for row in range(len(world))]) == pytest.approx(0.25, abs=0.05)
