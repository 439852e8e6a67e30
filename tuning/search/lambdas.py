"""All that a search knows of the paper's λs: their ranges, their controls, their names, and where λ2 can act."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from commgscan.errors import UsageError
from rllib_models.config.ignored import WHY_IDLE
from rllib_models.config.settings import Settings
from rllib_models.storage.borrowed import resolve
from tuning.search.ranges import Point

_RANGES = {"lambda1": "0.03:3:log", "lambda2": "0:6", "lambda3": "0.001:0.3:log"}
_SWITCHES = ("lambda1", "lambda3")  # 0 turns a reward off.
_SYMBOLS = {"lambda1": "λ1", "lambda2": "λ2", "lambda3": "λ3"}
_PAID_TO = "rewards.influence.paid_to"


class Contrast(NamedTuple):
    """A point that differs from a `reference` in a setting that is not searched, to tell why another one matters."""

    setting: str
    point: Point
    reference: Point
    label: str
    question: str  # It goes on: "changes the score by".


def usual_ranges(base: Settings) -> dict[str, str]:
    """The λs' ranges, unless the run has no intrinsic reward."""
    return dict(_RANGES) if any(map(base.value, _SWITCHES)) else {}


def switched_off(settings: Settings) -> set[str]:
    """The weights of the rewards that a run does without."""
    return {name for name in _SWITCHES if not settings.value(name)}


def off_values(name: str) -> list[float]:
    """Any value beyond a setting's range that its curve should have too."""
    return [0.0] if name in _SWITCHES else []


def label(name: str, where: Collection[str] = ()) -> str:
    """What a report calls a setting. `where` lists those that were moved to where they act."""
    return _SYMBOLS.get(name, name) + (", at the defaults with coverage paid to both" if name in where else "")


def companions(base: Settings, searched: Collection[str], fixed: Collection[str], only_if_needed: bool) -> dict:
    """λ2 acts only where the listener is paid too, so who is paid joins its search, unless that is settled."""
    settled = "coverage_to" in fixed or (only_if_needed and base.value("coverage_to") == "both")
    return {"coverage_to": "speaker,both"} if "lambda2" in searched and not settled else {}


def refuse_idle_range(base: Settings, searched: Collection[str], asked: Collection[str]) -> None:
    """Refuse a range for λ2 in a search where it never acts."""
    if "lambda2" in asked and "coverage_to" not in searched and idle(base, searched, {"lambda1": 1}):
        raise UsageError(f"lambda2 cannot be searched here. {WHY_IDLE}")


def idle(base: Settings, searched: Collection[str], point: Mapping[str, Any]) -> list[str]:
    """The searched λs that can have no effect at a point."""
    weight, paid_to = (point[name] if name in point else base.value(name) for name in ("lambda1", "coverage_to"))
    return ["lambda2"] if "lambda2" in searched and not (weight and paid_to == "both") else []


def where_it_acts(base: Settings, name: str, point: Point) -> Point:
    """The nearest point at which a setting does."""
    if name not in idle(base, [name], point):
        return point
    return point | {"coverage_to": "both", "lambda1": point.get("lambda1") or base.value("lambda1")}


def controls(base: Settings, defaults: Point) -> dict[str, Point]:
    """If a λ is searched, the trials with neither reward and with each alone. A λ of 0 gives way to the usual one."""
    if not defaults.keys() & _RANGES:
        return {}
    usual = resolve({"preset": base.preset})
    on = {name: base.value(name) or usual.value(name) for name in _RANGES}
    off = defaults | dict.fromkeys(_RANGES, 0.0)
    return {
        "no reward": off,
        "coverage only": off | {"lambda1": on["lambda1"], "lambda2": on["lambda2"]},
        "influence only": off | {"lambda3": on["lambda3"]},
    }


def contrasts(
    winner: Point, curves: Mapping[str, list], resolved: Callable[[Point], Settings], fixes: Callable[[str], bool]
) -> dict[str, Contrast]:
    """Those that tell λ1 from the entropy bonus that follows it, and λ3's effect on the listener from the rest."""
    found = {}
    if "lambda1" in curves and not fixes("speaker_entropy"):
        off = winner | {"lambda1": 0.0}
        if (entropy := resolved(winner).value("speaker_entropy")) != resolved(off).value("speaker_entropy"):
            label, question = "λ1 = 0, with the winner's entropy bonus", "With the speaker's entropy bonus held, 0"
            found["lambda1_entropy_held"] = Contrast(
                "lambda1", off | {"speaker_entropy": entropy}, winner, label, question
            )
    if "lambda3" in curves and not fixes(_PAID_TO):
        most = winner | {"lambda3": (value := max(curves["lambda3"]))}
        label, question = "λ3 paid to the speaker alone", f"At {value:.3g}, paying the speaker alone"
        found["lambda3_to_speaker"] = Contrast("lambda3", most | {_PAID_TO: "speaker"}, most, label, question)
    return found
