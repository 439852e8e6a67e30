"""The one way to compile a function with Numba."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from numba import njit


def compiled(function: Callable | None = None, **options: Any) -> Any:
    """Numba's `njit`, bare or with options, cached on disk wherever a folder can be written."""
    if function is None:
        return partial(compiled, **options)
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no folder to write to.
        _warn_once()
        return njit(**options)(function)


@cache
def _warn_once() -> None:
    warnings.warn(
        "Compiled code cannot be cached, so every start is slow. Set NUMBA_CACHE_DIR to a folder you can write to.",
        stacklevel=1,
    )
