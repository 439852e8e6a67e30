"""Every command and example of the manual, as it stands but for its budget."""

import re
import runpy
import shlex
import shutil
import subprocess

import pytest
from helpers import ROOT, finished
from manual import PAGES, blocks_of

from rllib_models import Trainer, resolve, save_run
from tuning import api

# These have tests of their own, in test_manual.py and test_comparisons.py.
TESTED_ELSEWHERE = {"rllib.md": "", "own-loss.md": "", "studies.md": r"\.toml\b"}
FEW = {"episodes": 64, "log_every": 64}
FEW_TRIALS = ["--trials", 4, "--finalists", 1, "--finalist-seeds", 1, "--response-seeds", 0, "--test-seeds", 1]


def to_run(page):
    elsewhere = TESTED_ELSEWHERE.get(page, "(?!)")
    return [each for each in blocks_of(page) if not (each.is_marked or re.search(elsewhere, each.text))]


def commands_in(text):
    return list(filter(None, (shlex.split(line, comments=True) for line in text.splitlines())))


def small_budget(arguments):
    if arguments[0] == "compare":
        trials = ["--tune", 1] if "--tune" in arguments else []
        return ["--seeds", 1, *trials, *(() if "--challenge" in arguments else ("--episodes", 64))]
    return {"train": ["--episodes", 64], "tune": ["--episodes", 64, *FEW_TRIALS]}.get(arguments[0], [])


def test_the_readmes_game_learns_a_language_that_generalises(lab):
    (lab / "lab_quiz.py").write_text(next(each.text for each in blocks_of("README.md") if "class Quiz" in each.text))
    evaluation = api.evaluate(Trainer.build(resolve({"game": "lab_quiz:Quiz"})).train())
    assert evaluation["zero_shot_success"] > 0.9 > 0.4 > evaluation["shuffled_success"]


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("page", [page for page in PAGES if to_run(page)])
def test_a_pages_examples_run_in_turn(page, ray_running, lab, command, monkeypatch):
    monkeypatch.setattr("tuning.paper.challenge.BUDGET", FEW)
    monkeypatch.setattr("tuning.commands.reproduce._QUICK", FEW | {"curriculum_warmup": 0})
    monkeypatch.setattr("rllib_models.analysis.evaluation.EPISODES", 64)
    shutil.copytree(ROOT / "results", lab / "results")
    shutil.copytree(ROOT / "examples", lab / "examples")
    shutil.copytree(ROOT / "examples", lab, dirs_exist_ok=True)
    if page == "extending.md":  # It borrows the run of an earlier page.
        save_run(Trainer.build(resolve(FEW)).train(), "runs/first")

    def run_line(program, *arguments):
        if program == "make":
            recipe = subprocess.check_output(["make", "--dry-run", "--silent", *arguments], cwd=ROOT, text=True)
            program, *arguments = shlex.split(recipe.splitlines()[-1].removeprefix(".venv/bin/"))
        if program == "commgscan":
            status, _, errors = command(*arguments, *small_budget(arguments))
            assert status == 0, errors
        elif program == "python":
            script, *flags = arguments
            finished(*flags, *(small_budget(["tune"]) if "tune" in script else []), program=[ROOT / script])
        else:
            assert program == "source"

    for block in to_run(page):
        _, language, text = block
        if block.file_name:
            (lab / block.file_name).write_text(text)
        elif language == "toml":
            (lab / "example.toml").write_text(text)
            run_line("commgscan", "tune" if "[search]" in text else "train", "--config", "example.toml")
        elif language == "python":
            (lab / "example.py").write_text(re.sub(r'(episodes"?[=:] ?)[\d_]+', r"\g<1>64", text))
            runpy.run_path("example.py", run_name="__main__")
        else:
            for line in commands_in(text):
                run_line(*line)
