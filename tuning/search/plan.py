"""What a search will try, checked before Ray starts."""

from collections.abc import Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from commgscan.config import AnyCase, Config
from commgscan.errors import UsageError, validated
from rllib_models.config.ignored import WHY_IDLE, warnings_of
from rllib_models.config.methods import NO_INTRINSIC_REWARD, defaults_for, resolve
from rllib_models.config.options import parameters_of
from rllib_models.config.plugins import is_import_path
from rllib_models.config.released import ADDED_SETTINGS, resolved_as_at_first
from rllib_models.config.settings import PATH_SETTINGS, Settings
from rllib_models.config.tables import flattened, root_of
from rllib_models.config.terms import KEYS
from tuning.search.ranges import Choices, Range, read_range

MAX_TRIALS = 10_000
LAMBDA_RANGES = {"lambda1": "0.03:3:log", "lambda2": "0:6", "lambda3": "0.001:0.3:log"}

_FIELD_DEFAULTS = {name: field.default for name, field in Settings.model_fields.items()}
# Each stage trains on seeds of its own, counted on from the search's seed.
_FIRST_SEED = {"trials": 1000, "finalists": 2000, "test": 3000}
# Varying these would change what is scored, or what a trial asks of Ray.
_NOT_SEARCHABLE = (
    *("preset", "method", "seed", "validation", "split", "withheld", "withheld_share", "withheld_seed"),
    *("workers", "parallelism", "worker_resource", "device", "log_every", "grace_episodes", *PATH_SETTINGS),
)


class SearchSettings(Config):
    """Search"""

    trials: int = Field(12, ge=1, le=MAX_TRIALS, description="settings to try, controls included")
    seeds: int = Field(2, ge=1, le=100, description="seeds for each setting")
    finalists: int = Field(3, ge=1, le=100, description="best settings to rerun on fresh seeds")
    finalist_seeds: int = Field(3, ge=1, le=100, description="fresh seeds for each finalist")
    test_seeds: int = Field(5, ge=0, le=100, description="seeds on which the winner is scored on the test split")
    score: Annotated[Literal["success", "topsim", "mix"], AnyCase] = Field(
        "success", description="validation success, topsim, or the mean of the two"
    )
    grid: int = Field(0, ge=0, le=100, description="try a grid with this many points a range, in place of Optuna")
    ranges: dict[str, str | list[Any]] = Field(default_factory=dict)


class Plan:
    """`values` are the user's settings for every run, and `options` those of `SearchSettings`.

    `defaults` are those that a saved search began with. A search from release 0.1.0 has an empty table of them.
    """

    def __init__(
        self, values: Mapping[str, Any], options: Mapping[str, Any], defaults: Mapping[str, Any] | None = None
    ) -> None:
        if isinstance(ranges := options.get("ranges"), Mapping):
            options = {**options, "ranges": flattened(ranges)}
        self.search, values = validated(SearchSettings, options), flattened(values)
        self.defaults = dict(_FIELD_DEFAULTS | defaults_for(values) if defaults is None else defaults)
        self.base = self.resolve(values)
        self.values = self.base.saved_values(values)
        if any(map(is_import_path, map(str, self._choices()))) or self.base.plugins:
            # Kept with the search, so that it resumes and its best.toml trains from any folder.
            self.values.setdefault("plugin_folder", str(Path.cwd()))
        if self.base.validation:
            raise UsageError("A search chooses the validation and the test split by itself; leave validation out.")
        if self.search.score != "success" and self.base.channel == "continuous":
            raise UsageError("topsim is undefined on the continuous channel. Use --score success.")
        rewarded = self.base.lambda1 or self.base.lambda3
        usual = (LAMBDA_RANGES if rewarded else {}) | self._declared_ranges()
        fixed = {self.base.flat_name(name) for name in values} | set(
            map(self.base.flat_name, self.search.ranges)
        ) - self.search.ranges.keys()
        usual = {name: given for name, given in usual.items() if name not in fixed}
        if self.defaults and "lambda2" in usual | self.search.ranges and "coverage_to" not in values:
            usual["coverage_to"] = "speaker,both"  # λ2 acts only where the listener is paid too.
        self.ranges = {name: self._checked(name, given) for name, given in (usual | self.search.ranges).items()}
        if not self.ranges:
            raise UsageError(
                f"Nothing to search: the λs of {self.base.method} are zero or fixed by your settings. "
                "Name a range, as in --range learning_rate=0.001:0.02:log."
            )
        if "lambda2" in self.search.ranges and self.defaults and not self._can_act("lambda2"):
            raise UsageError(f"lambda2 cannot be searched here. {WHY_IDLE}")
        self.controls = self._controls() if self.ranges.keys() & LAMBDA_RANGES else {}
        self.listed = list(self.controls.items()) + self._listed()
        self.trials = len(self.listed) if self.search.grid else self.search.trials
        if self.trials < len(self.controls):
            raise UsageError(f"--trials counts the {len(self.controls)} controls, so it must be at least that.")
        if self.search.grid and "trials" in options and self.trials != self.search.trials:
            raise UsageError(f"This grid and its controls make {self.trials} trials; leave --trials out.")

    def resolve(self, values: Mapping[str, Any]) -> Settings:
        """Checked settings, on the defaults that this search began with."""
        if not self.defaults:
            return resolved_as_at_first(values)
        # None marks a default that follows from other settings.
        defaults = {name: value for name, value in (ADDED_SETTINGS | self.defaults).items() if value is not None}
        # A component's own defaults outrank those of the fields, but not those of the method or the preset.
        named = defaults_for(values)
        defaults = {name: each for name, each in defaults.items() if name in named or each != _FIELD_DEFAULTS.get(name)}
        return validated(Settings, flattened(defaults) | dict(values))

    def warnings(self) -> list[str]:
        """Those that hold wherever the search goes."""
        given = [*self.values, *self.search.ranges]
        first, *others = (list(warnings_of(settings, given)) for settings in self.extremes())
        return [text for text in first if all(text in each for each in others)]

    def idle(self, point: Mapping[str, Any]) -> list[str]:
        """The searched settings that can have no effect at a point."""
        at = dict(self.base) | dict(point)
        return ["lambda2"] if "lambda2" in self.ranges and not (at["lambda1"] and at["coverage_to"] == "both") else []

    def settled(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """A point with its idle settings at their defaults, so that no value is passed off as tuned."""
        return dict(point) | {name: getattr(self.base, name) for name in self.idle(point) if self.defaults}

    def _can_act(self, name: str) -> bool:
        return "coverage_to" in self.ranges or name not in self.idle({"lambda1": 1})

    def runs(self, point: Mapping[str, Any], stage: str) -> tuple[Settings, ...]:
        """One run for each of a stage's seeds. Only the last stage ever sees the test split."""
        search = self.search
        count = {"trials": search.seeds, "finalists": search.finalist_seeds, "test": search.test_seeds}[stage]
        first = self.base.seed + _FIRST_SEED[stage]
        values = self.values | dict(point) | {"validation": stage != "test"}
        return tuple(self.resolve(values | {"seed": seed}) for seed in range(first, first + count))

    def extremes(self) -> list[Settings]:
        """The base settings, and those with one setting at an end of its range or at one of its choices."""
        points = [{name: value} for name, allowed in self.ranges.items() for value in allowed.points(2)]
        return [self.base, *(self.resolve(self.values | point) for point in points)]

    def covers(self, point: Mapping[str, Any]) -> bool:
        """Whether a point lies within the ranges."""
        return all(point[name] is not None and point[name] in allowed for name, allowed in self.ranges.items())

    def _checked(self, name: str, given: str | list[Any]) -> Range:
        if root_of(name) not in Settings.model_fields:
            resolve({name: None})  # Raises, with the nearest known name.
        if name in _NOT_SEARCHABLE:
            raise UsageError(f"{name} cannot join a search. Run one search for each value.")
        kind = type(self.base.value(name))
        allowed, checked, mistakes = read_range(name, given, float if kind is type(None) else kind), [], []
        for value in allowed.points(2):
            try:
                checked.append(self.resolve(self.values | {name: value}).value(name))
            except UsageError as error:
                mistakes.append(str(error))
        if mistakes:
            raise UsageError("\n".join(dict.fromkeys(mistakes)))
        if isinstance(allowed, Choices) and not isinstance(checked[0], tuple | list):
            return Choices(tuple(dict.fromkeys(checked)))
        return allowed

    def _choices(self) -> list[Any]:
        ranges = self.search.ranges.values()
        return [value for given in ranges for value in (given if isinstance(given, list) else given.split(","))]

    def _defaults(self) -> dict[str, Any]:
        return self.base.saved_values(self.ranges)

    def _declared_ranges(self) -> dict[str, Any]:
        """Those that the user's own components declare, for a setting or for an option of theirs."""
        ranges: dict[str, Any] = {}
        for part in (part for part in self.base.parts() if is_import_path(part.use)):
            own = {*KEYS.get(part.role, ()), *parameters_of(self.base.component(part.role, part.use))}
            ranges |= {
                f"{part.table}.{name}" if name in own else name: each for name, each in part.declared.ranges.items()
            }
        return ranges

    def _controls(self) -> dict[str, dict[str, Any]]:
        usual = (resolve if self.defaults else resolved_as_at_first)({"preset": self.base.preset})
        coverage = {"lambda1": self.base.lambda1 or usual.lambda1, "lambda2": self.base.lambda2 or usual.lambda2}
        off = self._defaults() | NO_INTRINSIC_REWARD
        return {
            "no reward": off,
            "coverage only": off | coverage,
            "influence only": off | {"lambda3": self.base.lambda3 or usual.lambda3},
        }

    def _listed(self) -> list[tuple[str, dict[str, Any]]]:
        """The points after the controls that are known beforehand. Optuna proposes the rest."""
        if not self.search.grid:
            room = self.search.trials > len(self.controls) + 1
            return [("default", self._defaults())] if room and self.covers(self._defaults()) else []
        axes = [allowed.points(self.search.grid) for allowed in self.ranges.values()]
        if (size := prod(map(len, axes))) > MAX_TRIALS:
            raise UsageError(f"This grid has {size:,} points, and the limit is {MAX_TRIALS:,}. Lower --grid.")
        points = (self.settled(dict(zip(self.ranges, point, strict=True))) for point in product(*axes))
        return [("grid", point) for point in {tuple(point.values()): point for point in points}.values()]
