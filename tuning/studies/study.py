"""A study trains named arms on several seeds each. Its folder can be added to without rerunning anything."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from commgscan.errors import UsageError
from rllib_models.config.methods import resolve
from rllib_models.config.settings import Settings
from rllib_models.runs.start import started_ray
from rllib_models.storage import folders
from rllib_models.storage.run_folder import saved_settings
from tuning.studies.estimates import Estimate, mean_interval
from tuning.trials.ledger import Ledger, Result

COMPARISON, REPRODUCTION = "comparison", "reproduction"

# A run that failed solves nothing; it is never dropped.
_ZERO_IF_FAILED = ("train_success", "zero_shot_success", "shuffled_success", "zero_shot_by_task")


class Arm(NamedTuple):
    """`settings` are those of the first seed, and the others count on from it."""

    settings: Settings
    seeds: int

    def runs(self) -> list[Settings]:
        """The settings of each seed."""
        first = self.settings.seed
        return [self.settings.model_copy(update={"seed": seed}) for seed in range(first, first + self.seeds)]


class Study:
    """Reads a study's folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = folders.read_manifest(path, COMPARISON, REPRODUCTION)
        self.arms = {
            label: Arm(saved_settings(path, arm["settings"]), arm["seeds"])
            for label, arm in self.manifest["arms"].items()
        }
        self.ledger = Ledger(path)

    def results(self, label: str) -> list[Result]:
        """An arm's runs that have ended, well or badly."""
        runs = self.arms[label].runs() if label in self.arms else []
        return [self.ledger.results[run] for run in runs if run in self.ledger.results]

    def mean(self, label: str, key: str) -> Estimate | None:
        """An arm's mean of one metric, or None if no seed has it."""
        values = self.values(label, key)
        return mean_interval(values) if values else None

    def values(self, label: str, key: str, *inner: str) -> list[Any]:
        """One metric of the evaluation for each seed, where it is defined."""
        found = []
        for result in self.results(label):
            if "evaluation" not in result:
                found += [0.0] * (key in _ZERO_IF_FAILED)
                continue
            value = result["evaluation"][key]
            for name in inner:
                value = value and value[name]
            found += [value] * (value is not None)
        return found


def run_study(
    path: Path,
    kind: str,
    arms: Mapping[str, Arm],
    values: Mapping[str, Any],
    address: str | None = None,
    parallel: int | None = None,
    watch: Callable[[int, int], None] = lambda done, total: None,
    cpus: int | None = None,
) -> Study:
    """Train whatever is missing of `arms`. Arms that the folder already has keep their settings and their seeds."""
    old = (path / folders.MANIFEST).exists()
    with folders.claimed(path, kind, resume=old):
        merged = Study(path).arms if old else {}
        for label, arm in arms.items():
            kept = merged.get(label, arm)
            merged[label] = Arm(kept.settings, max(kept.seeds, arm.seeds))
        saved = {
            label: {"settings": arm.settings.model_dump(mode="json"), "seeds": arm.seeds}
            for label, arm in merged.items()
        }
        if not old or saved != Study(path).manifest["arms"]:
            folders.write_manifest(path, kind, values=dict(values), arms=saved)
        ledger = Ledger(path)
        if missing := ledger.missing(run for label in arms for run in merged[label].runs()):
            with started_ray(path, address, missing, new=not old, learner_cpus=1, cpus=cpus):
                ledger.complete(missing, parallel, watch)
    return Study(path)


def shared_values(path: Path | None, kind: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The user's settings for all of a study's arms. An existing study's cannot change."""
    settings = resolve(given)
    checked = settings.model_dump(mode="json", include=set(given))
    if not (path and (path / folders.MANIFEST).exists()):
        return checked | ({"plugin_folder": settings.plugin_folder} if settings.plugins else {})
    saved = folders.read_manifest(path, kind)["values"]
    before = resolve(saved).model_dump(mode="json")
    for name, value in checked.items():
        if value != before[name]:
            raise UsageError(f"{path} was started with {name} = {before[name]!r}, not {value!r}. Use a new --out.")
    return saved
