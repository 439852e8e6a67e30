"""Greedy episodes as plain records, for analyses of a user's own."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from commgscan.concepts.vocabulary import ACTIONS, words_in
from commgscan.world.scenes import scene_of
from rllib_models.analysis.evaluation import episode_count, scene_stream
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.sampling import greedy_episodes
from rllib_models.networks.agents import Agents
from rllib_models.runtime.process import configure_process
from rllib_models.storage.borrowed import seen_before


def transcripts(agents: Agents, episodes: int | None = None, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Half on training concepts, then half on withheld ones. By default they are the episodes that are evaluated."""
    total = episode_count(episodes) * (2 if episodes is None else 1)
    configure_process(agents.settings.threads)
    withheld = "validation" if agents.settings.validation else "test"
    for subset, mask, count in (("train", "train", total - total // 2), (withheld, "test", total // 2)):
        if count:
            played = greedy_episodes(
                agents, agents.split.weights(mask), count, scene_stream(agents.settings, seed, mask)
            )
            yield from (record | {"subset": subset} for record in _records(agents, played))


def _records(agents: Agents, played: Episodes) -> Iterator[dict[str, Any]]:
    assert played.start
    settings, sent, solved = agents.settings, played.speaker.actions, played.solved
    received = played.signals.reshape(*sent.shape, -1).argmax(-1) if settings.symbolic else played.signals
    seen = seen_before(settings)
    said, arrived = agents.channel.spoken(sent), agents.channel.spoken(received)
    for row, actions in enumerate(np.split(played.listener.actions, played.first[1:])):
        clauses = agents.split.clauses(played.concept_ids[row])
        words = [[words_in(concept)[name] for name in settings.attributes] for concept in clauses]
        yield {
            "instruction": agents.split.instruction(played.concept_ids[row]),
            "concept": words if settings.sequences else words[0],
            "message": said[row],
            "received": arrived[row],
            # A master's choice is a decision of the listener's, but no action in the world.
            "actions": [ACTIONS[action] for action in actions[bool(settings.sub_policies) :]],
            "success": bool(solved[row]),
            **({"seen_before": agents.split.trains_on(played.concept_ids[row], seen)} if seen.any() else {}),
            "scene": scene_of(played.start, row),
        }
