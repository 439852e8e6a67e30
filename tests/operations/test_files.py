"""A report replaces only its own files, paths get clear errors, and Ray leaves nothing behind."""

import os
import re
import shutil

import pytest
from helpers import DATA, contents, finished

from commgscan.errors import UsageError
from tuning.reports.pages import write_page
from tuning.reports.tables import Table


def written(page, *titles):
    write_page(page, "report", "Title", [Table(title, ["a"], [[1]]) for title in titles])
    return sorted(str(path.relative_to(page.parent)) for path in contents(page.parent) if path.suffix != ".csv")


def test_a_report_leaves_a_users_files_and_replaces_its_own(tmp_path):
    (own := tmp_path / "paper" / "settings.tex").parent.mkdir()
    own.write_text("mine")
    page = tmp_path / "paper.html"
    assert written(page, "Settings", "Old") == [
        "paper-2/old.tex",
        "paper-2/settings.tex",
        "paper.html",
        "paper/settings.tex",
    ]
    assert written(page, "Settings", "New") == [
        "paper-2/new.tex",
        "paper-2/settings.tex",
        "paper.html",
        "paper/settings.tex",
    ]
    (tmp_path / "paper-2" / "new.tex").write_text("edited")
    assert written(page, "Third") == ["paper-2/new.tex", "paper.html", "paper/settings.tex", "paper/third.tex"]
    assert own.read_text() == "mine"


def test_a_report_replaces_one_from_an_earlier_release_but_no_page_of_the_users(tmp_path):
    written(page := tmp_path / "report.html", "R&D", "Old")
    page.write_text(re.sub('<meta name="commgscan-files".*', "", page.read_text()))
    (tmp_path / "report" / "notes.tex").write_text("mine")
    assert written(page, "Old") == ["report.html", "report/notes.tex", "report/old.tex"]
    page.write_text("<p>mine</p>")
    with pytest.raises(UsageError, match="is not a report"):
        written(page, "Old")
    assert page.read_text() == "<p>mine</p>"


@pytest.mark.parametrize(
    ("path", "cause"), [("~runs/first", "not a folder|Cannot read"), ("x" * 300, "too long"), ("a/" * 2500, "too long")]
)
@pytest.mark.parametrize(
    "line",
    [
        "evaluate {}",
        "play {}",
        "report {}",
        "crossplay {} {}",
        "export {} --out new",
        "train --init-from {}",
        "train --config {}",
        "compare --config {}",
        "train --resume --out {}",
    ],
)
def test_a_path_that_cannot_be_used_is_a_mistake(command, tmp_path, monkeypatch, line, path, cause):
    monkeypatch.chdir(tmp_path)
    status, _, errors = command(*line.replace("{}", path).split())
    assert (status, bool(re.search(cause, errors))) == (2, True), errors


@pytest.mark.slow
def test_a_folder_whose_name_is_not_utf_8(ray_running, command, tmp_path, monkeypatch):
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 8)
    run = tmp_path / os.fsdecode(b"caf\xe9")
    other = shutil.copytree(DATA / "run-format-1", tmp_path / "other")
    for line in (
        ("train", "--episodes", 8, "--out", run),
        ("evaluate", run),
        ("report", run, other),
        ("crossplay", run, other),
    ):
        status, _, errors = command(*line)
        assert status == 0, errors
    status, _, errors = command("train", "--init-from", run, "--out", tmp_path / "new")
    assert (status, "not UTF-8" in errors) == (2, True)


@pytest.mark.slow
def test_a_clean_exit_removes_rays_session_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    listed = f"len(glob.glob({str(tmp_path / 'ray-*' / 'ray' / 'session_*')!r}))"
    script = f"import glob, rllib_models\nwith rllib_models.ray_session(cpus=1): print({listed})"
    assert int(finished(program=["-c", script])) >= 2
    assert list(tmp_path.iterdir()) == []
