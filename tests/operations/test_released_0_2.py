"""Folders that release 0.2.0 wrote open, resume and report. `continued.json` has what that release went on to do."""

import re
import shutil

import pytest
from helpers import DATA, ROOT

from commgscan.config import PRESETS
from rllib_models import resolve, rllib_config
from rllib_models.config.released import resolved_as_in_0_2
from rllib_models.rllib.settings import DEFAULTS_OF, own_settings
from rllib_models.storage import folders
from rllib_models.storage.run_folder import RunFolder, differences
from rllib_models.storage.settings_file import SettingsFile
from tuning import api
from tuning.studies.experiments import PARTS, arms
from tuning.studies.running import run_study
from tuning.studies.study import REPRODUCTION, Study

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


def test_the_arms_of_its_reproduction_resolve_as_they_did():
    for label, arm in Study(RELEASE / "reproduction").arms.items():
        given = arm.settings.saved_values(arm.chosen)
        assert differences(resolved_as_in_0_2(given), arm.settings, ["parallelism", "algorithm_options"]) == [], label


def test_its_reproduction_takes_todays_arms_and_keeps_its_own_on_the_page(released, command):
    path = released("reproduction")
    before = Study(path).arms
    today = {label: arm for label, arm in arms(PARTS, {}, seeds=1).items() if label in before}
    assert "walk/coverage only" in today
    assert run_study(path, REPRODUCTION, today, {}).arms == before
    assert command("reproduce", "--out", path, "--resume")[0] == 0
    page = (path / "results.md").read_text()
    assert ("| coverage only † | 1 |" in page, "## Conclusions" in page) == (True, False)
    assert re.findall(r"^\| (.*?/.*?) \| 1 \|", page, re.M) == [label for label in before if label not in today] != []


def test_the_baselines_resolve_as_they_did_in_0_2_0():
    iql, mappo, simple = (resolved_as_in_0_2({"method": method}) for method in ("iql", "mappo", "simple"))
    assert (iql.target_period, iql.replay_batches, iql.algorithm_options) == (11, 32, {"td_lambda": 0})
    assert (mappo.speaker_entropy, mappo.gae_lambda, simple.speaker_rate) == (0.0482, 1, 0.001)


def test_the_best_settings_of_a_search_keep_the_defaults_that_they_were_tuned_on(released):
    path = released("search")
    (path / "best.toml").write_text('# Saved for preset walk and method intrinsic.\npreset = "walk"\nlambda3 = 0.1')
    settings = resolve(SettingsFile(path / "best.toml").under({}))
    assert (settings.scale_advantages, settings.episodes, settings.lambda1) == (False, 100_000, 0.497)


def test_a_config_from_one_of_rllibs_checkpoints_keeps_its_defaults():
    state = (config := rllib_config(preset="visual")).get_state()
    assert own_settings(type(config).from_state(dict(state))).scale_advantages
    del state[DEFAULTS_OF]
    assert own_settings(type(config).from_state(state)) == resolved_as_in_0_2({"preset": "visual"})


@pytest.mark.parametrize("preset", PRESETS)
def test_the_upgrade_note_names_every_default_that_has_changed(preset):
    note = (ROOT / "docs" / "upgrading.md").read_text().split("## From 0.1.0")[0]
    for method in ("intrinsic", "simple", "aligned", "teachable", "mappo", *["qmix"] * (preset != "strict-sequence")):
        changed = differences(*(each({"preset": preset, "method": method}) for each in (resolved_as_in_0_2, resolve)))
        assert changed
        assert [name for name in changed if f"`{name}`" not in note] == []
