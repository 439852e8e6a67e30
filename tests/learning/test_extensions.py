"""Plug-ins, frozen speakers and the harder worlds, through training."""

import numpy as np
import pytest
import torch
from helpers import DATA, FIRST_AGENTS, batch_of, trainer_of

from commgscan.errors import UsageError
from rllib_models.analysis import evaluation
from rllib_models.storage.run_folder import RunFolder
from tuning import api
from tuning.reports.run_tables import run_tables

SHORT = {"episodes": 64, "batch_episodes": 32}


@pytest.mark.parametrize(
    "values",
    [
        {"maze": True, "preset": "visual"},
        {"obstacles": 2, "preset": "strict-visual", "method": "aligned"},
        {"relative_sizes": True, "method": "aligned"},
        {"colors": 8, "shapes": 5, "method": "aligned", "channel_noise": 0.1},
        {"colors": 6, "channel": "continuous", "channel_noise": 0.1},
        {"observation": "pixels", "lights_out": 0.5, "tasks": "walk,pickup", "listener": "hierarchical"},
        {"observation": "pixels", "maze": True, "method": "qmix"},
        {"observation": "pixels", "method": "mappo"},
        {"observation": "grid", "preset": "visual"},
        {"observation": "grid", "method": "qmix", "grid_size": 5},
        {"observation": "grid", "maze": True, "listener": "lab_plugins:BlindListener"},
        {"preset": "strict-visual", "method": "mappo", "listener": "modular"},
        {"listener": "lab_plugins:BlindListener", "speaker": "lab_plugins.TableSpeaker", "method": "ippo"},
    ],
)
def test_trains_and_is_evaluated(lab, monkeypatch, values):
    monkeypatch.setattr(evaluation, "EPISODES", 32)
    trainer = trainer_of(**SHORT | values)
    untrained = trainer.agents.weights_sha256()
    found = evaluation.evaluate_agents(trainer.train().agents, 64)
    assert found["weights_sha256"] != untrained
    assert found["train_success"] + sum(found["train_failures"].values()) == pytest.approx(1)
    assert sum(len(row) - 2 for row in run_tables(found, evidence=True)[0].rows) == found["concepts"]


def test_a_plugin_reward_reaches_both_agents_returns(lab):
    trainer = trainer_of(
        method="simple", task_reward=0, rewards={"own": {"use": "lab_plugins:one_at_the_end", "weight": 2}}
    )
    episodes = batch_of(trainer)
    assert episodes.speaker.returns == pytest.approx(2 * 0.9 ** (np.bincount(episodes.episode) - 1))
    assert trainer.step()["own_reward"] == 2


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"speaker": "lab_plugins:MisshapenSpeaker"}, r"\(5,\)\]; got .*\(5, 1\)"),
        ({"rewards.own": "lab_plugins:missing"}, "no attribute 'missing'"),
    ],
)
def test_a_plugin_that_does_not_fit_is_refused(lab, values, cause):
    with pytest.raises(UsageError, match=cause):
        api.train(**values)


@pytest.mark.parametrize("method", ["intrinsic", "ippo", "vdn"])
def test_a_frozen_speaker_says_what_it_said_while_a_new_listener_learns(method):
    trained, _ = RunFolder(DATA / "run-format-1").agents()
    values = {"method": method, "frozen_speaker": str(DATA / "run-format-1"), **FIRST_AGENTS}
    trainer = trainer_of(**SHORT | values)
    untrained = trainer.agents.weights_sha256()
    assert trainer.train().agents.weights_sha256() != untrained
    torch.testing.assert_close(trainer.agents.speaker.state_dict(), trained.speaker.state_dict(), rtol=0, atol=0)
    said = batch_of(trainer, 200, epsilon=1)
    np.testing.assert_equal(said.speaker.actions, trained.greedy_messages(said.concept_ids, None))


def weights_of(agents, role):
    return torch.cat([each.flatten() for each in getattr(agents, role).state_dict().values()])


@pytest.mark.parametrize("method", ["intrinsic", "ippo", "mappo"])
def test_a_frozen_listener_stays_as_it_was_while_a_new_speaker_learns(method):
    trained, _ = RunFolder(DATA / "run-format-1").agents()
    trainer = trainer_of(**SHORT, method=method, frozen_listener=str(DATA / "run-format-1"), **FIRST_AGENTS)
    untrained = weights_of(trainer.agents, "speaker")
    assert not torch.equal(weights_of(trainer.train().agents, "speaker"), untrained)
    assert torch.equal(weights_of(trainer.agents, "listener"), weights_of(trained, "listener"))


def test_a_warm_start_takes_both_agents_and_a_discriminator_of_its_kind_and_trains_them():
    trained, _ = RunFolder(DATA / "run-format-1").agents()
    values = SHORT | {"init_from": str(DATA / "run-format-1"), **FIRST_AGENTS, "grid_size": 6}
    assert trainer_of(**values).agents.weights_sha256() == trained.weights_sha256()
    trainer, roles = trainer_of(**values, discriminator="mlp"), ("speaker", "listener", "discriminator")

    def unchanged():
        return [torch.equal(weights_of(trainer.agents, role), weights_of(trained, role)) for role in roles]

    assert (trainer.episodes, unchanged()) == (0, [True] * 3)
    assert (trainer.train().episodes, unchanged()) == (64, [False] * 3)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"listener": "hierarchical"}, "has listener = 'single', not 'hierarchical'"),
        ({"maze": True}, "does not fit this run's world"),
        ({"method": "iql"}, "would misread"),
        ({"method": "perfect"}, "nobody learns"),
    ],
)
def test_an_agent_that_does_not_fit_is_refused(values, cause):
    with pytest.raises(UsageError, match=cause):
        trainer_of(frozen_listener=str(DATA / "run-format-1"), **FIRST_AGENTS, **values)
