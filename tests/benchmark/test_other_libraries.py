import pickle
from itertools import product

import numpy as np
import pytest
import supersuit
from gymnasium import spaces
from helpers import act, scene, thing
from pettingzoo.test import api_test, parallel_api_test, seed_test
from pettingzoo.test.state_test import state_test

from commgscan import aec_env, parallel_env
from commgscan.errors import UsageError
from commgscan.world.solver import solve

WORLDS = [
    {},
    {"rules": "strict", "tasks": "push,pull", "channel": "binary"},
    {"maze": True, "relative_sizes": True, "observation": "objects"},
    {"observation": "pixels", "lights_out": 0.5},
]


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("settings", WORLDS)
def test_pettingzoo_accepts_the_state_and_both_apis(settings, flat, recwarn):
    settings = settings | {"flat": flat}
    state_test(aec_env(**settings), parallel_env(**settings), num_cycles=30)
    assert not recwarn.list
    api_test(aec_env(**settings), num_cycles=30)
    parallel_api_test(parallel_env(**settings))
    seed_test(lambda: aec_env(**settings), num_cycles=30)


def test_an_episode_in_turns_pays_both_agents():
    env, rewards = aec_env(), {}
    env.reset(options={"scene": scene("walk", [thing(1, 1)])})
    for agent in env.agent_iter():
        _, rewards[agent], terminated, *_ = env.last()
        env.step(None if terminated else {"speaker": [0, 0], "listener": 2}[agent])
    assert rewards == {"speaker": 1, "listener": 1}


def test_the_state_tells_apart_what_the_listener_cannot():
    env, states = parallel_env(rules="strict", observation="pixels"), []
    variants = product(["push", "pull"], ["light", "heavy"], [0, 1], ["forward left right", "forward push pull", ""])
    for verb, weight, target, actions in variants:
        # More objects than this world makes, all alike.
        objects = [thing(1, 1), thing(2, 2), thing(3, 3, weight=weight), thing(0, 0), thing(0, 1)]
        act(env, scene(verb, objects, target=target), actions)
        assert env.state_space.contains(env.state())
        states.append(env.state().tobytes())
    assert len(set(states)) == 24


def test_the_state_starts_with_the_concept_and_the_message():
    env = parallel_env(channel="continuous", slots=1)
    env.reset(options={"instruction": "pull the blue circle"})
    concept = [0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0]
    assert env.state()[:17].tolist() == [*concept, 0, 0, 0]
    env.step({"speaker": [-1, 0.5]})
    assert env.state()[:17].tolist() == [*concept, -1, 0.5, 1]


def test_np_random_is_the_source_of_scenes():
    seeded, assigned = parallel_env(), parallel_env()
    assigned.np_random = np.random.default_rng(5)
    seeded.reset(seed=5), assigned.reset()
    assert seeded.scene() == assigned.scene()
    assert seeded.np_random.random() == assigned.np_random.random()


def test_copies_of_a_fresh_env_do_not_share_their_scenes():
    pickled = pickle.dumps(parallel_env(flat=True))
    assert pickle.loads(pickled).np_random.random() != pickle.loads(pickled).np_random.random()


def test_the_flat_env_plays_the_same_game():
    plain, flat = parallel_env(), parallel_env(flat=True)
    assert [flat.action_space(agent) for agent in flat.possible_agents] == [spaces.Discrete(16), spaces.Discrete(7)]
    for number, message in enumerate(product(range(4), repeat=2)):
        plain.reset(seed=number), flat.reset(seed=number)
        for action in [0, *solve(plain.world)]:
            seen, *expected = plain.step({"speaker": message, "listener": action})
            vectors, *found = flat.step({"speaker": number, "listener": action})
            assert found == expected
            assert vectors["listener"].tolist() == [*seen["listener"]["grid"].flat, *seen["listener"]["message"]]
            assert (np.flatnonzero(vectors["speaker"]) - [0, 4, 8, 12]).tolist() == seen["speaker"].tolist()
    flat.reset()
    with pytest.raises(UsageError, match="from 0 to 15"):
        flat.step({"speaker": 16})


@pytest.mark.parametrize("settings", WORLDS)
def test_supersuit_pads_and_vectorises_the_flat_env(settings):
    padded = supersuit.pad_action_space_v0(supersuit.pad_observations_v0(parallel_env(flat=True, **settings)))
    envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(padded), 3)
    seen, _ = envs.reset(seed=0)
    assert len(np.unique(seen[1::2], axis=0)) == 3
    ended = np.zeros(6, bool)
    for actions in np.random.default_rng(0).integers(envs.action_space.n, size=(25, 6)):
        seen, _, terminated, truncated, _ = envs.step(actions)
        assert all(map(envs.observation_space.contains, seen))
        ended |= (terminated | truncated).astype(bool)
    assert ended.all()


@pytest.mark.parametrize(("arguments", "bad", "good"), [({}, [9, 9], [1, 1]), ({"flat": True}, 99, 5)])
def test_the_aec_env_refuses_a_message_on_the_speakers_turn_and_goes_on(arguments, bad, good):
    env = aec_env(**arguments)
    env.reset(seed=0)
    with pytest.raises(UsageError, match="A message is"):
        env.step(bad)
    assert env.agent_selection == "speaker"
    for action in (good, 0, good):
        env.step(action)
    with pytest.raises(UsageError, match="An action is"):
        env.step(99)
    env.step(0)
    assert env.agent_selection == "speaker"


def test_supersuits_black_death_can_take_its_empty_step():
    env = supersuit.black_death_v3(parallel_env(flat=True, max_steps=2))
    for seed in range(3):
        env.reset(seed=seed)
        while env.agents:
            *_, ended, _, _ = env.step(dict.fromkeys(env.agents, 0))
        assert ended == {"speaker": True, "listener": True}
    with pytest.raises(UsageError, match="Call reset"):
        env.unwrapped.step({"listener": 0})


@pytest.mark.parametrize(("seed", "scenes"), [(None, 6), (0, 1)])
def test_copies_of_an_env_share_their_scenes_only_if_it_was_seeded(seed, scenes):
    env = parallel_env()
    env.reset(seed=seed)
    copies = [pickle.loads(pickle.dumps(env)) for _ in range(6)]
    assert len({each.reset()[0]["listener"]["grid"].tobytes() for each in copies}) == scenes
