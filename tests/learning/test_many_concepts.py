"""Training, evaluation and reports in worlds with other attributes, and in those too large to list."""

import html
import json

import numpy as np
import pytest
from helpers import trainer_of

from commgscan.concepts.product import SAMPLED_CONCEPTS
from commgscan.config import WorldConfig
from commgscan.splits import split_of
from commgscan.world.batch import World
from rllib_models import resolve
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.analysis.language import scored_concepts, symbols_by_value
from rllib_models.learning.rollout.sampling import success
from rllib_models.runtime.streams import stream
from rllib_models.storage.borrowed import seen_share
from tuning import api
from tuning.studies.gathering import Gathering

WORDS = {"mark": ["<b>", "$x^$", "[red]"], "Größe": ["klein", "groß"], "shape": 3}


@pytest.mark.parametrize(
    "values",
    [{"curriculum": True}, {"method": "aligned"}, {"method": "qmix"}, {"method": "maddpg"}, {"speaker": "gru"}],
)
def test_no_network_and_no_table_ever_holds_all_concepts(values):
    trainer, rows = trainer_of(preset="strict-large", episodes=512, curriculum_warmup=256, **values), []
    trainer.agents.speaker.register_forward_pre_hook(lambda module, inputs: rows.append(len(inputs[0])))
    trainer.train()
    assert max(rows) <= 512
    assert not {"concepts", "table", "varying", "pairs", "tasks"} & vars(trainer.agents.split).keys()


def test_a_large_language_is_scored_on_a_sample_and_shown_by_value():
    evaluation = evaluate_agents(trainer_of(preset="strict-large", method="perfect").agents, 0, episodes=64)
    assert (evaluation["concepts"], evaluation["language_sample"]["instructions"]) == (50_000, SAMPLED_CONCEPTS)
    assert (evaluation["topsim_hamming"], evaluation["distinct_share"]) == (pytest.approx(1), 1)
    assert evaluation["lexicon_by_value"]["texture"]["texture3"] == {"position": 4, "symbol": 2, "share": 1}
    settings = resolve({"preset": "strict-large", "seed": 4})
    assert not split_of(settings).test[scored_concepts(settings.model_copy(update={"validation": True}))].any()


def test_a_value_is_shown_at_the_position_that_predicts_it():
    shown = symbols_by_value(np.array([0, 0, 0, 1]), ("cup", "key", "box"), np.array([[5, 1], [5, 1], [5, 2], [5, 0]]))
    assert shown == {
        "cup": {"position": 2, "symbol": 1, "share": 2 / 3},
        "key": {"position": 2, "symbol": 0, "share": 1},
    }


def test_each_seed_has_its_own_holdout_unless_one_is_given():
    def test_of(**values):
        return split_of(resolve({"preset": "strict-wide"} | values)).test.tolist()

    assert test_of(seed=1) == test_of(seed=2, withheld_seed=1) != test_of(seed=2)


@pytest.mark.slow
def test_seeds_with_their_own_holdouts_pool_as_one_arm_and_lend_their_holdout_but_do_not_cross_play(
    ray_running, tmp_path, command
):
    runs = [api.train(tmp_path / str(seed), preset="strict-wide", seed=seed, episodes=256) for seed in (1, 2)]
    assert [arm.seeds for arm in Gathering(runs).arms.values()] == [2]
    status, _, errors = command("crossplay", *runs)
    assert (status, "one given withheld_seed" in errors) == (2, True)
    pupil = {"preset": "strict-wide", "seed": 2, "init_from": str(runs[0])}
    shares = [seen_share(resolve(pupil | own)) for own in ({}, {"withheld_seed": "seed"})]
    assert shares[0] == 0 < 0.3 < shares[1]


@pytest.mark.slow
def test_a_users_words_stay_text_in_every_command(ray_running, tmp_path, command):
    run = tmp_path / "run"
    flags = ("--object-attributes", "mark=<b>,$x^$,[red]", "Größe=klein,groß", "shape=3", "--episodes", 256)
    status, output, errors = command("train", "--preset", "strict-visual", *flags, "--out", run)
    assert (status, "[red]" in output) == (0, True), errors
    assert (
        resolve({"preset": "strict-visual", "object_attributes": WORDS}).words
        == api.trained_agents(run)[0].settings.words
    )
    status, output, errors = command("play", run, "push the GROSS <b> circle", "--gif", tmp_path / "episode.gif")
    assert (status, "push the <b> groß circle" in output) == (0, True), errors
    assert (
        command("report", run)[0] == command("export", run, "--out", tmp_path / "played.jsonl", "--episodes", 4)[0] == 0
    )
    page = (run / "report.html").read_text()
    assert (html.escape("<b>") in page, "<b>" in page) == (True, False)
    record = json.loads((tmp_path / "played.jsonl").read_text().splitlines()[0])
    assert record["scene"]["objects"][0]["mark"] == record["concept"][1]
    assert command("train", "--config", run / "settings.toml", "--seed", 1, "--out", tmp_path / "again")[0] == 0


@pytest.mark.parametrize("observation", ["grid", "pixels"])
def test_under_strict_rules_a_learner_sees_its_force_in_any_view(observation):
    settings = resolve({"preset": "strict-visual", "observation": observation})
    world = World.generate(settings, np.zeros((1, 4), int), np.random.default_rng(0)).copy([0] * 5)
    world.episodes["force"] = [0, 1, 2, -1, -2]
    views, plain = world.view(slice(None)), World(WorldConfig(**settings.game_options), *world.arrays).view(slice(None))
    assert len({each.tobytes() for each in views}) == 5
    np.testing.assert_array_equal(views[tuple(map(slice, plain.shape))], plain)


def test_the_perfect_speakers_listener_learns_fifty_thousand_concepts():
    agents = trainer_of(preset="strict-large", method="perfect", episodes=70_000).train().agents
    assert success(agents, agents.split.test, 1000, stream(0, "test")) > 0.55
