"""Whole searches on made-up responses, with the noise of real runs.

`python tests/search_simulation.py [FIRST_SEED COUNT [SHAPE ...]]` tallies 200 of each shape, at two seconds a search.
"""

import json
import math
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from tuning.search.plan import Plan
from tuning.search.stages import Stages
from tuning.trials.jobs import Report

FALL, LEVEL = 0.15, 0.7
LOG_RANGES = {"lambda1": (0.03, 3), "lambda3": (0.001, 0.3)}
# What the scores of real runs of the default search differ by from their setting's mean, on its slopes too.
NOISE = json.loads((Path(__file__).parent / "data" / "search-noise.json").read_text())


def place(run, name):
    """From 0 at the low end of a λ's range to 1 at its high end. A λ of 0 acts as its low end."""
    low, high = LOG_RANGES[name]
    return math.log(max(run[name], low) / low) / math.log(high / low)


def flat(rng):
    return (lambda run: LEVEL), None, None


def peak(rng):
    """One λ has a single best value, and falls by `FALL` at the further end of its range."""
    name, top = rng.choice(list(LOG_RANGES)), rng.uniform(0.1, 0.9)
    low, high = LOG_RANGES[name]
    return (
        (lambda run: LEVEL - FALL * ((place(run, name) - top) / max(top, 1 - top)) ** 2),
        name,
        low * (high / low) ** top,
    )


def cliff(rng):
    """One λ falls by `FALL`, nine tenths of it within the last fifth of its range."""
    name, at_high_end = rng.choice(list(LOG_RANGES)), rng.random() < 0.5

    def score(run):
        return LEVEL - FALL * (place(run, name) if at_high_end else 1 - place(run, name)) ** 10

    return score, name, LOG_RANGES[name][0 if at_high_end else 1]


def as_on_visual(rng):
    """λ1 and who is paid matter as much as they really do, and λ3 does nothing."""

    def score(run):
        paid_both = (
            0.4 + 0.3 * ((run["lambda2"] - 4.5) / 4.5) ** 2 if run["coverage_to"] == "both" and run["lambda1"] else 0
        )
        return LEVEL - 0.36 / (1 + math.exp(9 * (place(run, "lambda1") - 0.15))) - paid_both

    return score, "lambda1", 3


SHAPES = {each.__name__: each for each in (flat, peak, cliff, as_on_visual)}


def simulated(truth, seed, **options):
    """The outcome of the default search, in which nothing but the training is made up."""
    plan, rng, luck = (
        Plan({"preset": "visual", "episodes": 30_000, "seed": seed}, options),
        np.random.default_rng(seed),
        {},
    )

    def report(run, evaluated):
        score = truth({name: run.value(name) for name in plan.ranges}) + rng.choice(NOISE["runs"])
        score += luck.setdefault(run.seed, rng.choice(NOISE["seeds"]))
        record = {"episodes": run.episodes, "seconds": 1, "validation_success": float(score), "train_success": 1.0}
        evaluation = {"scripted_floor": 0.9, "train_success": 1.0, "zero_shot_success": 1.0} if evaluated else None
        return record | {"topsim": 1, "distinct_messages": 45}, evaluation

    with tempfile.TemporaryDirectory() as folder:
        stages = Stages(plan, Path(folder), lambda trials: None, lambda *progress: None)

        def backlog(runs, watch, scored, scores_only):
            for run in stages.ledger.missing(runs):
                record, evaluation = report(run, run not in scores_only)
                curves = {name: [value] for name, value in record.items()}
                stages.ledger.results[run] = {"status": "finished", "curves": curves, "evaluation": evaluation}

        stages.ledger.backlog, steps = backlog, stages.steps()
        trials = next(steps)
        while job := trials.next_job():
            for index, run in enumerate(job.runs):
                trials.receive(job, Report(index, [report(run, False)[0]]))
        try:
            while True:
                next(steps)
        except StopIteration as end:
            return end.value


def tally(shape, seeds, **options):
    """How many searches said what."""
    counts = Counter()
    for seed in seeds:
        truth, name, best = SHAPES[shape](np.random.default_rng([seed, 1]))
        outcome = simulated(truth, seed, **options)
        responses = outcome["responses"]
        idle = responses.keys() - ({name, "lambda2", "coverage_to"} if shape == "as_on_visual" else {name})
        counts["a flat setting matters"] += any(responses[each]["verdict"] == "matters" for each in idle)
        counts.update(f"flat: {responses[each]['verdict']}" for each in idle)
        counts["runs"] += outcome["runs"]
        counts["winner within 0.05"] += bool(truth(outcome["winner"]["point"]) >= LEVEL - 0.05)
        if name:
            (low, high), winner = responses[name]["good"], outcome["winner"]["point"]
            fall = float(np.ptp([truth(winner | {name: value}) for value in responses[name]["values"]]))
            counts[f"the fall: {responses[name]['verdict']}"] += 1
            counts["its interval holds the fall"] += (
                responses[name]["fall"]["low"] <= fall <= responses[name]["fall"]["high"]
            )
            counts["the good range holds the best"] += bool(low <= best <= high)
    return counts


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3] or (0, 200))
    for shape in sys.argv[3:] or SHAPES:
        print(shape, dict(sorted(tally(shape, range(first, first + count)).items())), flush=True)
