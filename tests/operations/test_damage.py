"""Damaged and mismatched folders are refused, and a full disk loses nothing."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import DATA, assert_same_state, contents, events_in, trainer_of

from commgscan.config import ENV_VERSION
from commgscan.errors import UsageError
from rllib_models.storage import folders
from rllib_models.storage.events import event_log
from rllib_models.storage.run_folder import RunFolder
from tuning import api

FULL = Path("/dev/full")
needs_full_device = pytest.mark.skipif(not FULL.exists(), reason="no /dev/full")
EVALUATION = json.loads((DATA / "run-format-1" / "evaluation.json").read_text())


def written(path, **values):
    trainer, run = trainer_of(hidden_size=4, **values), RunFolder(path)
    run.write_whole(trainer.settings, trainer.state_dict(), [{"episodes": 0}], EVALUATION)
    return run


def released(name, tmp_path):
    return shutil.copytree(DATA / f"{name}-format-1", tmp_path / name)


def fill_disk(folder, name):
    """The next atomic write of a file finds no space."""
    folder.mkdir(exist_ok=True)
    (folder / f".{name}.part").symlink_to(FULL)


def test_zeroed_tensors_are_found_with_or_without_a_checksum(tmp_path):
    for run, cause in (written(tmp_path / "new"), "checksum"), (RunFolder(released("run", tmp_path)), "scored"):
        run.agents()
        data = run.checkpoint_file.read_bytes()
        header = 8 + int.from_bytes(data[:8], "little")
        run.checkpoint_file.write_bytes(data[:header].ljust(len(data), b"\0"))
        with pytest.raises(UsageError, match=cause):
            run.agents()


def test_a_checkpoint_belongs_to_its_run_however_long_that_trains(tmp_path):
    run, other = written(tmp_path / "run"), written(tmp_path / "other", seed=1)
    run.write_settings(run.settings().model_copy(update={"episodes": 7, "workers": 2}))
    resumed = trainer_of(hidden_size=4, seed=2)
    resumed.load_state_dict(run.checkpoint())
    assert_same_state(resumed, trainer_of(hidden_size=4))
    shutil.copy(other.checkpoint_file, run.checkpoint_file)
    with pytest.raises(UsageError, match="seed = 1, not 0"):
        run.checkpoint()


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("run", {"env_version": ENV_VERSION + 1}, f"version {ENV_VERSION + 1} of the env"),
        ("run", {"env_version": "new"}, "env_version"),
        ("run", {"settings": {}}, "settings.*missing"),
        ("search", {"options": None}, "options"),
        ("comparison", {"arms": {}}, "arms"),
        ("comparison", {"arms": {"simple": []}}, "arms.simple: not a JSON object"),
    ],
)
def test_a_manifest_is_checked(tmp_path, kind, change, cause):
    file = released(kind, tmp_path) / folders.MANIFEST
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(UsageError, match=cause):
        api.report(file.parent)


@pytest.mark.parametrize("line", ['{"loss": 1}', "[1]", "null", "step 3", '{"episodes": "many"}'])
@pytest.mark.parametrize(
    ("kind", "name"), [("run", "metrics.jsonl"), ("search", "trials.jsonl"), ("comparison", "results.jsonl")]
)
def test_a_foreign_line_is_named(tmp_path, kind, name, line):
    file = released(kind, tmp_path) / name
    first, rest = file.read_text().split("\n", 1)
    file.write_text(f"{first}\n\n{line}\n{rest}")
    with pytest.raises(UsageError, match=f"Line 3 of .*{name}"):
        api.report(file.parent)


@pytest.mark.parametrize("change", [{"evaluation": None}, {"curves": {"episodes": [1]}}, {"folder": "../other"}])
def test_a_result_is_checked_within(tmp_path, change):
    file = released("comparison", tmp_path) / "results.jsonl"
    folders.write_lines(file, [result | change for result in folders.read_lines(file)])
    with pytest.raises(UsageError, match=f"Line 1 .*{next(iter(change))}"):
        api.report(file.parent)


@needs_full_device
@pytest.mark.parametrize("name", ["checkpoint.safetensors", "metrics.jsonl", "settings.toml", folders.MANIFEST])
def test_a_run_that_cannot_be_saved_leaves_nothing_in_the_way(tmp_path, name):
    fill_disk(tmp_path, name)
    with folders.claimed(tmp_path, "run", resume=False), pytest.raises(UsageError, match=f"{name}: No space.*Free"):
        written(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} <= {".lock"}


@needs_full_device
def test_a_report_on_a_full_disk_keeps_the_old_files(tmp_path):
    path = released("search", tmp_path)
    api.report(path)
    before = contents(path)
    fill_disk(path / "report", "scores.pdf")
    with pytest.raises(UsageError, match="No space"):
        api.report(path)
    assert contents(path) == before


@needs_full_device
def test_logs_report_a_full_disk(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="No space"):
        folders.append_line(FULL, {})
    monkeypatch.setattr("tensorboardX.record_writer.open_file", lambda path: FULL.open("wb"))
    with pytest.raises(UsageError, match="No space"), event_log(tmp_path, 0):
        pass


def test_events_hold_each_defined_metric(tmp_path):
    with event_log(tmp_path, 10) as log:
        log({"episodes": 20, "topsim": None, "train_success": 0.5})
    events = events_in(tmp_path)
    assert [event.step for event in events if event.HasField("session_log")] == [11]
    scalars = [(event.step, each.tag, each.simple_value) for event in events for each in event.summary.value]
    assert scalars == [(20, "episodes", 20), (20, "train_success", 0.5)]


@needs_full_device
@pytest.mark.slow
@pytest.mark.long
def test_training_and_comparing_go_on_once_there_is_space(tmp_path, ray_running, command):
    train = ("train", "--episodes", 64, "--out", run := tmp_path / "run")
    fill_disk(run, "checkpoint.safetensors")
    assert command(*train)[0] == 2
    fill_disk(run, "evaluation.json")
    status, _, errors = command(*train)
    assert (status, "No space" in errors, "--resume" in errors) == (2, True, True)
    assert command(*train, "--resume")[0] == 0

    study = released("comparison", tmp_path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folders, "append_line", lambda path, entry, append=folders.append_line: append(FULL, entry))
        status, _, errors = command("compare", "--out", study, "--seeds", 2, "--parallel", 1)
    assert (status, "No space" in errors, len(folders.read_lines(study / "results.jsonl"))) == (2, True, 2)


def test_a_file_that_its_reader_would_refuse_fails_as_it_is_written_and_is_kept(tmp_path):
    with pytest.raises(ValueError, match="train_success"):
        folders.append_line(file := tmp_path / "metrics.jsonl", {"episodes": 1, "topsim": None})
    with pytest.raises(ValueError, match="winner"):
        folders.write_json(tmp_path / "outcome.json", {"finalists": [], "test": None})
    assert file.read_text() == '{"episodes":1,"topsim":null}\n'
