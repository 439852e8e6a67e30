"""The language of a speaker that has a view, and so may say several things of one concept. It is read off a sample."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from commgscan import metrics
from commgscan.concepts.product import SAMPLED_CONCEPTS
from rllib_models.learning.rollout.scenes import draw_speaker_inputs
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import stream

_MOST_NUMBERS_IN_A_NAME = 6


class Sample(NamedTuple):
    """Training episodes, the same in every run of a game, and what the speaker says in them."""

    concept_ids: np.ndarray
    views: np.ndarray
    messages: np.ndarray


def sample_of(agents: Agents) -> Sample:
    """With the likeliest messages."""
    ids, views = draw_speaker_inputs(agents, SAMPLED_CONCEPTS, stream(0, "language"))
    return Sample(ids, views, agents.greedy_messages(views, stream(agents.settings.seed, "lexicon")))


def lexicon_of(agents: Agents, sample: Sample) -> dict[str, list]:
    """Each concept's commonest message. With no attributes, each distinct view counts as a concept."""
    if agents.settings.labelled:
        groups = sample.concept_ids
        names = {each: agents.split.instruction(each) for each in np.unique(groups).tolist()}
    else:
        views, groups = np.unique(sample.views.reshape(len(sample.views), -1), axis=0, return_inverse=True)
        names = dict(enumerate(" ".join(map(str, view)) for view in views[:, :_MOST_NUMBERS_IN_A_NAME]))
        if views.shape[1] > _MOST_NUMBERS_IN_A_NAME:
            names = {number: f"view {number + 1}" for number in names}
    said: dict[int, Counter] = defaultdict(Counter)
    for group, message in zip(groups.ravel().tolist(), agents.channel.spoken(sample.messages), strict=True):
        said[group][tuple(message)] += 1
    return {name: list(said[group].most_common(1)[0][0]) for group, name in names.items()}


def summary_of(agents: Agents, sample: Sample) -> dict[str, Any]:
    """Topsim over the sample's episodes, by their words or else by their views, and the lexicon's distinct messages."""
    topsim, meanings = metrics.topsim_of_vectors, sample.views
    if agents.settings.labelled:
        topsim, meanings = metrics.topsim, agents.split.rows(sample.concept_ids)  # type: ignore[assignment]
    messages = agents.channel.spoken(sample.messages)
    return {
        "topsim": topsim(meanings, messages, "edit"),
        "topsim_hamming": topsim(meanings, messages, "hamming"),
        "distinct_messages": len(set(map(tuple, lexicon_of(agents, sample).values()))),
    }
