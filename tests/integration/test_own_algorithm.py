"""The project's algorithm, used as an RLlib user would."""

import importlib
import json
import math

import numpy as np
import pytest
from helpers import assert_same_state, batch_of, train_through, trainer_of
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback

from commgscan.errors import UsageError
from rllib_models import HierarchicalListenerModel, IntrinsicRewards, ListenerModel, rllib_config, save_run
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.storage import folders
from tuning import api

SHORT = {"episodes": 256, "batch_episodes": 32}


@pytest.fixture
def lab_models(lab, monkeypatch):
    monkeypatch.syspath_prepend(lab)
    return importlib.import_module("lab_models")


def test_results_have_rllibs_usual_keys_and_the_rewards(build):
    algorithm = build(**SHORT, validation=True)
    first, second = algorithm.train(), algorithm.train()
    rates = second["custom_metrics"]
    assert second["env_runners"]["episode_return_mean"] == 2 * rates["success"] > 0
    steps = 32 * second["env_runners"]["episode_len_mean"]
    assert steps == 32 * (rates["episode_steps"] + 1)
    assert second["num_env_steps_sampled_lifetime"] - first["num_env_steps_sampled_lifetime"] == steps
    assert (second["training_iteration"], second["episodes_total"], second["done"]) == (2, 64, False)
    for name in ("coverage_reward", "influence_reward", "discriminator_loss", "validation_success"):
        assert math.isfinite(first["custom_metrics"][name] + rates[name])


def test_an_iteration_lasts_as_long_as_the_config_asks(build):
    result = build(rllib_config(batch_episodes=8).reporting(min_sample_timesteps_per_iteration=300)).train()
    assert 300 <= result["num_env_steps_sampled_lifetime"] < 300 + 8 * 11


def test_a_subclass_that_overrides_forward_changes_training_and_its_saved_run(build, lab_models, tmp_path):
    config = rllib_config(**SHORT, listener_model=lab_models.NeverTurnsLeft)
    config.policies["speaker"].config["model"]["custom_model"] = lab_models.SaysNoZeroFirst
    algorithm = train_through(build(config))
    episodes = batch_of(algorithm.trainer, 200)
    assert (episodes.listener.actions.min(), episodes.speaker.actions[:, 0].min()) == (1, 1)
    assert algorithm.get_policy("listener").model.habit.abs().max() > 0
    assert api.evaluate(save_run(algorithm, tmp_path / "run")) == evaluate_agents(algorithm.agents, 256)


def test_an_override_sees_the_pseudo_messages_one_to_a_row(build, lab_models):
    values = {"preset": "visual", "lambda3": 1, "curriculum_warmup": 0}
    plain, own = build(**values), build(**values, listener_model=lab_models.Unchanged)
    assert type(plain.get_policy("listener").model) is HierarchicalListenerModel
    assert batch_of(own.trainer).term_rewards["influence_reward"] == pytest.approx(
        batch_of(plain.trainer).term_rewards["influence_reward"], abs=1e-6
    )


def test_the_default_path_computes_through_the_models_forward(build, monkeypatch):
    forward, calls = ListenerModel.forward, []

    def watched(self, *arguments):
        logits, state = forward(self, *arguments)
        calls.append(logits.requires_grad)
        return logits, state

    monkeypatch.setattr(ListenerModel, "forward", watched)
    build(**SHORT).train()
    assert set(calls) == {False, True}  # In playing, and in the loss.


def test_the_intrinsic_rewards_enter_through_the_callback_and_nowhere_else(build):
    class Silent(IntrinsicRewards):
        def on_postprocess_trajectory(self, **kwargs):
            pass

    values = SHORT | {"speaker_entropy": 0.1}
    unrewarded = trainer_of(**values, lambda1=0, lambda3=0).train().agents.weights_sha256()
    assert train_through(build(rllib_config(**values).callbacks(Silent))).agents.weights_sha256() == unrewarded
    assert train_through(build(**values)).agents.weights_sha256() != unrewarded


def test_a_subclass_of_the_callback_adds_a_reward_of_its_own_and_no_command_resumes_without_it(build, tmp_path):
    class PaidByTheStep(IntrinsicRewards):
        def add_rewards(self, agents, episodes):
            super().add_rewards(agents, episodes)
            episodes.listener.rewards += 1

    config = rllib_config(method="simple", task_reward=0, gamma=1).callbacks(PaidByTheStep)
    episodes = batch_of((algorithm := build(config)).trainer)
    assert episodes.speaker.returns.tolist() == np.bincount(episodes.episode).tolist()
    with pytest.raises(UsageError, match="callback PaidByTheStep"):
        api.train(save_run(algorithm, tmp_path), resume=True)


@pytest.mark.parametrize("method", ["intrinsic", "qmix"])
def test_a_run_restored_by_rllib_ends_as_an_unbroken_one(build, tmp_path, method):
    values = SHORT | {"preset": "visual", "method": method, "replay_batches": 2, "log_every": 64}
    values |= {"curriculum": True, "curriculum_warmup": 32, "curriculum_period": 2}
    unbroken, restored = build(**values), build(**values)
    for _ in range(3):
        unbroken.train()
    unbroken.save(str(tmp_path))
    restored.restore(str(tmp_path))
    rebuilt = Algorithm.from_checkpoint(str(tmp_path))
    results = [each.train() for each in (unbroken, restored, rebuilt)]
    for key in ("training_iteration", "episodes_total", "num_env_steps_sampled_lifetime", "custom_metrics"):
        np.testing.assert_equal([result[key] for result in results], [results[0][key]] * 3)
    assert len(train_through(unbroken).logbook.records) == 1 + 256 // 64
    for other in (restored, rebuilt):
        assert_same_state(train_through(other).trainer, unbroken.trainer)
        for ours, theirs in zip(other.logbook.records, unbroken.logbook.records, strict=True):
            assert ours | {"seconds": 0} == theirs | {"seconds": 0}
    rebuilt.stop()


def test_a_saved_run_resumes_through_the_command_and_is_never_overwritten(build, tmp_path):
    algorithm = build(**SHORT, log_every=32)
    algorithm.train()
    run = save_run(algorithm, tmp_path / "run")
    with pytest.raises(UsageError, match="already holds"):
        save_run(algorithm, run)
    api.train(run, resume=True)
    assert api.evaluate(run)["weights_sha256"] == train_through(algorithm).agents.weights_sha256()
    assert len(folders.read_lines(run / "metrics.jsonl")) == 8


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda config: config.training(lr=0.1), "learning_rate"),
        (lambda config: config.training(gamma=0.99), "gamma"),
        (lambda config: config.training(train_batch_size=100), "batch_episodes"),
        (lambda config: config.callbacks(RLlibCallback), "IntrinsicRewards"),
        (lambda config: config.environment(env_config={"lamda1": 1}), "Did you mean 'lambda1'"),
        (lambda config: config.environment(env_config={"workers": 1}), "Set only num_env_runners"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(build, change, cause):
    with pytest.raises(UsageError, match=cause):
        build(change(rllib_config()))


@pytest.mark.parametrize("method", ["population", "iterated", "concise"])
def test_populations_generations_and_any_length_train_as_on_the_core(method, build, tmp_path):
    values = SHORT | {"method": method, "reset_period": 2, "reset_share": 1}
    algorithm = train_through(build(**values))
    assert_same_state(algorithm.trainer, trainer_of(**values).train())
    page = api.report(save_run(algorithm, tmp_path / "run")).read_text()
    assert ("Topsim by generation" in page) == (method == "iterated")


def test_sequences_train_as_on_the_core_and_their_run_reports_exports_and_crosses(build, tmp_path, monkeypatch):
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 16)
    values = {"preset": "strict-sequence", "episodes": 32, "batch_episodes": 16}
    algorithm = train_through(build(**values))
    assert_same_state(algorithm.trainer, trainer_of(**values).train())
    run, twin = (save_run(algorithm, tmp_path / name) for name in ("run", "twin"))
    assert "Success by clauses" in api.report(run).read_text()
    assert len(api.crossplay([run, twin])["zero_shot_success"]) == 2
    withheld = json.loads(api.export(run, tmp_path / "episodes.jsonl").read_text().splitlines()[-1])
    assert 4 <= len(withheld["concept"]) == len(withheld["scene"]["clauses"]) == len(withheld["message"]) / 4
