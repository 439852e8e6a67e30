"""What passes between an experiment and the Tune trials that run it."""

from dataclasses import dataclass
from typing import Any, Protocol

from rllib_models.config.settings import Settings


@dataclass(frozen=True)
class Job:
    """Runs that one trial trains in turn. It reports every record, or with `whole` each finished run."""

    number: int
    runs: tuple[Settings, ...]
    evaluate: bool  # Each finished run comes with its evaluation and checkpoint. This implies `whole`.
    whole: bool = False
    scored: str = ""  # A key of the evaluation, to be added to each run's last record.
    frozen: dict[str, Any] | None = None  # A frozen speaker's weights, since a trial may not see its folder.


@dataclass(frozen=True)
class Report:
    """News of one of a job's runs."""

    run: int
    records: list[dict[str, Any]]
    evaluation: dict[str, Any] | None = None
    checkpoint: dict[str, Any] | None = None
    diverged: str | None = None
    provenance: dict[str, str | None] | None = None
    never_trained: tuple[str, ...] = ()  # The checkpoint's names for weights such as a frozen encoder's.


class Campaign(Protocol):
    """Whatever hands out jobs and takes their reports."""

    def next_job(self) -> Job | None:
        """None when there are no more."""

    def receive(self, job: Job, report: Report) -> bool:
        """Take a report, and say whether to stop the job early."""

    def crashed(self, job: Job, error: str) -> None:
        """The job failed, retries and all."""
