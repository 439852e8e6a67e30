"""A component's options are its keyword arguments. Their annotations give their types, limits and help."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, wraps
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar, cast, get_type_hints

import tomli_w
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from commgscan.errors import UsageError
from rllib_models.config import plugins
from rllib_models.config.components import BUILT_IN, TRAINERS, find

Constructor = TypeVar("Constructor", bound=Callable[..., None])

REQUIRED = inspect.Parameter.empty
_PLAIN = (bool, int, float, str)
_LAX = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)


class Derived(NamedTuple):
    """A default that follows from the run's other settings."""

    compute: Callable[[Any], Any]


def derived_by(compute: Callable[[Any], Any]) -> Any:
    """The default of an option, as a function of the settings. Its help must say so."""
    return Derived(compute)


@dataclass(frozen=True)
class Option:
    """One keyword argument. It is `passed` to the component itself, or else read by a parent class or a trainer."""

    annotation: Any
    default: Any
    passed: bool = field(default=True, compare=False)

    @cached_property
    def saved_default(self) -> Any:
        """The default that a run saves, so that a later one cannot change it. None if that is left to the component."""
        if type(self.default) in _PLAIN:
            with suppress(UsageError):  # Its own annotation may rule it out.
                return self.saved(self.default, "")
        return None

    def usual(self, settings: Any) -> Any:
        """Its default in a run."""
        return self.default.compute(settings) if isinstance(self.default, Derived) else self.default

    def typed(self, value: Any, name: str) -> Any:
        """A value as the annotated type, or a UsageError that calls it `name`."""
        # With no annotation, the default shows what a flag's text should become.
        if self.annotation is Any and isinstance(value, str) and type(self.default) in _PLAIN:
            return Option(type(self.default), self.default).typed(value, name)
        try:
            [typed] = self._adapter.validate_python([value])
        except ValidationError as error:
            raise UsageError(f"{name} = {value!r}: {error.errors()[0]['msg']}") from None
        if isinstance(value, bool) and type(typed) in (int, float):
            raise UsageError(f"{name} = {value!r}: this option does not take true or false")
        return typed

    def saved(self, value: Any, name: str) -> Any:
        """The same, as a run's files can hold it."""
        return savable(self.typed(value, name), name)

    @cached_property
    def _adapter(self) -> TypeAdapter:
        return TypeAdapter(tuple[self.annotation], config=_LAX)  # type: ignore[name-defined]


class BuiltInOption(NamedTuple):
    """An option, and the built-in components of one role that have it."""

    option: Option
    owners: list[str]


def inheritable(role: str) -> Callable[[Constructor], Constructor]:
    """Mark a constructor whose options its subclasses have too. Those that it is not passed come from the run."""

    def decorate(constructor: Constructor) -> Constructor:
        @wraps(constructor)
        def with_options(self: Any, first: Any, *listed: Any, **named: Any) -> None:
            settings = vars(first).get("settings", first)  # Algorithms are built from the agents.
            table, options = getattr(settings, f"{role}_options"), _own_options(constructor, skipped=2)
            of_run = {
                name: option.typed(table[name], name) if name in table else option.usual(settings)
                for name, option in list(options.items())[len(listed) :]
            }
            constructor(self, first, *listed, **of_run | named)

        with_options.inheritable = True  # type: ignore[attr-defined]
        return cast(Constructor, with_options)

    return decorate


def options_of(role: str, component: Any) -> dict[str, Option]:
    """All that a component in a role can be given."""
    return _options_of(role, component) if callable(component) else {}


def takes_any_option(component: Any) -> bool:
    """Whether it has `**keywords`."""
    with suppress(TypeError, ValueError):  # What has no signature is refused when it is built.
        return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(component).parameters.values())
    return False


def arguments_for(role: str, component: Any, table: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments to call a component with. A table may also hold options that only other components have."""
    options, arguments = options_of(role, component), {}
    for name, value in table.items():
        if name in options and options[name].passed:
            arguments[name] = options[name].typed(value, name)
        elif name not in options and takes_any_option(component) and not _is_inherited(role, name):
            arguments[name] = value
    return arguments


@cache
def built_in_options() -> dict[str, dict[str, BuiltInOption]]:
    """The options of all built-in components, by role and by name."""
    found: dict[str, dict[str, BuiltInOption]] = {role: {} for role in BUILT_IN}
    for role, uses in BUILT_IN.items():
        for use in uses:
            for name, option in options_of(role, find(role, use)).items():
                found[role].setdefault(name, BuiltInOption(option, [])).owners.append(use)
    return found


def savable(value: Any, name: str) -> Any:
    """A value as both JSON and TOML can hold it, or a UsageError."""
    try:
        plain = to_jsonable_python(value, inf_nan_mode="null")
        tomli_w.dumps({"value": plain})
        json.dumps(plain, allow_nan=False)
    except (TypeError, ValueError):
        raise UsageError(f"{name} = {value!r}: a run saves its options, so give numbers, text or lists.") from None
    return plain


def _is_inherited(role: str, name: str) -> bool:
    """Whether it is an option that some built-in class takes from the run by itself."""
    classes = (find(role, use) for use in getattr(built_in_options()[role].get(name), "owners", ()))
    constructors = (each for kind in classes if inspect.isclass(kind) for each in _constructors(kind))
    return any(hasattr(each, "inheritable") and name in _own_options(each, skipped=2) for each in constructors)


@cache
def _options_of(role: str, component: Any) -> dict[str, Option]:
    if not inspect.isclass(component):
        return _own_options(component, skipped=1)
    if role == "optimizer":  # Its rate and its βs are settings of the run.
        own = _own_options(component.__init__, skipped=2)
        return {name: option for name, option in own.items() if name not in ("lr", "betas")}
    options: dict[str, Option] = {}
    passed_on = True  # Until a constructor with no `**keywords`, an argument reaches the next parent's.
    for depth, constructor in enumerate(_constructors(component)):
        if passed_on or hasattr(constructor, "inheritable"):
            # A game's constructor alone is given no settings.
            for name, option in _own_options(constructor, skipped=1 if role == "game" else 2).items():
                if depth == 0 or option.default is not REQUIRED:
                    options.setdefault(name, Option(option.annotation, option.default, passed_on))
        passed_on = passed_on and takes_any_option(constructor)
    if role in TRAINERS:
        trainer = plugins.load(f"rllib_models.{TRAINERS[role]}", "")
        for name, option in _own_options(trainer.__init__, skipped=2).items():
            options.setdefault(name, Option(option.annotation, option.default, passed=False))
    return options


def _constructors(kind: type) -> Iterator[Any]:
    for parent in kind.__mro__[:-1]:
        if "__init__" in vars(parent) and not parent.__module__.startswith("torch."):
            yield vars(parent)["__init__"]


@cache
def _own_options(function: Any, skipped: int) -> dict[str, Option]:
    """A function's named parameters, after any `self` and the one that takes the settings, the agents or the batch."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[skipped:]
    except (TypeError, ValueError):
        return {}
    return {
        each.name: Option(_annotation(function, each), each.default)
        for each in parameters
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def _annotation(function: Any, parameter: inspect.Parameter) -> Any:
    if parameter.annotation is parameter.empty:
        return Any
    # One at a time, since another parameter's type may be imported for type checkers alone.
    alone = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    try:
        names = getattr(inspect.unwrap(function), "__globals__", {})
        return get_type_hints(alone, names, include_extras=True)[parameter.name]
    except (NameError, AttributeError):
        return Any
