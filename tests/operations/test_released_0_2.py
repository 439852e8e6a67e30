"""Folders that release 0.2.0 wrote open, resume and report. `continued.json` has what that release went on to do."""

import shutil

import pytest
from helpers import DATA

from rllib_models.storage import folders
from rllib_models.storage.run_folder import RunFolder
from tuning import api

RELEASE = DATA / "release-0.2.0"
CONTINUED = folders.read_json(RELEASE / "continued.json")


@pytest.fixture
def released(tmp_path):
    return lambda name: shutil.copytree(RELEASE / name, tmp_path / name)


@pytest.mark.parametrize("name", ["population", "sequence", "by-path"])
def test_a_run_opens_reports_and_resumes_as_it_would_have(released, ray_running, monkeypatch, name):
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 16)
    run = RunFolder(released(name))
    now, then = api.evaluate(run.path), folders.read_json(run.evaluation_file)
    assert (now["weights_sha256"], now["lexicon"]) == (then["weights_sha256"], then["lexicon"])
    assert "After 128 episodes" in api.report(run.path).read_text()
    api.train(run.path, resume=True, episodes=256)
    # Loosely, since other processors round differently.
    size = sum(weights.abs().sum().item() for weights in run.agents()[0].parameters())
    assert size == pytest.approx(CONTINUED[name]["weights"], rel=1e-4)
    for key in ("episodes", "episode_steps", "coverage_reward", "discriminator_loss"):
        assert run.records()[-1][key] == pytest.approx(CONTINUED[name]["metrics"][key], abs=0.01)


@pytest.mark.slow
def test_a_sweep_reports_and_finishes_a_missing_run(released, ray_running):
    path = released("sweep")
    assert "Against ppo_clip" in api.report(path).read_text()
    first, second = folders.read_lines(path / "results.jsonl")
    folders.write_lines(path / "results.jsonl", [first])
    api.compare(out=path, parallel=1)
    kept, redone = folders.read_lines(path / "results.jsonl")
    assert kept == first
    assert {name: redone["settings"][name] for name in second["settings"]} == second["settings"]
    assert redone["curves"]["episode_steps"] == pytest.approx(second["curves"]["episode_steps"], abs=0.01)


@pytest.mark.slow
def test_a_part_finished_search_reports_and_resumes(released, ray_running):
    path = released("search")
    assert "has not finished" in api.report(path).read_text()
    before = folders.read_lines(path / "trials.jsonl")
    api.search(path, resume=True, parallel=1)
    *kept, default, proposed = folders.read_lines(path / "trials.jsonl")
    assert (kept, proposed["status"]) == (before, "finished")
    assert default["point"] == CONTINUED["search"]["point"]
    for key in ("train_success", "topsim", "distinct_messages"):
        assert default[key] == pytest.approx(CONTINUED["search"][key], abs=0.02)
    assert "Finalists on fresh seeds" in api.report(path).read_text()
