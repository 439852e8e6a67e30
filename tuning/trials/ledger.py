"""The finished runs of an experiment, one to a line, so that none is ever run twice."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from rllib_models.config.resolve import completed
from rllib_models.config.settings import Settings, restored
from rllib_models.storage import folders
from rllib_models.storage.checkpoints import Shared
from rllib_models.storage.run_folder import RunFolder
from tuning.trials.failures import shareable
from tuning.trials.jobs import Campaign, Job, Report
from tuning.trials.run_log import RunLog
from tuning.trials.trackers import Tracker

# `status` is finished, diverged or crashed. A finished run has `curves`, by column, and an `evaluation`, unless it
# served a search only to score a setting.
Result = dict[str, Any]

_DIGITS = 5


class Ledger:
    """Reads and adds to an experiment's results.jsonl."""

    def __init__(self, path: Path, tracker: Tracker | None = None) -> None:
        self.path, self.log = path, RunLog(path, tracker)
        self.file = path / "results.jsonl"
        self.arms: dict[Settings, str] = {}  # What to call each run that is added.
        self.results: dict[Settings, Result] = {
            restored(result["settings"]): result | {"error": shareable(result["error"])}
            for result in folders.read_lines(self.file)
        }
        self._unclaimed = set(self.results)

    def send_earlier_runs(self) -> None:
        """Give any tracker the finished runs that it lacks."""
        for settings, result in self.results.items() if self.log.tracker else ():
            if curves := result.get("curves"):
                records = (dict(zip(curves, row, strict=True)) for row in zip(*curves.values(), strict=True))
                self.log.send(result.get("arm", ""), _key(settings), settings, records, result.get("evaluation"))

    def show(self, arm: str, settings: Settings, records: list[dict], evaluation: dict | None = None) -> None:
        """Write a run's curves for TensorBoard, and send them to any tracker."""
        self.log.add(arm, _key(settings), settings, records, evaluation)

    def recognise(self, runs: Collection[Settings]) -> None:
        """Find the results of `runs` that were saved with other options than their components have or lack now."""
        unknown = [run for run in dict.fromkeys(runs) if run not in self.results]
        trusted = {(run.plugin_folder, *run.plugins) for run in unknown}  # To complete a run imports its components.
        candidates: dict[Settings, list[Settings]] = {}
        for saved in self._unclaimed - set(runs):
            if (saved.plugin_folder, *saved.plugins) in trusted:
                candidates.setdefault(_identity(saved), []).append(saved)
        self._unclaimed -= set(runs)
        for run in unknown if candidates else ():
            if alike := candidates.get(_identity(run)):
                self._unclaimed.remove(saved := alike.pop())
                self.results[run] = self.results.pop(saved)

    def missing(self, runs: Iterable[Settings]) -> list[Settings]:
        """The runs still to do. A crash may have been the machine's fault, so it is tried again."""
        return [
            run for run in dict.fromkeys(runs) if self.results.get(run, {"status": "crashed"})["status"] == "crashed"
        ]

    def run_folder(self, settings: Settings) -> RunFolder:
        """The folder of a finished run."""
        return RunFolder(self.path / self.results[settings]["folder"], study=self.path)

    def backlog(
        self,
        runs: Iterable[Settings],
        watch: Callable[[int, int], None],
        scored: str = "",
        scores_only: Collection[Settings] = (),
    ) -> Campaign | None:
        """The campaign of the missing runs, if any. Those in `scores_only` get no evaluation and no folder."""
        if not (missing := self.missing(runs)):
            return None
        folders.write_lines(self.file, self.results.values())
        watch(0, len(missing))
        return _Backlog(self, missing, watch, scored, scores_only)

    def add(
        self, settings: Settings, status: str, report: Report | None = None, error: str | None = None, arm: str = ""
    ) -> None:
        """Record a run that has ended, and write its folder if it finished."""
        result: Result = {"settings": settings.model_dump(mode="json"), "status": status}
        result["error"] = shareable(error)
        result |= {"arm": arm or self.arms.get(settings, "")} | ((report and report.provenance) or {})
        if report and status == "finished":
            result["curves"] = _rounded(curves_of(report.records))
        if report and report.evaluation:
            result["folder"] = f"runs/{settings.preset}-{settings.method}-seed{settings.seed}-{_key(settings)}"
            assert report.checkpoint
            run, shared = RunFolder(self.path / result["folder"]), Shared(self.path / "frozen", report.never_trained)
            run.write_whole(settings, report.checkpoint, report.records, report.evaluation, shared=shared)
            # These are long, and the run's own folder has them.
            bulky = ("lexicon", "lexicon_by_value", "collisions")
            result["evaluation"] = _rounded({k: v for k, v in report.evaluation.items() if k not in bulky})
            result["lexicon_sha256"] = digest(report.evaluation["lexicon"])
        folders.append_line(self.file, result)
        self.results[settings] = result


class _Backlog:
    def __init__(
        self,
        ledger: Ledger,
        runs: list[Settings],
        watch: Callable[[int, int], None],
        scored: str = "",
        scores_only: Collection[Settings] = (),
    ) -> None:
        self.ledger, self.watch, self.total = ledger, watch, len(runs)
        self.ended: set[int] = set()
        self.jobs = (Job(number, (run,), run not in scores_only, True, scored) for number, run in enumerate(runs))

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
            if report and report.records:
                self.ledger.show(self.ledger.arms.get(job.runs[0], ""), job.runs[0], report.records, report.evaluation)
            self.watch(len(self.ended), self.total)


@lru_cache(maxsize=4096)
def _identity(settings: Settings) -> Settings:
    return completed(settings).model_copy(update={"borrowed": {}})


def _key(settings: Settings) -> str:
    return digest(settings.model_dump(mode="json"))


def curves_of(records: list[dict[str, Any]]) -> dict[str, list]:
    """The lines of a metrics file, by column."""
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def digest(contents: Any) -> str:
    """Eight hexadecimal digits that stand for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:8]


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value, _DIGITS) if isinstance(value, float) else value
