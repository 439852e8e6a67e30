"""What a comparison gives a paper: its curves, its main figure, and files that paste in."""

import csv
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

from commgscan.errors import UsageError
from commgscan.scripted import floor
from rllib_models import resolve
from rllib_models.config.defaults import PRESETS
from tuning import api
from tuning.reports.main_result import main_result
from tuning.reports.tables import Table
from tuning.search.scoring import area
from tuning.studies.study import Study

AWKWARD = ["_mine_2", "50% & more", "=1+1"]
DOCUMENT = r"""\documentclass[twocolumn]{article}
\usepackage[margin=0.9in]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}
Text.
%s
\end{document}
"""


@pytest.fixture(scope="module")
def study(ray_running, tmp_path_factory):
    arms = {name: {"lambda1": weight} for name, weight in zip(AWKWARD, (0.65, 0, 2), strict=True)}
    arms["=1+1"] |= {"seed": 7}
    small = {"episodes": 1280, "batch_episodes": 64, "reference": "50% & more"}
    return api.compare(out=tmp_path_factory.mktemp("paper") / "study", arms=arms, seeds=3, **small)


def rows_of(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def overfull_boxes(folder, files):
    (folder / "paper.tex").write_text(DOCUMENT % "\n".join(rf"\input{{{file.name}}}\clearpage" for file in files))
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=folder, capture_output=True, input=b"")
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log
    return re.findall(r"Overfull.*|Float too large.*|multiply defined", log)


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - {"custom"}))
def test_every_presets_log_has_twenty_lines_whatever_the_budget(preset):
    for budget in ({}, {"episodes": 1000}, {"episodes": 10**7}):
        settings = resolve({"preset": preset} | budget)
        assert settings.episodes // settings.log_every >= 20


def test_a_long_note_leaves_the_seeds_and_the_budget_in_the_caption():
    caption = Table("Title", ["a"], [[1]], note="word " * 1000, basis="It has 5 seeds.").latex()
    assert "... It has 5 seeds.}" in caption and caption.count("word") < 200


def test_a_curve_begins_after_the_first_update(study):
    episodes = [row["episodes"] for row in rows_of(study / "report" / "learning-curves-on-walk.csv")]
    assert list(dict.fromkeys(filter(None, episodes))) == [str(64 * update) for update in range(1, 21)]


def test_that_first_line_is_no_part_of_the_area():
    curves = {"episodes": [256, 1024, 2048], "success": [0.0, 0.5, 1.0]}
    assert [area(curves, "success", every) for every in (1024, 256)] == [0.75, 0.5]


def test_the_main_figure_has_every_seed_and_each_difference_from_the_reference(study):
    scores = {name: Study(study).values(name, "zero_shot_success") for name in AWKWARD}
    rows = rows_of(study / "report" / "zero-shot-success-on-walk.csv")
    assert [float(row["value"]) for row in rows if row["kind"] == "seed"] == [*np.concatenate([*scores.values()])]
    gaps = {row["arm"]: (float(row["low"]), float(row["high"])) for row in rows if row["kind"] == "difference"}
    paired = stats.ttest_rel(scores["_mine_2"], scores["50% & more"]).confidence_interval()
    unpaired = stats.ttest_ind(scores["=1+1"], scores["50% & more"], equal_var=False).confidence_interval()
    assert gaps == {"_mine_2": pytest.approx(np.clip(paired, -1, 1)), "'=1+1": pytest.approx(np.clip(unpaired, -1, 1))}
    assert [row["paired"] for row in rows_of(study / "report" / "differences-on-walk.csv")] == ["True", "False"]
    levels = {row["arm"].partition(":")[0]: float(row["value"]) for row in rows if row["kind"] == "level"}
    assert levels == {"no-message script": floor(resolve({}).world, 2048, 0, "test"), "perfect speaker and solver": 1}


@pytest.mark.parametrize(
    ("arms", "levels"),
    [
        ({"a": {}, "perfect": {"method": "perfect"}}, ["no-message script", "perfect speaker"]),
        ({"a": {}, "b": {"channel_noise": 0.1}}, ["no-message script"]),
        ({"a": {}, "b": {"grid_size": 5}}, []),
    ],
)
def test_a_floor_or_a_ceiling_is_drawn_only_where_it_holds_for_every_arm(made_up, tmp_path, arms, levels):
    path = api.compare(out=tmp_path / "out", arms=arms, seeds=1)
    plot, _ = main_result(Study(path), {name: name for name in arms})
    assert [row[0].partition(":")[0] for row in plot.figure.data.rows if row[1] == "level"] == levels


def test_a_report_takes_another_reference_and_refuses_one_that_is_no_arm(study, tmp_path, command):
    assert command("report", study, "--out", tmp_path, "--reference", "=1+1")[0] == 0
    assert [row["method"] for row in rows_of(tmp_path / "report" / "differences-on-walk.csv")] == AWKWARD[:2]
    with pytest.raises(UsageError, match="'mine' is no arm"):
        api.compare(["simple"], tmp_path / "new", reference="mine")


def test_each_figure_comes_with_its_data_and_each_caption_with_seeds_budget_and_interval(study):
    for pdf in (figures := list((study / "report").glob("*.pdf"))):
        assert all(pdf.with_suffix(suffix).stat().st_size for suffix in (".svg", ".csv", ".tex"))
    assert len(figures) >= 5
    for name in ("zero-shot-success", "differences", "learning-curves", "success-and-language", "head-to-head"):
        text = (study / "report" / f"{name}-on-walk.tex").read_text()
        assert "3 seeds of 1,280 episodes" in text and re.search(r"(Student|Newcombe)'s 95\\% interval", text)


def test_every_topsim_is_named_by_its_distance(study):
    for file in (*(study / "report").glob("*.svg"), *(study / "report").glob("*.csv")):
        text = file.read_text()
        assert len(re.findall("topsim", text)) == len(re.findall("(Hamming|edit) topsim", text)), file.name
    curves = rows_of(study / "report" / "learning-curves-on-walk.csv")
    *_, last = (row["value"] for row in curves if (row["measure"], row["series"]) == ("Hamming topsim", "_mine_2"))
    summary = rows_of(study / "report" / "success-and-language-on-walk.csv")[0]
    assert float(last) == pytest.approx(float(summary["Hamming topsim mean"]))


def test_awkward_names_stay_text(study):
    report = study / "report"
    assert all(text in (report / "differences-on-walk.tex").read_text() for text in (r"\_mine\_2", r"50\% \& more"))
    for figure in ("zero-shot-success", "learning-curves"):
        svg = (report / f"{figure}-on-walk.svg").read_text()
        assert all(f">{name.replace('&', '&amp;')}<" in svg for name in AWKWARD)
    cells = [cell for file in report.glob("*.csv") for row in csv.reader(file.open()) for cell in row]
    assert "'=1+1" in cells and not any(cell.startswith("=") for cell in cells)


def test_a_table_that_no_page_could_hold_goes_on_in_further_floats_and_loses_no_cell():
    rows = [[f"row{row}", *(f"cell{row}x{column}x" for column in range(30))] for row in range(100)]
    text = Table("Big", ["name", *(f"column {column}" for column in range(30))], rows).latex()
    assert sorted(re.findall(r"cell\w+", text)) == sorted(cell for row in rows for cell in row[1:])
    assert text.count(r"\toprule") == text.count(r"\caption") > 6 and text.count(r"\label") == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_all_of_it_compiles_in_two_columns_with_no_overfull_box(study, tmp_path):
    folder = shutil.copytree(study / "report", tmp_path / "report")
    (folder / "long.tex").write_text(Table("x" * 100, ["y" * 100] * 4, [["W" * 100] * 4] * 60).latex())
    assert overfull_boxes(folder, sorted(folder.glob("*.tex"))) == []
