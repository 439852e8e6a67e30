"""The attributes that tell objects apart, as a user describes them: a count or a list of words for each."""

import re
import unicodedata
from collections import OrderedDict
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral
from reprlib import repr as brief
from typing import Any

from commgscan.concepts.vocabulary import FILLERS, RELATIVE_SIZES, TASK_ATTRIBUTES, VERBS, WEIGHTS, numbered_words
from commgscan.errors import UsageError

MAX_ATTRIBUTES, MAX_VALUES, MAX_WORD = 8, 1000, 40

_RESERVED_NAMES = (*TASK_ATTRIBUTES, "row", "col")
_RESERVED_WORDS = (*VERBS, *WEIGHTS, *RELATIVE_SIZES, *FILLERS, "pick", "up", "once", "twice", "and", "then", "*")


class AttributeTable(OrderedDict[str, Any]):
    """Checked attributes. Their order is that of a concept's columns, so it counts in a comparison."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(dict(self))

    @cached_property
    def words(self) -> dict[str, tuple[str, ...]]:
        """Each attribute's words."""
        return {name: numbered_words(name, each) if type(each) is int else tuple(each) for name, each in self.items()}


def folded(text: str) -> str:
    """Text without the differences that typing makes: case, and Unicode's several forms of one letter."""
    return unicodedata.normalize("NFKC", text).casefold()


def checked_table(given: Any) -> AttributeTable:
    """From a dictionary, or from text such as "color=10 shape=cup,key". An empty one stands for colours and shapes."""
    given = _from_text(given) if isinstance(given, str) else given
    if not isinstance(given, Mapping):
        raise UsageError("give a count or a list of words for each attribute, as in {'color': 10, 'shape': 4}")
    if given and not 2 <= len(given) <= MAX_ATTRIBUTES:
        raise UsageError(f"name all of the objects' attributes, from 2 to {MAX_ATTRIBUTES} of them")
    table = AttributeTable((_checked_name(name), _checked_values(name, each)) for name, each in given.items())
    if len(table) < len(given):
        raise UsageError("two attributes have the same name")
    owners = dict.fromkeys(_RESERVED_WORDS, "instructions themselves")
    for name, words in table.words.items():
        for word in words:
            if owner := owners.get(folded(word)):
                raise UsageError(f"{word!r} cannot be a value of {name}, since it is already a word of {owner}")
            owners[folded(word)] = name
    return table


def _from_text(text: str) -> dict[str, Any]:
    before, *parts = re.split(r"(?:^|[\s,])([^\s,=]+)\s*=", text)
    if before.strip() or len(set(parts[::2])) < len(parts[::2]):
        raise UsageError("write each attribute once, as in color=10 shape=cup,key,ball")
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _checked_name(name: Any) -> str:
    name = _checked_word(name, "an attribute's name")
    if folded(name) in _RESERVED_NAMES:
        raise UsageError(f"{name!r} has a meaning already, as have {', '.join(_RESERVED_NAMES)}. Use another name")
    return folded(name) if folded(name) in ("color", "shape") else name


def _checked_values(name: str, values: Any) -> int | list[str]:
    if isinstance(values, str):
        values = re.findall(r"[^\s,]+", values)
        values = int(values[0]) if len(values) == 1 and values[0].isdecimal() else values
    if not isinstance(values, Integral | list | tuple):
        raise UsageError(f"give {name} a whole number or a list of words; got {brief(values)}")
    count = int(values) if isinstance(values, Integral) else len(values)
    if not 2 <= count <= MAX_VALUES:
        raise UsageError(f"{name} needs from 2 to {MAX_VALUES:,} values; got {count:,}")
    return count if isinstance(values, Integral) else [_checked_word(word, f"a value of {name}") for word in values]


def _checked_word(word: Any, role: str) -> str:
    text = str(word).strip() if isinstance(word, str) or type(word) is int else ""
    unprintable = any(unicodedata.category(each) in ("Cc", "Cs") or each.isspace() for each in text)
    if unprintable or not 1 <= len(text) <= MAX_WORD:
        raise UsageError(f"{role} is text of 1 to {MAX_WORD} characters with no spaces; got {brief(word)}")
    return text
