"""A study is named arms, each trained on several seeds. This module reads their results."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rllib_models.storage import folders
from rllib_models.storage.borrowed import seen_share, seen_text
from rllib_models.storage.run_folder import RunFolder, saved_settings
from tuning.search.plan import TUNED_ON_TEST, trials_see_test
from tuning.studies.design import USUAL_THRESHOLD, Arm
from tuning.trials.estimates import SCENES, Estimate, Sample, bounds_of, mean_interval
from tuning.trials.failures import is_lost
from tuning.trials.ledger import Ledger, Result
from tuning.trials.measures import Measures, measures_of, worst_return

COMPARISON, REPRODUCTION = "comparison", "reproduction"

# A run that failed by itself solves nothing; it is never dropped.
_ZERO_IF_FAILED = ("train_success", "zero_shot_success", "shuffled_success", "zero_shot_by_task", "success_by_clauses")
_WORST_IF_FAILED = ("train_return", "zero_shot_return", "shuffled_return")


class Scores:
    """Arms and their results, which is all that tables and plots read."""

    arms: dict[str, Arm]
    threshold = USUAL_THRESHOLD
    reference: str | None = None  # The arm that others are set against, if one was named.

    def results(self, label: str) -> list[Result]:
        """An arm's runs that have ended, well or badly."""
        raise NotImplementedError

    def lost(self, label: str) -> list[Result]:
        """An arm's runs that their machine lost. They are not among its `results`."""
        return []

    def run_folders(self, label: str) -> list[RunFolder]:
        """The folders of an arm's finished runs, where they are at hand."""
        raise NotImplementedError

    @property
    def own_metrics(self) -> list[str]:
        """The names of the user's own metrics, in any arm."""
        return list(dict.fromkeys(name for arm in self.arms.values() for name in arm.settings.metrics))

    def measures(self, labels: Iterable[str] | None = None) -> Measures:
        """What some arms, or all, are judged by."""
        return measures_of(self._evaluations(self.arms if labels is None else labels))

    def _evaluations(self, labels: Iterable[str]) -> Iterator[dict[str, Any]]:
        return (result["evaluation"] for label in labels for result in self.results(label) if "evaluation" in result)

    def mean(self, label: str, key: str) -> Estimate | None:
        """An arm's mean of one metric, or None if no seed has it."""
        values = self.values(label, key)
        return mean_interval(values, bounds_of(key)) if values else None

    def budget(self, label: str) -> int:
        """The episodes of an arm's runs. One that RLlib's own algorithm trained stops where its user says."""
        return max(self.values(label, "episodes_trained"), default=self.arms[label].settings.episodes)

    def caveats(self, labels: Iterable[str]) -> list[str]:
        """A sentence for each arm whose zero-shot success is not that."""
        sentences = []
        for label in labels:
            arm = self.arms[label]
            if share := seen_share(arm.settings):
                sentences.append(f"“{label}”: {seen_text(share)}")
            if arm.tuning and "best" in arm.tuning and trials_see_test(arm.tuning["values"], arm.settings):
                sentences.append(f"“{label}”: {TUNED_ON_TEST}")
        return sentences

    def reliability(self, scores: Sequence[float]) -> str:
        """The worst of some seeds' success rates, and how many reached the threshold."""
        return f"{min(scores):.3f}; {sum(score >= self.threshold for score in scores)}/{len(scores)}" if scores else "–"

    def values(self, label: str, key: str, *inner: str) -> list[Any]:
        """One metric of the evaluation for each seed, where it is defined."""
        return Sample(self.by_seed(label, key, *inner).values(), _distinct_scenes(self.results(label)))

    def by_seed(self, label: str, key: str, *inner: str) -> dict[int, Any]:
        """The same, under the seeds."""
        found: dict[int, Any] = {}
        for result in self.results(label):
            seed = result["settings"]["seed"]
            if "evaluation" not in result:
                if key in _ZERO_IF_FAILED:
                    found[seed] = 0.0
                elif key in _WORST_IF_FAILED:
                    found[seed] = worst_return(self._evaluations(self.arms))
                continue
            value = result["evaluation"].get(key)
            for name in inner:
                value = value and value[name]
            if value is not None:
                found[seed] = value
        return found


def _distinct_scenes(results: Iterable[Result]) -> int | None:
    """Evaluations that name no `scene_seed` were all on the same scenes."""
    evaluations = (result["evaluation"] for result in results if "evaluation" in result)
    return (
        sum({each.get("scene_seed"): each.get("evaluation_episodes", SCENES) for each in evaluations}.values()) or None
    )


class Study(Scores):
    """Reads a study's folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = folders.read_manifest(path, COMPARISON, REPRODUCTION)
        self.threshold = self.manifest.get("threshold", USUAL_THRESHOLD)
        self.reference = self.manifest.get("reference")
        self.arms = {
            label: Arm(
                saved_settings(path, arm["settings"]),
                arm["seeds"],
                tuple(arm.get("chosen", ())),
                arm.get("name", ""),
                tuple(arm.get("swept", ())),
                arm.get("tuning"),
                arm.get("challenge"),
            )
            for label, arm in self.manifest["arms"].items()
        }
        self.ledger = Ledger(path)

    def results(self, label: str) -> list[Result]:
        """An arm's runs that have ended, well or badly."""
        return [result for result in self.recorded(label) if not is_lost(result)]

    def lost(self, label: str) -> list[Result]:
        """An arm's runs that their machine lost. They are not among its `results`."""
        return list(filter(is_lost, self.recorded(label)))

    def recorded(self, label: str) -> list[Result]:
        """All that the ledger has of an arm."""
        runs = self.arms[label].runs() if label in self.arms else []
        return [self.ledger.results[run] for run in runs if run in self.ledger.results]

    def run_folders(self, label: str) -> list[RunFolder]:
        """The folders of an arm's finished runs, where they are at hand."""
        saved = (run for run in self.arms[label].runs() if self.ledger.results.get(run, {}).get("folder"))
        return [folder for folder in map(self.ledger.run_folder, saved) if folder.path.exists()]
