"""Which concepts the visual split withholds for its test, and which for validation: by patterns, or by a share."""

from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from commgscan.errors import UsageError
from commgscan.instructions import named_values
from commgscan.vocabulary import FORCE_VERBS, Concept

if TYPE_CHECKING:
    from commgscan.config import WorldConfig

Pattern = dict[str, str]  # A word for each attribute that it names. The others may be anything.


def holdouts(config: "WorldConfig") -> tuple[set[Concept], set[Concept]]:
    """The test concepts, and the validation concepts. Raises UsageError if a run could not be trained without them."""
    patterns, spare = _shared_out(config) if config.withheld_share else _named(config)
    concepts = set(config.concepts)
    test = _matching(patterns, concepts)
    # Release 0.1.0 let a list of pairs hide a word altogether, and its runs must still open.
    lenient = not config.withheld_share and all(pattern.keys() == {"color", "shape"} for pattern in patterns)
    if lenient and len(patterns) > len(config.pairs) - 2:
        raise UsageError("withheld must leave at least two pairs, to train and to validate on.")
    if not lenient and (unseen := unseen_words(concepts, test)):
        raise UsageError(f"withheld leaves {', '.join(unseen)} out of training altogether. Withhold less.")
    for pattern in spare:
        validation = _matching([pattern], concepts - test)
        if validation and (lenient or not unseen_words(concepts, test | validation)):
            return test, validation
    if config.validation:
        raise UsageError("So much is withheld that a validation split would leave a word unseen. Withhold less.")
    return test, set()


def unseen_words(concepts: set[Concept], withheld: set[Concept]) -> list[str]:
    """The words of `concepts` that occur in no other than the `withheld` ones."""
    return sorted(_words(concepts) - _words(concepts - withheld))


def _words(concepts: Iterable[Concept]) -> set[str]:
    # A walk is always light, which teaches nothing of what "once" asks.
    weighed = (each if each.verb in FORCE_VERBS else each._replace(weight="") for each in concepts)
    return {word for concept in weighed for word in concept if word}


def _matching(patterns: list[Pattern], concepts: set[Concept]) -> set[Concept]:
    return {each for each in concepts if any(pattern.items() <= each._asdict().items() for pattern in patterns)}


def _named(config: "WorldConfig") -> tuple[list[Pattern], list[Pattern]]:
    """The patterns of `withheld`, and all that are like the first, from those that share the fewest words with them."""
    patterns = [_read(text, config) for text in config.withheld or ("",)]
    used = [word for pattern in patterns for word in pattern.values()]
    names = [name for name in config.words if name in patterns[0]]
    alike = (dict(zip(names, words, strict=True)) for words in product(*map(config.words.get, names)))  # type: ignore[arg-type]
    return patterns, sorted(alike, key=lambda pattern: sum(map(used.count, pattern.values())))


def _read(text: str, config: "WorldConfig") -> Pattern:
    colors, shapes = (", ".join(config.words[name]) for name in ("color", "shape"))
    remedy = f"name pairs such as 'red square', from {colors} and {shapes}, or patterns such as 'push * square'"
    try:
        pattern = named_values(text, config.colors, config.shapes)
    except UsageError as error:
        raise UsageError(f"withheld = {text!r}: {remedy}. {error}") from None
    if not (pattern and _matching([pattern], set(config.concepts))):
        raise UsageError(f"withheld = {text!r} fits no concept of this world: {remedy}.")
    return pattern


def _shared_out(config: "WorldConfig") -> tuple[list[Pattern], list[Pattern]]:
    """Pairs in a seeded order, cut at the share. The fewest pairs that hold every word are never withheld."""
    rng = np.random.default_rng(config.withheld_seed)
    colors, shapes = (rng.permutation(config.words[name]).tolist() for name in ("color", "shape"))
    kept = set(zip(*(np.resize(words, config.most_values).tolist() for words in (colors, shapes)), strict=True))
    free = [{"color": color, "shape": shape} for color, shape in product(colors, shapes) if (color, shape) not in kept]
    free, total = [free[index] for index in rng.permutation(len(free))], len(config.pairs)
    count = max(1, round(config.withheld_share * total))
    if count > len(free):
        raise UsageError(
            f"withheld_share = {config.withheld_share} would leave a word unseen in training. "
            f"At most {len(free)} of the {total} pairs can be withheld."
        )
    return free[:count], free[count:]
