"""Instructions both ways: from a concept to text, and from typed text to a concept."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from commgscan.concepts.attributes import checked_table, folded
from commgscan.concepts.product import MAX_CHARACTERS
from commgscan.concepts.vocabulary import (
    FILLERS,
    FORCE_VERBS,
    MAX_CLAUSES,
    PAPER_LOOKS,
    AnyConcept,
    concept_from,
    numbered_words,
    spoken_order,
    with_task_words,
)
from commgscan.errors import UsageError, nearest

ObjectWords = Mapping[str, tuple[str, ...]]

_ADVERBS = {"once": ("weight", "light"), "twice": ("weight", "heavy")}
_PLAIN_WORD = r"[^\W_]+"
_MOST_OFFERED = 64


def describe(concept: AnyConcept) -> str:
    """The instruction for a concept, such as "pull the red square twice"."""
    verb = {"walk": "walk to", "pickup": "pick up"}.get(concept.verb, concept.verb)
    thing = " ".join(filter(None, (concept.size, *spoken_order(dict(concept.kind)))))
    if concept.weight == "light":
        return f"{verb} the {thing}"
    return f"{verb} the {thing} twice" if concept.verb in FORCE_VERBS else f"{verb} the heavy {thing}"


def describe_sequence(clauses: Iterable[AnyConcept]) -> str:
    """The instruction for one or more concepts in turn."""
    return ", then ".join(map(describe, clauses))


def parse(
    instruction: str, colors: int = PAPER_LOOKS, shapes: int = PAPER_LOOKS, object_attributes: Any = None
) -> AnyConcept:
    """Read an instruction as people type it, for a world with such objects, or raise ValueError."""
    return read_clause(instruction, _object_words(colors, shapes, object_attributes))


def parse_sequence(
    instruction: str, colors: int = PAPER_LOOKS, shapes: int = PAPER_LOOKS, object_attributes: Any = None
) -> list[AnyConcept]:
    """`parse` for each of the clauses that "then" joins."""
    return read_clauses(instruction, _object_words(colors, shapes, object_attributes))


def read_clause(text: str, objects: ObjectWords) -> AnyConcept:
    """`parse`, given the objects' words."""
    said, known = named_values(text, objects), with_task_words(objects)
    for attribute in ("verb", *objects):
        if attribute not in said:
            words = ", ".join(known[attribute][:_MOST_OFFERED])
            if len(known[attribute]) > _MOST_OFFERED:
                words += ", ..."
            raise UsageError(f"{text!r} names no {attribute}. Add one of: {words}.")
    return concept_from({name: said[name] for name in known if name in said})


def read_clauses(text: str, objects: ObjectWords) -> list[AnyConcept]:
    """`parse_sequence`, given the objects' words."""
    clauses = re.split(r"(?<!\S)(?:and )?then(?!\S)", " ".join(words_of(text, objects)))
    if len(clauses) == 1:
        return [read_clause(text, objects)]
    if len(clauses) > MAX_CLAUSES:
        raise UsageError(f"An instruction has at most {MAX_CLAUSES} clauses; got {len(clauses)}.")
    if not all(map(str.strip, clauses)):
        raise UsageError("Each 'then' needs a clause before it and after it.")
    return [read_clause(clause.strip(), objects) for clause in clauses]


def named_values(text: str, objects: ObjectWords) -> dict[str, str]:
    """The value of each attribute that one clause, or a part of one, names."""
    meanings, _ = _vocabulary(tuple(objects.items()))
    said: dict[str, str] = {}
    if "then" in (words := words_of(text, objects)):
        raise UsageError("'then' joins clauses, which needs the preset strict-sequence, or commgscan.parse_sequence.")
    if "pick" in words and "up" in words:
        words = ["pickup" if word in ("pick", "up") else word for word in words]
    for word in (word for word in words if word not in FILLERS):
        if word not in meanings:
            known = f"Known words: {', '.join([*meanings, 'pick up', *FILLERS])}."
            offer = known if len(meanings) <= _MOST_OFFERED else nearest(word, meanings, "word")
            raise UsageError(f"Unknown word {word!r}. {offer[:MAX_CHARACTERS]}")
        attribute, value = meanings[word]
        earlier = said.setdefault(attribute, word)
        if meanings[earlier][1] != value:
            raise UsageError(f"{earlier!r} and {word!r} contradict each other: name one {attribute}.")
    return dict(meanings[word] for word in said.values())


def words_of(text: str, objects: ObjectWords, wildcards: bool = False) -> list[str]:
    """Typed text as folded words. Punctuation is dropped, unless it is part of one of the objects' words."""
    if not isinstance(text, str):
        raise UsageError(f"An instruction is text, such as 'push the red circle'; got {text!r}.")
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"An instruction has at most {MAX_CHARACTERS} characters; got {len(text)}.")
    return [word for word in _vocabulary(tuple(objects.items()))[1].findall(folded(text)) if wildcards or word != "*"]


@lru_cache(maxsize=16)
def _vocabulary(objects: tuple[tuple[str, tuple[str, ...]], ...]) -> tuple[dict[str, tuple[str, str]], re.Pattern]:
    """Each folded word's attribute and value, and the expression that finds words."""
    known = with_task_words(dict(objects))
    meanings = {folded(word): (attribute, word) for attribute, words in known.items() for word in words} | _ADVERBS
    punctuated = sorted((word for word in meanings if not re.fullmatch(_PLAIN_WORD, word)), key=len, reverse=True)
    whole = [rf"(?<![^\W_]){re.escape(word)}(?![^\W_])" for word in punctuated]
    return meanings, re.compile("|".join([*whole, _PLAIN_WORD, r"\*"]))


def _object_words(colors: int, shapes: int, object_attributes: Any) -> ObjectWords:
    usual = {"color": numbered_words("color", colors), "shape": numbered_words("shape", shapes)}
    return checked_table(object_attributes or {}).words or usual
