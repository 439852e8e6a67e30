"""What arms side by side came to, in a sentence, and whether they can be compared at all."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

from tuning.reports.comparison import episodes_needed
from tuning.reports.sweeps import sweep_lines
from tuning.reports.tables import Table
from tuning.studies.design import value_text
from tuning.studies.study import Scores
from tuning.trials import estimates
from tuning.trials.measures import Measures

_BUDGET = "episodes"
_LINES_TOLD = 3


def comparison_outcome(study: Scores) -> str:
    """Who leads in zero-shot success, how a sweep moves it, or who teaches soonest; and any reason for doubt."""
    measures = study.measures()
    scores = {label: values for label in study.arms if (values := study.values(label, measures.main))}
    if not scores:
        return " ".join(["No run has a score yet.", *unfinished_runs(study)])
    groups = _alike(study, scores)
    same = [
        " and ".join(f"“{label}”" for label in group) + " ended with the same weights: what differs had no effect."
        for group in groups
        if len(group) > 1
    ]
    distinct = {group[0]: scores[group[0]] for group in groups}
    ranked = (
        [_easiest_taught(study) or _trend(study) or _lead(distinct, measures)] if len(groups) > 1 or not same else []
    )
    sentences = [*ranked, *same, *study.caveats(scores), *unfinished_runs(study)]
    if unlike := unlike_conditions(study):
        names = unlike.header[1:]
        world = ", ".join(name for name in names if name != _BUDGET)
        kinds = [f"world or channel ({world})"] if world else []
        if _BUDGET in names:
            kinds.append(f"budget ({_BUDGET})")
        sentences.append(f"The arms differ in {' and in '.join(kinds)}, so their scores are not like for like.")
    return " ".join(sentences)


def unlike_conditions(study: Scores) -> Table | None:
    """The settings of world, channel and budget in which arms differ, other than by one sweep over them all."""
    arms = {label: arm for label, arm in study.arms.items() if study.results(label)}
    conditions: dict[str, dict[str, Any]] = {
        label: arm.settings.conditions() | {_BUDGET: study.budget(label)} for label, arm in arms.items()
    }
    sweeps = [set(arm.swept) for arm in arms.values()]
    swept = sorted(set.intersection(*sweeps)) if sweeps else []
    at_one_point: dict[tuple, list[dict[str, Any]]] = {}
    for label, own in conditions.items():
        at_one_point.setdefault(tuple(value_text(arms[label].settings.value(name)) for name in swept), []).append(own)
    names = [
        name
        for name in dict.fromkeys(name for own in conditions.values() for name in own)
        if any(own.get(name) != group[0].get(name) for group in at_one_point.values() for own in group)
    ]
    rows = [[label, *(value_text(own.get(name, "")) for name in names)] for label, own in conditions.items()]
    return Table("Where worlds or budgets differ", ["arm", *names], rows) if names else None


def _alike(study: Scores, labels: Iterable[str]) -> list[list[str]]:
    """The arms in groups, whose members have the same weights on all the seeds that they share."""
    groups: list[tuple[dict[int, str], list[str]]] = []
    for label in labels:
        finished = (result for result in study.results(label) if "evaluation" in result)
        ours = {result["settings"]["seed"]: result["evaluation"].get("weights_sha256", label) for result in finished}
        for theirs, group in groups:
            if (shared := ours.keys() & theirs.keys()) and all(ours[seed] == theirs[seed] for seed in shared):
                group.append(label)
                break
        else:
            groups.append((ours, [label]))
    return [group for _, group in groups]


def _lead(scores: dict[str, list[float]], measures: Measures) -> str:
    best, *others = sorted(scores, key=lambda label: -fmean(scores[label]))
    mean = estimates.mean_interval(scores[best], bounds := estimates.bounds_of(measures.main))
    if not others:
        return f"“{best}” has a {measures.title} of {mean}."
    lead = estimates.difference(scores[best], scores[others[0]], bounds)
    verdict = "with too few seeds for an interval"
    if lead.low is not None:
        verdict = "and its 95% interval excludes 0" if lead.low > 0 else "so these seeds do not tell the two apart"
    return f"“{best}” has the highest {measures.title}, {mean}; its lead over “{others[0]}” is {lead}, {verdict}."


def _easiest_taught(study: Scores) -> str | None:
    if not (all(arm.settings.frozen_speaker for arm in study.arms.values()) and study.measures().is_success):
        return None
    if not (needed := {label: mean for label in study.arms if (mean := episodes_needed(study, label))}):
        return f"In no arm did every listener reach {study.threshold:g} training success."
    best = min(needed, key=lambda label: needed[label].value)
    rank = f", the lowest mean of the {len(needed)} arms in which every seed got there" if len(needed) > 1 else ""
    episodes = needed[best].text(",.0f")
    return f"Listeners of “{best}” reach {study.threshold:g} training success in {episodes} episodes{rank}."


def _trend(study: Scores) -> str | None:
    """For a sweep of one number over a few arms, where to name the best would only name the easiest value."""
    if len(swept := sweep_lines(study)) != 1:
        return None
    [(setting, lines)] = swept.items()
    values = [value for labels in lines.values() for value in labels]
    if len(lines) > _LINES_TOLD or isinstance(values[0], str) or (low := min(values)) == (high := max(values)):
        return None
    if not all({low, high} <= labels.keys() for labels in lines.values()):
        return None
    measures = study.measures()
    ends = {line: [study.mean(labels[end], measures.main) for end in (low, high)] for line, labels in lines.items()}
    moves = ", and ".join(f"from {first} to {last} for “{line}”" for line, (first, last) in ends.items())
    return f"As {setting} rises from {value_text(low)} to {value_text(high)}, {measures.title} goes {moves}."


def unfinished_runs(study: Scores) -> list[str]:
    """Sentences on the runs that have failed, were lost, or are still to run."""
    results = [result for label in study.arms for result in study.results(label)]
    total, failed = sum(arm.seeds for arm in study.arms.values()), sum("evaluation" not in each for each in results)
    lost = sum(len(study.lost(label)) for label in study.arms)
    counts = {
        f"Failed, and counted as {'0 success' if study.measures().is_success else 'the lowest return'}": failed,
        "Missing, since their process was lost, until the command is run again": lost,
        "Still to run": total - len(results) - lost,
    }
    return [f"{state}: {count} of {total} runs." for state, count in counts.items() if count]
