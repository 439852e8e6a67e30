"""What a comparison is to train: named arms, crossed with a sweep. A file and `tuning.api` both describe one."""

import math
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple, Self

from pydantic import Field, field_validator

from commgscan.config import Config
from commgscan.errors import UsageError, nearest, validated
from rllib_models.config.defaults import METHODS
from rllib_models.config.ignored import why_ignored
from rllib_models.config.names import TABLES, flattened, root_of
from rllib_models.config.resolve import merged
from rllib_models.config.settings import Settings
from rllib_models.storage.borrowed import resolve
from tuning.search import lambdas
from tuning.search.plan import Plan, declared_ranges

USUAL_SEEDS, USUAL_THRESHOLD = 5, 0.9
MAX_RUNS, MAX_NAME = 1000, 100
_DICTIONARIES = ("object_attributes", "env_options", "borrowed", "data_sha256")  # Values that are not tables of values.
_TRIAL_SEEDS = 2  # An arm's best trial is not rerun, so one seed would be too few.


class Arm(NamedTuple):
    """`settings` are those of the first seed, and the others count on from it."""

    settings: Settings
    seeds: int
    chosen: tuple[str, ...] = ()  # The settings that the user gave. The rest are defaults, which may change.
    name: str = ""  # In a sweep, the arm's name without its values,
    swept: tuple[str, ...] = ()  # and the settings that the sweep gave it.
    # Its search, as `Plan.saved` gives it. Once that has ended, `settings` have the "best" point, of this "score".
    tuning: dict[str, Any] | None = None
    challenge: dict[str, Any] | None = None  # On a task of the challenge, the "entry", its "hints" and its "priors".

    @property
    def trials(self) -> int | None:
        """How many it is tuned by."""
        return self.tuning["options"]["trials"] if self.tuning else None

    @property
    def ranges(self) -> dict[str, Any]:
        """Those that it is tuned over, by their full names."""
        ranges = self.tuning["options"]["ranges"] if self.tuning else {}
        return {self.settings.full_name(name): allowed for name, allowed in ranges.items()}

    @property
    def given_ranges(self) -> set[str]:
        """The full names of those that the user gave. The rest are its components' own, which may change."""
        return set(map(self.settings.full_name, (self.tuning or {}).get("given_ranges", ())))

    def runs(self) -> list[Settings]:
        """The settings of each seed."""
        first = self.settings.seed
        return [self.settings.model_copy(update={"seed": seed}) for seed in range(first, first + self.seeds)]


class _Seeded(Config):
    seeds: int | None = Field(None, ge=1, le=MAX_RUNS)

    @field_validator("seeds", "threshold", "tune", mode="before", check_fields=False)
    @classmethod
    def _reject_booleans(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError("give a number")
        return value

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From a table in which every key that is no field is a setting."""
        own = cls.model_fields.keys() - {"values"}
        rest = flattened({name: value for name, value in values.items() if name not in own})
        for name, value in rest.items():
            if isinstance(value, Mapping) and root_of(name) not in (*TABLES, *_DICTIONARIES):
                raise UsageError(
                    f"{name!r} is a table, but a comparison has only [arms.NAME] and [sweep]. "
                    'Put a name with dots in quotes, as in [arms."noise 0.1"].'
                )
        return validated(cls, {name: values[name] for name in own & values.keys()} | {"values": rest})


class _Entry(_Seeded):
    part: str = ""
    ranges: dict[str, Any] = Field(default_factory=dict)
    values: dict[str, Any]


class Design(_Seeded):
    """`values` are the settings that all arms share. `threshold`, `crossplay` and `reference` shape the report only."""

    threshold: float | None = Field(None, gt=0, le=1)
    crossplay: bool | None = None
    reference: str | None = None
    challenge: bool = False
    tune: int | None = Field(None, ge=1, le=MAX_RUNS)
    search: dict[str, Any] | None = None
    arms: dict[str, dict[str, Any]] = Field(default_factory=dict)
    sweep: dict[str, Any] = Field(default_factory=dict)
    values: dict[str, Any]

    @field_validator("sweep")
    @classmethod
    def _lists_of_values(cls, sweep: dict[str, Any]) -> dict[str, Any]:
        for name, values in (sweep := flattened(sweep)).items():
            if name in ("seed", "seeds"):
                raise ValueError("seeds are not swept. Put `seeds = N` above the first table")
            if not (isinstance(values, list | tuple | range) and values):
                raise ValueError(f"give {name} a list of values, or put it above the first table")
        return sweep

    @property
    def parts(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Each arm's own settings, by the part that it names."""
        parts: dict[str, dict[str, dict[str, Any]]] = {}
        for name, entry in self._entries().items():
            parts.setdefault(entry.part, {})[name] = entry.values
        return parts

    def planned(self, parts: Iterable[str] | None = None, seeds: int | None = None) -> dict[str, Arm]:
        """Each arm of `parts` at each point of the sweep, by label. `seeds` overrides every arm's own."""
        entries = self._entries()
        arms: dict[str, Arm] = {}
        sweep = dict(sorted(self.sweep.items()))  # A label must not depend on the order of the file's lines.
        points = [dict(zip(sweep, point, strict=True)) for point in product(*sweep.values())]
        for name in self.names(parts):
            for point in points:
                arm = self._arm(name, entries[name].values, point, seeds or self._seeds(entries[name]))
                arm = arm._replace(tuning=self._tuning(name, arm, entries[name].ranges))
                label = ", ".join([name, *(setting_text(arm.settings, each) for each in point)])
                if arms.setdefault(label, arm) != arm:
                    raise UsageError(f"Two arms would be called {label!r}. Rename one.")
        varied = {path for arm in arms.values() for path in arm.ranges}
        for key in flattened((self.search or {}).get("ranges", {})) if arms else ():
            if not any(arm.settings.full_name(key) in varied for arm in arms.values()):
                raise UsageError(f"No arm can vary {key}: each fixes it, ignores it or lacks it.")
        return arms

    def require_few_runs(self, parts: Iterable[str] | None = None, seeds: int | None = None, tasks: int = 1) -> None:
        """Refuse more than `MAX_RUNS`, without listing them."""
        entries, points = self._entries(), tasks * math.prod(map(len, self.sweep.values()))
        runs = points * sum((seeds or self._seeds(entries[name])) + (self.tune or 0) for name in self.names(parts))
        if runs > MAX_RUNS:
            raise UsageError(
                f"This comparison has {runs:,} runs, and the limit is {MAX_RUNS:,}. Use fewer arms, values or seeds."
            )

    def _tuning(self, name: str, arm: Arm, own: dict[str, Any]) -> dict[str, Any] | None:
        """The ranges are those that the arm's parts declare, then the file's, less what the arm fixes or ignores."""
        if not self.tune:
            if own or self.search is not None:
                raise UsageError("Ranges and a [search] table are for commgscan tune, or for compare with --tune N.")
            return None
        options = dict(self.search or {})
        shared = options.pop("ranges", {})
        if unused := options.keys() - {"score", "seeds"} or ([] if isinstance(shared, Mapping) else ["ranges"]):
            raise UsageError(f"For compare, [search] holds score, seeds and a table of ranges; got {min(unused)!r}.")
        settings = arm.settings
        # A reward that the method does without stays off, and a term that the arm lacks has nothing to vary.
        left_out = set(map(settings.full_name, [*arm.chosen, *lambdas.switched_off(settings)]))
        ranges = {
            key: each
            for key, each in merged(declared_ranges(settings, built_in=True), shared).items()
            if settings.full_name(key) not in left_out
            and not why_ignored(settings, key)
            and (root_of(key) == key or settings.value(key) is not None)
        }
        values = settings.saved_values(["preset", "method", *arm.chosen])
        try:
            plan = Plan(
                values,
                {"seeds": _TRIAL_SEEDS} | options | {"trials": self.tune, "ranges": merged(ranges, own)},
                only_ranges=True,
            )
        except UsageError as error:
            raise UsageError(f"In arm {name!r}: {error}") from None
        return plan.saved() | {"given_ranges": [*flattened(shared), *flattened(own)]}

    def _seeds(self, entry: _Entry) -> int:
        return entry.seeds or self.seeds or USUAL_SEEDS

    def names(self, parts: Iterable[str] | None) -> list[str]:
        """Those of the arms in some parts, or of all."""
        if parts is None:
            return list(self.arms)
        known, parts = self.parts, list(parts)
        if unknown := [part for part in parts if part not in known]:
            raise UsageError(f"No arm has part = {unknown[0]!r}. The parts are: {', '.join(known) or 'none'}.")
        return [name for part in dict.fromkeys(parts) for name in known[part]]

    def _entries(self) -> dict[str, _Entry]:
        entries = {}
        for name, table in self.arms.items():
            if not name.strip() or len(name) > MAX_NAME or len(name.splitlines()) > 1 or min(name) < " ":
                raise UsageError(f"An arm's name is one line of 1 to {MAX_NAME} characters; got {name[:MAX_NAME]!r}.")
            try:
                entries[name] = _Entry.of(table)
            except UsageError as error:
                raise UsageError(f"In arm {name!r}: {error}") from None
        return entries

    def _arm(self, name: str, own: dict[str, Any], point: dict[str, Any], seeds: int) -> Arm:
        try:
            settings = resolve(self.values, own, point)
        except UsageError as error:
            raise UsageError(f"In arm {name!r}: {error}") from None
        if both := [key for key in own if settings.full_name(key) in map(settings.full_name, point)]:
            raise UsageError(f"Arm {name!r} sets {min(both)}, and so does the sweep. Remove one of the two.")
        values = merged(self.values, own, point)
        if name.lower() in METHODS.keys() - {settings.method} and "method" not in own | point:
            raise UsageError(f'Arm {name!r} would train {settings.method}. Give it method = "{name.lower()}".')
        return Arm(settings, seeds, tuple(sorted(values)), name if point else "", tuple(point))


def require_arm(reference: str | None, labels: Collection[str]) -> None:
    """Refuse a reference that is none of the arms."""
    if reference is not None and reference not in labels:
        raise UsageError(f"The reference {reference!r} is no arm. {nearest(reference, labels, 'arm')}")


def value_text(value: Any) -> str:
    """A setting's value, as in a label."""
    if isinstance(value, Mapping):
        return " ".join(f"{name}={value_text(each)}" for name, each in value.items())
    if isinstance(value, tuple | list):
        return "+".join(map(str, value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def setting_text(settings: Settings, name: str) -> str:
    """A setting's name and value."""
    return f"{name} = {value_text(settings.value(name))}"
