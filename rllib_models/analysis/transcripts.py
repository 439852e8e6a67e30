"""Greedy episodes as plain records, for analyses of a user's own."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from commgscan.channel import BLANK
from commgscan.concepts.vocabulary import NO_CLAUSE
from commgscan.dialogue import NO_QUESTION
from commgscan.world.scenes import scene_of
from rllib_models.analysis.evaluation import episode_count, scene_stream
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.sampling import greedy_episodes
from rllib_models.networks.agents import Agents
from rllib_models.runtime.process import configure_process
from rllib_models.storage.borrowed import seen_before

_MOST_NUMBERS = 1024  # Of a view that is written out.


def transcripts(agents: Agents, episodes: int | None = None, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Half on training concepts, then half on any withheld ones. By default they are those that are evaluated."""
    settings = agents.settings
    subsets = ("train", "test") if settings.game_instance.has_holdout() else ("train",)
    total = episode_count(episodes, settings) * (len(subsets) if episodes is None else 1)
    configure_process(settings.threads)
    for place, subset in enumerate(subsets):
        if count := len(range(place, total, len(subsets))):
            rng = scene_stream(settings, seed, subset)
            played = greedy_episodes(agents, agents.split.weights(subset), count, rng, subset)
            yield from (record | {"subset": settings.subset_name(subset)} for record in _records(agents, played))


def action_names(agents: Agents, actions: np.ndarray) -> list:
    """An episode's actions by name, or as numbers in a game that gives them none."""
    names = agents.settings.game_instance.action_names
    # A master's choice is a decision of the listener's, but no action in the world.
    taken = actions[bool(agents.settings.sub_policies) :].tolist()
    return taken if names is None else [str(names[action]) for action in taken]


def or_null(symbols: list[int], missing: int) -> list[int | None]:
    """With None for each that is missing."""
    return [None if symbol == missing else symbol for symbol in symbols]


def _records(agents: Agents, played: Episodes) -> Iterator[dict[str, Any]]:
    settings, sent, solved, returns = agents.settings, played.messages, played.solved, played.task_returns
    received, questions = agents.channel.read(played.signals), played.questions(settings.rounds).tolist()
    seen = seen_before(settings)
    said, arrived = agents.channel.spoken(sent), agents.channel.spoken(received)
    for row, actions in enumerate(np.split(played.listener.actions, played.first[1:])):
        concept_id = played.concept_ids[row]
        yield {
            **(_concept(agents, concept_id) if settings.labelled else {}),
            **({"questions": or_null(questions[row], NO_QUESTION)} if settings.question_size else {}),
            "message": said[row],
            "received": or_null(arrived[row], BLANK) if settings.channel_erasure else arrived[row],
            "actions": action_names(agents, actions),
            "success": bool(solved[row]) if settings.has_success else None,
            "return": float(returns[row]),
            **({"seen_before": agents.split.trains_on(concept_id, seen)} if seen.any() else {}),
            **({"scene": scene_of(played.start, row)} if played.start else _first_views(played, row)),
        }


def _concept(agents: Agents, concept_id: np.ndarray) -> dict[str, Any]:
    settings = agents.settings
    clauses = agents.words(np.ravel(concept_id)[np.ravel(concept_id) != NO_CLAUSE]).tolist()
    words = [[settings.words[name][at] for name, at in zip(settings.attributes, row, strict=True)] for row in clauses]
    return {"instruction": agents.split.instruction(concept_id), "concept": words if settings.sequences else words[0]}


def _first_views(played: Episodes, row: int) -> dict[str, Any]:
    views = {"view": played.views[played.first[row]]}
    views |= {"speaker_view": played.speaker_views[row]} if len(played.speaker_views) else {}
    return {name: view.tolist() for name, view in views.items() if view.size <= _MOST_NUMBERS}
