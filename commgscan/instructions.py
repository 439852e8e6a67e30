"""Instructions both ways: from a concept to text, and from typed text to a concept."""

import re
import unicodedata
from collections.abc import Iterable

from commgscan.errors import UsageError
from commgscan.vocabulary import FORCE_VERBS, MAX_CLAUSES, PAPER_LOOKS, Concept, words_by_attribute

MAX_CHARACTERS = 1000

_FILLERS = ("a", "an", "the", "to")
_ADVERBS = {"once": ("weight", "light"), "twice": ("weight", "heavy")}


def describe(concept: Concept) -> str:
    """The instruction for a concept, such as "pull the red square twice"."""
    verb = {"walk": "walk to", "pickup": "pick up"}.get(concept.verb, concept.verb)
    thing = " ".join(filter(None, (concept.size, concept.color, concept.shape)))
    if concept.weight == "light":
        return f"{verb} the {thing}"
    return f"{verb} the {thing} twice" if concept.verb in FORCE_VERBS else f"{verb} the heavy {thing}"


def describe_sequence(clauses: Iterable[Concept]) -> str:
    """The instruction for one or more concepts in turn."""
    return ", then ".join(map(describe, clauses))


def parse(instruction: str, colors: int = PAPER_LOOKS, shapes: int = PAPER_LOOKS) -> Concept:
    """Read an instruction as people type it, for a world with so many colours and shapes, or raise ValueError."""
    said = named_values(instruction, colors, shapes)
    for attribute in ("verb", "color", "shape"):
        if attribute not in said:
            words = ", ".join(words_by_attribute(colors, shapes)[attribute])
            raise UsageError(f"{instruction!r} names no {attribute}. Add one of: {words}.")
    return Concept(**said)


def parse_sequence(instruction: str, colors: int = PAPER_LOOKS, shapes: int = PAPER_LOOKS) -> list[Concept]:
    """`parse` for each of the clauses that "then" joins."""
    clauses = re.split(r"(?:\band )?\bthen\b", " ".join(_words(instruction)))
    if len(clauses) == 1:
        return [parse(instruction, colors, shapes)]
    if len(clauses) > MAX_CLAUSES:
        raise UsageError(f"An instruction has at most {MAX_CLAUSES} clauses; got {len(clauses)}.")
    if not all(map(str.strip, clauses)):
        raise UsageError("Each 'then' needs a clause before it and after it.")
    return [parse(clause.strip(), colors, shapes) for clause in clauses]


def named_values(text: str, colors: int, shapes: int) -> dict[str, str]:
    """The value of each attribute that one clause, or a part of one, names."""
    known = words_by_attribute(colors, shapes)
    meanings = {word: (attribute, word) for attribute, words in known.items() for word in words} | _ADVERBS
    said: dict[str, str] = {}
    if "then" in (words := _words(text)):
        raise UsageError("'then' joins clauses, which needs the preset strict-sequence, or commgscan.parse_sequence.")
    if "pick" in words and "up" in words:
        words = ["pickup" if word in ("pick", "up") else word for word in words]
    for word in (word for word in words if word not in _FILLERS):
        if word not in meanings:
            raise UsageError(f"Unknown word {word!r}. Known words: {', '.join([*meanings, 'pick up', *_FILLERS])}.")
        attribute, value = meanings[word]
        earlier = said.setdefault(attribute, word)
        if meanings[earlier][1] != value:
            raise UsageError(f"{earlier!r} and {word!r} contradict each other: name one {attribute}.")
    return dict(meanings[word] for word in said.values())


def _words(instruction: str) -> list[str]:
    if not isinstance(instruction, str):
        raise UsageError(f"An instruction is text, such as 'push the red circle'; got {instruction!r}.")
    if len(instruction) > MAX_CHARACTERS:
        raise UsageError(f"An instruction has at most {MAX_CHARACTERS} characters; got {len(instruction)}.")
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", instruction).casefold())
