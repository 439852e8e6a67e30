"""Evidence on whether questions matter, and on what their answers mean."""

from typing import Any

import numpy as np
import torch
from scipy.stats import entropy

from commgscan.dialogue import Transcript
from rllib_models.analysis import view_language
from rllib_models.analysis.glossary import meaning_among
from rllib_models.learning.rollout.dialogue import Dialogue, asking, greedy_dialogue
from rllib_models.learning.rollout.episodes import Decisions, Episodes
from rllib_models.learning.rollout.sampling import greedy_episodes
from rllib_models.learning.rollout.scenes import Scenes
from rllib_models.networks.agents import Agents

_TRANSCRIPTS, _VIEWS = 16, 256
_MOST_MEANINGS = 80


def with_shuffled_questions(agents: Agents, count: int, rng: np.random.Generator) -> Episodes:
    """Greedy episodes in which each question is another episode's. Both agents know what was asked."""
    own = asking(agents, rng)

    def ask(views: np.ndarray, transcript: Transcript) -> Decisions:
        return Decisions(rng.permutation(own(views, transcript).actions))

    def talk(agents: Agents, scenes: Scenes, rng: np.random.Generator) -> Dialogue:
        return greedy_dialogue(agents, scenes, rng, ask=ask)

    return greedy_episodes(agents, agents.split.frequencies, count, rng, "train", talk)


@torch.inference_mode()
def question_information(agents: Agents, played: Episodes, rng: np.random.Generator) -> list[float]:
    """For each question, the bits that it tells of the listener's view: its entropy over views, all else held still."""
    asked, views = agents.channel.rounds.questions, played.asker_views[:_VIEWS]
    _, rounds, signals = played.askers_turns(agents.channel)
    bits = []
    for row in range(min(len(played), _TRANSCRIPTS) * asked):
        with agents.mode(rng):
            logits, _ = agents.asker_outputs(views, *(each[[row] * len(views)] for each in (rounds, signals)))
        bits.append(entropy(np.bincount(logits.argmax(-1).numpy(force=True)), base=2))
    return np.reshape(bits, (-1, asked)).mean(0).tolist()


def answer_meanings(agents: Agents) -> list[dict[str, Any]]:
    """For the commonest pairs of a question and a symbol, the word that each raises most above its share of all.

    A memory may give a pair another meaning in each round, so each position is listed apart.
    """
    if not agents.settings.labelled:
        return []
    sample, found = view_language.sample_of(agents), list[dict[str, Any]]()
    concepts = agents.words(sample.concept_ids).numpy(force=True)
    questions = sample.questions.repeat(agents.channel.answer_length, axis=1)
    for position, pairs in enumerate(np.stack([questions.T, sample.messages.T], -1), start=1):
        for question, symbol in np.unique(pairs, axis=0).tolist():
            meaning = meaning_among(agents.settings, concepts, symbol, (pairs == (question, symbol)).all(1))
            found.append({"position": position, "question": None if question < 0 else question} | meaning._asdict())
    least = sorted((each["uses"] for each in found), reverse=True)[:_MOST_MEANINGS][-1]
    return [each for each in found if each["uses"] >= least][:_MOST_MEANINGS]
