"""Runs and comparisons from several folders, side by side."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from commgscan.errors import UsageError
from rllib_models.storage import folders
from rllib_models.storage.run_folder import KIND, RunFolder
from tuning.studies.design import Arm
from tuning.studies.study import COMPARISON, REPRODUCTION, Scores, Study
from tuning.trials.ledger import Result, curves_of

_KINDS = (KIND, COMPARISON, REPRODUCTION)


class Gathering(Scores):
    """Each comparison's arms, and an arm for each set of runs that differ in their seed alone."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.arms = {}
        self.sources: dict[str, list[str]] = {}  # The folders of each arm.
        self._results: dict[str, list[Result]] = {}
        self._folders: dict[str, list[RunFolder]] = {}
        seeds_of: dict[tuple, dict[int, tuple[str, RunFolder, Result]]] = {}
        thresholds = set()
        for name, path in short_names(paths).items():
            manifest = folders.read_manifest(path, *_KINDS)
            if manifest["kind"] != KIND:
                thresholds.add((study := Study(path)).threshold)
                for label, arm in study.arms.items():
                    arm = arm._replace(name=f"{name}: {arm.name}")
                    self._add(f"{name}: {label}", arm, [name], study.results(label), study.run_folders(label))
                continue
            settings, result = (run := RunFolder(path)).settings(), result_of(run)
            trained = (manifest.get("trained_by"), result["evaluation"]["episodes_trained"])
            alike: tuple = (settings.model_copy(update={"seed": 0}), *trained)
            # A second run of one seed is no further evidence, so it may not narrow an interval.
            if settings.seed in seeds_of.get(alike, {}):
                alike += (name,)
            seeds_of.setdefault(alike, {})[settings.seed] = (name, run, result)
        for seeds in seeds_of.values():
            names, runs, results = map(list, zip(*seeds.values(), strict=True))
            label = f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else names[0]
            self._add(label, Arm(runs[0].settings(), len(runs)), names, results, runs)
        if len(thresholds) == 1:
            self.threshold = thresholds.pop()

    def results(self, label: str) -> list[Result]:
        """An arm's runs that have ended, well or badly."""
        return self._results[label]

    def run_folders(self, label: str) -> list[RunFolder]:
        """The folders of an arm's finished runs, where they are at hand."""
        return self._folders[label]

    def _add(self, label: str, arm: Arm, sources: list[str], results: list[Result], runs: list[RunFolder]) -> None:
        if label in self.arms:
            raise UsageError(f"Two rows would be called {label!r}. Rename the folder {sources[0]}.")
        self.arms[label], self.sources[label], self._results[label], self._folders[label] = arm, sources, results, runs


def named_runs(paths: Sequence[Path]) -> dict[str, RunFolder]:
    """Each run under the path that it was given by, and each finished run of a comparison under its arm and seed."""
    runs, distinct = {}, short_names(paths)
    for name, path in distinct.items():
        if folders.read_manifest(path, *_KINDS)["kind"] == KIND:
            runs[_as_text(str(path))] = RunFolder(path)
            continue
        study, whose = Study(path), f"{name}: " if len(distinct) > 1 else ""
        for label in study.arms:
            runs |= {f"{whose}{label}, seed {run.settings().seed}": run for run in study.run_folders(label)}
    # A run may be given by itself and within its comparison, or serve two arms.
    firsts = {run.path.resolve(): name for name, run in reversed(runs.items())}
    return {name: run for name, run in runs.items() if name in firsts.values()}


def short_names(paths: Collection[Path]) -> dict[str, Path]:
    """Each distinct folder under its name, or under its path where two share a name."""
    distinct = {path.resolve(): path for path in paths}
    uses = Counter(place.name for place in distinct)
    return {_as_text(place.name if uses[place.name] == 1 else str(path)): path for place, path in distinct.items()}


def _as_text(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")  # A folder's name need not be UTF-8.


def result_of(run: RunFolder) -> Result:
    """A run's own files, as a ledger would hold them."""
    if not run.evaluation_file.exists():
        raise UsageError(f"{run.path} has not finished. Resume it, or report on it alone.")
    curves, evaluation = curves_of(run.records()), folders.read_json(run.evaluation_file)
    return {"settings": run.settings().model_dump(), "status": "finished", "curves": curves, "evaluation": evaluation}
