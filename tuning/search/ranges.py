"""The values that a search may give a setting: "LOW:HIGH", "LOW:HIGH:log" or a list of choices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from commgscan.errors import UsageError
from rllib_models.config.names import names_component

Point = dict[str, Any]  # A value for each searched setting.

_BEYOND = 0.2  # How far outside its range a value is placed at most, as 0 is on a log scale.


@dataclass(frozen=True)
class Interval:
    """Numbers between two ends, on a linear or a log scale."""

    low: float
    high: float
    log: bool
    whole: bool

    def __contains__(self, value: Any) -> bool:
        return self.low <= value <= self.high

    def points(self, count: int) -> list[Any]:
        """So many values, evenly spaced from end to end."""
        values = (np.geomspace if self.log else np.linspace)(self.low, self.high, count)
        return list(dict.fromkeys(round(value) if self.whole else float(value) for value in values.tolist()))

    def spread(self, count: int) -> list[Any]:
        """`points`, with two digits between the ends. A linear scale has less to tell, and gets half as many."""
        return [self.rounded(value, 2) for value in self.points(max(2, count if self.log else (count + 1) // 2))]

    def rounded(self, value: float, digits: int = 3) -> Any:
        """A value to so many significant digits, unless it is an end or that would take it out of the range."""
        if self.whole:
            return round(value)
        near = float(f"{value:.{digits}g}")
        return near if near in self and value not in (self.low, self.high) else value

    def between(self, values: Sequence[Any], steps: int) -> list[Any]:
        """Evenly spread `values`, with further ones that part each gap into so many steps."""
        finer = self.points(steps * (len(values) - 1) + 1)
        return sorted({*values, *(self.rounded(value, 2) for value in finer)})

    def place(self, value: Any) -> list[float]:
        """Where a value lies on this range's scale, from 0 at its low end to 1 at its high end."""
        if value is None or (self.log and value <= 0):
            return [-_BEYOND]
        low, at, high = map(math.log if self.log else float, (self.low, value, self.high))
        return [min(max((at - low) / (high - low), -_BEYOND), 1 + _BEYOND)]

    def distribution(self) -> Any:
        """The same range, for Optuna."""
        from optuna.distributions import FloatDistribution, IntDistribution

        if self.whole:
            return IntDistribution(int(self.low), int(self.high), self.log)
        return FloatDistribution(self.low, self.high, self.log)


@dataclass(frozen=True)
class Choices:
    """A list of values."""

    values: tuple[Any, ...]

    def __contains__(self, value: Any) -> bool:
        return value in self.values

    def points(self, count: int) -> list[Any]:
        """All of them, however many are asked for."""
        return list(self.values)

    def rounded(self, value: Any) -> Any:
        """The choice itself."""
        return value

    def place(self, value: Any) -> list[float]:
        """One-hot, with any two choices as far apart as the ends of an interval."""
        return [math.sqrt(0.5) * (value == each) for each in self.values]

    def distribution(self) -> Any:
        """The same choices, for Optuna."""
        from optuna.distributions import CategoricalDistribution

        return CategoricalDistribution(self.values)


Range = Interval | Choices


def listed(text: str) -> list[str]:
    """The choices in "A,B,C"."""
    return [value.strip() for value in text.split(",") if value.strip()]


def read_range(name: str, given: str | list[Any], kind: type) -> Range:
    """The range of a setting of some type, from a user's text or list."""
    # The colon in a plug-in's import path is no interval's.
    if isinstance(given, list) or ":" not in given or names_component(name):
        values = given if isinstance(given, list) else listed(given)
        if not values or any(isinstance(value, list | dict) for value in values):
            raise UsageError(f"The range of {name} needs one or more plain values; got {given!r}.")
        return Choices(tuple(dict.fromkeys(values)))
    parts = [part.strip().lower() for part in given.split(":")]
    log = parts[2:] == ["log"]
    if kind not in (int, float):
        raise UsageError(f"{name} is not a number, so list its choices: {name}=A,B.")
    try:
        low, high = map(float, parts[:2] if log else parts)
    except ValueError:
        raise UsageError(f"Write the range of {name} as LOW:HIGH, LOW:HIGH:log or A,B,C; got {given!r}.") from None
    if not (math.isfinite(high - low) and low < high) or (log and low <= 0):
        raise UsageError(f"The range of {name} must rise, and start above 0 on a log scale; got {given!r}.")
    return Interval(low, high, log, kind is int)
