"""Instructions both ways: from a concept to text, and from typed text to a concept."""

import re
import unicodedata

from commgscan.errors import UsageError
from commgscan.vocabulary import ATTRIBUTES, FORCE_VERBS, Concept

MAX_CHARACTERS = 1000

_FILLERS = ("a", "an", "the", "to")
_MEANINGS = {word: (attribute, word) for attribute, words in ATTRIBUTES.items() for word in words} | {
    "once": ("weight", "light"),
    "twice": ("weight", "heavy"),
}


def describe(concept: Concept) -> str:
    """The instruction for a concept, such as "pull the red square twice"."""
    verb = {"walk": "walk to", "pickup": "pick up"}.get(concept.verb, concept.verb)
    thing = f"{concept.color} {concept.shape}"
    if concept.weight == "light":
        return f"{verb} the {thing}"
    return f"{verb} the {thing} twice" if concept.verb in FORCE_VERBS else f"{verb} the heavy {thing}"


def parse(instruction: str) -> Concept:
    """Read an instruction as people type it. Raises ValueError if it is unreadable."""
    if not isinstance(instruction, str):
        raise UsageError(f"An instruction is text, such as 'push the red circle'; got {instruction!r}.")
    if len(instruction) > MAX_CHARACTERS:
        raise UsageError(f"An instruction has at most {MAX_CHARACTERS} characters; got {len(instruction)}.")
    said: dict[str, str] = {}
    for word in _words(instruction):
        if word not in _MEANINGS:
            raise UsageError(f"Unknown word {word!r}. Known words: {', '.join([*_MEANINGS, 'pick up', *_FILLERS])}.")
        attribute, value = _MEANINGS[word]
        earlier = said.setdefault(attribute, word)
        if _MEANINGS[earlier][1] != value:
            raise UsageError(f"{earlier!r} and {word!r} contradict each other: name one {attribute}.")
    for attribute in ("verb", "color", "shape"):
        if attribute not in said:
            raise UsageError(f"{instruction!r} names no {attribute}. Add one of: {', '.join(ATTRIBUTES[attribute])}.")
    return Concept(**dict(_MEANINGS[word] for word in said.values()))


def _words(instruction: str) -> list[str]:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", instruction).casefold())
    if "pick" in words and "up" in words:
        words = ["pickup" if word in ("pick", "up") else word for word in words]
    return [word for word in words if word not in _FILLERS]
