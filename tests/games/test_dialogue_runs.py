"""Every part of the project on dialogues, and on speakers that see more or less than the words."""

import json

import numpy as np
import onnxruntime
import pytest
from game_cases import DIALOGUES
from helpers import assert_same_state, batch_of, resumed_at_every_update, trainer_of, with_workers
from ray.rllib.algorithms.ppo import PPOConfig

from commgscan.errors import UsageError
from rllib_models import AskerModel, resolve, rllib_config, save_run
from rllib_models.config.defaults import METHODS
from rllib_models.learning.rollout.columns import to_columns
from rllib_models.learning.terms.batch import Batch, LossBatch
from rllib_models.storage import folders
from tuning import api
from tuning.play.session import Session

SMALL = {"episodes": 96, "batch_episodes": 32, "log_every": 48}
BOTH_REWARDS = {"method": "intrinsic", "lambda1": 0.5, "lambda3": 0.1}
WITH_QUESTIONS = ["task and talk", "repair", "asking", "env, in rounds"]


@pytest.fixture
def lab(lab, monkeypatch):
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 64)
    return lab


@pytest.fixture(scope="module")
def talkers():
    return trainer_of(preset="task-and-talk", episodes=100_000).train()


def weights_of(network):
    return np.concatenate([each.detach().flatten() for each in network.parameters()])


def ppo():
    return PPOConfig().env_runners(num_env_runners=0).training(train_batch_size=120, minibatch_size=32, num_epochs=1)


@pytest.mark.parametrize("name", DIALOGUES)
def test_a_run_resumes_to_the_same_weights_with_workers(lab, name):
    values = DIALOGUES[name] | SMALL
    assert_same_state(resumed_at_every_update(**values), with_workers(**values).train())


def test_every_method_trains_the_asker_or_is_refused_by_name():
    trained = set()
    for method in METHODS:
        try:
            trainer = trainer_of(preset="task-and-talk", method=method, **SMALL)
        except UsageError as error:
            assert f"method {method} " in str(error)
            continue
        before = weights_of(trainer.agents.asker)
        assert (weights_of(trainer.train().agents.asker) != before).any(), method
        trained.add(method)
    assert trained >= {"intrinsic", "simple", "inquiring", "reassuring", "teachable", "ippo", "mappo", "influence"}
    assert trained.isdisjoint({"iql", "vdn", "qmix", "maddpg", "gumbel"})


def test_a_preset_brings_its_method_unless_one_is_named():
    assert [resolve({"preset": "repair"} | named).method for named in ({}, {"method": "simple"})] == [
        "reassuring",
        "simple",
    ]


@pytest.mark.parametrize("name", DIALOGUES)
def test_a_run_is_evaluated_exported_reported_played_and_crossed(lab, name, capsys):
    values = DIALOGUES[name] | SMALL | ({"withheld_seed": 0} if name in ("task and talk", "asking", "scene") else {})
    first, second = (save_run(trainer_of(**values, seed=seed).train(), f"run{seed}") for seed in (0, 1))
    evaluation, agents = api.evaluate(first), api.trained_agents(first)[0]
    json.dumps(evaluation, allow_nan=False)
    asks = agents.settings.question_size > 0
    assert ("shuffled_questions_return" in evaluation, "question_information" in evaluation) == (asks, asks)
    lines = [line for line in folders.read_lines(api.export(first, "episodes.jsonl")) if line["subset"] == "train"]
    assert np.mean([line["return"] for line in lines]) == pytest.approx(evaluation["train_return"])
    assert len(lines[0].get("questions", ())) == asks * agents.settings.rounds
    assert any(None in line["received"] for line in lines) == (agents.settings.channel_erasure > 0)
    crossed = api.crossplay([first, second])
    assert crossed[crossed["measure"]][0][0] == evaluation[f"train_{crossed['measure']}"]
    assert ("with questions shuffled" in api.report(first).read_text()) == asks
    session = Session(agents)
    for line in ("", "say" + " 0" * agents.channel.length):
        session.answer(line)
    assert capsys.readouterr().out.count("message: ") == 2


def test_task_and_talk_is_learnt_through_its_questions(talkers):
    evaluation = api.evaluate(talkers, episodes=512)
    assert min(evaluation["zero_shot_success"], evaluation["train_success"]) > 0.95
    assert evaluation["shuffled_questions_success"] < 0.5
    assert evaluation["shuffled_success"] < 0.12
    assert 0.5 < evaluation["question_information"] <= np.log2(3)
    assert all(each["matches"] == each["uses"] for each in evaluation["answer_meanings"])


def test_with_no_questions_task_and_talk_stays_under_its_ceiling():
    trainer = trainer_of(preset="task-and-talk", question_size=0, speaker_entropy=0.05).train()
    found = api.evaluate(trainer, episodes=4096)
    assert 0.3 < (51 * found["train_success"] + 13 * found["zero_shot_success"]) / 64 < 0.5 + 0.02


def test_a_scripts_question_tells_all_of_the_attribute_that_it_asks_for():
    evaluation = api.evaluate(trainer_of(preset="task-and-talk", asker="scripted"), episodes=256)
    assert evaluation["question_information_by_round"] == pytest.approx([np.log2(3)] * 2, abs=0.03)


def test_a_person_can_answer_the_listener(talkers, monkeypatch, capsys):
    session, typed, prompts = Session(talkers.agents), iter(["9", "two", "1", " 2 "]), []
    monkeypatch.setattr("builtins.input", lambda prompt: prompts.append(prompt) or next(typed))
    session.answer("say")
    shown = capsys.readouterr().out
    assert (shown.count("An answer is"), prompts[-1].startswith("round 2 of 2, the listener asks")) == (2, True)
    first, second = (prompt.split("asks ")[1][0] for prompt in prompts[-2:])
    assert f"message: {first}? 1 | {second}? 2" in shown


def test_a_person_can_ask_and_win_by_the_glossary(talkers, monkeypatch, capsys):
    session, printed = Session(talkers.agents), []
    asks_for = {
        name: each["question"]
        for each in api.evaluate(talkers, episodes=64)["answer_meanings"]
        for name, words in talkers.settings.words.items()
        if each["word"] in words
    }

    def person(prompt):
        printed.extend(capsys.readouterr().out.splitlines())
        if prompt.startswith("round"):
            task = next(line for line in printed if line.startswith("name the")).replace(",", "").split()[2::3]
            return f"{asks_for[task[int(prompt[6]) - 1]]}?"
        glosses = " ".join(line for line in printed if "in position" in line).replace(",", " ").split()
        return " ".join(word for word in glosses if word in talkers.settings.game_instance.action_names)

    monkeypatch.setattr("builtins.input", person)
    session.answer("drive")
    assert "Solved." in capsys.readouterr().out


def test_the_asker_is_borrowed_and_frozen_with_its_listener(lab, talkers):
    teacher = str(save_run(talkers, "teacher"))
    pupil = trainer_of(preset="task-and-talk", frozen_listener=teacher, seed=1, **SMALL).train()
    np.testing.assert_equal(weights_of(pupil.agents.asker), weights_of(talkers.agents.asker))
    with pytest.raises(UsageError, match="question_size"):
        trainer_of(preset="task-and-talk", frozen_speaker=teacher, question_size=4)


@pytest.mark.parametrize("name", [*WITH_QUESTIONS, "scene", "one message, in rounds"])
def test_rllib_ends_with_the_cores_weights_and_its_stock_sampler_plays_the_same_turns(lab, build, name):
    values = DIALOGUES[name] | SMALL | BOTH_REWARDS
    algorithm = build(**values)
    returns = [algorithm.train()["env_runners"]["episode_return_mean"] for _ in range(3)]
    assert returns[-1] == pytest.approx((3 if name in WITH_QUESTIONS else 2) * algorithm.trainer.latest_returns.mean())
    assert algorithm.agents.weights_sha256() == trainer_of(**values).train().agents.weights_sha256()
    stock = build(**values, sampler="stock", stock_envs=4)
    stock.load_tensors(algorithm.tensors())
    agents, played = stock.agents, batch_of(stock.trainer, 20)
    np.testing.assert_allclose(agents.speak_again(played)[0].detach(), played.speaker.outputs, atol=1e-5)
    if agents.asker:
        assert isinstance(stock.get_policy("asker").model, AskerModel)
        np.testing.assert_allclose(agents.ask_again(played)[0].detach(), played.asker.outputs, atol=1e-5)
    assert all(earned.any() for earned in played.term_rewards.values()) and len(played.term_rewards) == 2


@pytest.mark.slow
def test_a_real_worker_gives_the_cores_weights(build):
    values = DIALOGUES["asking"] | SMALL | {"workers": 1}
    algorithm = build(**values)
    for _ in range(3):
        algorithm.train()
    assert algorithm.agents.weights_sha256() == with_workers(**values).train().agents.weights_sha256()


@pytest.mark.parametrize("route", [{}, {"sampler": "stock"}])
@pytest.mark.parametrize("name", WITH_QUESTIONS)
def test_rllibs_own_ppo_trains_all_three_agents_with_both_rewards(lab, build, name, route):
    algorithm = build(rllib_config(ppo(), **DIALOGUES[name], **route))
    before = {agent: weights_of(algorithm.get_policy(agent).model) for agent in ("speaker", "listener", "asker")}
    algorithm.train()  # A listener or a discriminator that starts at 0 pays nothing at first.
    logged = algorithm.train()["custom_metrics"]
    assert logged["coverage_reward"] != 0 and logged["influence_reward"] != 0
    assert all((weights_of(algorithm.get_policy(agent).model) != each).any() for agent, each in before.items())
    assert api.evaluate(save_run(algorithm, "run"))["method"] == "intrinsic"


@pytest.mark.parametrize(
    ("route", "cause"), [({"api_stack": "new"}, "api_stack='old'"), ({"method": "inquiring"}, "division")]
)
def test_what_rllibs_ppo_cannot_train_is_refused(build, route, cause):
    with pytest.raises(UsageError, match=cause):
        build(rllib_config(ppo(), preset="task-and-talk", **route))


@pytest.mark.parametrize("agent", ["speaker", "asker"])
def test_a_model_that_takes_turns_is_exported(build, tmp_path, agent):
    algorithm = build(**DIALOGUES["repair"])
    algorithm.export_policy_model(str(tmp_path), agent, onnx=18)
    rows = to_columns(batch_of(algorithm.trainer, 5), algorithm.agents)[agent]
    model = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    [logits] = model.run(None, {each.name: rows["obs"][each.name] for each in model.get_inputs()})
    np.testing.assert_allclose(logits, rows["action_dist_inputs"], atol=1e-5)


def test_division_waits_for_its_delay():
    trainer = trainer_of(preset="task-and-talk", delay=0.25, episodes=1000)
    batch, losses = LossBatch(trainer.agents, batch_of(trainer, 20), np.random.default_rng(0)), []
    for trainer.episodes in (0, 250, 375, 500, 900):
        losses.append(trainer.agents.losses["division_loss"][1](batch).item())
    assert np.divide(losses, losses[-1]) == pytest.approx([0, 0, 0.5, 1, 1])


@pytest.mark.parametrize("haste", [0.0, 1.0])
def test_news_in_full_haste_ignores_the_later_rounds(haste):
    trainer = trainer_of(preset="strict-asking", haste=haste, **SMALL).train()
    played, (_, news) = batch_of(trainer, 20), trainer.agents.rewards["news_reward"]
    whole = news(Batch(trainer.agents, played, None))
    played.signals[:, played.signals.shape[1] // 3 :] = 0
    assert np.allclose(news(Batch(trainer.agents, played, None)), whole, atol=1e-5) == bool(haste)
