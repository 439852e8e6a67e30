"""What a message's symbols stand for, read off the speaker's lexicon."""

import numpy as np

from rllib_models.analysis.language import whole_lexicon
from rllib_models.networks.agents import Agents


def gloss(agents: Agents, message: list) -> list[str]:
    """For each position, the word that its symbol there raises most above chance, among all concepts."""
    settings, split = agents.settings, agents.split
    if settings.channel == "continuous" or settings.speaker == "random":
        return []
    lexicon = whole_lexicon(agents)
    words = [word for name in settings.attributes for word in settings.words[name]]
    holds = np.array([[word in concept for word in words] for concept in split.concepts])
    lines = []
    for position, symbol in enumerate(message):
        uses = holds[lexicon[:, position] == symbol]
        if len(uses) in (0, len(holds)):
            meaning = "always said there, so it means nothing" if len(uses) else "never said there"
        else:
            best = (uses.mean(axis=0) - holds.mean(axis=0)).argmax()
            meaning = f"{words[best]}, in {uses[:, best].sum()} of the {len(uses)} concepts that use it"
        lines.append(f"  {symbol} in position {position + 1}: {meaning}")
    return lines
