"""How a setting is judged from its seeds. Shaped return plays no part, since a reward's weight changes it directly."""

from statistics import fmean
from typing import Any, NamedTuple

from commgscan.concepts.product import SAMPLED_CONCEPTS
from commgscan.errors import UsageError, nearest
from rllib_models.config.components.terms import logged_name
from rllib_models.config.settings import Settings

# More than the whole range of any objective, so that no score makes up for a collapse.
_PENALTY = 4.0
FAILED = -3 * _PENALTY
_UNDEFINED = -2.0  # The objective of a setting whose figure is null: below that of any figure.
GOOD = 0.05  # How far below the best a good setting's score may be.

NAMED = ("area", "success", "topsim", "mix")
_OF_RETURN = {"area": "return_area", "return": "validation_return", "zero_shot_return": "validation_return"}
_LOGGED = (
    "return_area",
    "train_return",
    "validation_return",
    "train_success",
    "validation_success",
    "topsim_hamming",
    "distinct_messages",
    "sampled_success",
    "episode_steps",
)
# These need an evaluation at the end of each run, so no run is stopped early by them.
EVALUATED = (
    "shuffled_success",
    "message_dependence",
    "shuffled_return",
    "posdis",
    "bosdis",
    "context_independence",
    "conflict_count",
    "mean_message_length",
    "length_frequency_correlation",
)
_OF_SYMBOLS = ("topsim", "mix", "topsim_hamming", "distinct_messages", *EVALUATED[3:])


class Score(NamedTuple):
    """A setting's means over its seeds."""

    score: float | None  # None if any seed lacks the figure.
    validation_success: float | None  # None in a game that cannot be solved.
    train_success: float | None
    topsim: float | None
    distinct_messages: float | None
    collapsed: bool
    objective: float  # What settings are ranked by.


def checked_score(score: str, settings: Settings) -> str:
    """The name of a figure that these runs have. A minus sign before it makes less of it better."""
    terms = [logged_name(kind, name) for kind in ("metrics", "losses") for name in settings.terms(kind)]
    known = [*NAMED, *_LOGGED, *EVALUATED, *terms]
    if settings.trains_discriminator:
        known.append("discriminator_loss")
    sign, name = "-" if score.strip().startswith("-") else "", score.strip().removeprefix("-")
    name = name if name in known else {"zero_shot_success": "success"}.get(name.lower(), name.lower())
    name = _OF_RETURN.get(name, name) if name != "area" or not settings.has_success else name
    if not settings.has_success and (name == "mix" or name.endswith("success")) and name not in terms:
        raise UsageError(f"This game's episodes are never solved, so it has no {name}. Use --score area, or return.")
    if name not in known:
        raise UsageError(f"These runs have no figure {name!r} to score. {nearest(name, known, 'score')}")
    if name in _OF_SYMBOLS and not settings.symbolic:
        raise UsageError(f"{name} is undefined on the continuous channel. Use --score area.")
    return sign + name


def evaluated_key(kind: str) -> str:
    """The key of the evaluation that a score needs, if any."""
    return name if (name := kind.removeprefix("-")) in EVALUATED else ""


def area(curves: dict[str, list], key: str, log_every: int) -> float | None:
    """The mean of a logged figure. The line after the first update is left out, since it stands for no interval."""
    figures = curves.get(key, [None])
    return _mean(figures[len(figures) > 1 and curves["episodes"][0] < log_every :])


def last_record(curves: dict[str, list], log_every: int) -> dict[str, Any]:
    """A run's last line of metrics, from its curves, with the areas under its validation success and return."""
    keys = {"area": "validation_success", "return_area": "validation_return"}
    areas = {name: area(curves, key, log_every) for name, key in keys.items()}
    return {name: curve[-1] for name, curve in curves.items()} | areas


def _mean(figures: list[float | None]) -> float | None:
    return None if None in figures else fmean(figures)  # type: ignore[arg-type]


def score_of(record: dict[str, Any], kind: str) -> float | None:
    """One run's score, or None if its figure is null. Only in `mix` does a null topsim count as 0."""
    success, name = record["validation_success"], kind.removeprefix("-")
    derived = {"success": success, "mix": ((success or 0.0) + (record.get("topsim") or 0.0)) / 2}
    if (figure := derived.get(name, record.get(name))) is None:
        return None
    return figure if name == kind else -figure


def judge(records: list[dict[str, Any]], settings: Settings, kind: str) -> Score:
    """`records` holds each seed's `last_record` so far."""
    defined = [each for record in records if (each := score_of(record, kind)) is not None]
    score = fmean(defined) if len(defined) == len(records) else None
    success, trained = (_mean([record[key] for record in records]) for key in ("validation_success", "train_success"))
    ranked = _UNDEFINED
    if score is not None:
        ranked = score if kind in NAMED else score / (1 + abs(score))  # The others may have any size.
    if not settings.symbolic:
        return Score(score, success, trained, None, None, False, ranked)
    topsim, distinct = (fmean(record[key] or 0.0 for record in records) for key in ("topsim", "distinct_messages"))
    # Too few messages to carry half of a concept's bits.
    collapsed = distinct**2 < (SAMPLED_CONCEPTS if settings.large else settings.space.count)
    return Score(
        score, success, trained, topsim, distinct, collapsed, ranked - _PENALTY * (collapsed + (distinct == 1))
    )
