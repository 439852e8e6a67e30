"""How a setting is judged from its seeds. Shaped return plays no part, since the λs change it directly."""

from statistics import fmean
from typing import Any, NamedTuple

from commgscan.splits import split_of
from rllib_models.config.settings import Settings

# More than the whole range of any score, so that no score makes up for a collapse.
_PENALTY = 3.0
FAILED = -3 * _PENALTY


class Score(NamedTuple):
    """A setting's means over its seeds."""

    score: float
    validation_success: float
    train_success: float
    topsim: float | None
    distinct_messages: float | None
    collapsed: bool
    objective: float  # What settings are ranked by.


def last_record(result: dict[str, Any]) -> dict[str, Any]:
    """A finished run's last line of metrics, from its line in the ledger."""
    return {name: curve[-1] for name, curve in result["curves"].items()}


def judge(records: list[dict[str, Any]], settings: Settings, kind: str) -> Score:
    """`records` holds each seed's latest line of metrics."""
    success = fmean(record["validation_success"] for record in records)
    trained = fmean(record["train_success"] for record in records)
    if settings.channel == "continuous":
        return Score(success, success, trained, None, None, False, success)
    # Undefined topsim means one message for everything.
    topsim = fmean(record["topsim"] or 0.0 for record in records)
    distinct = fmean(record["distinct_messages"] for record in records)
    score = {"success": success, "topsim": topsim, "mix": (success + topsim) / 2}[kind]
    # Too few messages to carry half of a concept's bits.
    collapsed = distinct**2 < len(split_of(settings).concepts)
    return Score(score, success, trained, topsim, distinct, collapsed, score - _PENALTY * (collapsed + (distinct == 1)))
