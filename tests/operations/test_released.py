"""What release 0.1.0 wrote, and what it offered, keeps working."""

import json
import shutil
from importlib import import_module

import pytest
from helpers import DATA, ROOT, finished

from rllib_models.config.added import ADDED_SETTINGS
from rllib_models.config.methods import resolve
from rllib_models.config.released import resolved_as_at_first, restored
from rllib_models.config.settings import Settings
from rllib_models.moved import MOVED
from rllib_models.storage import folders
from rllib_models.storage.settings_file import SettingsFile
from tuning import api


@pytest.fixture
def released(tmp_path):
    return lambda name: shutil.copytree(DATA / f"{name}-format-1", tmp_path / name)


def test_every_setting_that_0_1_0_lacks_has_a_value_for_its_folders():
    saved = folders.read_manifest(DATA / "run-format-1", "run")["settings"]
    assert Settings.model_fields.keys() - saved.keys() == ADDED_SETTINGS.keys()


def test_the_best_settings_of_a_format_1_search_train_what_that_search_tested():
    path = DATA / "search-format-1"
    tested = restored(folders.read_lines(path / "results.jsonl")[-1]["settings"])
    assert resolve(SettingsFile(path / "best.toml").under({"seed": tested.seed})) == tested


def test_a_format_1_run_opens_whole_without_ray(released):
    run = released("run")
    script = f"""
import json, sys
sys.modules["ray"] = None
from tuning import api
api.report({str(run)!r}), api.play({str(run)!r}, "walk to the red square")
print(json.dumps(api.evaluate({str(run)!r})))
"""
    now, then = json.loads(finished(program=["-c", script])), json.loads((run / "evaluation.json").read_text())
    for key in ("weights_sha256", "episodes_trained", "lexicon"):
        assert now[key] == then[key]
    assert now["train_success"] == pytest.approx(then["train_success"], abs=0.01)


def test_a_format_1_run_resumes(released, ray_running):
    run = released("run")
    then = json.loads((run / "evaluation.json").read_text())
    api.train(run, resume=True, episodes=then["episodes_trained"] + 300)
    now = json.loads((run / "evaluation.json").read_text())
    assert now["episodes_trained"] == then["episodes_trained"] + 300
    assert now["train_success"] == pytest.approx(then["train_success"], abs=0.05)


def test_a_stopped_format_1_run_goes_on_as_it_would_have(released, ray_running):
    run = released("stopped-run")
    assert "after 160 episodes" in api.report(run).read_text()
    api.train(run, resume=True)
    now = folders.read_lines(run / "metrics.jsonl")
    then = folders.read_lines(DATA / "stopped-run-format-1.unbroken.jsonl")
    assert [line["episodes"] for line in now] == [line["episodes"] for line in then]
    # Loosely, since other processors round differently. Another reward or a fresh discriminator is far outside this.
    for key in ("coverage_reward", "discriminator_loss"):
        assert now[-1][key] == pytest.approx(then[-1][key], abs=0.05)


@pytest.mark.slow
def test_a_format_1_search_reports_and_resumes_with_its_own_settings(released, ray_running):
    path = released("search")
    assert "Finalists on fresh seeds" in api.report(path).read_text()
    trials, outcome = folders.read_lines(path / "trials.jsonl"), folders.read_json(path / "outcome.json")
    runs = (path / "results.jsonl").read_text()
    folders.write_lines(path / "trials.jsonl", [trial for trial in trials if trial["role"] != "default"])
    api.search(path, resume=True, parallel=1)
    [then] = (trial for trial in trials if trial["role"] == "default")
    now = folders.read_lines(path / "trials.jsonl")[-1]
    assert (now["point"], now["status"]) == (then["point"], "finished")
    assert now["score"] == pytest.approx(then["score"], abs=0.02)
    assert (path / "results.jsonl").read_text() == runs
    assert folders.read_json(path / "outcome.json")["test"] == outcome["test"] | {"seen_before": 0}
    tested = restored(folders.read_lines(path / "results.jsonl")[-1]["settings"])
    assert resolve(folders.read_toml(path / "best.toml") | {"seed": tested.seed}) == tested


@pytest.mark.slow
def test_a_format_1_comparison_reports_and_grows_with_its_own_settings(released, ray_running):
    path = released("comparison")
    assert "Lexicon of qmix" in api.report(path).read_text()
    before = folders.read_lines(path / "results.jsonl")
    api.compare(out=path, seeds=2, parallel=1)
    after = folders.read_lines(path / "results.jsonl")
    assert after[:2] == before
    for old, new in zip(before, after[2:], strict=True):
        assert new["status"] == "finished"
        assert {name: new["settings"][name] for name in old["settings"]} == old["settings"] | {"seed": 1}


def test_a_format_1_q_learner_resumes_with_its_replay_buffer(released, ray_running):
    [run] = (released("comparison") / "runs").glob("*qmix*")
    api.train(run, resume=True, episodes=160)
    assert api.evaluate(run)["episodes_trained"] == 160


def test_a_program_written_for_the_first_release_runs(ray_running):
    from rllib_models.adapters.build import build_algorithm
    from rllib_models.adapters.callback import IntrinsicRewards
    from rllib_models.adapters.models import ListenerModel, SpeakerModel
    from rllib_models.launcher import ray_session
    from rllib_models.methods import resolve
    from rllib_models.settings import Settings

    import rllib_models

    with ray_session():
        algorithm = build_algorithm(resolve({"preset": "visual", "curriculum_warmup": 0}))
    assert 0 <= algorithm.train()["figures"]["sampled_success"] <= 1
    assert (type(algorithm.settings), algorithm.episodes) == (Settings, 256)
    assert type(algorithm.env_runner.callbacks) is IntrinsicRewards is rllib_models.IntrinsicRewards
    assert isinstance(algorithm.get_policy("speaker").model, SpeakerModel)
    assert isinstance(algorithm.get_policy("listener").model, ListenerModel)
    assert algorithm.agents.voice.channel.signal_size == 12
    algorithm.load_tensors(algorithm.tensors())
    algorithm.stop()


@pytest.mark.parametrize("old", MOVED)
def test_an_old_import_path_gives_the_very_module_that_took_its_place(old):
    assert import_module(f"rllib_models.{old}") is import_module(f"rllib_models.{MOVED[old]}")


@pytest.mark.parametrize("preset", ["walk", "visual", "numeral", "strict-visual", "strict-numeral"])
def test_the_upgrade_note_names_every_default_that_has_changed(preset):
    note = (ROOT / "docs" / "upgrading.md").read_text()
    for method in ("intrinsic", "simple", "perfect", "aligned", "ippo", "mappo", "iql", "vdn", "qmix"):
        then, now = (dict(each({"preset": preset, "method": method})) for each in (resolved_as_at_first, resolve))
        changed = [name for name in now if now[name] != then[name]]
        assert changed
        assert [name for name in changed if f"`{name}`" not in note] == []
