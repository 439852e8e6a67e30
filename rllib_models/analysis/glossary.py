"""What a message's symbols stand for, read off the speaker's lexicon."""

from typing import NamedTuple

import numpy as np

from rllib_models.analysis.language import words_and_messages
from rllib_models.networks.agents import Agents


class Meaning(NamedTuple):
    """Of the concepts that have `symbol` in this position, `uses` in all, so many `matches` hold `word`."""

    symbol: int
    word: str | None  # None if the symbol is always said there, or never.
    matches: int
    uses: int

    def __str__(self) -> str:
        if self.word:
            return f"{self.word}, in {self.matches} of the {self.uses} concepts that use it"
        return "always said there, so it means nothing" if self.uses else "never said there"


def meanings(agents: Agents, message: list) -> list[Meaning]:
    """For each position, the word that its symbol there raises most above chance, among all concepts or a sample."""
    settings = agents.settings
    # Only a speaker that names each clause apart says the same of it in any company.
    if (
        not (settings.symbolic and settings.labelled)
        or (speaker := settings.declared("speaker")).random
        or not speaker.chunked
    ):
        return []
    concepts, lexicon = words_and_messages(agents)
    words = [word for name in settings.attributes for word in settings.words[name]]
    starts = np.cumsum([0, *(len(settings.words[name]) for name in settings.attributes)])[:-1]

    def counted(rows: np.ndarray) -> np.ndarray:
        return np.bincount((rows + starts).ravel(), minlength=len(words))

    found, usual = [], counted(concepts) / len(concepts)
    for position, symbol in enumerate(message):
        uses = concepts[lexicon[:, position % settings.slots if settings.sequences else position] == symbol]
        if len(uses) in (0, len(concepts)):
            found.append(Meaning(symbol, None, 0, len(uses)))
        else:
            best = ((counts := counted(uses)) / len(uses) - usual).argmax()
            found.append(Meaning(symbol, words[best], int(counts[best]), len(uses)))
    return found


def gloss(agents: Agents, message: list) -> list[str]:
    """`meanings`, as lines to print."""
    return [f"  {each.symbol} in position {place}: {each}" for place, each in enumerate(meanings(agents, message), 1)]
