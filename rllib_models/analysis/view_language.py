"""The language of a speaker that has a view or is asked questions, and so may say several things of one concept.

It is read off a sample of episodes.
"""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from commgscan import metrics
from commgscan.concepts.product import SAMPLED_CONCEPTS
from commgscan.dialogue import by_round, interleaved
from rllib_models.learning.rollout.dialogue import greedy_dialogue
from rllib_models.learning.rollout.scenes import batch_sizes, draw_scenes
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import stream

_MOST_NUMBERS_IN_A_NAME = 6


class Sample(NamedTuple):
    """Training episodes, the same in every run of a game, and what the speaker says in them."""

    concept_ids: np.ndarray
    views: np.ndarray  # The speaker's inputs.
    messages: np.ndarray
    questions: np.ndarray  # [episode, round]

    def exchanges(self, agents: Agents) -> np.ndarray:
        """The messages as the metrics read them: one symbol in answer to two questions counts as two symbols."""
        return agents.channel.exchanges(self.messages, self.questions) if agents.settings.symbolic else self.messages  # type: ignore[union-attr]


def sample_of(agents: Agents) -> Sample:
    """With the likeliest questions and messages."""
    scenes_rng, rng, parts = stream(0, "language"), stream(agents.settings.seed, "lexicon"), []
    for size in batch_sizes(agents, SAMPLED_CONCEPTS):
        scenes = draw_scenes(agents, agents.split.frequencies, size, scenes_rng)
        said = greedy_dialogue(agents, scenes, rng)
        questions = by_round(said.asker.actions.reshape(size, -1), agents.settings.rounds)
        parts.append((scenes.concept_ids, scenes.speaker_inputs, said.speaker.actions.reshape(size, -1), questions))
    return Sample(*map(np.concatenate, zip(*parts, strict=True)))


def lexicon_of(agents: Agents, sample: Sample) -> dict[str, list]:
    """Each concept's commonest message, with any questions. With no attributes, a distinct view is a concept."""
    if agents.settings.labelled:
        groups = sample.concept_ids
        names = {each: agents.split.instruction(each) for each in np.unique(groups).tolist()}
    else:
        views, groups = np.unique(sample.views.reshape(len(sample.views), -1), axis=0, return_inverse=True)
        names = dict(enumerate(" ".join(map(str, view)) for view in views[:, :_MOST_NUMBERS_IN_A_NAME]))
        if views.shape[1] > _MOST_NUMBERS_IN_A_NAME:
            names = {number: f"view {number + 1}" for number in names}
    said: dict[int, Counter] = defaultdict(Counter)
    for group, message in zip(
        groups.ravel().tolist(), interleaved(sample.questions, agents.channel.spoken(sample.messages)), strict=True
    ):
        said[group][tuple(message)] += 1
    return {name: list(said[group].most_common(1)[0][0]) for group, name in names.items()}


def summary_of(agents: Agents, sample: Sample) -> dict[str, Any]:
    """Topsim over the sample's episodes, by their words or else by their views, and the lexicon's distinct messages."""
    topsim, meanings = metrics.topsim_of_vectors, sample.views
    if agents.settings.labelled:
        topsim, meanings = metrics.topsim, agents.split.rows(sample.concept_ids)  # type: ignore[assignment]
    messages = agents.channel.spoken(sample.exchanges(agents))
    return {
        "topsim": topsim(meanings, messages, "edit"),
        "topsim_hamming": topsim(meanings, messages, "hamming"),
        "distinct_messages": len(set(map(tuple, lexicon_of(agents, sample).values()))),
    }
