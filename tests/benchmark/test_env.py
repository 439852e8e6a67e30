import json

import numpy as np
import pytest
from helpers import DATA, GRID_PRESETS, act, scene, thing
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test

from commgscan import parallel_env
from commgscan.concepts.vocabulary import ACTIONS, VERBS, WEIGHTS
from commgscan.errors import UsageError

RECORDED = [json.loads(line) for line in (DATA / "episodes.jsonl").read_text().splitlines()]
SEEDS = st.integers(0, 2**32)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("episode", RECORDED)
def test_gcomm_episodes_replay_exactly(episode):
    env = parallel_env(grid_size=episode["grid_size"], max_steps=episode["max_steps"])
    env.reset(options={"scene": episode})
    env.step({"speaker": [0, 0], "listener": 2})
    assert env.unwrapped.scene() == {key: episode[key] for key in ("verb", "listener", "objects", "target")}
    for step in episode["steps"]:
        _, rewards, terminated, truncated, _ = env.step({"speaker": [1, 1], "listener": ACTIONS.index(step["action"])})
        now = env.unwrapped.scene()
        assert now["listener"] == step["listener"]
        assert [None if each["row"] is None else [each["row"], each["col"]] for each in now["objects"]] == step[
            "objects"
        ]
        assert list(rewards.values()) == [step["reward"]] * 2
        assert list(terminated.values()) == [step["reward"] == 1] * 2
        assert list(truncated.values()) == [step["done"] and step["reward"] == 0] * 2


# PettingZoo passes a stray option on purpose.
@pytest.mark.filterwarnings("error", "ignore:Unknown option 'options'")
@pytest.mark.parametrize(
    "settings",
    [*GRID_PRESETS.values(), {"channel": "binary"}, {"channel": "continuous"}, {"distractors": (0, 5), "grid_size": 6}],
)
@pytest.mark.parametrize("observation", ["grid", "objects"])
def test_follows_the_parallel_api_and_its_own_spaces(settings, observation):
    env = parallel_env(observation=observation, **settings)
    parallel_api_test(env)
    for seed in range(20):
        seen, _ = env.reset(seed=seed)
        while env.agents:
            assert all(env.observation_space(agent).contains(seen[agent]) for agent in env.agents)
            seen, *_ = env.step({agent: env.action_space(agent).sample() for agent in env.agents})


@given(SEEDS, st.sampled_from(["paper", "strict"]), st.sampled_from(["grid", "objects"]), st.data())
def test_the_listener_sees_nothing_of_verb_target_weight_or_order(seed, rules, observation, data):
    env = parallel_env(rules=rules, observation=observation)
    env.reset(seed=seed)
    first = env.scene()
    objects = [each | {"weight": data.draw(st.sampled_from(WEIGHTS))} for each in first["objects"]]
    second = first | {
        "verb": data.draw(st.sampled_from(VERBS)),
        "objects": data.draw(st.permutations(objects)),
        "target": data.draw(st.integers(0, len(objects) - 1)),
    }
    # Under strict rules nothing short of `done` or pickup can reveal them, not even force.
    choices = ACTIONS[:6] if rules == "strict" else ACTIONS[:2]
    actions = " ".join(data.draw(st.lists(st.sampled_from(choices), max_size=9)))
    np.testing.assert_equal(act(env, first, actions)[0], act(env, second, actions)[0])
    assert env.reset(options={"scene": second})[1]["listener"] == {}


def test_the_speaker_sees_only_the_concept_and_the_first_message_holds():
    env = parallel_env()
    seen, _ = env.reset(seed=0, options={"instruction": "Pull the red square twice!"})
    assert seen["speaker"].tolist() == [2, 0, 1, 1]
    assert env.instruction == "pull the red square twice"
    assert not seen["listener"]["message"].any()
    env.step({"speaker": [3, 1], "listener": 0})
    seen, *_ = env.step({"speaker": [0, 0], "listener": 0})
    assert seen["listener"]["message"].tolist() == [0, 0, 0, 1, 0, 1, 0, 0]


def test_the_oracle_bit_marks_the_target_alone():
    seen, *_ = act(parallel_env(reveal_target=True), scene("walk", [thing(0, 0), thing(2, 3, "blue")], target=1), "")
    assert np.argwhere(seen["grid"][..., 12]).tolist() == [[2, 3]]


def test_a_seed_fixes_all_later_scenes():
    def scenes(seed):
        env = parallel_env()
        return [(env.reset(seed=seed if episode == 0 else None), env.scene())[1] for episode in range(20)]

    assert scenes(1) == scenes(1) != scenes(2)


def test_renders_as_text_and_picture():
    start = scene("walk", [thing(0, 1, "blue", "square")])
    text, picture = (parallel_env(render_mode=mode, distractors=0, grid_size=2) for mode in ("ansi", "rgb_array"))
    for env in (text, picture):
        env.reset(options={"scene": start})
    assert text.render() == " ·  b■ \n ·→  · "
    assert picture.render()[32, 96].tolist() == [0, 0x72, 0xB2]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"grid_size": 2, "distractors": 3}, "no room"),
        ({"tasks": ("dance",)}, "walk, push, pull, pickup"),
        ({"tasks": "push", "max_steps": 1}, "at least 2"),
        ({"split": "numeral", "tasks": "push"}, "both push and pull"),
        ({"rules": "strict", "distractors": 2}, "must be one of"),
        ({"subset": "dev"}, "subset must be"),
        ({"flat": "no"}, "flat must be"),
        ({"flat": True, "channel": "continuous"}, "'onehot' or 'binary'"),
        ({"flat": True, "slots": 16, "slot_size": 64}, "Lower slots"),
        ({"gridsize": 5}, "Did you mean 'grid_size'"),
    ],
)
def test_impossible_worlds_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        parallel_env(**settings)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (scene("walk", [thing(4, 0)]), "off the grid"),
        (scene("walk", [thing(0, 0), thing(0, 0)]), "two objects"),
        (scene("walk", [thing(0, 0)], target=1), "target is 1"),
        (scene("walk", [thing(0, 0, "pink")]), "pink"),
        ({"verb": "walk"}, "listener is missing"),
    ],
)
def test_impossible_scenes_are_refused(start, cause):
    with pytest.raises(ValueError, match=cause):
        parallel_env().reset(options={"scene": start})


def test_bad_actions_are_refused():
    env = parallel_env()
    with pytest.raises(ValueError, match="reset"):
        env.step({})
    env.reset()
    for message in ([0], [0, 4], [-1, 0], [0.5, 1]):
        with pytest.raises(ValueError, match="2 integers from 0 to 3"):
            env.step({"speaker": message})
    env.step({"speaker": [0, 0]})
    for action in (7, -1, 1.5, "left"):
        with pytest.raises(ValueError, match="from 0 to 6"):
            env.step({"listener": action})


START = scene("walk", [thing(0, 0)])


@pytest.mark.parametrize(
    ("call", "warning"),
    [
        (lambda env: env.reset(options={"instructon": "walk to the red circle"}), "'instructon'.*mean 'instruction'"),
        (lambda env: env.reset(options={3: 1}), "Known options: instruction, scene"),
        (lambda env: env.reset(options={"scene": START | {"wall": [[2, 2]]}}), "'wall'.*mean 'walls'"),
        (lambda env: env.reset(options={"scene": scene("walk", [thing(0, 0) | {"colour": "blue"}])}), "mean 'color'"),
        (lambda env: env.reset(options={"scene": START | {"max_steps": 30}}), "with max_steps=30"),
        (lambda env: env.step({"speaker": [0, 0], "listner": 1}), "mean 'listener'"),
        (lambda env: env.render(), "render_mode"),
    ],
)
def test_ignored_input_gets_a_warning(call, warning):
    env = parallel_env()
    env.reset()
    with pytest.warns(UserWarning, match=warning):
        call(env)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda env: env.reset(options="walk to the red circle"), "options must be a dictionary"),
        (lambda env: env.reset(seed=-1), "seed must be"),
        (lambda env: env.reset(options={"scene": START}), "smallest or biggest"),
        (lambda env: env.step([[0, 0, 0], 1]), "dictionary by agent"),
        (lambda env: env.step({"speaker": [0, [0], 0]}), "A message"),
        (lambda env: (setattr(env, "concept_weights", [1, 1]), env.reset()), "each of the 32 concepts"),
        (lambda env: type(env)(env.config.world), "GameConfig"),
    ],
)
def test_a_refused_call_leaves_the_episode_whole(call, cause):
    env = parallel_env(relative_sizes=True)
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(UsageError, match=cause):
        call(env)
    np.testing.assert_equal(env.state(), before)
