"""What a search knows of the paper's λs: their ranges, their controls, and where λ2 can act."""

from collections.abc import Collection, Mapping
from typing import Any

from rllib_models.config.settings import Settings
from rllib_models.storage.borrowed import resolve

Point = dict[str, Any]

RANGES = {"lambda1": "0.03:3:log", "lambda2": "0:6", "lambda3": "0.001:0.3:log"}
SWITCHES = ("lambda1", "lambda3")  # 0 turns a reward off.
_OFF = dict.fromkeys(RANGES, 0.0)


def usual_ranges(base: Settings) -> dict[str, str]:
    """The λs' ranges, unless the run has no intrinsic reward."""
    return dict(RANGES) if any(map(base.value, SWITCHES)) else {}


def switched_off(settings: Settings) -> set[str]:
    """The weights of the rewards that a run does without."""
    return {name for name in SWITCHES if not settings.value(name)}


def beside_lambda2(base: Settings, fixed: Collection[str], only_if_needed: bool) -> dict[str, str]:
    """λ2 acts only where the listener is paid too, so who is paid joins its search, unless that is settled."""
    settled = "coverage_to" in fixed or (only_if_needed and base.value("coverage_to") == "both")
    return {} if settled else {"coverage_to": "speaker,both"}


def idle(base: Settings, searched: Collection[str], point: Mapping[str, Any]) -> list[str]:
    """The searched λs that can have no effect at a point."""
    weight, paid_to = (point.get(name, base.value(name)) for name in ("lambda1", "coverage_to"))
    return ["lambda2"] if "lambda2" in searched and not (weight and paid_to == "both") else []


def where_lambda2_acts(base: Settings, point: Point) -> Point:
    """The nearest point at which it does."""
    return point | {"coverage_to": "both", "lambda1": point.get("lambda1") or base.value("lambda1")}


def controls(base: Settings, defaults: Point) -> dict[str, Point]:
    """The trials with neither reward, and with each alone. A λ of 0 gives way to the preset's usual one."""
    usual = resolve({"preset": base.preset})
    on = {name: base.value(name) or usual.value(name) for name in RANGES}
    off = defaults | _OFF
    return {
        "no reward": off,
        "coverage only": off | {"lambda1": on["lambda1"], "lambda2": on["lambda2"]},
        "influence only": off | {"lambda3": on["lambda3"]},
    }
