import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, FIRST_AGENTS, ROOT

from tuning import api
from tuning.paper.claims import TABLE_1, row_scores
from tuning.paper.experiments import PARTS, TUNED, arms
from tuning.paper.results_page import headline_table, outdated_settings, results_text
from tuning.reports.comparison import comparison_tables
from tuning.reports.plots import error_bars
from tuning.reports.tables import Table
from tuning.studies.request import read_design
from tuning.studies.study import Study
from tuning.trials.estimates import difference, mean_interval


@pytest.mark.slow
@pytest.mark.long
def test_a_comparison_grows_without_rerunning_and_counts_its_failures(tmp_path, ray_running, command):
    path = tmp_path / "<b>R&D_$x$"
    flags = ("--episodes", 300, "--frozen-speaker", DATA / "run-format-1", "--hidden-size", 16, "--parallel", 1)
    flags += ("--speaker-reads", FIRST_AGENTS["speaker_reads"])
    assert command("compare", "--methods", "Simple", "--seeds", 1, *flags, "--out", path)[0] == 0
    first = (path / "results.jsonl").read_text()
    status, output, _ = command("compare", "--methods", "vdn", "--seeds", 2, "--out", path, "--parallel", 1)
    assert (status, "Head to head" in output) == (0, True)
    lines = (path / "results.jsonl").read_text()
    assert (lines.startswith(first), lines.count("\n")) == (True, 4)
    status, _, errors = command("compare", "--episodes", 400, "--out", path)
    assert (status, "episodes = 300" in errors) == (2, True)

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
    assert "The loss became nan" in api.report(path).read_text()


def test_names_stay_text_in_every_format():
    table = Table("T", ["method", "score"], [["=a_b|<i>&\\", -0.5]])
    assert list(csv.reader(io.StringIO(table.csv())))[1] == ["'=a_b|<i>&\\", "-0.5"]
    assert r"=a\_b\textbar{}\textless{}i\textgreater{}\&\textbackslash{} & $-$0.500 \\" in table.latex()
    assert r"| =a_b\|\<i>&\\ | -0.500 |" in table.markdown()


def test_small_numbers_keep_their_digits_and_rounding_errors_do_not():
    assert Table("T", [], [[0.0015, 4.4e-16, -4.4e-16]]).text_rows() == [["0.0015", "0.000", "0.000"]]


def test_the_results_page_is_made_from_the_committed_results():
    assert (ROOT / "docs" / "results.md").read_text() == results_text(Study(ROOT / "results"), ROOT / "docs")


def test_the_readme_repeats_the_committed_results_of_ten_seeds():
    study, readme = Study(ROOT / "results"), (ROOT / "README.md").read_text()
    assert headline_table(study).markdown() in readme
    assert {len(study.results(f"strict-visual/{name}")) for name in TUNED if name != "literal"} == {10}
    for method in ("intrinsic", "literal"):
        scores = np.array([row_scores(study, row, method) for row in TABLE_1.values()])
        assert scores.shape == (4, 10)
        assert f"scores {scores.mean(1).min():.2f} to {scores.mean(1).max():.2f}" in readme


def test_the_readmes_other_intervals_are_the_manuals():
    manual = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in ("results", "game-results", "challenge"))
    figures = re.findall(r"\d\.\d{3} \[\d\.\d{3}, \d\.\d{3}\]", (ROOT / "README.md").read_text())
    assert len(figures) > 40 and [each for each in figures if each not in manual] == []


def test_the_committed_results_are_all_that_reproduce_asks_for_with_todays_defaults():
    study = Study(ROOT / "results")
    assert {label: len(study.results(label)) for label in study.arms} == {
        label: arm.seeds for label, arm in arms(PARTS, {}).items()
    }
    assert outdated_settings(study) == []


def test_the_committed_results_support_the_conclusions_about_the_slot_prior():
    study = Study(ROOT / "results")
    ours, without, *others = (study.values(f"strict-visual/{name}", "zero_shot_success") for name in TUNED[:-1])
    assert all(difference(ours, other).low > 0 for other in (without, *others))
    assert difference(without, study.values("strict-visual/simple, tuned", "zero_shot_success")).low < 0
    assert max(others, key=np.mean) == study.values("strict-visual/signalling, tuned", "zero_shot_success")


def test_each_baselines_defaults_are_the_best_of_as_many_committed_trials():
    trials = pd.read_csv(ROOT / "results" / "tuning" / "trials.csv")
    planned = read_design(ROOT / "results" / "tuning" / "baselines.toml", [], {}).planned()
    assert trials.arm.value_counts().to_dict() == dict.fromkeys(planned, 16)
    today = arms(PARTS, {})
    for label, arm in planned.items():
        finished = trials.query("arm == @label and status == 'finished'")
        if arm.settings.method in ("iql", "vdn", "qmix", "maddpg"):  # A near tie goes to the higher training success.
            winner = finished[finished.score >= finished.score.max() - 0.005].train_success.idxmax()
        else:
            winner = finished.score.idxmax()
        assert finished.index[finished.chosen].tolist() == [winner]
        best = finished.loc[winner, list(arm.tuning["options"]["ranges"])].to_dict()
        assert today[label + ", tuned" * ("literal" not in label)].settings.saved_values(best) == best


@pytest.mark.parametrize(("values", "scale"), [(range(1, 13), "linear"), ((1, 4, 16), "symlog")])
def test_an_axis_is_logarithmic_only_for_values_that_grow_by_factors(values, scale):
    line = dict.fromkeys(values, mean_interval([0.5]))
    assert error_bars({"success": {"arm": line}}, "clauses").axes[0].get_xscale() == scale
