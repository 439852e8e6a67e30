"""Tables of arms side by side. `names` maps what a row is called to its arm's label."""

from collections.abc import Iterable, Mapping
from statistics import fmean

import numpy as np

from tuning.reports.run_tables import scored_count
from tuning.reports.tables import Table
from tuning.studies.design import value_text
from tuning.studies.study import Scores
from tuning.trials import estimates
from tuning.trials.failures import is_lost
from tuning.trials.ledger import Result

Names = Mapping[str, str]

_IQM = "IQM is the interquartile mean, with Yuen's 95% interval."
MOST_TOGETHER = 40  # Arms in one plot, or in one table of each against each.
_MOST_NAMED = 4


def seeds_text(study: Scores, label: str) -> str:
    """How many of an arm's runs have ended, failed, were lost or are still to run."""
    results, lost = study.results(label), len(study.lost(label))
    failed, waiting = sum("evaluation" not in each for each in results), study.arms[label].seeds - len(results) - lost
    counts = {"failed": failed, "missing": lost, "to run": waiting}
    others = (f"{count} {state}" for state, count in counts.items() if count)
    return ", ".join([str(len(results)), *others])


def basis_of(study: Scores, labels: Iterable[str]) -> str:
    """The seeds and the budget behind some arms' figures, as a sentence."""
    alike: dict[tuple[int, int], list[str]] = {}
    for label in filter(study.results, labels):
        alike.setdefault((len(study.results(label)), study.budget(label)), []).append(label)
    texts = {f"{seeds} seed{'s' * (seeds > 1)} of {budget:,} episodes": own for (seeds, budget), own in alike.items()}
    if len(texts) < 2:
        return "".join(f"Each arm has {text}." for text in texts)
    *others, usual = sorted(texts, key=lambda text: len(texts[text]))
    if sum(len(texts[text]) for text in others) > _MOST_NAMED:
        seeds, budgets = zip(*alike, strict=True)
        return f"Arms have {min(seeds)} to {max(seeds)} seeds, of {min(budgets):,} to {max(budgets):,} episodes."
    named = "; ".join(f"{text} for {' and '.join(f'“{label}”' for label in texts[text])}" for text in others)
    return f"There are {named}; and {usual} for each other arm."


def started(study: Scores, names: Names) -> dict[str, str]:
    """The arms of which any run has ended."""
    return {name: label for name, label in names.items() if study.results(label)}


def reliability_title(study: Scores) -> str:
    """The heading of `Scores.reliability`."""
    return f"worst seed; seeds at {study.threshold:g}"


def summary_table(study: Scores, names: Names, title: str = "Success and language") -> Table:
    """Each arm's mean success, or else return, and its language."""
    measures = study.measures(names.values())
    rows = [
        [
            name,
            seeds_text(study, label),
            *(study.mean(label, key) for key in measures.columns),
            (study.reliability if measures.is_success else min)(study.values(label, measures.main)),
            _plain_mean(study, label, measures.shuffled),
            study.mean(label, "topsim_hamming"),
            f"{sum(map(_full_protocol, study.results(label)))}/{len(study.results(label))}",
            *(study.mean(label, key) for key in study.own_metrics),
        ]
        for name, label in started(study, names).items()
    ]
    header = [
        "method",
        "seeds",
        *measures.columns.values(),
        reliability_title(study) if measures.is_success else "worst seed",
        "shuffled",
        measures.topsims["topsim_hamming"],
        "full protocol",
    ]
    return Table(title, header + study.own_metrics, rows)


def comparison_tables(study: Scores, names: Names) -> list[Table]:
    """The summary, any ease of teaching, the robust statistics, the head-to-head table and any failed runs."""
    failed = [
        [name, result["settings"]["seed"], "missing" if is_lost(result) else result["status"], result["error"]]
        for name, label in names.items()
        for result in (*study.results(label), *study.lost(label))
        if "evaluation" not in result
    ]
    names = started(study, names)
    summary, measures = summary_table(study, names), study.measures(names.values())
    failure = "0 success" if measures.is_success else "the lowest return of any run"
    summary.note = (
        "Means over seeds at the final checkpoint, with Student's 95% intervals from 3 seeds up. "
        f"A failed run counts as {failure}, and one that its machine lost is missing. "
        "A full protocol has a distinct message for every concept. Topsim leaves out seeds that have only one message."
    )
    summary.note = " ".join([summary.note, *study.caveats(names.values())])
    failures = [Table("Failed runs", ["method", "seed", "status", "error"], failed)] if failed else []
    pupils = {name: label for name, label in names.items() if study.arms[label].settings.frozen_speaker}
    teaching = [_teaching(study, pupils)] if pupils and measures.is_success else []
    pairs = [_head_to_head(study, names)] if 1 < len(names) <= MOST_TOGETHER else []
    return [summary, *teaching, robust_table(study, names), *pairs, *failures]


def tuning_tables(study: Scores) -> list[Table]:
    """What was tuned for each arm, and what was chosen."""
    rows = [
        [label, tuning["options"]["trials"], name, value_text(allowed), tuning["best"].get(name), tuning["score"]]
        for label, arm in study.arms.items()
        if (tuning := arm.tuning) and "best" in tuning
        for name, allowed in tuning["options"]["ranges"].items()
    ]
    note = "Each arm's trials were scored on the validation split. Its best was then trained on fresh seeds."
    return [Table("Tuning", ["method", "trials", "setting", "range", "chosen", "score"], rows, note)] if rows else []


def seed_table(study: Scores) -> Table:
    """One row for each run."""
    measures = study.measures()
    keys = [*measures.columns, measures.shuffled, "topsim", "topsim_hamming", "distinct_messages", *study.own_metrics]
    timed = ["episodes_to_threshold"] if measures.is_success else []
    swept = list(dict.fromkeys(name for arm in study.arms.values() for name in arm.swept))
    rows = [
        [
            *(label, result["settings"]["seed"], result["status"], *map(result.get("evaluation", {}).get, keys)),
            *(_first_at(study.threshold, result) or [None])[: len(timed)],
            *(value_text(arm.settings.value(name)) for name in swept),
        ]
        for label, arm in study.arms.items()
        for result in study.results(label)
    ]
    figures = [f"figures.{key}" if key in swept else measures.topsims.get(key, key) for key in keys]
    return Table("Every seed", ["method", "seed", "status", *figures, *timed, *swept], rows)


def episodes_needed(study: Scores, label: str) -> estimates.Estimate | None:
    """The mean episodes to the threshold. None unless every seed got there, since the others alone would flatter."""
    points = [_first_at(study.threshold, result) for result in study.results(label)]
    return (
        estimates.mean_interval([point[0] for point in points if point], estimates.POSITIVE)
        if points and all(points)
        else None
    )


def _plain_mean(study: Scores, label: str, key: str) -> float | None:
    values = study.values(label, key)
    return fmean(values) if values else None


def _full_protocol(result: Result) -> bool:
    if not (evaluation := result.get("evaluation")):
        return False
    # In a large world, only the share counts enough concepts to find two that have one message.
    return evaluation["distinct_messages"] == scored_count(evaluation) and evaluation.get("distinct_share", 1) == 1


def robust_table(study: Scores, names: Names) -> Table:
    """Each arm's interquartile means, and how soon it reached the target."""
    measures = study.measures(names.values())
    header = ["method", *(f"{title} IQM" for title in measures.columns.values())]
    rows: list[list] = [
        [
            name,
            *(
                estimates.interquartile_mean(study.values(label, key), estimates.bounds_of(key))
                for key in measures.columns
            ),
        ]
        for name, label in names.items()
    ]
    if not measures.is_success:
        return Table("Interquartile means", header, rows, _IQM)
    for row, label in zip(rows, names.values(), strict=True):
        reached = [point for result in study.results(label) if (point := _first_at(study.threshold, result))]
        episodes, seconds = np.median(reached, axis=0) if reached else (None, None)
        row += [
            f"{len(reached)}/{len(study.results(label))}",
            episodes and round(episodes),
            seconds and f"{seconds:.1f}",
        ]
    header += [f"reached {study.threshold:g}", "episodes", "seconds"]
    note = (
        f"{_IQM} Episodes and seconds to {study.threshold:g} training success "
        "are medians over the seeds that got there."
    )
    return Table("Interquartile means and speed", header, rows, note)


def _teaching(study: Scores, names: Names) -> Table:
    rows = []
    for name, label in names.items():
        reached = [_first_at(study.threshold, result) is not None for result in study.results(label)]
        needed, step = episodes_needed(study, label), study.arms[label].settings.log_every
        rows.append([name, f"{sum(reached)}/{len(reached)}", needed, step])
    note = (
        f"The mean episodes that a listener needs to reach {study.threshold:g} training success with a frozen speaker, "
        "with Student's 95% interval, if every seed got there. Each seed's count is that of the first such line in "
        "its log."
    )
    return Table(
        "Ease of teaching", ["method", f"reached {study.threshold:g}", "episodes", "logged every"], rows, note, ",.0f"
    )


def _first_at(threshold: float, result: Result) -> tuple[int, float] | None:
    curves = result.get("curves", {})
    points = zip(*(curves.get(key, ()) for key in ("episodes", "seconds", "train_success")), strict=True)
    return next(((episodes, seconds) for episodes, seconds, success in points if (success or 0) >= threshold), None)


def _head_to_head(study: Scores, names: Names) -> Table:
    measures = study.measures(names.values())
    scores = {name: study.values(label, measures.main) for name, label in names.items()}
    rows = [
        [
            name,
            *(None if name == other else estimates.chance_of_beating(scores[name], scores[other]) for other in scores),
        ]
        for name in scores
    ]
    note = f"The chance that a seed of the row's method has higher {measures.title} than a seed of the column's"
    note += ", with Newcombe's 95% interval."
    return Table("Head to head", ["method", *scores], rows, note, ".2f")
