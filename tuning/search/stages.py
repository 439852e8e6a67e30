"""A search's stages. What each one runs follows from the results before it, so resuming needs no state of its own."""

from collections.abc import Callable, Generator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rllib_models.config.settings import Settings
from rllib_models.errors import TrainingError
from rllib_models.storage.borrowed import seen_share
from tuning.search import lambdas, probes
from tuning.search.exploration import Exploration, Trial
from tuning.search.finalists import by_model, finalists_of, rerun_of, scored_trials, winner_first
from tuning.search.model import Observation, ScoreModel
from tuning.search.plan import Plan, trials_see_test
from tuning.search.probes import Run
from tuning.search.ranges import Choices, Point
from tuning.search.responses import best_point, curves_through, response_of
from tuning.search.scoring import evaluated_key, last_record, score_of
from tuning.trials.estimates import FEWEST_SEEDS, bounds_of, mean_interval
from tuning.trials.failures import is_lost
from tuning.trials.jobs import Campaign
from tuning.trials.ledger import Ledger, Result
from tuning.trials.measures import measures_of, worst_return
from tuning.trials.trackers import Tracker

Steps = Generator[Campaign | None, None, Any]


class Stages:
    """Trials, then each setting alone, then the doubtful values, then the finalists, and last the winner's test."""

    def __init__(
        self, plan: Plan, path: Path, watch_trials: Callable, watch_runs: Callable, tracker: Tracker | None = None
    ) -> None:
        self.plan, self.watch_runs = plan, watch_runs
        self.ledger = Ledger(path, tracker)
        self.ledger.send_earlier_runs()
        self.exploration = Exploration(plan, path, watch_trials, show_run=self.ledger.show)
        self.trials: list[Trial] = []
        self.observations: list[Observation] = []

    def steps(self) -> Steps:
        """Each stage's campaign in turn. Returns the outcome."""
        plan = self.plan
        yield self.exploration.campaign()
        trials = sorted(self.exploration.trials.values(), key=lambda trial: trial["number"])
        self.trials, self.observations = scored_trials(trials), self._of_trials(trials)
        start = by_model(self._model(), self.trials)[0]["point"]
        if plan.search.response_seeds:
            yield from self._vary_each_setting(start)
        finalists = finalists_of(plan, self._model(), self.trials)
        runs = [Run(each["point"], index) for each in finalists for index in range(plan.search.finalist_seeds)]
        yield from self._observe("finalists", "finalists", runs)
        model = self._model()
        reruns = winner_first(
            model, [rerun_of(plan, each, self._results(each["point"], "finalists")) for each in finalists]
        )
        winner, reason = reruns[0]["point"], self._why_no_verdict(reruns)
        curves = curves_through(plan, model, winner) if plan.search.response_seeds else []
        found = {each.name: response_of(plan, each, winner, self.observations, judged=not reason) for each in curves}
        contrasts = lambdas.contrasts(
            winner, {name: each["values"] for name, each in found.items()}, plan.resolve, plan.fixes
        )
        contrasts = {name: each for name, each in contrasts.items() if not reason and plan.allows(each.point)}
        others = [run for each in contrasts.values() for run in self._control_runs(each)]
        yield from self._complete(
            "test", dict.fromkeys(plan.runs(winner, "test"), "test") | dict.fromkeys(others, "responses")
        )
        return {
            "finalists": reruns,
            "winner": reruns[0],
            "test": self._test(winner),
            "idle": plan.idle(winner),
            "score": plan.search.score,
            "runs": len(self.observations),
            "noise": model.noise,
            "no_verdict": reason if found else None,
            "failed_responses": sum(each.score is None for each in self.observations if each.varied),
            "responses": found,
            "controls": {name: self._control(model, each) for name, each in contrasts.items()},
        }

    def _vary_each_setting(self, start: Point) -> Steps:
        plan, around = self.plan, start
        runs = probes.first_runs(plan, around)
        yield from self._observe("each setting alone", "responses", runs)
        for number in range(1, 1 + probes.ROUNDS) if plan.search.refine else ():
            model = self._model()
            around = best_point(plan, model, around)
            further = probes.further_runs(plan, curves_through(plan, model, around), runs, number == probes.ROUNDS)
            yield from self._observe(f"doubtful values {number}", "responses", further)
            runs += further

    def _observe(self, name: str, stage: str, runs: Sequence[Run]) -> Steps:
        by_settings = {self.plan.runs(run.point, stage)[run.seed_index]: run for run in runs}
        yield from self._complete(name, dict.fromkeys(by_settings, stage))
        for settings, run in by_settings.items():
            self.observations.append(Observation(run.point, settings.seed, self._score(settings), run.varied))

    def _complete(self, name: str, stages: dict[Settings, str]) -> Steps:
        """Train whichever runs the ledger lacks. Those of the responses get no evaluation and no folder."""
        ledger, scored = self.ledger, evaluated_key(self.plan.search.score)
        ledger.arms = stages | ledger.arms
        ledger.recognise(stages)
        scores_only = {run for run, stage in stages.items() if stage == "responses"}
        yield ledger.backlog(stages, partial(self.watch_runs, name), scored, scores_only)
        # A verdict from the other runs would rest on fewer seeds for some settings than for others.
        if lost := [result for run in stages if is_lost(result := ledger.results[run])]:
            raise TrainingError(f"{len(lost)} of the runs of the stage {name!r} are missing. {lost[0]['error']}")

    def _of_trials(self, trials: Sequence[Trial]) -> list[Observation]:
        """A run that was stopped early is left out, since its score is that of a shorter run. The worst come first."""
        found = []
        for trial in sorted(trials, key=lambda trial: trial["objective"]):
            failed = trial["status"] in ("diverged", "crashed") and not is_lost(trial)
            scores = [*trial["scores"], None] if failed else trial["scores"]
            first = self.plan.first_seed("trials")
            found += [Observation(trial["point"], seed, score) for seed, score in enumerate(scores, start=first)]
        return found

    def _model(self) -> ScoreModel:
        """A control may differ in a setting that is not searched, which is then one more axis."""
        plan, axes = self.plan, dict(self.plan.ranges)
        usual = plan.base.saved_values(
            sorted({name for each in self.observations for name in each.point} | axes.keys())
        )
        for name in (name for name in usual if name not in plan.ranges):
            values = (each.point.get(name, usual[name]) for each in self.observations)
            axes[name] = Choices(tuple(dict.fromkeys(values)))
        return ScoreModel(axes, self.observations, lambda point: plan.settled(usual | point))

    def _results(self, point: Point, stage: str) -> list[Result]:
        return [self.ledger.results[run] for run in self.plan.runs(point, stage)]

    def _score(self, run: Settings) -> float | None:
        curves = self.ledger.results[run].get("curves")
        return score_of(last_record(curves, run.log_every), self.plan.search.score) if curves else None

    def _why_no_verdict(self, reruns: Sequence[Trial]) -> str | None:
        results = (result for each in reruns for result in self._results(each["point"], "finalists"))
        if not (evaluations := [each["evaluation"] for each in results if "evaluation" in each]):
            return "No finalist finished."
        best = max(each.get("train_success") or 0.0 for each in (*self.trials, *reruns))
        if (floor := evaluations[0]["scripted_floor"]) is None:
            measures = measures_of(evaluations)
            if all(each[measures.train] <= each[measures.shuffled] for each in evaluations):
                return (
                    "No finalist does better with its own messages than with shuffled ones. Train for more --episodes."
                )
        elif best <= floor:
            return (
                f"No trial beat the no-message script: the best has a training success of {best:.3f}, and the script "
                f"{floor:.3f}. Train for more --episodes."
            )
        if self.plan.search.response_seeds < FEWEST_SEEDS:
            return f"There are too few seeds. Give --response-seeds {FEWEST_SEEDS} or more."
        if all(each.score is None for each in self.observations):
            return "No run has the figure."
        return None

    def _control_runs(self, contrast: lambdas.Contrast) -> Sequence[Settings]:
        return self.plan.runs(contrast.point, "responses")[: probes.runs_at_an_end(self.plan)]

    def _control(self, model: ScoreModel, contrast: lambdas.Contrast) -> dict[str, Any]:
        own = [Observation(contrast.point, run.seed, self._score(run)) for run in self._control_runs(contrast)]
        scores, value = (
            [model.worst if each.score is None else each.score for each in own],
            contrast.point[contrast.setting],
        )
        mean, low, high = model.mean_of(scores).within(bounds_of(self.plan.search.score))
        return {
            "values": [value],
            "mean": [mean],
            "low": [low],
            "high": [high],
            "good": [value, value],
            "scores": [scores],
            "setting": contrast.setting,
            "label": contrast.label,
            "question": contrast.question,
            "change": model.change(contrast.reference, own)._asdict(),
        }

    def _test(self, winner: Point) -> dict[str, Any] | None:
        if not (results := self._results(winner, "test")):
            return None
        evaluations = [result["evaluation"] for result in results if "evaluation" in result]
        key = (measures := measures_of(evaluations)).main
        failed = 0.0 if measures.is_success else worst_return(evaluations)  # A failed run is not dropped.
        scores = [result["evaluation"][key] if "evaluation" in result else failed for result in results]
        return {
            "measure": key,
            key: scores,
            "failed": sum("evaluation" not in result for result in results),
            "seen_before": seen_share(self.plan.runs(winner, "test")[0]),
            "tuned_on": trials_see_test(self.plan.values, self.plan.base),
            **mean_interval(scores, bounds_of(key))._asdict(),
        }
