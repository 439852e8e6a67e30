"""What a search will try, checked before Ray starts."""

from collections.abc import Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from pydantic import Field

from commgscan.config import Config
from commgscan.errors import UsageError, validated
from rllib_models.config.added import ADDED_SETTINGS
from rllib_models.config.components import BUILT_IN
from rllib_models.config.components.options import parameters_of
from rllib_models.config.components.tables import flattened, root_of
from rllib_models.config.components.terms import KEYS
from rllib_models.config.ignored import WHY_IDLE, ignored, warnings_of
from rllib_models.config.methods import NO_INTRINSIC_REWARD, defaults_for, resolve
from rllib_models.config.plugins import is_import_path
from rllib_models.config.settings import PATH_SETTINGS, AgentSettings, Settings
from tuning.search.ranges import Choices, Interval, Range, read_range
from tuning.search.scoring import checked_score

Point = dict[str, Any]

MAX_TRIALS = 10_000
# The task of a search that is given none. The language matters there, and some trials are still learning at the end.
USUAL_TASK = {"preset": "visual", "episodes": 30_000}
_AREA_LINES = 10
LAMBDA_RANGES = {"lambda1": "0.03:3:log", "lambda2": "0:6", "lambda3": "0.001:0.3:log"}

_FIELD_DEFAULTS = {name: field.default for name, field in Settings.model_fields.items()}
# Each stage trains on seeds of its own, counted on from the search's seed.
_FIRST_SEED = {"trials": 1000, "finalists": 2000, "test": 3000, "responses": 4000}
# Varying these would change what is scored, or what a trial asks of Ray.
_NOT_SEARCHABLE = (
    *("preset", "method", "seed", "validation", "split", "withheld", "withheld_share", "withheld_seed"),
    *("validation_share", "object_attributes"),
    *("workers", "parallelism", "worker_resource", "device", "log_every", "grace_episodes", *PATH_SETTINGS),
)


class SearchSettings(Config):
    """Search"""

    trials: int = Field(20, ge=1, le=MAX_TRIALS, description="settings to try, controls included")
    seeds: int = Field(2, ge=1, le=100, description="seeds for each setting")
    finalists: int = Field(3, ge=1, le=100, description="best settings to rerun on fresh seeds")
    finalist_seeds: int = Field(5, ge=1, le=100, description="fresh seeds for each finalist")
    test_seeds: int = Field(5, ge=0, le=100, description="seeds on which the winner is scored on the test split")
    response_seeds: int = Field(5, ge=0, le=100, description="further seeds, on which each setting is varied alone")
    response_points: int = Field(7, ge=2, le=100, description="values in each such curve, or half on a linear scale")
    refine: bool = Field(
        True, description="make the centre of the good trials a finalist, and try a value past each end of a good range"
    )
    score: str = Field(
        "area", description="area (mean validation success over the run), success (final), topsim, mix, or any metric"
    )
    grid: int = Field(0, ge=0, le=100, description="try a grid with this many points a range, in place of Optuna")
    ranges: dict[str, str | list[Any]] = Field(default_factory=dict)


class Plan:
    """`values` are the user's settings for every run, and `options` those of `SearchSettings`.

    `defaults` are those that a saved search began with.
    With `only_ranges`, as when an arm is tuned, it has the given ranges alone, and no controls.
    """

    def __init__(
        self,
        values: Mapping[str, Any],
        options: Mapping[str, Any],
        defaults: Mapping[str, Any] | None = None,
        only_ranges: bool = False,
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
        if self.base.borrowed:  # So that the search never goes on with other weights from the same folder.
            self.values["borrowed"] = self.base.borrowed
        if self.base.validation:
            raise UsageError("A search chooses the validation and the test split by itself; leave validation out.")
        self.search = self.search.model_copy(update={"score": checked_score(self.search.score, self.base)})
        if self.search.score == "area" and "log_every" not in values:
            self.values["log_every"] = max(1, self.base.episodes // _AREA_LINES)
            self.base = self.resolve(self.values)
        rewarded = self.base.lambda1 or self.base.lambda3
        usual = (LAMBDA_RANGES if rewarded else {}) | declared_ranges(self.base, built_in=False)
        fixed = {self.base.flat_name(name) for name in values} | set(
            map(self.base.flat_name, self.search.ranges)
        ) - self.search.ranges.keys()
        usual = {name: given for name, given in usual.items() if name not in fixed and not only_ranges}
        if "lambda2" in usual | self.search.ranges:
            usual |= self._beside_lambda2(only_ranges)
        self.ranges = {name: self._checked(name, given) for name, given in (usual | self.search.ranges).items()}
        if not self.ranges:
            raise UsageError(
                f"Nothing to search: the λs of {self.base.method} are zero or fixed by your settings. "
                "Name a range, as in --range learning_rate=0.001:0.02:log."
            )
        if "lambda2" in self.search.ranges and not self._lambda2_can_act():
            raise UsageError(f"lambda2 cannot be searched here. {WHY_IDLE}")
        self.controls = self._controls() if self.ranges.keys() & LAMBDA_RANGES and not only_ranges else {}
        self.listed = [("default", self._defaults())] if only_ranges else [*self.controls.items(), *self._listed()]
        self.trials = len(self.listed) if self.search.grid else self.search.trials
        if self.trials < len(self.controls):
            raise UsageError(f"--trials counts the {len(self.controls)} controls, so it must be at least that.")
        if self.search.grid and "trials" in options and self.trials != self.search.trials:
            raise UsageError(f"This grid and its controls make {self.trials} trials; leave --trials out.")

    def resolve(self, values: Mapping[str, Any]) -> Settings:
        """Checked settings, on the defaults that this search began with."""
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
        return dict(point) | {name: getattr(self.base, name) for name in self.idle(point)}

    def probes(self, winner: Point) -> dict[str, tuple[Point, Point]]:
        """Pairs of points to compare on the finalists' seeds. Responses have taken their place."""
        return {}

    def runs(self, point: Mapping[str, Any], stage: str) -> tuple[Settings, ...]:
        """One run for each of a stage's seeds. Only the last stage ever sees the test split."""
        search = self.search
        counts = (search.seeds, search.finalist_seeds, search.test_seeds, search.response_seeds)
        count = dict(zip(_FIRST_SEED, counts, strict=True))[stage]
        first = self.base.seed + _FIRST_SEED[stage]
        values = self.values | dict(point) | {"validation": stage != "test"}
        return tuple(self.resolve(values | {"seed": seed}) for seed in range(first, first + count))

    def stage_sizes(self) -> dict[str, int]:
        """About how many runs each stage has."""
        search = self.search
        points = sum(
            len(each.spread(search.response_points) if isinstance(each, Interval) else each.points(0))
            for each in self.ranges.values()
        )
        return {
            "trials": self.trials * search.seeds,
            "finalists": min(self.trials, search.finalists) * search.finalist_seeds,
            "responses and test": (points + 2 * len(self.controls)) * search.response_seeds + search.test_seeds,
            "range ends": search.refine * search.response_seeds * len(self.ranges),
        }

    def saved(self) -> dict[str, Any]:
        """The arguments that give this plan again, whatever the defaults become."""
        pinned = SearchSettings.model_fields.keys() - ({"trials"} if self.search.grid else set())
        return {"values": self.values, "options": self.search.model_dump(include=pinned), "defaults": self.defaults}

    def extremes(self) -> list[Settings]:
        """The base settings, and those with one setting at an end of its range or at one of its choices."""
        points = [{name: value} for name, allowed in self.ranges.items() for value in allowed.points(2)]
        return [self.base, *(self.resolve(self.values | point) for point in points)]

    def covers(self, point: Mapping[str, Any]) -> bool:
        """Whether a point lies within the ranges."""
        return all(point[name] is not None and point[name] in allowed for name, allowed in self.ranges.items())

    def _beside_lambda2(self, only_ranges: bool) -> dict[str, str]:
        """λ2 acts only where the listener is paid too, so who is paid joins its search, unless that is settled."""
        settled = "coverage_to" in self.values or (only_ranges and self.base.coverage_to == "both")
        return {} if settled else {"coverage_to": "speaker,both"}

    def _lambda2_can_act(self) -> bool:
        return "coverage_to" in self.ranges or not self.idle({"lambda1": 1})

    def _usual(self) -> Settings:
        """What gives the controls their λs, where this search's own are 0."""
        return resolve({"preset": self.base.preset})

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

    def _controls(self) -> dict[str, dict[str, Any]]:
        usual = self._usual()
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


def declared_ranges(settings: Settings, built_in: bool) -> dict[str, Any]:
    """Those that a run's components declare, for a setting or an option of their own, and that can have an effect."""
    ranges, idle = {}, ignored(settings)
    for part in settings.parts():
        if part.declared.ranges and (built_in or part.use not in BUILT_IN[part.role]):
            own = {*KEYS.get(part.role, ()), *parameters_of(settings.component(part.role, part.use))}
            for name, allowed in part.declared.ranges.items():
                ranges[settings.flat_name(f"{part.table}.{name}") if name in own else name] = allowed
    return {name: allowed for name, allowed in ranges.items() if name not in idle}


def with_usual_task(values: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """`values`, on the usual task unless they describe a world, a channel or agents, which may need another."""
    ranges = options.get("ranges")
    named = set(map(root_of, [*values, *(ranges if isinstance(ranges, Mapping) else ())]))
    if named & {"preset", "reward", *AgentSettings.model_fields} - {"hidden_size"}:
        return dict(values)
    return ({"preset": USUAL_TASK["preset"]} if "method" in named else USUAL_TASK) | dict(values)
