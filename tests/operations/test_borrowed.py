"""No score is called zero-shot, or pooled with others, that a borrowed agent makes something else."""

import json
import shutil

import pytest
from helpers import DATA, trainer_of

from commgscan.errors import UsageError, UsageWarning
from rllib_models import resolve, save_run
from rllib_models.config.settings import restored
from rllib_models.storage.borrowed import seen_share
from rllib_models.storage.frozen import frozen_weights
from tuning import api
from tuning.reports.crossplay import crossplay_outcome, crossplay_tables
from tuning.studies.design import Arm
from tuning.studies.gathering import Gathering, named_runs
from tuning.studies.running import _merged
from tuning.studies.study import Study

MARK = "not zero-shot"


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 8)

    def save(name, **values):
        shutil.rmtree(tmp_path / name, ignore_errors=True)
        return str(save_run(trainer_of(episodes=32, hidden_size=8, **values).train(), tmp_path / name))

    return save


@pytest.mark.parametrize("setting", ["init_from", "frozen_speaker", "frozen_listener"])
def test_a_score_on_what_a_borrowed_agent_trained_on_says_so_wherever_it_is_shown(saved, command, tmp_path, setting):
    first = saved("first")
    assert "zero_shot_seen_before" not in api.evaluate(saved("fair", **{setting: first}))
    with pytest.warns(UsageWarning, match=MARK):
        run = saved("second", withheld="blue circle,red square", **{setting: first})
    shutil.rmtree(first)
    assert api.evaluate(run)["zero_shot_seen_before"] == 0.5
    assert MARK in command("evaluate", run)[1]
    assert MARK in api.report(run).read_text()
    assert MARK in api.report(run, tmp_path / "fair", out=tmp_path / "both").read_text()
    assert "borrowed" in command("play", run, "walk to the blue circle")[1]
    assert "never seen" in command("play", run, "walk to the red square")[1]
    lines = map(json.loads, api.export(run, tmp_path / "lines.jsonl", episodes=40).read_text().splitlines())
    assert {each["instruction"] for each in lines if not each["seen_before"]} == {"walk to the red square"}
    scores = api.crossplay([run, shutil.copytree(run, tmp_path / "copy")])
    assert MARK in crossplay_tables(scores)[1].note
    assert "same weights" in crossplay_outcome(scores)


def test_training_is_tracked_through_a_chain_of_runs(saved):
    second = saved("second", init_from=saved("first"), withheld="blue circle")
    # The second never trained on the blue circle, but the first did.
    third = resolve({"frozen_speaker": second, "withheld": "blue circle", "hidden_size": 8})
    assert seen_share(third) == 1
    unnoted = {name: value for name, value in third.model_dump().items() if name != "borrowed"}
    assert seen_share(restored(unnoted)) == 1
    assert seen_share(resolve({"init_from": saved("fourth", validation=True), "hidden_size": 8})) == 0
    assert seen_share(resolve({"init_from": saved("fifth"), "validation": True, "hidden_size": 8})) == 1


def test_a_borrowed_agent_is_known_by_its_weights(saved, tmp_path):
    values = {"frozen_speaker": saved("teacher"), "method": "simple"}
    before, pupil = resolve(values | {"hidden_size": 8}), saved("one", **values)
    saved("teacher")
    assert len(Gathering([tmp_path / "one", tmp_path / saved("two", seed=1, **values)]).arms) == 1
    saved("teacher", seed=5)
    assert len(Gathering([tmp_path / pupil, tmp_path / saved("three", seed=2, **values)]).arms) == 2
    with pytest.raises(UsageError, match="has changed since"):
        frozen_weights(before)
    study = Study(DATA / "comparison-format-1")
    study.arms, study.results = {"arm": Arm(before, 1)}, lambda label: [{"status": "finished"}]
    with pytest.raises(UsageError, match="has been trained again"):
        _merged(study, {"arm": Arm(resolve(values | {"hidden_size": 8}), 2)})


def test_cross_play_lists_a_run_once():
    path = DATA / "comparison-format-1"
    assert len(named_runs([path, next((path / "runs").iterdir())])) == len(named_runs([path])) == 2
