import os

import psutil
import pytest

from rllib_models import resolve
from tuning.trials.campaign import run_campaign
from tuning.trials.jobs import Job


class OneJob:
    def __init__(self, settings):
        self.jobs, self.processes, self.errors = [Job(0, (settings,), evaluate=False, whole=True)], [], []

    def next_job(self):
        return self.jobs.pop() if self.jobs else None

    def receive(self, job, report):
        self.processes.append(int(report.records[-1]["process"]))
        return False

    def crashed(self, job, error):
        self.errors.append(error)


@pytest.mark.slow
def test_a_job_is_not_lost_with_a_process_that_died_while_it_was_idle(ray_running):
    settings = resolve({"episodes": 64, "metrics": {"process": {"use": lambda batch: os.getpid()}}})
    first, second = OneJob(settings), OneJob(settings)

    def later():
        psutil.Process(first.processes[0]).kill()
        yield second

    run_campaign(first, parallel=1, later=later(), alike=True)
    assert second.errors == []
    assert len({*first.processes, *second.processes}) == 2
