"""Which concepts are withheld for the test, and which for validation: by patterns, or by a share."""

import math
from collections.abc import Iterator
from functools import lru_cache
from reprlib import repr as brief
from typing import NamedTuple

import numpy as np

from commgscan.concepts.instructions import named_values
from commgscan.concepts.product import ProductSpace
from commgscan.concepts.space import ConceptSpace
from commgscan.concepts.vocabulary import FORCE_VERBS, VERBS
from commgscan.errors import UsageError

Pattern = dict[str, str]  # A word for each attribute that it names. The others may be anything.


class Holdout(NamedTuple):
    """What is asked for: a `share` of the kinds of object if that is above 0, or else `patterns`."""

    patterns: tuple[str, ...]
    share: float
    seed: int
    validation_share: float
    may_hide_words: bool  # With the built-in colours and shapes, a list of pairs may leave a word unseen.


@lru_cache(maxsize=8)
def holdouts(space: ConceptSpace, holdout: Holdout) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the test and the validation concepts. The second is empty if nothing more can be spared."""
    if holdout.share:
        return _by_share(space, holdout)
    test, validation = _by_patterns(space, holdout)
    return space.by_id(test), space.by_id(validation)


@lru_cache(maxsize=8)
def plain_holdouts(space: ProductSpace, holdout: Holdout) -> tuple[np.ndarray, np.ndarray]:
    """`holdouts` for any game. Beside patterns, validation is a share of the other concepts."""
    if holdout.share:
        return _by_share(space, holdout)
    test = np.zeros(space.shape, bool)
    for text in holdout.patterns:
        if not (pattern := space.named_in(text)):
            raise UsageError(f"withheld = {text!r} names no word of this game.")
        test[space.fitting(pattern)] = True
    rest = np.random.default_rng(holdout.seed).permutation(np.flatnonzero(~test))
    needed = []
    for words, values in zip(space.words.values(), space.rows(rest).T, strict=True):
        seen, firsts = np.unique(values, return_index=True)
        if unseen := np.delete(words, seen).tolist():
            raise UsageError(f"withheld leaves {brief(unseen)} out of training altogether. Withhold less.")
        needed += firsts.tolist()
    validation = np.zeros(space.count, bool)
    validation[np.delete(rest, needed)[: max(1, round(holdout.validation_share * len(rest)))]] = True
    return space.by_id(test), validation


def spread_kinds(space: ConceptSpace) -> np.ndarray:
    """A mask of about a quarter of the kinds of object, along diagonals. The red square's place is among them."""
    diagonals = np.asarray(sum(np.ix_(*map(np.arange, space.kind_shape))))
    return space.by_kind(diagonals % 4 == 1)


def _by_patterns(space: ConceptSpace, holdout: Holdout) -> tuple[np.ndarray, np.ndarray]:
    every, test = space.grid(), np.zeros(space.shape, bool)
    patterns = [_read(text, space, every) for text in holdout.patterns or ("",)]
    for pattern in patterns:
        test[space.fitting(pattern)] = True
    lenient = holdout.may_hide_words and all(pattern.keys() == {"color", "shape"} for pattern in patterns)
    if lenient and len(patterns) > math.prod(space.kind_shape) - 2:
        raise UsageError("withheld must leave at least two pairs, to train and to validate on.")
    words, rest = _words(space, every), every & ~test
    if not lenient and (unseen := sorted(words - _words(space, rest))):
        raise UsageError(f"withheld leaves {', '.join(unseen)} out of training altogether. Withhold less.")
    for fitting in map(space.fitting, _alike(space, patterns)):
        if rest[fitting].any():
            validation = np.zeros_like(test)
            validation[fitting] = rest[fitting]
            if lenient or _words(space, rest & ~validation) == words:
                return test, validation
    return test, np.zeros_like(test)


def _words(space: ConceptSpace, grid: np.ndarray) -> set[str]:
    """Those of the concepts in a grid."""
    found = set()
    for axis, (name, words) in enumerate(space.columns):
        # A walk is always light, which teaches nothing of what "once" asks.
        counted = grid[np.isin(VERBS, FORCE_VERBS)] if name == "weight" else grid
        found |= {word for word, part in zip(words, np.moveaxis(counted, axis, 0), strict=True) if part.any()}
    return found


def _alike(space: ConceptSpace, patterns: list[Pattern]) -> Iterator[Pattern]:
    """All that name the first one's attributes, from those that share the fewest words with any."""
    used = [word for pattern in patterns for word in pattern.values()]
    named = {name: words for name, words in space.columns if name in patterns[0]}
    shared = np.asarray(sum(np.ix_(*([used.count(word) for word in words] for words in named.values()))))
    for cell in shared.argsort(axis=None, kind="stable"):
        yield {
            name: named[name][index] for name, index in zip(named, np.unravel_index(cell, shared.shape), strict=True)
        }


def _read(text: str, space: ConceptSpace, every: np.ndarray) -> Pattern:
    kinds = dict(space.columns[1 : 1 + len(space.kind_shape)])
    first, second, *_ = kinds.values()
    known = " and ".join(", ".join(words) if len(words) <= 8 else brief(words) for words in kinds.values())
    remedy = f"name pairs such as '{first[0]} {second[1]}', from {known}, or patterns such as 'push * {second[1]}'"
    try:
        pattern = named_values(text, kinds)
    except UsageError as error:
        raise UsageError(f"withheld = {text!r}: {remedy}. {error}") from None
    if not (pattern and pattern.keys() <= space.words.keys() and every[space.fitting(pattern)].any()):
        raise UsageError(f"withheld = {text!r} fits no concept of this world: {remedy}.")
    return pattern


def _by_share(space: ProductSpace, holdout: Holdout) -> tuple[np.ndarray, np.ndarray]:
    """Kinds in a seeded order, cut at the share. The fewest kinds that hold every word are never withheld."""
    rng, shape = np.random.default_rng(holdout.seed), space.kind_shape
    orders, total = [rng.permutation(count) for count in shape], math.prod(shape)
    kept = np.ravel_multi_index([np.arange(max(shape)) % count for count in shape], shape)
    free = rng.permutation(np.delete(np.arange(total, dtype=np.int32), kept))
    count = max(1, round(holdout.share * total))
    if count > len(free):
        raise UsageError(
            f"withheld_share = {holdout.share} would leave a word unseen in training. "
            f"At most {len(free):,} of the {total:,} kinds of object can be withheld."
        )
    roles, grid = np.zeros(total, np.int8), np.zeros(shape, np.int8)
    roles[free[:count]] = 1
    roles[free[count : count + max(1, round(holdout.validation_share * (total - count)))]] = 2
    grid[np.ix_(*orders)] = roles.reshape(shape)
    return space.by_kind(grid == 1), space.by_kind(grid == 2)
