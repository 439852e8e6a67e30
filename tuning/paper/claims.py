"""The paper's claims, each as a measurement and the range that it needs."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tuning.studies.study import Study
from tuning.trials import estimates
from tuning.trials.estimates import Estimate


class TableRow(NamedTuple):
    """Where a row of the paper's Table 1 is measured here, and what the paper has."""

    preset: str
    task: str
    paper: dict[str, float]


TABLE_1 = {
    "walk to a red square": TableRow("visual", "walk", {"intrinsic": 0.8024, "simple": 0.7343}),
    "push a red square": TableRow("visual", "push", {"intrinsic": 0.7245, "simple": 0.6717}),
    "pull a red square": TableRow("visual", "pull", {"intrinsic": 0.7329, "simple": 0.6680}),
    "pull a red square twice": TableRow("numeral", "pull twice (red square)", {"intrinsic": 0.6977, "simple": 0.6525}),
}
# Success in gComm's README, by its own names for the speakers.
GCOMM = {
    "walk": {"simple": 0.70, "fixed": 0.43, "perfect": 0.95},
    "push and pull": {"simple": 0.55, "fixed": 0.15, "perfect": 0.85},
}

OUR_OWN = "ours"

_ABOVE_ZERO = math.ulp(0)


class Reading(NamedTuple):
    """One reading of the paper: the name of the arm that stands for each of its models."""

    intrinsic: str
    simple: str
    perfect: str
    no_external_reward: str
    # The arms with a master and with none, whose acting policies, like the paper's, are not given the message.
    hierarchy: tuple[str, str]

    @property
    def correlated(self) -> list[str]:
        """The arms over whose runs topsim is set against zero-shot success."""
        return [f"visual/{name}" for name in (self.intrinsic, self.simple, f"{self.intrinsic}, single policy")]


LITERAL = Reading(
    "literal",
    "literal, no intrinsic reward",
    "literal, perfect speaker",
    "literal, no external reward",
    ("literal", "literal, single policy"),
)
OURS = Reading(
    "intrinsic",
    "simple",
    "perfect",
    "no external reward",
    ("intrinsic, paper's hierarchy", "intrinsic, paper's single policy"),
)


class Claim(NamedTuple):
    """A measurement, and the range in which it must lie."""

    text: str
    source: str  # Where the paper makes it, or `OUR_OWN`.
    estimate: Estimate | None
    low: float = -math.inf
    high: float = math.inf

    @property
    def needs(self) -> str:
        """The range, as text."""
        if self.high == math.inf:
            return "> 0" if self.low == _ABOVE_ZERO else f"≥ {self.low:g}"
        return f"≤ {self.high:g}" if self.low == -math.inf else f"{self.low:g} to {self.high:g}"

    @property
    def verdict(self) -> str:
        """It holds if the whole interval lies in the range, and does not if none of it does."""
        if self.estimate is None or self.estimate.low is None or self.estimate.high is None:
            return "unclear"
        if self.low <= self.estimate.low and self.estimate.high <= self.high:
            return "holds"
        return "does not hold" if self.estimate.high < self.low or self.estimate.low > self.high else "unclear"


def row_scores(study: Study, row: TableRow, method: str) -> list[float]:
    """A method's zero-shot success on a row of Table 1, for each seed."""
    return study.values(f"{row.preset}/{method}", "zero_shot_by_task", row.task)


def topsim_and_zero_shot(study: Study, label: str) -> list[tuple[float, float]]:
    """A pair for each seed whose topsim is defined."""
    evaluations = [result["evaluation"] for result in study.results(label) if "evaluation" in result]
    return [(each["topsim"], each["zero_shot_success"]) for each in evaluations if each["topsim"] is not None]


def attention_shares(study: Study, concepts: str, outcome: str, method: str = "intrinsic") -> list[float]:
    """For each seed on `visual` that has such episodes, how often attention peaked on the target."""
    counts = study.values(f"visual/{method}", f"{concepts}_attention", outcome)
    return [each["on_target"] / each["episodes"] for each in counts if each["episodes"]]


def verdicts(study: Study) -> dict[str, list[Claim]]:
    """The claims under each reading, by its method. A study with no run of `literal` has only the other."""
    has_literal = any(study.results(label) for label in study.arms if "/literal" in label)
    readings = [LITERAL, OURS] if has_literal else [OURS]
    return {reading.intrinsic: list(paper_claims(study, reading)) for reading in readings}


def paper_claims(study: Study, reading: Reading = OURS) -> Iterator[Claim]:
    """What the paper says, and then what this project asks of it too, each with its measurement here."""
    intrinsic, simple, perfect, unrewarded, (hierarchical, single_policy) = reading

    def gap(preset: str, other: str, key: str, first: str = intrinsic) -> Estimate | None:
        own, others = (study.values(f"{preset}/{name}", key) for name in (first, other))
        return _difference(own, others, estimates.bounds_of(key))

    def beats_simple(preset: str, source: str) -> Iterator[Claim]:
        for key, measure in (("train_success", "training success"), ("topsim", "edit topsim")):
            yield Claim(
                f"intrinsic beats simple in {measure} ({preset})", source, gap(preset, simple, key), _ABOVE_ZERO
            )

    for name, row in TABLE_1.items():
        for model, published in row.paper.items():
            scores = row_scores(study, row, getattr(reading, model))
            yield Claim(f"{model} reaches Table 1 on {name}", "Table 1", _mean(scores), published)
    for name, row in TABLE_1.items():
        lead = _difference(row_scores(study, row, intrinsic), row_scores(study, row, simple))
        yield Claim(f"intrinsic beats simple on {name}", "§6, item 2", lead, _ABOVE_ZERO)
    yield from beats_simple("walk", "§6, item 1")
    lead = gap("walk", perfect, "train_success")
    yield Claim("intrinsic matches perfect in training success (walk)", "§6, item 1", lead, -0.02)
    topsim = study.mean(f"walk/{intrinsic}", "topsim")
    yield Claim("intrinsic's edit topsim is near 0.9 (walk)", "§6, item 1", topsim, 0.8, 1)
    topsim = study.mean(f"walk/{unrewarded}", "topsim")
    yield Claim("near 0.6 with no external reward (walk)", "§6, no external feedback", topsim, 0.5, 0.7)
    topsim = study.mean(f"walk/{simple}", "topsim")
    yield Claim(
        "a narrow channel alone gives no compositionality: simple's edit topsim (walk)", "§6, opening", topsim, high=0.8
    )
    lead = gap("visual", single_policy, "train_success", hierarchical)
    yield Claim("hierarchical beats single policy in training success (visual)", "§6, Figure 5", lead, _ABOVE_ZERO)
    points = [point for label in reading.correlated for point in topsim_and_zero_shot(study, label)]
    together = estimates.correlation([x for x, _ in points], [y for _, y in points])
    text = "edit topsim correlates with zero-shot success (visual; the paper has 0.75)"
    yield Claim(text, "§6, Figure 5", together, _ABOVE_ZERO)
    found = _mean(attention_shares(study, "zero_shot", "failures", intrinsic))
    yield Claim("attention finds the target in almost all zero-shot failures (visual)", "§6, attention", found, 0.8)

    for preset in ("visual", "numeral"):
        # A script told only the verb passes Table 1, so success counts only if it rests on the message.
        trained, shuffled = (study.values(f"{preset}/{intrinsic}", f"{key}_success") for key in ("train", "shuffled"))
        gain = _mean([right - wrong for right, wrong in zip(trained, shuffled, strict=True)], estimates.SIGNED)
        text = f"intrinsic's training success rests on the message: its lead over shuffled ({preset})"
        yield Claim(text, OUR_OWN, gain, 0.4)
    yield from beats_simple("visual", OUR_OWN)
    lead = gap("walk", perfect, "zero_shot_success")
    yield Claim("intrinsic matches perfect in zero-shot success (walk)", OUR_OWN, lead, -0.02)


def _mean(values: Sequence[float], bounds: estimates.Bounds = estimates.RATE) -> Estimate | None:
    return estimates.mean_interval(values, bounds) if values else None


def _difference(
    first: Sequence[float], second: Sequence[float], bounds: estimates.Bounds = estimates.RATE
) -> Estimate | None:
    return estimates.difference(first, second, bounds) if first and second else None
