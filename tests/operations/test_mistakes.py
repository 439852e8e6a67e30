"""A user's mistake exits with status 2, names its cause, and destroys nothing."""

import json
import shutil
import socket

import pytest
from helpers import DATA, contents, numbers_in

from rllib_models import resolve
from rllib_models.storage.folders import read_toml


@pytest.fixture
def refused(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def check(cause, *arguments):
        before = contents(tmp_path)
        status, output, errors = command(*arguments)
        assert (status, output) == (2, "")
        assert cause in errors
        assert "Traceback" not in errors
        assert {path: data for path, data in contents(tmp_path).items() if path.name != "ray.log"} == before

    return check


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(DATA / "run-format-1", tmp_path / "run")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train --lambda1 -1", "lambda1"),
        ("train --lambda3 nan", "finite"),
        ("train --method best", "Choose from: intrinsic"),
        ("train --speaker rnn", "lstm, modular"),
        ("train --config missing.toml", "missing.toml"),
        ("train --grid-size 2 --distractors 3", "no room"),
        ("train --preset strict-visual --max-steps 3", "Raise max_steps"),
        ("train --grid-size 100000", "32"),
        ("train --slot-size 100000", "1024"),
        ("train --slots 100000", "16"),
        ("train --batch-episodes 100000000", "16384"),
        ("train --batch-episodes 16000 --max-steps 200", "the limit is"),
        ("train --observation pixels --grid-size 32", "the limit is"),
        ("train --method qmix --lambda1 1", "must be 0"),
        ("train --method perfect --channel binary", "onehot"),
        ("train --resume", "--out"),
        ("train --address nonsense", "HOST:PORT"),
        ("train --workers 200", "Lower --workers"),
        ("train --speaker no_such_module:Speaker", "no_such_module"),
        ("train --speaker os:system", "subclass of torch.nn.Module"),
        ("train --frozen-speaker nowhere", "nowhere"),
        ("tune --trials 2", "controls"),
        ("tune --method simple", "Nothing to search"),
        ("tune --range lambda1=3:1", "must rise"),
        ("tune --range lambda1=-1:1", "lambda1"),
        ("tune --range lamda1=1:2", "Did you mean 'lambda1'"),
        ("tune --range reward_s.x.weight=1:2", "reward_s"),
        ("tune --range seed=1,2", "cannot join"),
        ("tune --range listener=lab:A,tall", "listener = 'tall'"),
        ("compare", "--methods"),
        ("compare --methods simple best", "Unknown method 'best'"),
        ("evaluate nowhere", "not a folder"),
        ("report .", "no commgscan.json"),
    ],
)
def test_bad_commands(refused, line, cause):
    refused(cause, *line.split())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"lamda1 = 1", "Did you mean 'lambda1'"),
        (b"lambda1 = true", "true or false"),
        (b"preset = walk", "not valid TOML"),
        (b'out = "here"', "as a flag"),
        ("seed = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_settings_files(refused, tmp_path, text, cause):
    (tmp_path / "settings.toml").write_bytes(text)
    refused(cause, "train", "--config", "settings.toml")


def test_a_saved_run_cannot_be_relabelled(refused, run, tmp_path):
    saved = ("--config", run / "settings.toml")
    refused("would override method 'aligned'", "train", *saved, "--method", "aligned")
    refused("would override preset 'strict-visual'", "tune", *saved, "--preset", "strict-visual")
    refused("every method", "compare", *saved, "--methods", "simple")
    refused("lambda1 = 0.0", "compare", "--config", DATA / "search-format-1" / "best.toml", "--methods", "aligned")
    (tmp_path / "search.toml").write_text("[search]\ntrials = 4")
    refused("for commgscan tune", "compare", "--config", "search.toml", "--methods", "simple")


def test_settings_as_people_save_them(tmp_path):
    text = (
        'preset = "Strict-Visual "\r\nmethod = "ALIGNED"\r\nlambda1 = 2\r\nepisodes = 1e3\r\nwithheld = "Blue  Circle"'
    )
    (tmp_path / "settings.toml").write_bytes(text.encode("utf-8-sig"))
    clean = {"preset": "strict-visual", "method": "aligned", "lambda1": 2.0, "episodes": 1000}
    assert resolve(read_toml(tmp_path / "settings.toml")) == resolve(clean | {"withheld": ["blue circle"]})


def test_a_narrow_channel_gets_a_warning():
    messages, concepts = numbers_in(resolve({"slot_size": 3}).channel_warning())
    assert (messages, concepts) == (3**2, 16)
    assert resolve({}).channel_warning() is None


def test_an_address_where_nothing_listens(refused):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        refused("No Ray cluster", "train", "--address", f"127.0.0.1:{reserved.getsockname()[1]}")


def test_folders_that_cannot_be_used(refused, run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    refused("Cannot write to", "train", "--out", "notes.txt/run")
    refused("not empty", "train", "--out", ".")
    refused("--resume", "train", "--out", run)
    refused("not a search", "tune", "--out", run, "--resume")
    refused("seed", "train", "--out", run, "--resume", "--seed", 5)
    refused("cannot be fewer", "train", "--out", run, "--resume", "--episodes", 5)
    refused("preset = 'walk'", "train", "--preset", "visual", "--frozen-speaker", run)


def test_a_cut_off_checkpoint(refused, run):
    checkpoint = run / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    refused("cut off", "evaluate", run)
    refused("cut off", "train", "--out", run, "--resume")


def test_a_folder_from_a_later_version(refused, run):
    (run / "commgscan.json").write_text(json.dumps({"kind": "run", "format": 99}))
    refused("Upgrade", "evaluate", run)


def test_a_shared_folder_cannot_bring_its_own_code(refused, run):
    manifest = json.loads((run / "commgscan.json").read_text())
    manifest["settings"]["speaker"] = "run.smuggled:Speaker"
    (run / "commgscan.json").write_text(json.dumps(manifest))
    (run / "smuggled.py").write_text("open('ran', 'w')")
    refused("would run its own", "evaluate", run)
