"""A search's second stage: which settings are rerun on fresh seeds, and which of them wins."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from commgscan.errors import UsageError
from rllib_models.errors import TrainingError
from tuning.search.exploration import Trial, ranked
from tuning.search.plan import Plan
from tuning.search.ranges import Interval
from tuning.search.scoring import FAILED, GOOD, judge, last_record, score_of
from tuning.trials.estimates import mean_interval
from tuning.trials.ledger import Ledger

CENTRE = "centre"
_FEWEST_FOR_A_CENTRE = 3


def finalists_of(plan: Plan, trials: list[Trial]) -> list[Trial]:
    """The best trials. The centre of the good ones, if they have one, takes the last place."""
    if not (best := ranked(trials)):
        raise TrainingError(f"No trial finished. The first one's error:\n{trials[0]['error']}")
    centre = _centre(plan, best) if plan.search.refine and plan.search.finalists > 1 else []
    return best[: plan.search.finalists - len(centre)] + centre


def reruns_of(plan: Plan, ledger: Ledger, finalists: Iterable[Trial]) -> list[dict[str, Any]]:
    """Their scores on the fresh seeds, the winner first. Which near tie leads is luck, so the centre wins any."""
    reruns = sorted((_rerun(plan, ledger, trial) for trial in finalists), key=lambda rerun: -rerun["objective"])
    sound = [each for each in reruns if _is_sound(each)]
    near = [each for each in sound if each["role"] == CENTRE and not _clearly_better(plan, ledger, sound[0], each)]
    return near + [each for each in reruns if each not in near]


def _is_sound(trial: Trial) -> bool:
    return trial["status"] == "finished" and not trial["collapsed"] and trial["score"] is not None


def _clearly_better(plan: Plan, ledger: Ledger, leader: Trial, other: Trial) -> bool:
    """By more than `GOOD`, and with an interval clear of 0 if there are seeds enough for one."""
    first, second = (
        [
            score_of(last_record(ledger.results[run]), plan.search.score) or 0.0
            for run in plan.runs(each["point"], "finalists")
        ]
        for each in (leader, other)
    )
    lead, low, _ = mean_interval([one - two for one, two in zip(first, second, strict=True)])
    return lead > GOOD and (low is None or low > 0)


def _centre(plan: Plan, best: list[Trial]) -> list[Trial]:
    numeric = {name: each for name, each in plan.ranges.items() if isinstance(each, Interval)}
    usable = list(filter(_is_sound, best))
    good = [
        each["point"] for each in usable if each["score"] >= usable[0]["score"] - GOOD and plan.covers(each["point"])
    ]
    good = [point for point in good if all(point[name] == good[0][name] for name in plan.ranges.keys() - numeric)]
    if len(good) < _FEWEST_FOR_A_CENTRE:
        return []
    point = plan.settled(good[0] | {name: each.centre([at[name] for at in good]) for name, each in numeric.items()})
    with suppress(UsageError):  # Values that are fine apart can clash.
        plan.runs(point, "finalists")
        return [] if point in good else [{"number": plan.trials, "role": CENTRE, "point": point}]
    return []


def _rerun(plan: Plan, ledger: Ledger, trial: Trial) -> dict[str, Any]:
    runs = plan.runs(trial["point"], "finalists")
    results = [ledger.results[run] for run in runs]
    named = {key: trial[key] for key in ("number", "role", "point")}
    if failed := [result for result in results if result["status"] != "finished"]:
        return named | {"status": failed[0]["status"], "error": failed[0]["error"], "objective": FAILED}
    records = [last_record(result) for result in results]
    return named | {"status": "finished"} | judge(records, runs[0], plan.search.score)._asdict()
