"""Users' lists, arrays and tensors as arrays of integers."""

from reprlib import repr as brief
from typing import Any

import numpy as np

from commgscan.errors import UsageError

_INT64 = np.dtype(np.int64)


def array_of(values: Any, name: str) -> np.ndarray:
    """`values` as an array, or a UsageError that calls them `name`."""
    try:
        return np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(f"{name} must be an array of numbers; got {brief(values)}. {error}") from None


def integers(values: Any, name: str) -> np.ndarray:
    """Whole numbers in one memory layout, so that Numba compiles each function once."""
    if type(values) is np.ndarray and values.dtype is _INT64 and values.flags.carray:
        return values
    given = array_of(values, name)
    if given.dtype.kind in "iuf":
        with np.errstate(invalid="ignore", over="ignore"):
            whole = given.astype(_INT64, order="C")
        if np.array_equal(whole, given):
            return whole
    raise UsageError(f"{name} must be whole numbers; got {brief(given.tolist())}.")
