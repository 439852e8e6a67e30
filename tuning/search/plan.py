"""What a search will try, checked before Ray starts."""

from collections.abc import Mapping
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from pydantic import Field

from commgscan.config import MIRROR, Config
from commgscan.errors import UsageError, validated
from rllib_models.config.components import BUILT_IN
from rllib_models.config.components.options import built_in_options
from rllib_models.config.components.terms import KEYS
from rllib_models.config.defaults import Defaults
from rllib_models.config.fields import AgentSettings
from rllib_models.config.ignored import why_ignored
from rllib_models.config.names import SHORT_NAMES, flattened, require_agreement, root_of
from rllib_models.config.plugins import is_import_path
from rllib_models.config.resolve import Resolution, explained
from rllib_models.config.routing import require_known
from rllib_models.config.settings import PATH_SETTINGS, Settings
from rllib_models.learning.setup_warnings import warnings_of
from rllib_models.storage.borrowed import defaults_under, with_sources
from tuning.search import lambdas
from tuning.search.ranges import Choices, Point, Range, read_range
from tuning.search.scoring import checked_score

MAX_TRIALS, MOST_SEEDS = 10_000, 100
# The task of a search that is given none. The language matters there, and some trials are still learning at the end.
USUAL_TASK = {"preset": "visual", "episodes": 30_000}
TUNED_ON_TEST = "This is not zero-shot: the trials that chose these settings trained on withheld concepts."
_AREA_LINES = 10

# Each stage trains on seeds of its own, counted on from the search's seed.
_FIRST_SEED = {"trials": 1000, "finalists": 2000, "test": 3000, "responses": 4000}
# Varying these would change what is scored, or what a trial asks of Ray.
_NOT_SEARCHABLE = (
    *("preset", "method", "seed", "validation", "split", "withheld", "withheld_share", "withheld_seed"),
    *("validation_share", "object_attributes", "game", "rare", "data", "label_columns", "test_share", "split_seed"),
    *("workers", "parallelism", "worker_resource", "device", "log_every", "grace_episodes", *PATH_SETTINGS),
)


class SearchSettings(Config):
    """Search"""

    trials: int = Field(12, ge=1, le=MAX_TRIALS, description="settings to try, controls included")
    seeds: int = Field(1, ge=1, le=MOST_SEEDS, description="seeds for each trial")
    finalists: int = Field(2, ge=1, le=100, description="best settings to rerun on fresh seeds")
    finalist_seeds: int = Field(2, ge=1, le=MOST_SEEDS, description="fresh seeds for each finalist")
    test_seeds: int = Field(5, ge=0, le=100, description="seeds on which the winner is scored on the test split")
    response_seeds: int = Field(
        5, ge=0, le=MOST_SEEDS, description="further seeds, on which each setting is varied alone"
    )
    response_points: int = Field(7, ge=2, le=100, description="values first tried in each curve, or half if linear")
    refine: bool = Field(True, description="try the doubtful values again, and make the model's best point a finalist")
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
            options = {**options, "ranges": _by_short_names(flattened(ranges))}
        self.search, self.values = validated(SearchSettings, options), flattened(values)
        self.defaults = dict(defaults_under(self.values).saved() if defaults is None else defaults)
        self.base = self.resolve()
        if defaults is None and self.base.holdout_follows_seed:
            # Each trial has a seed of its own, and would train on what the final runs are tested on.
            self.values["withheld_seed"] = self.base.seed
            self.base = self.resolve()
        self.values |= {name: each for name, each in self.base.saved_values(self.values).items() if each is not None}
        if any(map(is_import_path, map(str, self._choices()))) or self.base.plugins:
            # Kept with the search, so that it resumes and its best.toml trains from any folder.
            self.values.setdefault("plugin_folder", str(Path.cwd()))
        if self.base.borrowed:  # So that the search never goes on with other weights from the same folder.
            self.values["borrowed"] = self.base.borrowed
        if self.base.data_sha256:  # Or with other data, or from another folder with another file of the same name.
            self.values["data_sha256"] = self.base.data_sha256
        if self.base.validation is True:
            raise UsageError("A search chooses the validation and the test split by itself; leave validation out.")
        self.search = self.search.model_copy(update={"score": checked_score(self.search.score, self.base)})
        if self.search.score.endswith("area") and "log_every" not in self.values:
            self.values["log_every"] = max(1, self.base.episodes // _AREA_LINES)
            self.base = self.resolve()
        self.ranges = {name: self._checked(name, given) for name, given in self._asked_ranges(only_ranges).items()}
        if not self.ranges:
            raise UsageError(
                f"Nothing to search: {self.base.method} has no intrinsic reward, or your settings fix its weights. "
                "Name a range, as in --range learning_rate=0.001:0.02:log."
            )
        if defaults is None:
            lambdas.refuse_idle_range(self.base, self.ranges, self.search.ranges)
        self._resolved: dict[str, Settings] = {}
        self.controls = {} if only_ranges else lambdas.controls(self.base, self.usual)
        self.listed = [("default", dict(self.usual))] if only_ranges else [*self.controls.items(), *self._listed()]
        self.trials = len(self.listed) if self.search.grid else self.search.trials
        if self.trials < len(self.controls):
            raise UsageError(f"--trials counts the {len(self.controls)} controls, so it must be at least that.")
        if self.search.grid and "trials" in options and self.trials != self.search.trials:
            raise UsageError(f"This grid and its controls make {self.trials} trials; leave --trials out.")

    def resolve(self, *layers: Mapping[str, Any]) -> Settings:
        """Checked settings, afresh: `layers` over the user's values, on the defaults that this search began with."""
        return with_sources(self.explained(*layers).settings)

    def explained(self, *layers: Mapping[str, Any]) -> Resolution:
        """The same, with the layer that gave each value."""
        named = {"search": self.values} | {f"trial {number}": layer for number, layer in enumerate(layers)}
        return explained(named, Defaults(**self.defaults))

    def fixes(self, name: str) -> bool:
        """Whether the user gave a setting a value or a range, under any of its names."""
        return self.base.full_name(name) in map(self.base.full_name, [*self.values, *self.ranges])

    def warnings(self) -> list[str]:
        """Those that hold wherever the search goes."""
        given = [*self.values, *self.search.ranges]
        first, *others = (list(warnings_of(settings, given)) for settings in self.extremes())
        return [text for text in first if all(text in each for each in others)]

    def idle(self, point: Mapping[str, Any]) -> list[str]:
        """The searched settings that can have no effect at a point."""
        return lambdas.idle(self.base, self.ranges, point)

    def settled(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """A point with its idle settings at their defaults, so that no value is passed off as tuned."""
        return dict(point) | {name: self.usual[name] for name in self.idle(point)}

    def allows(self, point: Point) -> bool:
        """Whether a point's values go together. Those that are fine apart can clash."""
        try:
            self.runs(point, "trials")
        except UsageError:
            return False
        return True

    def reads(self, name: str, point: Point) -> bool:
        """Whether a run at a point reads a setting."""
        return not why_ignored(self.runs(point, "trials")[0], name)

    def first_seed(self, stage: str) -> int:
        """That of a stage, from which its others count on."""
        return self.base.seed + _FIRST_SEED[stage]

    def runs(self, point: Point, stage: str) -> tuple[Settings, ...]:
        """One run for each of a stage's seeds. Only the last stage ever sees the test split."""
        search, first = self.search, self.first_seed(stage)
        counts = (search.seeds, search.finalist_seeds, search.test_seeds, search.response_seeds)
        count = dict(zip(_FIRST_SEED, counts, strict=True))[stage]
        settings = self._at(point, False if stage == "test" else self.base.validation or True)
        return tuple(settings.model_copy(update={"seed": seed}) for seed in range(first, first + count))

    def saved(self) -> dict[str, Any]:
        """The arguments that give this plan again, whatever the defaults become."""
        pinned = SearchSettings.model_fields.keys() - ({"trials"} if self.search.grid else set())
        return {"values": self.values, "options": self.search.model_dump(include=pinned), "defaults": self.defaults}

    def extremes(self) -> list[Settings]:
        """The base settings, and those with one setting at an end of its range or at one of its choices."""
        points = [{name: value} for name, allowed in self.ranges.items() for value in allowed.points(2)]
        return [self.base, *map(self.resolve, points)]

    def covers(self, point: Mapping[str, Any]) -> bool:
        """Whether a point lies within the ranges."""
        return all(point[name] is not None and point[name] in allowed for name, allowed in self.ranges.items())

    def _asked_ranges(self, only_ranges: bool) -> dict[str, Any]:
        """The user's, after the usual ones for whatever the user has given no value or range."""
        base, own = self.base, self.search.ranges
        fixed = set(map(base.short_name, self.values))
        usual = {} if only_ranges else lambdas.usual_ranges(base) | declared_ranges(base, built_in=False)
        usual = {name: given for name, given in usual.items() if base.short_name(name) not in fixed}
        usual |= lambdas.companions(base, usual | own, fixed, only_if_needed=only_ranges)
        spelt = set(map(base.full_name, own))
        return {name: given for name, given in usual.items() if name in own or base.full_name(name) not in spelt} | own

    def _checked(self, name: str, given: str | list[Any]) -> Range:
        require_known(name, self.base)
        if name in _NOT_SEARCHABLE or name.removeprefix("game_options.") in _NOT_SEARCHABLE:
            raise UsageError(f"{name} cannot join a search. Run one search for each value.")
        kind = type(self.base.value(name))
        allowed, checked, mistakes = read_range(name, given, float if kind is type(None) else kind), [], []
        for value in allowed.points(2):
            try:
                checked.append((settings := self.resolve({name: value})).value(name))
                if settings.withheld_share and _kinds(settings) != _kinds(self.base):
                    raise UsageError(
                        f"{name} changes which kinds a withheld_share draws. Run one search for each value."
                    )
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

    @cached_property
    def usual(self) -> Point:
        """The searched settings at their defaults."""
        return self.base.saved_values(self.ranges)

    def _at(self, point: Point, validation: bool | str) -> Settings:
        if (key := repr((point, validation))) not in self._resolved:
            self._resolved[key] = self.resolve(point, {"validation": validation})
        return self._resolved[key]

    def _listed(self) -> list[tuple[str, dict[str, Any]]]:
        """The points after the controls that are known beforehand. Optuna proposes the rest."""
        if not self.search.grid:
            room = self.search.trials > len(self.controls) + 1
            return [("default", dict(self.usual))] if room and self.covers(self.usual) else []
        axes = [allowed.points(self.search.grid) for allowed in self.ranges.values()]
        if (size := prod(map(len, axes))) > MAX_TRIALS:
            raise UsageError(f"This grid has {size:,} points, and the limit is {MAX_TRIALS:,}. Lower --grid.")
        points = (self.settled(dict(zip(self.ranges, point, strict=True))) for point in product(*axes))
        return [("grid", point) for point in {tuple(point.values()): point for point in points}.values()]


def _kinds(settings: Settings) -> Any:
    """The attributes that a withheld_share is drawn over."""
    return settings.world.object_words if settings.on_grid else settings.words


def trials_see_test(values: Mapping[str, Any], settings: Settings) -> bool:
    """Whether the trials of a search with these `values` train on concepts that its final `settings` are tested on."""
    return values.get("validation") == MIRROR or settings.holdout_follows_seed


def declared_ranges(settings: Settings, built_in: bool) -> dict[str, Any]:
    """Those that a run's components declare, for a setting or an option of their own, and that can have an effect."""
    ranges = {}
    for part in settings.parts():
        is_built_in = part.use in BUILT_IN[part.role]
        for name, allowed in part.declared.ranges.items() if built_in or not is_built_in else ():
            path = f"{part.table}.{name}" if name in (*KEYS.get(part.role, ()), *part.options) else name
            ranges[settings.short_name(path) if is_built_in else path] = allowed  # A path says whose option it is.
    return {name: allowed for name, allowed in ranges.items() if not why_ignored(settings, name)}


def _by_short_names(ranges: Mapping[str, Any]) -> dict[str, Any]:
    """The controls and the reports know a term's weight by that."""
    shorts = {path: short for short, path in SHORT_NAMES.items()}
    for path in ranges.keys() & shorts.keys():
        if shorts[path] in ranges:
            require_agreement((path, ranges[path]), (shorts[path], ranges[shorts[path]]))
    return {shorts.get(name, name): given for name, given in ranges.items()}


def with_usual_task(values: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """`values`, on the usual task unless they describe a world, a channel or agents, which may need another."""
    ranges = options.get("ranges")
    named = set(map(root_of, [*values, *(ranges if isinstance(ranges, Mapping) else ())]))
    of_agents = [option for role in ("game", "speaker", "listener") for option in built_in_options()[role]]
    if named & {"preset", *AgentSettings.model_fields, *of_agents} - {"hidden_size"}:
        return dict(values)
    return ({"preset": USUAL_TASK["preset"]} if "method" in named else USUAL_TASK) | dict(values)
