"""A user's components in comparisons and searches, run to their ends."""

import csv
import shutil

import pytest
from helpers import ROOT, finished, numbers_in

from commgscan.errors import UsageError
from rllib_models import resolve
from rllib_models.storage import folders
from rllib_models.storage.settings_file import SettingsFile
from tuning import api
from tuning.studies.request import read_design
from tuning.studies.study import Study

EXAMPLES = [ROOT / "examples" / f"own_{part}.py" for part in ("listener", "loss", "metric")]
SWEEP = """
method = "simple"
episodes = 128
listener = "own_listener:FlatListener"
listener_options = { dropout = 0.1 }

[losses.decode]
use = "own_loss:Decode"
width = 8

[metrics.vocabulary]
use = "own_metric:vocabulary"

[sweep]
losses.decode.weight = [0, 1]
"""
NOTEBOOK = """
import sys
from rllib_models import ray_session
from rllib_models.networks.standard import MlpSpeaker
from tuning import api

class Mine(MlpSpeaker):
    pass

def spread(batch, target: float = 0.5):
    return (batch.message_logits.softmax(-1).amax(-1).mean() - target).square()

own = {"speaker": Mine, "losses": {"spread": {"use": spread}}, "metrics": {"rows": lambda batch: len(batch.last)}}
tiny = {"method": "simple", "episodes": 64, "parallel": 1}
options = {"trials": 2, "seeds": 1, "finalists": 1, "finalist_seeds": 1, "test_seeds": 0, "response_seeds": 0}
with ray_session(cpus=2):
    api.compare(out="compared", arms={"mine": own | {"workers": 1}}, seeds=1, **tiny)
    api.search("searched", options=options | {"ranges": {"losses.spread.target": "0.6:0.9"}}, **own, **tiny)
"""


@pytest.fixture
def examples(lab):
    for example in EXAMPLES:
        shutil.copy(example, lab)
    (lab / "sweep.toml").write_text(SWEEP)


def test_each_example_is_short():
    assert [len(example.read_text().splitlines()) < 30 for example in EXAMPLES] == [True] * 3


@pytest.mark.slow
def test_a_sweep_of_a_losss_weight_changes_the_weights_and_reports_the_metric(ray_running, examples, lab, command):
    flags = ("--config", "sweep.toml", "--seeds", 1, "--parallel", 1, "--out", "swept")
    status, output, errors = command("compare", *flags)
    assert (status, "vocabulary" in output, "same weights" in output) == (0, True, False), errors
    study = Study(lab / "swept")
    assert list(study.arms) == [f"simple, losses.decode.weight = {weight}" for weight in (0, 1)]
    assert len({study.values(label, "weights_sha256")[0] for label in study.arms}) == 2
    rows = list(csv.DictReader((lab / "swept" / "report" / "every-seed.csv").open(encoding="utf-8-sig")))
    assert [float(row["vocabulary"]) for row in rows] == [study.values(label, "vocabulary")[0] for label in study.arms]
    assert "vocabulary" in next((lab / "swept" / "report").glob("against-*.svg")).read_text()
    [run] = study.run_folders("simple, losses.decode.weight = 1")
    assert run.records()[-1].keys() >= {"vocabulary", "decode_loss"}
    assert "vocabulary" in api.report(run.path).read_text()
    assert resolve(SettingsFile(run.settings_file).under({})) == run.settings()

    to_train, done, _ = numbers_in(command("compare", *flags)[2].splitlines()[0])
    assert (to_train, done) == (0, 2)
    assert "losses.decode.width = 8, not 9" in command("compare", *flags, "--set", "losses.decode.width=9")[2]
    assert command("train", "--out", run.path, "--resume", "--episodes", 256)[0] == 0


@pytest.mark.slow
@pytest.mark.long
def test_a_notebooks_components_work_in_a_comparison_with_a_worker_and_in_a_search(tmp_path):
    finished(program=["-c", NOTEBOOK], cwd=tmp_path)
    for name in ("compared", "searched"):
        [result] = folders.read_lines(tmp_path / name / "results.jsonl")
        assert (result["status"], result["settings"]["speaker"]) == ("finished", "__main__:Mine")
        assert result["evaluation"]["rows"] >= 2048
    trials = folders.read_lines(tmp_path / "searched" / "trials.jsonl")
    assert [0.6 <= trial["point"]["losses.spread.target"] <= 0.9 for trial in trials] == [True, True]
    assert 0.6 <= folders.read_toml(tmp_path / "searched" / "best.toml")["losses"]["spread"]["target"] <= 0.9
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".pkl", ".pickle", ".pt")]


def test_an_arms_table_adds_to_the_shared_one(examples, lab):
    (lab / "sweep.toml").write_text(SWEEP.replace("[sweep]\n", "[arms.wide]\nlosses.decode.width = 64\n[sweep]\n"))
    first, _ = read_design(lab / "sweep.toml", [], {}).planned().values()
    assert first.settings.losses["decode"] == {"use": "own_loss:Decode", "weight": 0, "width": 64}


@pytest.mark.parametrize("kind", ["search", "comparison"])
def test_a_shared_experiment_cannot_bring_its_own_code(lab, kind):
    path = shutil.copytree(ROOT / "tests" / "data" / f"{kind}-format-1", lab / "shared")
    manifest = folders.read_json(path / folders.MANIFEST)
    manifest["values"]["losses"] = {"a": {"use": "shared.smuggled:loss"}}
    folders.write_json(path / folders.MANIFEST, manifest)
    (path / "smuggled.py").write_text("open('ran', 'w')")
    with pytest.raises(UsageError, match="would run its own"):
        api.search(path, resume=True) if kind == "search" else api.compare(["simple"], path)
    assert not (lab / "ran").exists()
