"""Every part of the project on every kind of game."""

import json
import shutil

import numpy as np
import pytest
from game_cases import GAMES, write_data
from helpers import ROOT, assert_same_state, batch_of, resumed_at_every_update, trainer_of, with_workers
from ray.rllib.algorithms.ppo import PPOConfig

from commgscan.errors import UsageError, UsageWarning
from rllib_models import resolve, rllib_config, save_run
from rllib_models.config.defaults import METHODS
from rllib_models.storage import folders
from tuning import api
from tuning.play.session import Session

SMALL = {"episodes": 96, "batch_episodes": 32, "log_every": 48}
KINDS = ["own", "reconstruction", "labelled data", "env"]


@pytest.fixture
def lab(lab, monkeypatch):
    write_data(lab)
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 64)
    return lab


@pytest.mark.parametrize("name", GAMES)
def test_a_run_resumes_to_the_same_weights_with_workers(lab, name):
    values = GAMES[name] | SMALL
    assert_same_state(resumed_at_every_update(**values), with_workers(**values).train())


@pytest.mark.parametrize("name", KINDS)
def test_every_method_learns_from_a_batch_or_is_refused_by_name(lab, name):
    refused = set()
    for method in METHODS:
        try:
            trainer = trainer_of(**GAMES[name], **SMALL, method=method, reset_period=1)
        except UsageError as error:
            assert f"method {method} " in str(error)
            refused.add(method)
            continue
        before = trainer.agents.weights_sha256()
        assert trainer.train().agents.weights_sha256() != before, method
    needs_grid = {"oracle", "aligned", "concise", "general", "literal"}
    needs_words = {"perfect", "population", "reset", "iterated", "teachable"} if name == "env" else set()
    needs_solution = {"reassuring"} if name in ("own", "env") else set()
    reads_words = {"inquiring"} if name in ("labelled data", "env") else set()
    assert refused == needs_grid | needs_words | needs_solution | reads_words


@pytest.mark.parametrize("name", GAMES)
def test_a_run_is_evaluated_exported_played_and_crossed(lab, name, capsys):
    first, second = (save_run(trainer_of(**GAMES[name], **SMALL, seed=seed).train(), f"run{seed}") for seed in (0, 1))
    evaluation, is_env = api.evaluate(first), "env" in name or name == "mpe2"
    json.dumps(evaluation, allow_nan=False)
    assert (evaluation["zero_shot_return"] is None, "train_attention" in evaluation) == (is_env, False)
    assert (evaluation["train_success"] is None) == (name in ("env", "mpe2"))
    lines = folders.read_lines(api.export(first, "episodes.jsonl"))
    returns = [line["return"] for line in lines if line["subset"] == "train"]
    assert (np.mean(returns), len(lines)) == (pytest.approx(evaluation["train_return"]), 64 * (2 - is_env))
    crossed = api.crossplay([first, second])
    assert crossed[crossed["measure"]][0][0] == evaluation[f"train_{crossed['measure']}"]
    instruction = lines[-1].get("instruction", "")
    episode = api.play(first, instruction.upper())
    assert (episode.instruction, len(episode.actions)) == (instruction, len(episode.moments))
    session = Session(api.trained_agents(first)[0])
    for line in ("", "say" + " 0" * len(episode.message)):
        session.answer(line)
    assert capsys.readouterr().out.count("actions: ") == 2


@pytest.mark.parametrize(
    ("name", "word"), [("own", "&lt;b&gt;key"), ("labelled data", "&lt;i&gt;d"), ("env", "return")]
)
def test_a_report_leaves_out_what_the_game_lacks_and_keeps_words_as_text(lab, name, word, command):
    path = save_run(trainer_of(**GAMES[name], **SMALL).train(), "run")
    page = api.report(path).read_text()
    assert (word in page, "<b>key" in page or "<i>d" in page, "Failures" in page) == (True, False, False)
    assert ("image/gif" in page, "zero-shot" in page) == (name == "labelled data", name != "env")
    assert command("evaluate", path)[0] == 0


def test_a_person_can_be_the_listener(lab, monkeypatch, capsys):
    session, typed = Session(trainer_of(**GAMES["env"]).agents), iter(["2", "0, 0"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(typed))
    session.answer("drive")
    assert capsys.readouterr().out.splitlines()[-1] in ("Return -2.00.", "Return -7.00.")


@pytest.mark.parametrize("name", ["own", "reconstruction", "labelled data", "plain data", "env", "labelled env"])
def test_the_defaults_learn_a_language_that_the_listener_needs(lab, name):
    evaluation = api.evaluate(trainer_of(**GAMES[name], episodes=20_000, batch_episodes=128).train(), episodes=256)
    if "env" in name:  # The way is 2 steps long, and the wrong end costs 5.
        assert (evaluation["train_return"], evaluation["shuffled_return"] < -4) == (-2, True)
    else:
        least = 0.55 if name == "plain data" else 0.8  # With no attributes, a distractor may be of the same cluster.
        assert (evaluation["train_success"] > least, evaluation["shuffled_success"] < 0.4) == (True, True)
    assert evaluation["topsim"] > 0.5


def test_coverage_with_no_attributes_pays_for_messages_that_tell_views_apart(lab):
    trainer = trainer_of(**GAMES["env"], episodes=4096, task_reward=0)
    earned = batch_of(trainer.train()).term_rewards
    assert (api.evaluate(trainer)["distinct_messages"], earned["coverage_reward"].mean() > -0.2) == (2, True)
    assert earned["influence_reward"].any()


def test_the_grids_options_have_both_names_and_other_games_say_that_they_lack_them(lab):
    assert resolve({"game": "grid", "game_options": {"grid_size": 6}}) == resolve({"grid_size": 6})
    assert resolve({"game": "lab_games:Match", "candidates": "3"}).action_count == 3
    with pytest.warns(UsageWarning, match="grid_size has no effect. It is read by the game grid"):
        trainer_of(game="reference", grid_size=6)


def test_a_borrowed_agent_brings_its_holdout_and_never_crosses_games(lab):
    teacher = save_run(trainer_of(**GAMES["reference"], withheld_seed=5), "teacher")
    pupil = {"frozen_speaker": str(teacher)}
    assert resolve(GAMES["reference"] | pupil).withheld_seed == 5
    with pytest.warns(UsageWarning, match="not zero-shot"):
        trainer_of(**GAMES["reference"], **pupil, withheld_seed=6)
    with pytest.raises(UsageError, match="has game = 'Reference', not 'Match'"):
        trainer_of(**GAMES["own"], **pupil)
    on_data = save_run(trainer_of(**GAMES["plain data"]), "on-data")
    with pytest.raises(UsageError, match="split_seed = 0, not 1"):
        trainer_of(**GAMES["plain data"], init_from=str(on_data), split_seed=1)


@pytest.mark.parametrize("name", KINDS)
def test_rllib_ends_with_the_cores_weights_and_its_stock_sampler_tells_what_was_solved(lab, build, name):
    values = GAMES[name] | SMALL
    algorithm = build(**values)
    results = [algorithm.train() for _ in range(3)]
    assert algorithm.agents.weights_sha256() == trainer_of(**values).train().agents.weights_sha256()
    assert results[-1]["env_runners"]["episode_return_mean"] == pytest.approx(
        2 * algorithm.trainer.latest_returns.mean()
    )
    played = batch_of(build(**values, sampler="stock", stock_envs=4).trainer, 80)
    np.testing.assert_equal(played.solved, played.task_returns == 1)
    assert (len(played.solutions) > 0, played.task_returns.std() > 0) == (
        name in ("reconstruction", "labelled data"),
        True,
    )


@pytest.mark.parametrize("route", [{}, {"sampler": "stock"}, {"api_stack": "new"}])
@pytest.mark.parametrize("name", ["reconstruction", "labelled data", "env"])
def test_rllibs_own_ppo_trains_with_both_rewards(lab, build, name, route):
    config = PPOConfig().env_runners(num_env_runners=0).training(train_batch_size=120, minibatch_size=32, num_epochs=1)
    algorithm = build(rllib_config(config, **GAMES[name], **route))
    logged = algorithm.train()["custom_metrics"]
    assert (logged["discriminator_loss"] > 0, logged["influence_reward"] != 0 or name == "reconstruction") == (
        True,
        True,
    )
    if name == "reconstruction":  # Both attributes must be right, which chance gives once in 36.
        assert logged["success"] < logged["sampled_return"] / 2
    figures = algorithm.evaluate()["env_runners"]
    assert (figures["episode_return_mean"] < 0) == (name == "env")


@pytest.mark.slow
def test_a_game_that_is_judged_by_its_return_is_compared_and_searched(ray_running, lab):
    values = GAMES["env"] | SMALL
    page = (api.compare(["intrinsic", "iql"], "compared", seeds=1, **values) / "report.html").read_text()
    assert ("highest training return" in page, "zero-shot" in page) == (True, False)
    options = {"trials": 3, "finalists": 1, "finalist_seeds": 1, "test_seeds": 1, "response_seeds": 0}
    outcome = folders.read_json(api.search("searched", options=options, **values) / "outcome.json")
    assert (outcome["score"], outcome["test"]["measure"]) == ("return_area", "train_return")
    assert -11 <= outcome["winner"]["score"] <= -2


def test_the_tutorials_game_is_short_and_generalises(lab):
    source = shutil.copy(ROOT / "examples" / "own_game.py", lab / "lab_own_game.py").read_text()
    assert len(source.splitlines()) < 40
    assert source.partition("\n\n")[2] in (ROOT / "docs" / "own-game.md").read_text()
    assert api.evaluate(trainer_of(game="lab_own_game:Match").train())["zero_shot_success"] > 0.9
