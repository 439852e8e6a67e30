"""Comparisons from a file: the manual's own at a tiny budget, and files that must be refused."""

import csv
import html
import re
import shlex
import shutil

import pytest
from helpers import DATA, FIRST_AGENTS, contents, numbers_in
from manual import blocks_of, code_of

from commgscan.errors import UsageError
from rllib_models.storage import folders
from tuning import api
from tuning.reports.outcomes import comparison_outcome
from tuning.studies.gathering import Gathering
from tuning.studies.request import read_design
from tuning.studies.study import Study

FILES = {block.file_name: block.text for block in blocks_of("studies.md") if block.file_name}
COMMANDS = [line.removeprefix("commgscan ") for line in code_of("studies.md", "sh") if "--config" in line]
TINY = {"episodes": 64, "hidden_size": 16, "curriculum_warmup": 0}
ODD_NAME = "../λ₃ = 0 <b>&_%/x"


def arms_of(text, folder, **given):
    (file := folder / "study.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_design(file, [], given).planned()


@pytest.mark.slow
@pytest.mark.long
def test_the_manuals_studies_each_take_one_file_and_one_command(ray_running, lab, command):
    [speaker] = (code for code in code_of("extending.md", "python") if "class Speaker" in code)
    (lab / "my_lab.py").write_text(speaker)
    shutil.copytree(DATA / "run-format-1", lab / "runs" / "first")
    # The runs of each, and what its outcome names: a leader, the ends of a sweep, one score, or a threshold.
    expected = {
        "ablation": (2, "highest"),
        "noise": (6, r"channel_noise \D*0 \D*0\.2\b"),
        "plug-in": (2, "highest"),
        "seeds": (2, "zero-shot"),
        "teaching": (1, r"0\.95 training"),
    }
    own_flags = {"seeds": ["--seeds", 2], "teaching": ["--speaker-reads", FIRST_AGENTS["speaker_reads"]]}
    flags = [word for name, value in TINY.items() for word in (f"--{name.replace('_', '-')}", value)]
    for line, (name, (runs, named)) in zip(COMMANDS, expected.items(), strict=True):
        (lab / f"{name}.toml").write_text(FILES[f"{name}.toml"])
        status, _, errors = command(*shlex.split(line), *flags, "--seeds", 1, "--parallel", 1, *own_flags.get(name, []))
        assert (status, f"\n{runs} run" in f"\n{errors}") == (0, True), errors
        study = Study(lab / "runs" / name)
        assert {result["status"] for result in study.ledger.results.values()} == {"finished"}
        outcome = comparison_outcome(study)
        assert re.search(named, outcome)
        assert outcome in html.unescape((study.path / "report.html").read_text())
    assert list((lab / "runs" / "seeds" / "report").glob("cross-play*.csv"))
    assert Study(lab / "runs" / "ablation").arms["no influence"].settings.lambda3 == 0
    assert list((lab / "runs" / "noise" / "report").glob("against-channel*noise.svg"))

    page = api.report("runs/ablation", "runs/first", out="together.html").read_text()
    outcome = comparison_outcome(Gathering([lab / "runs" / "ablation", lab / "runs" / "first"]))
    assert re.search("world.*tasks.*budget", outcome)
    assert outcome in html.unescape(page)


@pytest.mark.slow
@pytest.mark.long
def test_a_comparison_trains_only_what_is_missing_and_keeps_names_as_text(ray_running, tmp_path, capfd):
    path, arms = tmp_path / "study", {ODD_NAME: {"lambda3": 0}}

    def compare(arms, noise, seeds=1):
        api.compare(out=path, arms=arms, sweep={"channel_noise": noise}, seeds=seeds, parallel=1, **TINY)
        to_train, done, total = numbers_in(capfd.readouterr().err.splitlines()[0])
        return (to_train, done, total), (path / "results.jsonl").read_text()

    said, first = compare(arms, [0])
    assert said == (1, 0, 1)
    said, lines = compare(arms | {"simple": {"method": "simple"}}, [0, 0.1])
    assert (said, lines.startswith(first), lines.count("\n")) == ((3, 1, 4), True, 4)

    # As a kill leaves it: one run has yet to be recorded, and its line is cut off.
    (path / "results.jsonl").write_text(lines[:-50])
    said, again = compare(arms | {"simple": {"method": "simple"}}, [0.1, 0.0])
    assert (said, again.splitlines()[:3]) == ((1, 3, 4), lines.splitlines()[:3])

    before = contents(path)
    with pytest.raises(UsageError, match=re.escape(repr(ODD_NAME)) + r".*lambda3 = 0\.0.* 0\.5"):
        compare({ODD_NAME: {"lambda3": 0.5}}, [0.2])
    assert contents(path) == before

    assert list(tmp_path.iterdir()) == [path]
    page = (path / "report.html").read_text()
    assert (html.escape(ODD_NAME) in page, "<b>&" in page) == (True, False)
    rows = csv.DictReader((path / "report" / "every-seed.csv").open(encoding="utf-8-sig"))
    assert next(rows)["method"] == f"{ODD_NAME}, channel_noise = 0"
    assert r"\textless{}b\textgreater{}\&\_\%/x" in (path / "report" / "every-seed.tex").read_text()


def test_a_file_as_people_save_it_gives_the_same_study(tmp_path):
    clean = FILES["noise.toml"]
    saved = (
        b"\xef\xbb\xbf" + clean.replace("\n", " \r\n").replace('"simple"', "'Simple'").replace("0,", "0.0,").encode()
    )
    assert arms_of(saved, tmp_path) == arms_of(clean, tmp_path)
    assert list(arms_of(clean, tmp_path))[:2] == ["intrinsic, channel_noise = 0", "intrinsic, channel_noise = 0.1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[arms.a]\nlamda3 = 0", "In arm 'a'.*lambda3"),
        ("[arm.a]\nlambda3 = 0", r"only \[arms.NAME\]"),
        ("[arms.noise 0.1]", "line 1"),
        ("[arms.simple]", "would train intrinsic"),
        ("[arms.a]\nlambda3 = 0\n[sweep]\nlambda3 = [1]", "so does the sweep"),
        ("[arms.a]\n[sweep]\nlambda3 = 1", "a list of values"),
        ("[arms.a]\n[sweep]\nseed = [1, 2]", "seeds are not swept"),
        ("seeds = true\n[arms.a]", "give a number"),
        (f"[sweep]\nlambda1 = {list(range(99))}\nlambda3 = {list(range(99))}", "49,005 runs.* 1,000"),
    ],
)
def test_a_mistake_in_the_file_is_refused_before_anything_starts(tmp_path, text, cause):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(UsageError, match=f"(?s){cause}"):
        api.compare(config=tmp_path / "study.toml", out=tmp_path / "out")
    assert not (tmp_path / "out" / folders.MANIFEST).exists()
