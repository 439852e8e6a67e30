"""Plots of arms side by side: against episodes of training, and against the number of clauses."""

from collections.abc import Collection, Mapping
from statistics import fmean
from typing import Any

from commgscan.config import ChannelConfig
from tuning.reports import plots
from tuning.reports.comparison import Names
from tuning.studies.study import Scores
from tuning.trials import estimates
from tuning.trials.ledger import Result
from tuning.trials.measures import Measures

SUCCESS = "success on training concepts"

UNSEEN_BY_SCRIPTS = {"observation", "lights_out", "reveal_target", *ChannelConfig.model_fields}
_SCRIPT_IGNORES = UNSEEN_BY_SCRIPTS | {"withheld", "withheld_share", "withheld_seed", "validation"}


def curve_titles(measures: Measures) -> dict[str, str]:
    """The logged figures that a run's plot shows, each with its panel's title."""
    main = SUCCESS if measures.is_success else "return in training episodes"
    return {measures.train: main, "topsim_hamming": measures.topsims["topsim_hamming"]}


def learning_curves(study: Scores, names: Names, measures: Mapping[str, str] | None = None) -> Any:
    """A panel for each measure, with each arm's mean and interval."""
    measures = measures or curve_titles(study.measures(names.values()))
    panels = {
        title: {name: band for name, label in names.items() if (band := _band(study.results(label), key))}
        for key, title in {**measures, **{name: name for name in study.own_metrics}}.items()
    }
    floors = [floor for label in names.values() for floor in study.values(label, "scripted_floor")]
    has_levels = floors and share_a_world(study, names, _SCRIPT_IGNORES)
    return plots.curves(panels, success_levels(fmean(floors)) if has_levels else None)


def share_a_world(study: Scores, names: Names, ignored: Collection[str]) -> bool:
    """Whether arms have the same conditions but for some, so that one script's success stands for them all."""
    conditions = (study.arms[label].settings.conditions() for label in names.values())
    return len({repr([item for item in each.items() if item[0] not in ignored]) for each in conditions}) == 1


def success_by_clauses(study: Scores, names: Names) -> Any:
    """The plot of success against the number of clauses, or None if no arm has sequences."""
    series = {}
    for name, label in names.items():
        if scored := [each for each in study.values(label, "success_by_clauses") if each]:
            rates = {int(count): study.values(label, "success_by_clauses", count) for count in scored[0]}
            series[name] = {count: estimates.mean_interval(each, estimates.RATE) for count, each in rates.items()}
    return plots.error_bars({"success": series}, "clauses") if series else None


def success_levels(floor: float) -> dict[str, dict[str, float]]:
    """The no-message script's success and the solver's, as lines for the success panel."""
    return {SUCCESS: {f"no-message script: {floor:.2f}": floor, "solver: 1": 1.0}}


def _band(results: list[Result], key: str) -> plots.Band | None:
    """The mean over seeds of one logged metric, wherever every finished seed has it."""
    runs = [result["curves"] for result in results if "curves" in result]
    if not runs or any(key not in run for run in runs):
        return None
    logs = [dict(zip(run["episodes"], run[key], strict=True)) for run in runs]
    columns: list[tuple[int, list]] = [(episodes, [log.get(episodes) for log in logs]) for episodes in logs[0]]
    bounds = estimates.bounds_of(key)
    points = [(episodes, estimates.mean_interval(values, bounds)) for episodes, values in columns if None not in values]
    return tuple(zip(*points, strict=True)) if points else None  # type: ignore[return-value]
