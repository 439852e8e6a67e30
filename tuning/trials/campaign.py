"""Runs training jobs as Ray Tune trials.

Everything that a trial produces travels back to this process, which alone writes files. So a cluster needs no shared
storage, and resuming needs nothing from Tune's own snapshots.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from commgscan.errors import UsageError
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.errors import DivergedError, TrainingError
from rllib_models.rllib.config import build_algorithm
from rllib_models.runs.ray_internals import keep_idle_actors, placed_trials
from rllib_models.runs.room import Bundle, Wait, bundles_of, total_of
from rllib_models.runtime.process import environment
from rllib_models.storage.frozen import frozen_weights
from rllib_models.storage.state import never_trained
from tuning.trials.jobs import Campaign, Job, Report
from tuning.trials.provenance import provenance

_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_AUTO_INIT": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    # Tune would start one actor at a time, at several seconds each. `_JobSource` limits the queue instead.
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",
}
_RETRIES = 2  # For a trial whose process or node is lost.


class _Stages:
    """The campaign that is running. `later` is asked for the next one once all of its jobs have ended."""

    def __init__(self, current: Campaign, later: Iterator[Campaign] | None) -> None:
        self.current, self.later = current, later
        self.returned: list[Job] = []  # Those that were given to a process which had already gone.

    def next_job(self) -> Job | None:
        return self.returned.pop() if self.returned else self.current.next_job()


def run_campaign(
    campaign: Campaign, parallel: int | None = None, later: Iterator[Campaign] | None = None, alike: bool = False
) -> None:
    """Run all of a campaign's jobs, each with the resources that its own runs ask for, inside a `ray_session`.

    Then run each `later` campaign. If all runs are `alike` in their resources, the same processes serve throughout.
    """
    stages = _Stages(campaign, later)
    with tempfile.TemporaryDirectory() as scratch, environment(_TUNE_ENVIRONMENT), open(os.devnull, "w") as nowhere:  # noqa: PTH123
        tuner = tune.Tuner(
            tune.with_resources(_trial, lambda config: tune.PlacementGroupFactory(_bundles(config["job"]))),
            tune_config=tune.TuneConfig(
                search_alg=_JobSource(stages),
                scheduler=_Supervisor(stages, alike),
                num_samples=-1,
                reuse_actors=True,
                max_concurrent_trials=parallel,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch, verbose=0, failure_config=tune.FailureConfig(max_failures=_RETRIES)
            ),
        )
        try:
            with redirect_stdout(nowhere):
                tuner.fit()
        except tune.TuneError as error:
            # Tune wraps what a campaign raises, as when the disk is full.
            cause: BaseException | None = error
            while cause and not isinstance(cause, UsageError | TrainingError):
                cause = cause.__context__
            raise cause or error from None


def _bundles(job: Job) -> list[Bundle]:
    return bundles_of(job.runs[0], learner_cpus=1)


def _trial(config: dict[str, Job]) -> None:
    for report in _reports(config["job"]):
        # In a list, so that the receiver can take it out before Tune keeps a copy.
        tune.report({"report": [report]})


def _reports(job: Job) -> Iterator[Report]:
    for index, settings in enumerate(job.runs):
        algorithm = build_algorithm(settings, job.frozen)
        records = []
        try:
            for record in filter(None, algorithm.iterations()):
                if job.scored and algorithm.episodes == settings.episodes:
                    record[job.scored] = evaluate_agents(algorithm.agents, algorithm.episodes).get(job.scored)
                records.append(record)
                if not (job.evaluate or job.whole):
                    yield Report(index, records[-1:], provenance=provenance())
            if job.evaluate:
                evaluation = evaluate_agents(algorithm.agents, algorithm.episodes)
                tensors, still = algorithm.tensors(), never_trained(algorithm.agents)
                yield Report(index, records, evaluation, tensors, provenance=provenance(), never_trained=still)
            elif job.whole:
                yield Report(index, records, provenance=provenance())
        except DivergedError as error:
            yield Report(index, records, diverged=str(error), provenance=provenance())
            return
        finally:
            algorithm.stop()


class _Hook:
    def __init__(self, stages: _Stages) -> None:
        super().__init__()
        self.stages = stages

    def __getstate__(self) -> dict:
        # Tune pickles its searcher and scheduler for a snapshot that is never read.
        return {}


class _JobSource(_Hook, Searcher):
    """Keeps one more job out than fits: a freed actor finds work, and Optuna knows all it can before proposing."""

    def __init__(self, stages: _Stages) -> None:
        super().__init__(stages)
        self.unfinished: dict[str, Bundle] = {}

    def suggest(self, trial_id: str) -> dict[str, Job] | str | None:
        total = ray.cluster_resources()
        if any(amount > total.get(name, 0) for name, amount in total_of(self.unfinished.values()).items()):
            return None
        stages = self.stages
        while not (job := stages.next_job()):
            if self.unfinished:
                return None
            if not (following := next(stages.later or iter(()), None)):
                return Searcher.FINISHED
            stages.current = following
        self.unfinished[trial_id] = total_of(_bundles(job))
        return {"job": replace(job, frozen=frozen_weights(job.runs[0]))}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self.unfinished.pop(trial_id, None)


class _Supervisor(_Hook, FIFOScheduler):
    """Passes on reports and failures, and gives up on a cluster that has room for no trial."""

    wait: Wait | None = None

    def __init__(self, stages: _Stages, keep_actors: bool) -> None:
        super().__init__(stages)
        self.keep_actors = keep_actors

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        trial = super().choose_trial_to_run(tune_controller)
        if trial and self.keep_actors:
            keep_idle_actors(tune_controller, trial)
            self.keep_actors = False
        if trial and not placed_trials(tune_controller):
            self.wait = self.wait or Wait(trial.config["job"].runs[0], learner_cpus=1)
            self.wait.go_on()
        else:
            self.wait = None
        return trial

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
        if result["report"] and self.stages.current.receive(trial.config["job"], result["report"].pop()):
            return self.STOP
        return self.CONTINUE

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        if trial.status == trial.PENDING:  # Its reused actor is dead, and Tune retries only a trial that has started.
            self.stages.returned.append(trial.config["job"])
        elif trial.status != trial.ERROR:  # One that Tune is about to retry has been stopped first.
            self.stages.current.crashed(trial.config["job"], _last_error(trial))


def _last_error(trial: Any) -> str:
    # `trial.get_error()` looks in Tune's storage, to which this file has not been copied yet.
    last = re.split(r"^Failure # .*\n", Path(trial.error_file).read_text(errors="replace"), flags=re.MULTILINE)[-1]
    return re.sub(r"\x1b\[[\d;]*m", "", last).strip()  # Ray colours its tracebacks.
