import numpy as np
import pytest
from helpers import GRID_PRESETS, assert_all_solvable, fewest_steps, generated, scene, thing

from commgscan.concepts.vocabulary import VERBS
from commgscan.config import WorldConfig
from commgscan.scripted import floor
from commgscan.world.scenes import world_from_scene
from commgscan.world.solver import solve
from commgscan.world.state import RUNNING, SOLVED


@pytest.mark.parametrize(
    "settings",
    [
        {"grid_size": 3, "distractors": 7},
        {"distractors": 9},
        {"maze": True, "distractors": 5},
        {"rules": "strict", "obstacles": 2},
    ],
)
def test_plans_are_as_short_as_a_full_search_finds_even_in_mid_episode(settings):
    world, rng = generated(80, tasks=VERBS, weights=True, max_steps=9, **settings), np.random.default_rng(0)
    for actions in rng.integers(7, size=(3, 60)):
        world.step(np.arange(60), actions)
    for row in np.flatnonzero(world.episodes["status"] == RUNNING):
        plan = solve(world, row)
        assert (plan and len(plan)) == fewest_steps(world.copy([row]))
        assert plan is None or world.step([row] * len(plan), plan)[-1] == SOLVED


def test_a_solved_episode_needs_no_action():
    world = world_from_scene(WorldConfig(), scene("walk", [thing(1, 1)]))
    world.step([0], solve(world))
    assert solve(world) == []


@pytest.mark.parametrize(("rules", "steps"), [("paper", 20), ("strict", None)])
def test_a_target_boxed_in_on_the_largest_grid(rules, steps):
    # 17 cells east and a pickup, a step on to the target, and a pull. Strict rules let nothing be cleared away.
    ring = [thing(row, col, "blue", weight="heavy") for row, col in [(1, 17), (1, 19), (0, 18), (2, 18)]]
    config = WorldConfig(rules=rules, grid_size=32, max_steps=200)
    plan = solve(world_from_scene(config, scene("pull", [thing(1, 18), *ring])))
    assert (plan and len(plan)) == steps


@pytest.mark.parametrize(
    "settings",
    [{"distractors": 30}, {"distractors": 30, "maze": True}, {"rules": "strict", "distractors": 15, "obstacles": 200}],
)
def test_the_largest_worlds_are_solved_and_toured(settings):
    world = generated(50, grid_size=32, max_steps=200, tasks=VERBS, weights=True, **settings)
    assert_all_solvable(world)
    # Among 30 distractors only the target resembles all. Strict rules allow one guess in 16.
    assert floor(world.config, 100) == pytest.approx(0.05 if world.config.strict else 1, abs=0.049)


def test_the_presets_keep_their_floors():
    # Counted with a search of every state. Published tables hold these floors.
    floors = [floor(WorldConfig(**values), 2048) * 2048 for values in list(GRID_PRESETS.values())[:5]]
    assert floors == [2027, 1930, 1811, 329, 345]
