"""A sweep's figures against each swept setting."""

from collections.abc import Iterator
from typing import Any

from tuning.reports import comparison, plots
from tuning.studies.design import setting_text, value_text
from tuning.studies.study import Scores
from tuning.trials.estimates import Estimate


def sweep_lines(study: Scores) -> dict[str, dict[str, dict[Any, str]]]:
    """The labels of arms that have results, as [swept setting][line][value]. Other swept settings make more lines."""
    found: dict[str, dict[str, dict[Any, str]]] = {}
    for label, arm in study.arms.items():
        for setting in arm.swept if study.results(label) else ():
            line = ", ".join([arm.name, *(setting_text(arm.settings, each) for each in arm.swept if each != setting)])
            value = arm.settings.value(setting)
            place = value if type(value) in (int, float) else value_text(value)
            found.setdefault(setting, {}).setdefault(line, {})[place] = label
    return found


def sweep_plots(study: Scores) -> Iterator[tuple[str, Any]]:
    """A titled figure for each swept setting, with a panel for each measure."""
    measures = study.measures()
    titles = {measures.train: f"{measures.kind} on training concepts"}
    titles |= {measures.main: measures.title} if measures.has_holdout else {}
    titles |= {measures.shuffled: f"{measures.kind} with messages shuffled"}
    titles |= {"topsim_hamming": measures.topsims["topsim_hamming"], "distinct_messages": "distinct messages"}
    for setting, lines in sweep_lines(study).items():
        panels: dict[str, dict[str, dict[Any, Estimate]]] = {}
        for line, labels in list(lines.items())[: comparison.MOST_TOGETHER]:
            for value, label in labels.items():
                means = {title: study.mean(label, key) for key, title in titles.items()}
                means |= {name: study.mean(label, name) for name in study.own_metrics}
                means[f"episodes to {study.threshold:g} success"] = comparison.episodes_needed(study, label)
                for title, mean in means.items():
                    if mean:
                        panels.setdefault(title, {}).setdefault(line, {})[value] = mean
        cut = f", the first {comparison.MOST_TOGETHER} lines" if len(lines) > comparison.MOST_TOGETHER else ""
        yield f"Against {setting}{cut}", plots.error_bars(panels, setting)
