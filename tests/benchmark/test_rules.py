import pytest
from helpers import act, scene, thing

from commgscan import parallel_env

SOLVED, FAILED, RUNNING = (1, True, False), (0, True, False), (0, False, False)


@pytest.mark.parametrize(
    ("verb", "weight", "actions", "outcome"),
    [
        ("walk", "light", "forward", RUNNING),
        ("walk", "light", "done", RUNNING),
        ("walk", "light", "forward done", SOLVED),
        ("walk", "light", "forward push done", FAILED),
        ("walk", "light", "forward push left done", SOLVED),
        ("walk", "light", "forward right forward done", FAILED),
        ("push", "light", "forward done", FAILED),
        ("push", "light", "forward push done", SOLVED),
        ("push", "light", "push forward done", FAILED),
        ("push", "light", "forward push push done", FAILED),
        ("push", "light", "forward pull done", FAILED),
        ("push", "light", "forward pull pull push done", SOLVED),
        ("push", "light", "forward right push done", FAILED),
        ("pull", "heavy", "forward pull done", FAILED),
        ("pull", "heavy", "forward pull pull done", SOLVED),
        ("pull", "heavy", "forward pull pull pull done", FAILED),
        ("pull", "light", "forward pickup", FAILED),
        ("pickup", "heavy", "forward pickup", SOLVED),
        ("pickup", "light", "forward done", FAILED),
        ("pickup", "light", "forward right forward pickup", FAILED),
        ("walk", "light", "left " * 14, (0, False, True)),
        ("walk", "light", "left " * 12 + "forward done", SOLVED),
    ],
)
def test_strict_rules(verb, weight, actions, outcome):
    # The target is one step ahead, with a distractor on its right.
    start = scene(verb, [thing(1, 1, weight=weight), thing(2, 1, "blue")])
    assert act(parallel_env(rules="strict"), start, actions)[1:] == outcome


def test_strict_force_shows_on_the_listener_and_not_on_the_object():
    env = parallel_env(rules="strict")
    seen, *_ = act(env, scene("push", [thing(1, 1)]), "forward pull pull")
    assert seen["force"].tolist() == [-2]
    assert env.scene()["objects"] == [thing(1, 1)]


@pytest.mark.parametrize(
    ("actions", "col"),
    [("push", 1), ("push push", 2), ("push push push", 2), ("push pull", 1), ("push left right push", 1)],
)
def test_under_paper_rules_a_heavy_object_needs_the_same_action_twice_running(actions, col):
    env = parallel_env()
    act(env, scene("pickup", [thing(1, 1, weight="heavy")]), f"forward {actions}")
    assert env.scene()["objects"][0]["col"] == env.scene()["listener"]["col"] == col
