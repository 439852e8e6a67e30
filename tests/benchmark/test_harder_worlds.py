import hashlib

import numpy as np
import pytest
from helpers import GRID_PRESETS, act, assert_all_solvable, generated, scene, thing
from pettingzoo.test import parallel_api_test
from scipy import ndimage

from commgscan import parallel_env, parse
from commgscan.concepts.vocabulary import VERBS
from commgscan.config import ENV_VERSION
from commgscan.scripted import floor
from commgscan.world import pixels
from commgscan.world.layout import layout_of
from commgscan.world.scenes import concept_of

WORLDS = [
    {"obstacles": 4},
    {"maze": True},
    {"maze": True, "grid_size": 7, "max_steps": 8, "obstacles": 2, "observation": "objects"},
    {"rules": "strict", "obstacles": 2, "grid_size": 5, "observation": "pixels"},
    {"relative_sizes": True, "distractors": (1, 4)},
    {"observation": "pixels", "lights_out": 0.5},
    {"colors": 8, "shapes": 6, "withheld": "purple cross", "observation": "objects"},
    {"colors": 5, "shapes": 8, "rules": "strict"},
]


@pytest.mark.filterwarnings("ignore:Unknown option 'options'")
@pytest.mark.parametrize("settings", WORLDS)
def test_each_world_is_solvable_and_keeps_to_its_spaces(settings):
    assert_all_solvable(generated(200, tasks=VERBS, weights=True, **settings))
    env = parallel_env(tasks=VERBS, **settings)
    parallel_api_test(env)
    for seed in range(20):
        seen, _ = env.reset(seed=seed)
        assert all(env.observation_space(agent).contains(seen[agent]) for agent in env.agents)
        np.testing.assert_equal(env.reset(options={"scene": env.scene()})[0], seen)
    assert floor(env.config.world, 30) > 0


def test_the_env_version_rises_when_episodes_change():
    digest = hashlib.sha256()
    for settings in [
        *list(GRID_PRESETS.values())[:5],
        *(each for each in WORLDS if each.get("observation") != "pixels"),
    ]:
        world, rows = generated(50, **settings), np.arange(50)
        for actions in np.random.default_rng(0).integers(world.config.action_count, size=(14, 50)):
            digest.update(world.step(rows, actions).tobytes() + world.view(rows).tobytes())
    assert (ENV_VERSION, digest.hexdigest()[:12]) == (0, "f0b9f23038bc")
    world = generated(50, **GRID_PRESETS["strict-sequence"], observation="objects")
    assert (
        hashlib.sha256(world.view(slice(None)).tobytes() + world.clauses.tobytes()).hexdigest()[:12] == "0291e5ce5584"
    )


def test_walls_block_the_listener_and_objects():
    env, start = parallel_env(obstacles=1), scene("push", [thing(1, 1)]) | {"walls": [[1, 2]]}
    seen, reward, *_ = act(env, start, "forward push forward")
    assert (reward, env.scene()["listener"]["col"], env.scene()["objects"][0]["col"]) == (0, 1, 1)
    assert np.argwhere(seen["grid"][..., -1]).tolist() == [[1, 2]]


def test_walls_are_seen_from_where_the_listener_stands():
    env = parallel_env(obstacles=1, grid_size=9, observation="objects")
    layout, start = layout_of(env.config.world), scene("walk", [thing(0, 0)], 4, 4, "south") | {"walls": [[6, 3]]}
    window = act(env, start, "")[0]["objects"][0, layout.walls : layout.force_direction].reshape(7, 7)
    assert (np.argwhere(window) - 3).tolist() == [[2, 1]]  # Two ahead, and one to the right.


def test_a_maze_is_a_tree():
    for walls in generated(100, maze=True, grid_size=6).walls:
        free = ~walls
        links = (free[1:] & free[:-1]).sum() + (free[:, 1:] & free[:, :-1]).sum()
        assert (ndimage.label(free)[1], links) == (1, free.sum() - 1)
    assert set(generated(100, obstacles=3).walls.sum(axis=(1, 2))) == {3}


def test_small_and_big_are_relative():
    env, sizes = parallel_env(relative_sizes=True), {"small": set(), "big": set()}
    for seed in range(100):
        for word, found in sizes.items():
            env.reset(seed=seed, options={"instruction": f"walk to the red {word} circle"})
            assert (
                concept_of(env.scene(), relative_sizes=True)
                == parse(env.instruction)
                == parse(f"{word} red circle walk")
            )
            found.add(env.scene()["objects"][0]["size"])
    assert sizes == {"small": {1, 2, 3}, "big": {2, 3, 4}}


def test_pixels_tell_every_cell_apart_even_in_the_dark():
    tiles = pixels._tiles() // 4
    # The listener can hide a small object that it stands on, so only its facing is sure to show there.
    for group in (tiles[:, 0], *tiles):
        assert len(np.unique(group, axis=0)) == len(group)


def test_lights_out_dims_some_episodes():
    world = generated(1000, observation="pixels", lights_out=0.3)
    brightest = world.view(np.arange(1000)).max(axis=(1, 2, 3))
    assert set(brightest) == {63, 255}
    assert (brightest == 63).mean() == pytest.approx(0.3, abs=0.04)


def test_a_noisy_channel_garbles_its_share_of_symbols():
    env, heard = parallel_env(channel_noise=0.4), []
    for seed in range(1000):
        env.reset(seed=seed)
        heard.append(env.step({"speaker": [0, 0]})[0]["listener"]["message"])
    assert np.mean(heard, axis=0) == pytest.approx([0.7, 0.1, 0.1, 0.1] * 2, abs=0.04)


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        ({}, {"instruction": "walk to the small red circle"}, "relative_sizes"),
        ({"relative_sizes": True}, {"instruction": "walk to the red circle"}, "'small' or 'big'"),
        ({"colors": 5}, {"instruction": "walk to the orange circle"}, "'orange'.*purple"),
        ({}, {"scene": scene("walk", [thing(0, 0, "purple")])}, "more colors"),
        ({}, {"scene": scene("walk", [thing(0, 0)]) | {"walls": [[3, 3]]}}, "has walls"),
        ({"maze": True}, {"scene": scene("walk", [thing(0, 0)]) | {"walls": [[0, 0]]}}, "wall on cell"),
        ({"maze": True, "obstacles": 5}, {}, "no room"),
        ({"lights_out": 0.5}, {}, "pixels"),
        ({"withheld": "purple star"}, {}, "withheld"),
    ],
)
def test_what_a_world_lacks_is_named(settings, options, cause):
    with pytest.raises(ValueError, match=cause):
        parallel_env(**settings).reset(options=options)
