"""Concepts and messages, as users hold them, read into rows of numbered symbols."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain, pairwise
from numbers import Real
from reprlib import repr as brief
from typing import Any, NamedTuple

import numpy as np

from commgscan.errors import UsageError

Rows = list[tuple[int, ...]]

_MISSING = object()  # Stands for NaN and its kin, which do not equal themselves.
# A fraction is a label, such as 0.5, if it has two decimals at most and no close neighbour. Otherwise it is noise.
_DECIMALS, _ROUNDING_ERROR, _LEAST_GAP = 2, 1e-6, 0.049


class Language(NamedTuple):
    """Concepts beside their messages, with the number that each symbol of the messages was given."""

    concepts: Rows
    messages: Rows
    codes: dict[Hashable, int]


def read_language(
    concepts: Iterable, messages: Iterable, padding: Hashable = None, end: Hashable = None, ignored: Hashable = None
) -> Language:
    """Read both, and cut `padding` and everything from `end` off the messages. `ignored` is only checked."""
    padding, end, ignored = (None if each is None else _named(each) for each in (padding, end, ignored))
    meanings = _rows(concepts, "concepts", set())
    spoken = _rows(messages, "messages", {padding, end, ignored})
    if len(meanings) != len(spoken):
        raise UsageError(f"Give one message for each concept; got {len(spoken)} for {len(meanings)}.")
    if len({len(row) for row in meanings}) > 1:
        raise UsageError("All concepts need the same number of attributes.")
    if any(_MISSING in row for row in meanings):
        raise UsageError("A concept has a missing value (NaN). Drop that row, or give the gap a value of its own.")
    _check_spelling({*chain.from_iterable(spoken), padding, end, ignored} - {None})
    spoken = [_trimmed(row, {None, _MISSING, padding}, end) for row in spoken]
    for attribute in zip(*meanings, strict=True):
        _check_discrete(set(attribute), "concepts")
    _check_discrete(set(chain.from_iterable(spoken)), "messages")
    return Language(_numbered(meanings)[0], *_numbered(spoken))


def _rows(rows: Any, name: str, named: set) -> list[tuple]:
    try:
        if isinstance(rows, str):
            raise TypeError
        listed = list(_in_order(rows, name))
        for text in (row for row in listed if isinstance(row, str)):
            if not named.issuperset(re.findall(r"[\s,]", text)):
                raise UsageError(
                    f"{name} hold {brief(text)}, whose every character would be a symbol, separators too. "
                    "Pass text.split() for words, or list(text) for characters."
                )
        return [tuple(map(_symbol, _in_order(row, name))) for row in listed]
    except TypeError:
        raise UsageError(
            f"{name} must be rows of symbols, such as [[0, 1], [2, 1]] or ['ab', 'cb']. "
            "From one-hot vectors or logits, take the argmax first."
        ) from None


def _in_order(values: Any, name: str) -> Any:
    if isinstance(values, Mapping | set | frozenset):
        raise UsageError(
            f"{name} hold a {type(values).__name__}, whose order is no guide to positions. Use lists, or a DataFrame."
        )
    if hasattr(values, "columns"):  # A table iterates over its columns, not its rows.
        values = np.asarray(values, dtype=object)
    return values.tolist() if hasattr(values, "tolist") else values


def _symbol(value: Any) -> Hashable:
    """A plain value. Tensors hash by identity, and floats carry rounding errors."""
    if type(value) in (int, str):
        return value
    value = value.tolist() if hasattr(value, "tolist") else value
    hash(value)
    if (value == value) is not True:
        return _MISSING
    if isinstance(value, float) and abs(value - round(value, _DECIMALS)) < _ROUNDING_ERROR:
        return round(value, _DECIMALS)
    return value


def _named(symbol: Any) -> Hashable:
    try:
        return _symbol(symbol)
    except TypeError:
        raise UsageError(f"padding, end and ignore_symbol are each one symbol; got {brief(symbol)}.") from None


def _trimmed(message: tuple, padding: set, end: Hashable) -> tuple:
    length = message.index(end) if end is not None and end in message else len(message)
    while length and message[length - 1] in padding:
        length -= 1
    if not padding.isdisjoint(message[:length]):
        shown = [math.nan if symbol is _MISSING else symbol for symbol in message]
        raise UsageError(
            f"The message {brief(shown)} goes on after padding or a missing value. Pad on the right only, "
            "or name with end= the symbol at which a message stops."
        )
    return message[:length]


def _check_spelling(symbols: set) -> None:
    for symbol in symbols:
        if isinstance(symbol, int | float) and (text := f"{symbol:g}") in symbols:
            raise UsageError(f"The number {symbol} and the text {text!r} are both given as symbols. Use one type.")


def _check_discrete(symbols: set, name: str) -> None:
    numbers = sorted(float(symbol) for symbol in symbols if isinstance(symbol, Real))
    noisy = [each for each in numbers if not math.isfinite(each) or each != round(each, _DECIMALS)]
    noisy += [high for low, high in pairwise(numbers) if 0 < high - low < _LEAST_GAP]
    if noisy:
        raise UsageError(
            f"{name} hold real numbers such as {noisy[0]}, but these metrics compare discrete symbols. "
            "Round or bin them, or take the argmax."
        )


def _numbered(rows: list[tuple]) -> tuple[Rows, dict[Hashable, int]]:
    codes: dict[Hashable, int] = {}
    return [tuple(codes.setdefault(symbol, len(codes)) for symbol in row) for row in rows], codes
