import csv
import io
import re

import pandas as pd
import pytest
from helpers import DATA, ROOT

from tuning import api
from tuning.reports.comparison import comparison_tables
from tuning.reports.results_page import headline_table, outdated_settings, results_text, table_1
from tuning.reports.tables import Table
from tuning.studies.experiments import PARTS, arms
from tuning.studies.request import read_design
from tuning.studies.study import Study


@pytest.mark.slow
@pytest.mark.long
def test_a_comparison_grows_without_rerunning_and_counts_its_failures(tmp_path, ray_running, command):
    path = tmp_path / "<b>R&D_$x$"
    flags = ("--episodes", 300, "--frozen-speaker", DATA / "run-format-1", "--hidden-size", 16, "--parallel", 1)
    assert command("compare", "--methods", "Simple", "--seeds", 1, *flags, "--out", path)[0] == 0
    first = (path / "results.jsonl").read_text()
    status, output, _ = command("compare", "--methods", "vdn", "--seeds", 2, "--out", path, "--parallel", 1)
    assert (status, "Head to head" in output) == (0, True)
    lines = (path / "results.jsonl").read_text()
    assert (lines.startswith(first), lines.count("\n")) == (True, 4)
    assert "started with episodes = 300" in command("compare", "--episodes", 400, "--out", path)[2]

    page = (path / "report.html").read_text()
    assert "&lt;b&gt;R&amp;D_$x$" in page
    assert {link.split(":")[0] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data"}
    assert {file.suffix for file in (path / "report").iterdir()} == {".csv", ".tex", ".svg", ".pdf"}

    study = Study(path)
    survivor, casualty = study.arms["vdn"].runs()
    study.ledger.add(casualty, "diverged", error="The loss became nan")
    assert study.values("vdn", "train_success") == [study.ledger.results[survivor]["evaluation"]["train_success"], 0]
    summary, *_, failed = comparison_tables(study, {"vdn": "vdn"})
    assert (summary.rows[0][1], failed.rows) == ("2, 1 failed", [["vdn", 1, "diverged", "The loss became nan"]])
    assert "Failed runs" in api.report(path).read_text()


def test_names_stay_text_in_every_format():
    table = Table("T", ["method", "score"], [["=a_b|<i>&\\", -0.5]])
    assert list(csv.reader(io.StringIO(table.csv())))[1] == ["'=a_b|<i>&\\", "-0.5"]
    assert r"=a\_b\textbar{}\textless{}i\textgreater{}\&\textbackslash{} & -0.500 \\" in table.latex()
    assert r"| =a_b\|\<i>&\\ | -0.500 |" in table.markdown()


def test_small_numbers_keep_their_digits_and_rounding_errors_do_not():
    assert Table("T", [], [[0.0015, 4.4e-16, -4.4e-16]]).text_rows() == [["0.0015", "0.000", "0.000"]]


def test_the_results_page_is_made_from_the_committed_results():
    assert (ROOT / "docs" / "results.md").read_text() == results_text(Study(ROOT / "results"), ROOT / "docs")


def test_the_readme_repeats_the_committed_results():
    study, readme = Study(ROOT / "results"), (ROOT / "README.md").read_text()
    assert table_1(study, ("literal", "intrinsic", "simple")).markdown() in readme
    assert headline_table(study).markdown() in readme


def test_the_committed_results_differ_from_what_reproduce_asks_for_today_only_in_the_defaults_that_changed():
    study, note = Study(ROOT / "results"), (ROOT / "docs" / "upgrading.md").read_text().split("## From 0.1.0")[0]
    assert study.arms.keys() == arms(PARTS, {}).keys()
    assert [name for name in outdated_settings(study) if f"`{name}`" not in note] == []
    assert not study.ledger.missing(run for arm in study.arms.values() for run in arm.runs())


def test_each_baselines_defaults_are_the_best_of_as_many_committed_trials():
    trials = pd.read_csv(ROOT / "results" / "tuning" / "trials.csv")
    planned = read_design(ROOT / "results" / "tuning" / "baselines.toml", [], {}).planned()
    assert trials.arm.value_counts().to_dict() == dict.fromkeys(planned, 16)
    today = arms(PARTS, {})
    for label, arm in planned.items():
        finished = trials.query("arm == @label and status == 'finished'")
        best = finished.loc[finished.score.idxmax(), list(arm.tuning["options"]["ranges"])].to_dict()
        assert today[label + ", tuned" * ("literal" not in label)].settings.saved_values(best) == best
