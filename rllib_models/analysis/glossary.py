"""What a message's symbols stand for, read off the speaker's lexicon."""

from typing import NamedTuple

import numpy as np

from commgscan.channel import BLANK
from rllib_models.analysis.language import words_and_messages
from rllib_models.config.settings import Settings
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


def meanings(agents: Agents, message: list, questions: list[int] | None = None) -> list[Meaning]:
    """For each position, the word that its symbol there raises most above chance, among all concepts or a sample.

    `questions` has one for each round. A symbol is then looked up among the answers to the same question.
    """
    settings = agents.settings
    # Only a speaker that names each clause apart says the same of it in any company.
    if (
        not (settings.symbolic and settings.labelled)
        or (speaker := settings.declared("speaker")).random
        or not speaker.chunked
    ):
        return []
    concepts, lexicon = words_and_messages(agents)
    said = agents.channel.exchanges(np.array(message), np.array(questions)) if settings.question_size else message  # type: ignore[union-attr]
    columns = (lexicon[:, place % settings.slots if settings.sequences else place] for place in range(len(message)))
    return [
        meaning_among(settings, concepts, symbol, column == code)
        for symbol, code, column in zip(message, said, columns, strict=True)
    ]


def meaning_among(settings: Settings, concepts: np.ndarray, symbol: int, is_used: np.ndarray) -> Meaning:
    """That of a symbol which is said of some of these concepts."""
    if (uses := int(is_used.sum())) in (0, len(concepts)):
        return Meaning(symbol, None, 0, uses)
    words = [word for name in settings.attributes for word in settings.words[name]]
    starts = np.cumsum([0, *(len(settings.words[name]) for name in settings.attributes)])[:-1]
    usual, counts = (
        np.bincount((rows + starts).ravel(), minlength=len(words)) for rows in (concepts, concepts[is_used])
    )
    best = (counts / uses - usual / len(concepts)).argmax()
    return Meaning(symbol, words[best], int(counts[best]), uses)


def gloss(found: list[Meaning]) -> list[str]:
    """`meanings`, as lines to print."""
    return [
        f"  {each.symbol} in position {place}: {each}" for place, each in enumerate(found, 1) if each.symbol != BLANK
    ]
