import re

import numpy as np
import pytest
from helpers import scene, thing

from commgscan.concepts.vocabulary import ACTIONS
from commgscan.splits import split_of
from commgscan.world.scenes import concept_of, world_from_scene
from rllib_models import resolve
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.analysis.grid_evidence import failures
from rllib_models.analysis.language import language_report, language_summary
from rllib_models.learning.rollout.dialogue import dialogue_with
from rllib_models.learning.rollout.play import play
from rllib_models.learning.rollout.scenes import scenes_on
from rllib_models.networks.agents import Agents


@pytest.mark.parametrize(
    ("rules", "actions", "kind"),
    [
        ("strict", "forward push push done", None),
        ("strict", "forward push push", "timeout"),
        ("strict", "forward right forward push push done", "wrong_object"),
        ("strict", "forward pull pull done", "wrong_verb"),
        ("strict", "forward push done", "wrong_force"),
        ("strict", "forward right push push done", "blocked"),
        ("paper", "forward", "timeout"),
        ("paper", "forward right forward push", "wrong_object"),
        ("paper", "forward pull", "wrong_verb"),
        ("paper", "forward push", "wrong_force"),
    ],
)
def test_failures_are_sorted_by_the_closest_attempt(rules, actions, kind):
    agents = Agents.build(resolve({"preset": "numeral", "rules": rules, "listener": "single"}))
    start = scene("push", [thing(1, 1, weight="heavy"), thing(2, 1, "blue")])
    world, script = world_from_scene(agents.settings, start), iter(actions.split())
    ids, messages = agents.split.ids(np.array([concept_of(start).indices()])), np.zeros((1, 4), int)
    scenes = scenes_on(agents, world, ids)
    episodes = play(
        agents,
        scenes,
        dialogue_with(agents, scenes, messages, None),
        None,
        lambda logits: np.array([ACTIONS.index(next(script, "left"))]),
    )
    shares = failures(agents, episodes)
    assert {name: share for name, share in shares.items() if share} == ({kind: 1} if kind else {})


def test_a_mute_speaker_has_no_language_and_no_influence():
    found = evaluate_agents(Agents.build(resolve({"method": "mute"})), 0)
    assert (found["distinct_messages"], found["topsim"], found["posdis"], len(found["collisions"][0])) == (
        1,
        None,
        None,
        16,
    )
    assert found["message_dependence"] < 1e-6


def test_symbol_metrics_are_null_on_the_continuous_channel():
    found = evaluate_agents(Agents.build(resolve({"channel": "continuous"})), 0)
    assert [found[key] for key in ("topsim", "bosdis", "distinct_messages", "slot_information")] == [None] * 4


def test_each_seed_of_the_random_speaker_draws_its_own_lexicon():
    first, second = (evaluate_agents(Agents.build(resolve({"method": "random", "seed": seed})), 0) for seed in (0, 1))
    assert first["lexicon"] != second["lexicon"]


@pytest.mark.parametrize(
    ("preset", "concepts", "unseen"), [("visual", 45, "red square"), ("numeral", 48, "pull.*twice")]
)
def test_nothing_in_a_validation_run_depends_on_what_is_said_of_the_test_concepts(
    monkeypatch, preset, concepts, unseen
):
    agents = Agents.build(resolve({"method": "perfect", "preset": preset, "validation": True}))
    before = language_summary(agents), language_report(agents, np.random.default_rng(0))
    garbled = agents.split.varying * ~split_of(resolve({"preset": preset})).test[:, None]
    monkeypatch.setattr(agents, "greedy_messages", lambda ids, rng: garbled[ids])
    assert (language_summary(agents), language_report(agents, np.random.default_rng(0))) == before
    assert before[1]["concepts"] == before[1]["distinct_messages"] == concepts
    assert not re.search(unseen, "\n".join(before[1]["lexicon"]))
