"""Runs as TensorBoard, MLflow and W&B read them back. Both trackers write to a folder, and to nothing else."""

import json
import sys

import pytest
from helpers import events_in

from commgscan.errors import UsageError, UsageWarning
from tuning import api
from tuning.studies.study import Study
from tuning.trials import trackers

ARM = "=a_b & 5%"
SMALL = {"episodes": 256, "batch_episodes": 64}


@pytest.fixture(autouse=True)
def local_stores(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)


def curve_of(result):
    return dict(zip(result["curves"]["episodes"], result["curves"]["train_success"], strict=True))


def mlflow_runs(experiment):
    from mlflow import MlflowClient

    client = MlflowClient()
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    history = lambda run: client.get_metric_history(run.info.run_id, "train_success")  # noqa: E731
    return [(run, {each.step: each.value for each in history(run)}) for run in runs]


def test_a_comparison_writes_each_run_for_tensorboard_and_sends_it_once_when_asked(ray_running, tmp_path):
    path = api.compare(out=tmp_path / "study", arms={ARM: {}}, seeds=2, **SMALL)
    results = Study(path).results(ARM)
    for result, folder in zip(results, sorted(path.glob("tensorboard/*/*")), strict=True):
        values = ((event.step, each) for event in events_in(folder) for each in event.summary.value)
        curve = {step: each.simple_value for step, each in values if each.tag == "train_success"}
        assert curve == pytest.approx(curve_of(result), abs=1e-5)
    assert not (tmp_path / "mlflow.db").exists() and not (tmp_path / "wandb").exists()

    for _ in range(2):
        api.compare(out=path, seeds=3, tracker="mlflow")
    sent = sorted(mlflow_runs("study"), key=lambda each: each[0].data.params["seed"])
    for result, (run, curve) in zip(Study(path).results(ARM), sent, strict=True):
        assert (run.info.run_name, run.info.status) == (f"{ARM}, seed {result['settings']['seed']}", "FINISHED")
        assert curve == pytest.approx(curve_of(result), abs=1e-5)
        final = run.data.metrics["final/zero_shot_success"]
        assert final == pytest.approx(result["evaluation"]["zero_shot_success"], abs=1e-5)


def test_a_search_shows_its_trials_and_its_later_runs(made_up, tmp_path):
    path = api.search(
        tmp_path / "search", options={"trials": 4, "response_seeds": 0, "test_seeds": 1}, tracker="mlflow"
    )
    shown = list(path.glob("tensorboard/*/*"))
    assert len(shown) == len(made_up) == len(mlflow_runs("search"))
    assert {each.parent.name for each in shown} >= {"trial-0", "trial-3", "finalists", "test"}


def test_train_sends_its_curves_to_wandb(ray_running, tmp_path, command):
    import wandb
    from wandb.proto.wandb_internal_pb2 import Record

    flags = "--episodes", 256, "--batch-episodes", 64, "--tracker", "wandb"
    path = tmp_path / "run"
    assert command("train", "--out", path, *flags)[0] == 0
    wandb.teardown()
    [file] = tmp_path.glob("wandb/offline-run-*/*.wandb")
    records = [Record.FromString(each) for each in leveldb_records(file.read_bytes())]
    rows = [
        {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in record.history.item}
        for record in records
        if record.HasField("history")
    ]
    lines = api.load(path, curves=True)
    assert [(row["_step"], row["train_success"]) for row in rows] == list(
        zip(lines.episodes, lines.train_success, strict=True)
    )
    assert rows[-1]["final/zero_shot_success"] == api.load(path).zero_shot_success[0]
    assert next(record.run.display_name for record in records if record.HasField("run")) == "intrinsic, seed 0"


def leveldb_records(contents, block=32768, header=7):
    """W&B's file is a LevelDB log, after a header of its own."""
    at, record = header, b""
    while at < len(contents):
        if (left := block - at % block) < header:
            at += left
        length, kind = int.from_bytes(contents[at + 4 : at + 6], "little"), contents[at + 6]
        record, at = record + contents[at + header : at + header + length], at + header + length
        if kind in (1, 4):  # A whole record, or its last part.
            yield record
            record = b""


def test_a_tracker_that_fails_loses_no_run_and_gets_them_next_time(made_up, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(UsageWarning, match="Nothing more is sent"):
        patch.setattr("mlflow.MlflowClient.create_run", lambda *_, **__: 1 / 0)
        path = api.compare(["simple"], tmp_path / "study", seeds=2, tracker="mlflow")
    assert (len(Study(path).results("simple")), mlflow_runs("study")) == (2, [])
    api.compare(out=path, tracker="mlflow")
    assert len(mlflow_runs("study")) == 2


def test_a_tracker_that_cannot_be_used_is_refused_before_any_training(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="Unknown tracker 'mlflo'"):
        api.train(tmp_path / "run", tracker="mlflo")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nothing://here")
    with pytest.raises(UsageError, match="Cannot reach mlflow"):
        api.train(tmp_path / "run", tracker="mlflow")
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(UsageError, match=r"commgscan\[wandb\]"):
        trackers.tracker_of("wandb", tmp_path)
    assert not (tmp_path / "run").exists()
