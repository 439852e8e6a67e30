"""What each release stored opens, reports and resumes. Reading it changes none of its bytes."""

import json
import pickle
import pkgutil
import re
import shutil
from importlib import import_module

import numpy as np
import pytest
from helpers import DATA, contents, finished

from commgscan.errors import UsageError
from rllib_models import resolve, save_run
from rllib_models.config.defaults import METHODS
from rllib_models.config.resolve import completed
from rllib_models.config.settings import restored
from rllib_models.runs.saving import logbook_of
from rllib_models.storage import folders, migrations
from rllib_models.storage.run_folder import RunFolder
from rllib_models.storage.settings_file import SettingsFile
from tuning import api
from tuning.paper.experiments import PARTS, arms
from tuning.studies.running import run_study
from tuning.studies.study import REPRODUCTION, Study

SECOND, THIRD, FOURTH = "release-0.2.0/", "release-0.3.0/", "release-0.4.0/"
RUNS = ["run-format-1", *(SECOND + name for name in ("population", "sequence", "by-path"))]
RUNS += [THIRD + name for name in ("own-reward", "general")] + [FOURTH + name for name in ("grid", "dialogue")]
FINISHED_SEARCHES = ["search-format-1", SECOND + "finished-search", THIRD + "search", FOURTH + "search"]
COMPARISONS = ["comparison-format-1", SECOND + "sweep", THIRD + "tuned", FOURTH + "tuned"]
CHECKPOINTS = [
    f"{release}rllib/{name}" for release in (SECOND, THIRD, FOURTH) for name in ("own", "ppo-old", "ppo-new")
]


@pytest.fixture
def stored(tmp_path, lab, monkeypatch):
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 16)
    return lambda name: shutil.copytree(DATA / name, tmp_path / "stored")


def migrated(values):
    return completed(restored(migrations.settings(values)))


def on_test_split(search):
    """The settings of a search's run on the test split."""
    results = folders.read_lines(search / "results.jsonl")
    [settings] = (restored(each["settings"]) for each in results if not each["settings"]["validation"])
    return completed(settings)


def trained_by(file, seed):
    return completed(resolve(SettingsFile(file).under({"seed": seed})))


def test_every_method_that_was_not_tuned_again_has_the_values_of_0_3_0_on_every_preset():
    saved = folders.read_json(DATA / THIRD / "resolved.json")
    for pair, changes in saved["changes"].items():
        method, preset = pair.split(" on ")
        if changes is None:
            with pytest.raises(UsageError):
                resolve({"method": method, "preset": preset})
        elif method not in ("aligned", "literal", "iql", "vdn", "qmix", "maddpg"):
            log_every = {"log_every": saved["usual"]["log_every"]}
            assert resolve({"method": method, "preset": preset} | log_every) == migrated(saved["usual"] | changes), pair


@pytest.mark.parametrize("name", [*RUNS, *FINISHED_SEARCHES, SECOND + "search", *COMPARISONS, FOURTH + "reproduction"])
def test_reading_a_folder_changes_nothing_in_it(stored, tmp_path, name):
    before = contents(path := stored(name))
    assert api.report(path, out=tmp_path / "report").exists()
    api.load(path)
    assert contents(path) == before


@pytest.mark.parametrize("name", RUNS)
def test_a_run_has_its_messages_and_resumes_with_its_own_settings(stored, ray_running, name):
    run = RunFolder(stored(name))
    now, then, settings = api.evaluate(run.path), folders.read_json(run.evaluation_file), run.settings()
    assert (now["weights_sha256"], now["lexicon"]) == (then["weights_sha256"], then["lexicon"])
    if "by-path" not in name:  # Its listener has no sub-policy, which no new run may lack.
        assert trained_by(run.settings_file, settings.seed) == completed(settings)
    api.train(run.path, resume=True, episodes=settings.episodes + 64)
    assert run.settings().differences(settings) == ["episodes"]
    assert folders.read_json(run.path / folders.MANIFEST)["format"] == 2
    assert run.agents()[0].weights_sha256() != then["weights_sha256"]


def test_a_trained_run_has_its_success_without_ray(tmp_path):
    run = shutil.copytree(DATA / "run-format-1", tmp_path / "run")
    script = f"""
import json, sys
sys.modules["ray"] = None
from tuning import api
api.report({str(run)!r}), api.play({str(run)!r}, "walk to the red square")
print(json.dumps(api.evaluate({str(run)!r})))
"""
    now, then = json.loads(finished(program=["-c", script])), json.loads((run / "evaluation.json").read_text())
    assert now["train_success"] == pytest.approx(then["train_success"], abs=0.01)


def test_a_stopped_run_goes_on_as_it_would_have(stored, ray_running):
    api.train(run := stored("stopped-run-format-1"), resume=True)
    now = folders.read_lines(run / "metrics.jsonl")
    then = folders.read_lines(DATA / "stopped-run-format-1.unbroken.jsonl")
    assert [line["episodes"] for line in now] == [line["episodes"] for line in then]
    # Loosely, since the arithmetic may differ. Another reward or a fresh discriminator is far outside this.
    for key in ("coverage_reward", "discriminator_loss"):
        assert now[-1][key] == pytest.approx(then[-1][key], abs=0.05)


def test_the_setting_reward_becomes_a_term_with_its_weight(lab):
    settings = RunFolder(DATA / THIRD / "own-reward").settings()
    assert settings.terms("rewards")["plugin"][:3] == ("lab_plugins:one_at_the_end", 0.5, "both")


def test_a_class_that_0_2_0_was_given_by_path_keeps_what_it_had_there():
    then = RunFolder(DATA / SECOND / "by-path").settings()
    assert (then.sub_policies, then.terms("losses"), then.attention) == ((), {}, "dot")


@pytest.mark.parametrize(("old", "new"), migrations.MOVED.items())
def test_whatever_has_moved_is_found_where_it_was(old, new):
    if ":" not in old:
        name = next(name for name, each in vars(import_module(new)).items() if getattr(each, "__module__", "") == new)
        old, new = f"{old}:{name}", f"{new}:{name}"
    assert pickle.loads("c{}\n{}\n.".format(*old.split(":")).encode()) is pkgutil.resolve_name(new)
    saved = json.loads((DATA / THIRD / "general" / folders.MANIFEST).read_text())["settings"]
    assert migrations.settings(saved | {"listener": old})["listener"] == new


def test_a_checksum_is_verified_on_the_settings_as_they_were_stored(stored):
    file = RunFolder(stored(THIRD + "general")).checkpoint_file
    # The migration drops this key, so only a check before it can see the change.
    file.write_bytes(file.read_bytes().replace(rb"reward_weight\": 1.0", rb"reward_weight\": 2.0"))
    with pytest.raises(UsageError, match="checksum"):
        api.evaluate(file.parent)


def test_a_q_learner_resumes_with_its_replay_buffer(stored, ray_running):
    [run] = (stored("comparison-format-1") / "runs").glob("*qmix*")
    before = RunFolder(run).checkpoint()
    api.train(run, resume=True, episodes=128)
    after = RunFolder(run).checkpoint()
    # Its ring holds two batches, and the fourth has taken the place of the second.
    kept = [after[name].equal(before[name]) for name in ("replay.0.listener.actions", "replay.1.listener.actions")]
    assert kept == [True, False]


@pytest.mark.parametrize("name", FINISHED_SEARCHES)
def test_a_finished_search_resumes_without_running_anything_again(stored, made_up, name):
    before = folders.read_json((path := stored(name)) / "outcome.json")
    api.search(path, resume=True)
    after = folders.read_json(path / "outcome.json")
    assert made_up == []
    assert (after["winner"]["point"], after["test"]["value"]) == (before["winner"]["point"], before["test"]["value"])
    assert after.get("notes") == before.get("notes")
    assert trained_by(path / "best.toml", on_test_split(path).seed) == on_test_split(path)


def test_the_effects_that_0_2_0_measured_are_still_reported(stored):
    outcome = json.loads((file := stored(SECOND + "finished-search") / "outcome.json").read_text())
    outcome["effects"]["lambda3"] |= {"value": 0.321, "low": -0.123, "high": 0.765}  # This tiny search's are all 0.
    file.write_text(json.dumps(outcome))
    assert re.search(r"lambda3 = 0\.00117.*\+0\.321.*-0\.123.*\+0\.765", api.report(file.parent).read_text())


@pytest.mark.parametrize("name", FINISHED_SEARCHES)
def test_best_settings_train_what_their_search_tested(tmp_path, name):
    tested, file = on_test_split(DATA / name), DATA / name / "best.toml"
    assert trained_by(file, tested.seed) == tested
    if name != "search-format-1":  # Nothing in that file says that a search wrote it.
        assert trained_by(shutil.copy(file, tmp_path) and tmp_path / file.name, tested.seed) == tested


def test_a_copy_that_either_release_could_have_written_must_say_which(tmp_path):
    text = "# Saved for preset walk and method intrinsic.\n"
    text += 'method = "intrinsic"\nlog_every = 64\nlambda1 = 0.123456789012\n'
    (file := tmp_path / "best.toml").write_text(text)
    with pytest.raises(UsageError, match="Written by"):
        SettingsFile(file)
    for release, scaled in (("0.2.0", False), ("0.3.0", True)):
        file.write_text(f"# Written by {release}\n{text}")
        assert trained_by(file, 0).scale_advantages is scaled


@pytest.mark.slow
def test_a_part_finished_search_goes_on_as_its_release_did(stored, ray_running):
    before = folders.read_lines((path := stored(SECOND + "search")) / "trials.jsonl")
    api.search(path, resume=True, parallel=1)
    *kept, default, proposed = folders.read_lines(path / "trials.jsonl")
    then = folders.read_json(DATA / SECOND / "continued.json")["search"]
    assert (kept, proposed["status"], default["point"]) == (before, "finished", then["point"])
    for key in ("train_success", "topsim", "distinct_messages"):
        assert default[key] == pytest.approx(then[key], abs=0.02)
    assert folders.read_json(path / folders.MANIFEST)["format"] == 2


@pytest.mark.parametrize("name", COMPARISONS)
def test_a_comparison_grows_with_its_own_settings_and_runs_nothing_again(stored, made_up, name):
    before = Study(path := stored(name)).arms
    api.compare(out=path, seeds=2)
    assert made_up == [arm.settings.model_copy(update={"seed": 1}) for arm in before.values()]
    assert [len(Study(path).results(label)) for label in before] == [2] * len(before)


def test_a_stored_qmix_run_keeps_its_own_mixer_and_exploration_and_so_does_its_file(stored):
    [path] = stored("comparison-format-1").glob("runs/*qmix*")
    for settings in (RunFolder(path).agents()[0].settings, trained_by(path / "settings.toml", 0)):
        assert (settings.mixer_hears_message, settings.optimism, settings.listener_temperature) == (True, 0, 0)


@pytest.mark.parametrize("release", [THIRD, FOURTH])
def test_a_tuned_comparison_takes_the_command_that_began_it(stored, made_up, release):
    values = folders.read_manifest(path := stored(release + "tuned"), "comparison")["values"]
    api.compare(["intrinsic", "vdn"], path, seeds=1, tune=2, **values)
    assert made_up == []


def test_a_reproduction_takes_todays_arms_and_keeps_its_own_on_the_page(stored, command):
    before = Study(path := stored(SECOND + "reproduction")).arms
    today = {label: arm for label, arm in arms(PARTS, {}, seeds=1).items() if label in before}
    assert "walk/coverage only" in today
    assert run_study(path, REPRODUCTION, today, {}).arms == before
    assert command("reproduce", "--out", path, "--resume")[0] == 0
    page = (path / "results.md").read_text()
    assert "| coverage only † | 1 |" in page
    assert re.findall(r"^\| (.*?/.*?) \| 1 \|", page, re.M) == [label for label in before if label not in today] != []


def test_a_reproduction_with_checkpoints_writes_its_page_with_attention_on_withheld_concepts(stored, made_up, command):
    path = stored(FOURTH + "reproduction")
    assert command("reproduce", "--out", path, "--resume")[0] == 0
    assert made_up == []
    assert "(figures/figure-7.svg)" in (path / "results.md").read_text()
    targets = [
        view["scene"]["objects"][view["scene"]["target"]] for view in folders.read_lines(path / "attention.jsonl")
    ]
    assert {(each["color"], each["shape"]) for each in targets} == {("red", "square")}


@pytest.mark.parametrize("name", ["release-0.1.0/rllib/own", *CHECKPOINTS])
def test_a_checkpoint_of_rllibs_opens_with_its_own_settings_and_trains_on(stored, ray_running, tmp_path, name):
    from ray.rllib.algorithms.algorithm import Algorithm

    before = contents(path := stored(name))
    then = folders.read_json((DATA / name).with_name("expected.json"))[name.rpartition("/")[2]]
    algorithm = Algorithm.from_checkpoint(str(path))
    try:
        trainer = logbook_of(algorithm).trainer
        messages = trainer.agents.greedy_messages(np.arange(len(then["messages"])), None)
        assert ["".join(map(str, each)) for each in messages.tolist()] == then["messages"]
        assert trainer.agents.weights_sha256() == then["weights_sha256"]
        assert completed(trainer.settings) == migrated(then["settings"])
        algorithm.train()
        assert api.evaluate(save_run(algorithm, tmp_path / "run"))["weights_sha256"] != then["weights_sha256"]
    finally:
        algorithm.stop()
    assert contents(path) == before


def test_a_config_keeps_the_defaults_that_it_was_made_with(monkeypatch):
    from rllib_models import rllib_config
    from rllib_models.rllib.settings import own_settings

    config = rllib_config(preset="visual")
    monkeypatch.setitem(METHODS["intrinsic"], "lambda1", 9.0)
    assert own_settings(type(config).from_state(config.get_state())).lambda1 == 0.65
    assert own_settings(rllib_config(preset="visual")).lambda1 == 9
