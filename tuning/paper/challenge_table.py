"""The challenge's table: a comparison's entries beside the committed ones."""

import csv
from importlib.resources import files
from statistics import fmean
from typing import NamedTuple

from tuning.paper.challenge import TASKS
from tuning.reports.run_tables import scored_count
from tuning.reports.tables import Table
from tuning.search.scoring import area
from tuning.studies.design import Arm
from tuning.studies.study import Scores
from tuning.trials.estimates import RATE, SCENES, Sample, mean_interval
from tuning.trials.ledger import Result

_SEPARATOR = "; "


class Row(NamedTuple):
    """One run, as a line of challenge.csv."""

    entry: str
    task: str
    seed: int
    zero_shot: float
    area: float
    distinct_share: float
    hints: str
    priors: str


def committed_rows() -> list[Row]:
    """The runs of the entries that come with the project."""
    _, *lines = csv.reader(files(__package__).joinpath("challenge.csv").read_text("utf-8").splitlines())
    return [
        Row(entry, task, int(seed), float(zero_shot), float(area), float(share), hints, priors)
        for entry, task, seed, zero_shot, area, share, hints, priors in lines
    ]


def challenge_tables(study: Scores) -> list[Table]:
    """The table, and the study's own runs in the form of challenge.csv. A study with no entry has neither."""
    own = [_row(arm, result) for label, arm in study.arms.items() if arm.challenge for result in study.results(label)]
    if not own:
        return []
    committed = [row._replace(entry=f"{row.entry} (committed)") for row in committed_rows()]
    runs = Table("Challenge runs", list(Row._fields), [list(row) for row in own])
    return [challenge_table(own + committed), runs]


def challenge_table(runs: list[Row]) -> Table:
    """A row for each entry on each task."""
    rows = []
    for task in TASKS:
        for entry in dict.fromkeys(run.entry for run in runs if run.task == task):
            seeds = [run for run in runs if (run.entry, run.task) == (entry, task)]
            # A row does not say whether its scenes were its own, so the interval allows for shared ones.
            scores, areas = Sample((run.zero_shot for run in seeds), SCENES), [run.area for run in seeds]
            figures = [mean_interval(scores, RATE), min(scores), mean_interval(areas, RATE)]
            distinct, given = fmean(run.distinct_share for run in seeds), (seeds[0].hints, seeds[0].priors)
            rows.append([task, entry, len(seeds), *figures, distinct, *(each or "none" for each in given)])
    header = ["task", "entry", "seeds", "zero-shot", "worst seed", "area", "distinct messages", "hints", "priors"]
    note = (
        "Area is the mean training success over the run. Distinct messages is their number as a share of the concepts. "
        "Means over seeds, with Student's 95% intervals. A failed run counts as 0."
    )
    return Table("The challenge", header, rows, note)


def _row(arm: Arm, result: Result) -> Row:
    given, figures = arm.challenge or {}, (0.0, 0.0, 0.0)
    if evaluation := result.get("evaluation"):
        distinct = evaluation.get("distinct_share") or evaluation["distinct_messages"] / scored_count(evaluation)
        figures = (
            evaluation["zero_shot_success"],
            area(result["curves"], "train_success", arm.settings.log_every) or 0.0,
            distinct,
        )
    entry = f"{given['entry']} (validation split)" if arm.settings.validation else given["entry"]
    hints, priors = (_SEPARATOR.join(given[key]) for key in ("hints", "priors"))
    zero_shot, mean, share = (round(each, 5) for each in figures)
    return Row(entry, arm.settings.preset, result["settings"]["seed"], zero_shot, mean, share, hints, priors)
