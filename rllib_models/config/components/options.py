"""A component's options are its own keyword arguments. They are checked against their annotations."""

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import tomli_w
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from commgscan.errors import UsageError, nearest

_PLAIN = (bool, int, float, str)
_LAX = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)


def parameters_of(component: Any) -> dict[str, inspect.Parameter]:
    """The parameters after the first, which takes the settings, the agents or the batch."""
    with suppress(TypeError, ValueError):  # What has no signature is refused when it is built.
        return dict(list(inspect.signature(component).parameters.items())[1:])
    return {}


def typed_options(component: Any, given: Mapping[str, Any], table: str) -> dict[str, Any]:
    """Keyword arguments of the annotated types. `table` is the dotted name of where they were given."""
    if not given:
        return {}
    parameters = parameters_of(component)
    named = {
        name: each for name, each in parameters.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    options = dict(given)
    for name, value in given.items():
        if name in named:
            options[name] = _typed(component, named[name], value, f"{table}.{name}")
        elif not takes_any:
            raise UsageError(f"Unknown option {table}.{name} of {component.__name__}. {nearest(name, named, 'option')}")
    return options


def saved_options(component: Any, given: Mapping[str, Any], table: str) -> dict[str, Any]:
    """Checked options as plain values. Defaults are among them, so that a later one cannot change a saved run."""
    saved = {}
    for name, parameter in parameters_of(component).items():
        if name in given or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.default is parameter.empty:
            raise UsageError(f"{component.__name__} has no default for its option {name}. Give {table}.{name}.")
        if type(parameter.default) in _PLAIN:
            with suppress(UsageError):  # A default that its own annotation rules out is left to the component.
                saved[name] = _plain(_typed(component, parameter, parameter.default, name), name)
    checked = typed_options(component, given, table)
    return saved | {name: _plain(value, f"{table}.{name}") for name, value in checked.items()}


def _typed(component: Any, parameter: inspect.Parameter, value: Any, name: str) -> Any:
    kind = parameter.annotation
    if isinstance(kind, str):
        try:
            function = getattr(component, "__init__") if inspect.isclass(component) else component  # noqa: B009
            kind = eval(kind, function.__globals__)
        except (NameError, AttributeError):  # It was imported for type checkers alone.
            kind = parameter.empty
    if kind is parameter.empty:  # Flags give text, and the default shows what it should become.
        kind = type(parameter.default) if isinstance(value, str) and type(parameter.default) in _PLAIN else Any
    try:
        [typed] = TypeAdapter(tuple[kind], config=_LAX).validate_python([value])  # type: ignore[valid-type]
    except ValidationError as error:
        raise UsageError(f"{name} = {value!r}: {error.errors()[0]['msg']}") from None
    if isinstance(value, bool) and type(typed) in (int, float):
        raise UsageError(f"{name} = {value!r}: this option does not take true or false")
    return typed


def _plain(value: Any, name: str) -> Any:
    try:
        plain = to_jsonable_python(value, inf_nan_mode="null")
        tomli_w.dumps({"value": plain})
        json.dumps(plain, allow_nan=False)
    except (TypeError, ValueError):
        raise UsageError(f"{name} = {value!r}: a run saves its options, so give numbers, text or lists.") from None
    return plain
