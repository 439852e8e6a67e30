"""Tables and curves for arms side by side. `names` maps what a row is called to its arm's label."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np

from tuning.reports import plots
from tuning.reports.tables import Table
from tuning.studies import estimates
from tuning.studies.study import Study
from tuning.trials.ledger import Result

Names = Mapping[str, str]

TARGET_SUCCESS = 0.9
MEASURES = {"train_success": "success on training concepts", "topsim": "topsim"}


def seeds_text(study: Study, label: str) -> str:
    """How many of an arm's runs have ended, failed or are still to run."""
    results = study.results(label)
    failed, missing = sum("evaluation" not in result for result in results), study.arms[label].seeds - len(results)
    return f"{len(results)}" + f", {failed} failed" * bool(failed) + f", {missing} to run" * bool(missing)


def started(study: Study, names: Names) -> dict[str, str]:
    """The arms of which any run has ended."""
    return {name: label for name, label in names.items() if study.results(label)}


def summary_table(study: Study, names: Names, title: str = "Success and language") -> Table:
    """Each arm's mean success and language."""
    rows = [
        [
            name,
            seeds_text(study, label),
            *(study.mean(label, key) for key in ("train_success", "zero_shot_success")),
            _plain_mean(study, label, "shuffled_success"),
            study.mean(label, "topsim_hamming"),
            f"{sum(map(_full_protocol, study.results(label)))}/{len(study.results(label))}",
        ]
        for name, label in started(study, names).items()
    ]
    header = ["method", "seeds", "training", "zero-shot", "shuffled", "Hamming topsim", "full protocol"]
    return Table(title, header, rows)


def comparison_tables(study: Study, names: Names) -> list[Table]:
    """The summary, the robust statistics, the head-to-head table and any failed runs."""
    names = started(study, names)
    summary = summary_table(study, names)
    summary.note = (
        "Means over seeds at the final checkpoint, with Student's 95% intervals from 3 seeds up. "
        "A failed run counts as 0 success. "
        "A full protocol has a distinct message for every concept. Topsim leaves out seeds that have only one message."
    )
    failed = [
        [name, result["settings"]["seed"], result["status"], result["error"]]
        for name, label in names.items()
        for result in study.results(label)
        if "evaluation" not in result
    ]
    failures = [Table("Failed runs", ["method", "seed", "status", "error"], failed)] * bool(failed)
    return [summary, robust_table(study, names), _head_to_head(study, names), *failures]


def seed_table(study: Study) -> Table:
    """One row for each run."""
    keys = ("train_success", "zero_shot_success", "shuffled_success", "topsim", "topsim_hamming", "distinct_messages")
    rows = [
        [label, result["settings"]["seed"], result["status"], *map(result.get("evaluation", {}).get, keys)]
        for label in study.arms
        for result in study.results(label)
    ]
    return Table("Every seed", ["method", "seed", "status", *keys], rows)


def learning_curves(study: Study, names: Names, measures: Mapping[str, str] = MEASURES) -> Any:
    """A panel for each measure, with each arm's mean and interval."""
    panels = {
        title: {name: band for name, label in names.items() if (band := band_of(study.results(label), key))}
        for key, title in measures.items()
    }
    floors = [floor for label in names.values() for floor in study.values(label, "scripted_floor")]
    return plots.curves(panels, success_levels(fmean(floors)) if floors else None)


def success_levels(floor: float) -> dict[str, dict[str, float]]:
    """The floor and the ceiling, as lines for the success panel."""
    return {MEASURES["train_success"]: {"floor: a script with no message": floor, "ceiling: the solver": 1.0}}


def band_of(results: list[Result], key: str) -> plots.Band | None:
    """The mean over seeds of one logged metric, wherever every finished seed has it."""
    runs = [result["curves"] for result in results if "curves" in result]
    if not runs or any(key not in run for run in runs):
        return None
    columns = zip(runs[0]["episodes"], zip(*(run[key] for run in runs), strict=True), strict=True)
    points = [(episodes, estimates.mean_interval(values)) for episodes, values in columns if None not in values]
    return tuple(zip(*points, strict=True)) if points else None  # type: ignore[return-value]


def _plain_mean(study: Study, label: str, key: str) -> float | None:
    values = study.values(label, key)
    return fmean(values) if values else None


def _full_protocol(result: Result) -> bool:
    return "evaluation" in result and result["evaluation"]["distinct_messages"] == result["evaluation"]["concepts"]


def robust_table(study: Study, names: Names) -> Table:
    """Each arm's interquartile means, and how soon it reached the target."""
    rows = []
    for name, label in names.items():
        reached = [point for result in study.results(label) if (point := _first_at_target(result))]
        episodes, seconds = np.median(reached, axis=0) if reached else (None, None)
        rows.append(
            [
                name,
                *(
                    estimates.interquartile_mean(study.values(label, key))
                    for key in ("train_success", "zero_shot_success")
                ),
                f"{len(reached)}/{len(study.results(label))}",
                episodes and round(episodes),
                seconds and f"{seconds:.1f}",
            ]
        )
    header = ["method", "training IQM", "zero-shot IQM", f"reached {TARGET_SUCCESS}", "episodes", "seconds"]
    note = (
        f"IQM is the interquartile mean. Episodes and seconds to {TARGET_SUCCESS} training success "
        "are medians over the seeds that got there."
    )
    return Table("Interquartile means and speed", header, rows, note)


def _first_at_target(result: Result) -> tuple[int, float] | None:
    curves = result.get("curves", {})
    points = zip(*(curves.get(key, ()) for key in ("episodes", "seconds", "train_success")), strict=True)
    return next(((episodes, seconds) for episodes, seconds, success in points if success >= TARGET_SUCCESS), None)


def _head_to_head(study: Study, names: Names) -> Table:
    scores = {name: study.values(label, "zero_shot_success") for name, label in names.items()}
    rows = [
        [
            name,
            *(
                None if name == other else estimates.chance_of_beating(scores[name], scores[other]).text(".2f")
                for other in scores
            ),
        ]
        for name in scores
    ]
    note = "The chance that a seed of the row's method has higher zero-shot success than a seed of the column's."
    return Table("Head to head", ["method", *scores], rows, note)
