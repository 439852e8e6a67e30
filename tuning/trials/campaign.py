"""Runs training jobs as Ray Tune trials.

Everything that a trial produces travels back to this process, which alone writes files. So a cluster needs no shared
storage, and resuming needs nothing from Tune's own snapshots.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from commgscan.errors import UsageError
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.config.settings import Settings
from rllib_models.errors import DivergedError
from rllib_models.rllib.config import build_algorithm
from rllib_models.runtime.process import environment
from rllib_models.storage.frozen import frozen_weights
from tuning.trials.jobs import Campaign, Job, Report

_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_AUTO_INIT": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    # Tune would start one actor at a time, at several seconds each. `_JobSource` limits the queue instead.
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",
}
_RETRIES = 2  # For a trial whose process or node is lost.


def run_campaign(campaign: Campaign, like: Settings, parallel: int | None = None) -> None:
    """Run all of a campaign's jobs, each with the workers that `like` asks for. Call it inside a `ray_session`."""
    learner = {"CPU": 1, "GPU": int(like.device == "cuda")}
    worker = {"CPU": 1} | ({like.worker_resource: 0.001} if like.worker_resource else {})
    resources = tune.PlacementGroupFactory([learner] + [worker] * like.workers)
    with tempfile.TemporaryDirectory() as scratch, environment(_TUNE_ENVIRONMENT), open(os.devnull, "w") as nowhere:  # noqa: PTH123
        tuner = tune.Tuner(
            tune.with_resources(_trial, resources),
            tune_config=tune.TuneConfig(
                search_alg=_JobSource(campaign, resources.required_resources),
                scheduler=_ReportSink(campaign),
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
            while cause and not isinstance(cause, UsageError):
                cause = cause.__context__
            raise cause or error from None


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
                records.append(record)
                if not job.evaluate:
                    yield Report(index, records[-1:])
            if job.evaluate:
                evaluation = evaluate_agents(algorithm.agents, algorithm.episodes)
                yield Report(index, records, evaluation, algorithm.tensors())
        except DivergedError as error:
            yield Report(index, records, diverged=str(error))
            return
        finally:
            algorithm.stop()


class _Hook:
    def __init__(self, campaign: Campaign) -> None:
        super().__init__()
        self.campaign = campaign

    def __getstate__(self) -> dict:
        # Tune pickles its searcher and scheduler for a snapshot that is never read.
        return {}


class _JobSource(_Hook, Searcher):
    """Keeps one more job out than fits: a freed actor finds work, and Optuna knows all it can before proposing."""

    def __init__(self, campaign: Campaign, needs: dict[str, float]) -> None:
        super().__init__(campaign)
        self.needs = needs
        self.unfinished: set[str] = set()

    def suggest(self, trial_id: str) -> dict[str, Job] | str | None:
        total = ray.cluster_resources()
        if len(self.unfinished) > min(total.get(name, 0) // amount for name, amount in self.needs.items()):
            return None
        if not (job := self.campaign.next_job()):
            return Searcher.FINISHED
        self.unfinished.add(trial_id)
        return {"job": replace(job, frozen=frozen_weights(job.runs[0]))}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self.unfinished.discard(trial_id)


class _ReportSink(_Hook, FIFOScheduler):
    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
        if result["report"] and self.campaign.receive(trial.config["job"], result["report"].pop()):
            return self.STOP
        return self.CONTINUE

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        self.campaign.crashed(trial.config["job"], str(trial.get_error()))
