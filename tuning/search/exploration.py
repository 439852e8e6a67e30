"""A search's first stage: the controls, then a grid or Optuna's proposals, with early stopping."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, Self

from commgscan.errors import UsageError
from rllib_models.storage import folders
from tuning.search.plan import Plan
from tuning.search.ranges import Point
from tuning.search.scoring import FAILED, evaluated_key, judge, last_record, score_of
from tuning.trials.failures import is_lost, shareable
from tuning.trials.jobs import Job, Report
from tuning.trials.ledger import curves_of

# `status` is running, finished, stopped, diverged, crashed or invalid. The metrics are those of `Score`, and
# `scores` has that of each seed that was trained to its end.
Trial = dict[str, Any]

TRIALS_FILE, OUTCOME_FILE = "trials.jsonl", "outcome.json"
STOPPING_MARGIN = 0.05
_FEWEST_RIVALS = 3
_RANDOM_PROPOSALS, _TRIES = 5, 10


class Exploration:
    """Each trial is written down as it ends, which is all that resuming needs."""

    def __init__(
        self,
        plan: Plan,
        path: Path,
        watch: Callable[[list[Trial]], None],
        record_run: Callable | None = None,
        show_run: Callable | None = None,
    ) -> None:
        """`record_run` is a ledger's `add`, for each run that is trained to its end; `show_run` its `show`, for any."""
        self.record_run, self.show_run = record_run, show_run
        self.plan, self.file, self.watch = plan, path / TRIALS_FILE, watch
        ended = [trial for trial in folders.read_lines(self.file) if trial["status"] != "crashed"]
        self.trials: dict[int, Trial] = {trial["number"]: trial for trial in ended}
        self.waiting = [number for number in range(plan.trials) if number not in self.trials]
        self._records: dict[int, dict[int, dict[int, dict[str, Any]]]] = {}  # By trial, run and episodes.
        self._optuna: Any = None
        self._proposals: dict[int, str] = {}  # Optuna's name for each trial's point.

    def campaign(self) -> Self | None:
        """Itself, ready to hand out the trials that are left, if there are any."""
        if not self.waiting:
            return None

        import optuna
        from ray.tune.search.optuna import OptunaSearch

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        # A resumed search must not propose its first points again.
        seed = (self.plan.base.seed + len(self.trials)) % 2**32
        space = {name: allowed.distribution() for name, allowed in self.plan.ranges.items()}
        sampler = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=_RANDOM_PROPOSALS, multivariate=True, constant_liar=True
        )
        self._optuna = OptunaSearch(space, metric="objective", mode="max", sampler=sampler)
        for trial in self.trials.values():
            self._teach(trial)
        folders.write_lines(self.file, self.trials.values())
        return self

    def next_job(self) -> Job | None:
        """The next trial whose settings are valid."""
        while self.waiting:
            number = self.waiting.pop(0)
            listed = self.plan.listed
            role, point = listed[number] if number < len(listed) else ("optuna", self._proposal(number))
            trial = {"number": number, "role": role, "point": point, "status": "running", "episodes": 0, "rungs": {}}
            trial |= {"scores": [], "idle": self.plan.idle(point)}
            self.trials[number] = trial
            try:
                return Job(number, self.plan.runs(point, "trials"), False, scored=evaluated_key(self.plan.search.score))
            except UsageError as error:  # Values that are fine apart can clash.
                self._end(trial, "invalid", str(error))
        return None

    def receive(self, job: Job, report: Report) -> bool:
        """Score a trial's newest record, and say whether to stop it."""
        trial, settings = self.trials[job.number], job.runs[report.run]
        if trial["status"] != "running":
            return True
        if report.diverged:
            self._end(trial, "diverged", report.diverged)
            return False
        record = report.records[-1]
        records = self._records.setdefault(job.number, {})
        records.setdefault(report.run, {})[record["episodes"]] = record  # A retried job reports its records again.
        curves = (curves_of(list(records[run].values())) for run in range(report.run + 1))
        seeds = [last_record(each, settings.log_every) for each in curves]
        trial.update(judge(seeds, settings, self.plan.search.score)._asdict())
        whole = (each for each in seeds if each["episodes"] == settings.episodes)
        trial["scores"] = [score_of(each, self.plan.search.score) for each in whole]
        trial["episodes"] = sum(each["episodes"] for each in seeds)
        trial["seconds"] = sum(each.get("seconds", 0) for each in seeds)
        run_ended = record["episodes"] == settings.episodes
        if run_ended and self.record_run:
            self.record_run(settings, "finished", replace(report, records=list(records[report.run].values())))
        if run_ended and report.run == len(job.runs) - 1:
            self._end(trial, "finished")
        elif (
            record["episodes"] >= settings.grace_episodes
            and (run_ended or (not job.scored and record["episodes"] >= settings.log_every))
            and self._lags(trial, report.run, run_ended)
        ):
            self._end(trial, "stopped")
            return True
        self.watch(list(self.trials.values()))
        return False

    def crashed(self, job: Job, error: str) -> None:
        """Record a trial that could not be run."""
        if self.trials[job.number]["status"] == "running":
            self._end(self.trials[job.number], "crashed", error)

    def _proposal(self, number: int) -> Point:
        """Optuna's next point, but not one that another trial has, to two digits, while there are others to be had."""
        for tries_left in reversed(range(_TRIES)):
            name = self._proposals[number] = f"{number}.{tries_left}"
            proposed = self._optuna.suggest(name)
            point = self.plan.settled({key: self.plan.ranges[key].rounded(value) for key, value in proposed.items()})
            twin = next((each for each in self.trials.values() if _alike(each["point"], point, self.plan.ranges)), None)
            if not (twin and tries_left):
                break
            self._optuna.on_trial_complete(name, error=True)
        return point

    def _lags(self, trial: Trial, run: int, run_ended: bool) -> bool:
        """The median rule, applied when the grace period ends and after each seed. Controls always finish."""
        rung = f"seed {run}" if run_ended else "grace"
        if rung in trial["rungs"]:
            return False
        rivals = [other["rungs"][rung] for other in self.trials.values() if rung in other["rungs"]]
        trial["rungs"][rung] = trial["objective"]
        if trial["role"] in self.plan.controls or len(rivals) < _FEWEST_RIVALS:
            return False
        return trial["objective"] < median(rivals) - STOPPING_MARGIN

    def _end(self, trial: Trial, status: str, error: str | None = None) -> None:
        trial.update(status=status, error=shareable(error))
        if error:
            trial["objective"] = FAILED
        folders.append_line(self.file, trial)
        for run, records in self._records.pop(trial["number"], {}).items():
            if self.show_run:
                settings = self.plan.runs(trial["point"], "trials")[run]
                self.show_run(f"trial {trial['number']}", settings, list(records.values()))
        if trial["role"] == "optuna":
            lost = is_lost(trial)  # Optuna must not learn to avoid its point.
            self._optuna.on_trial_complete(self._proposals[trial["number"]], None if lost else trial, error=lost)
        elif not is_lost(trial):
            self._teach(trial)
        self.watch(list(self.trials.values()))

    def _teach(self, trial: Trial) -> None:
        if self.plan.covers(trial["point"]):
            self._optuna.add_evaluated_point(
                {name: trial["point"][name] for name in self.plan.ranges}, trial["objective"]
            )


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that have a score, the best first."""
    scored = [trial for trial in trials if trial["status"] in ("finished", "stopped")]
    return sorted(
        scored,
        key=lambda each: (
            each["collapsed"],
            each["score"] is None,
            each["status"] == "stopped",
            -each["objective"],
            each["number"],
        ),
    )


def _alike(first: Point, second: Point, names: Iterable[str]) -> bool:
    pairs: Iterable[tuple[Any, Any]] = ((first.get(name), second[name]) for name in names)
    return all(
        math.isclose(*pair, rel_tol=0.01) if set(map(type, pair)) == {float} else pair[0] == pair[1] for pair in pairs
    )
