"""The finished runs of an experiment, one to a line, so that none is ever run twice."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from rllib_models.config.released import restored
from rllib_models.config.settings import Settings
from rllib_models.storage import folders
from rllib_models.storage.run_folder import RunFolder
from tuning.trials.jobs import Job, Report

# `status` is finished, diverged or crashed. A finished run has `curves`, by column, and an `evaluation`.
Result = dict[str, Any]

_DIGITS = 5


class Ledger:
    """Reads and adds to an experiment's results.jsonl."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = path / "results.jsonl"
        self.results: dict[Settings, Result] = {
            restored(result["settings"]): result for result in folders.read_lines(self.file)
        }

    def missing(self, runs: Iterable[Settings]) -> list[Settings]:
        """The runs still to do. A crash may have been the machine's fault, so it is tried again."""
        return [
            run for run in dict.fromkeys(runs) if self.results.get(run, {"status": "crashed"})["status"] == "crashed"
        ]

    def run_folder(self, settings: Settings) -> RunFolder:
        """The folder of a finished run."""
        return RunFolder(self.path / self.results[settings]["folder"], study=self.path)

    def complete(self, runs: Iterable[Settings], parallel: int | None, watch: Callable[[int, int], None]) -> None:
        """Train whichever runs are missing, inside a `ray_session`. `watch` hears the count done and the total."""
        if missing := self.missing(runs):
            from tuning.trials.campaign import run_campaign  # Imports RLlib, which reading a ledger does not need.

            folders.write_lines(self.file, self.results.values())
            watch(0, len(missing))
            run_campaign(_Backlog(self, missing, watch), parallel)

    def add(self, settings: Settings, status: str, report: Report | None = None, error: str | None = None) -> None:
        """Record a run that has ended, and write its folder if it finished."""
        result: Result = {"settings": settings.model_dump(mode="json"), "status": status, "error": error}
        result |= (report and report.provenance) or {}
        if report and report.evaluation:
            fingerprint = _fingerprint(result["settings"])
            result["folder"] = f"runs/{settings.preset}-{settings.method}-seed{settings.seed}-{fingerprint}"
            assert report.checkpoint
            run = RunFolder(self.path / result["folder"])
            run.write_whole(settings, report.checkpoint, report.records, report.evaluation)
            names = dict.fromkeys(name for record in report.records for name in record)
            result["curves"] = _rounded({name: [record.get(name) for record in report.records] for name in names})
            # These two are long, and the run's own folder has them.
            bulky = ("lexicon", "collisions")
            result["evaluation"] = _rounded({k: v for k, v in report.evaluation.items() if k not in bulky})
            result["lexicon_sha256"] = _fingerprint(report.evaluation["lexicon"])
        folders.append_line(self.file, result)
        self.results[settings] = result


class _Backlog:
    def __init__(self, ledger: Ledger, runs: list[Settings], watch: Callable[[int, int], None]) -> None:
        self.ledger, self.watch, self.total = ledger, watch, len(runs)
        self.ended: set[int] = set()
        self.jobs = (Job(number, (run,), evaluate=True) for number, run in enumerate(runs))

    def next_job(self) -> Job | None:
        return next(self.jobs, None)

    def receive(self, job: Job, report: Report) -> bool:
        self._end(job, "diverged" if report.diverged else "finished", report, report.diverged)
        return False

    def crashed(self, job: Job, error: str) -> None:
        self._end(job, "crashed", None, error)

    def _end(self, job: Job, status: str, report: Report | None, error: str | None) -> None:
        if job.number not in self.ended:  # A process can be lost, and its job retried, just after it has reported.
            self.ledger.add(job.runs[0], status, report, error)
            self.ended.add(job.number)
            self.watch(len(self.ended), self.total)


def _fingerprint(contents: Any) -> str:
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:8]


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value, _DIGITS) if isinstance(value, float) else value
