"""The error for a user's mistake, the warning for ignored input, and plain wording for pydantic's errors."""

import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)


class UsageError(ValueError):
    """Bad input. The message names the cause and the remedy, so the command line shows no traceback."""


class UsageWarning(UserWarning):
    """Input that is accepted, but does not do what its user probably meant."""


def validated(model: type[Model], values: Any) -> Model:
    """Build `model` from users' values, or raise a UsageError with one line per mistake."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        lines = [_explain(mistake, list(model.model_fields)) for mistake in error.errors()]
        raise UsageError("\n".join(dict.fromkeys(lines))) from None


def warn(text: str) -> None:
    """Issue a warning, which the command line prints as one plain line."""
    warnings.warn(text, UsageWarning, stacklevel=2)


def warn_of_unknown(kind: str, names: Iterable, known: Collection[str]) -> None:
    """Warn that each unknown name is ignored, and offer the nearest known one."""
    for name in names:
        if name not in known:
            warnings.warn(f"Unknown {kind} {name!r} is ignored. {nearest(str(name), known, kind)}", stacklevel=3)


def nearest(name: str, known: Collection[str], kind: str) -> str:
    """A sentence that offers the known name nearest to a mistyped one, or else lists them."""
    close = get_close_matches(name.lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Known {kind}s: {', '.join(known) or 'none'}."


def _explain(mistake: Any, known: list[str]) -> str:
    name = ".".join(str(part) for part in mistake["loc"])
    if mistake["type"] == "extra_forbidden":
        return f"Unknown setting {name!r}. {nearest(name, known, 'setting')}"
    if mistake["type"] == "missing":
        return f"{name} is missing."
    reason = mistake["msg"].removeprefix("Value error, ")
    return f"{name} = {mistake['input']!r}: {reason}" if name else reason
