"""The speaker's language, over all of a world's concepts. A validation run leaves the test concepts out."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from commgscan import metrics
from commgscan.instructions import describe
from commgscan.splits import split_of
from rllib_models.config.settings import Settings
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import stream

_PERMUTATIONS = 100
_SUMMARY = ("topsim", "topsim_hamming", "distinct_messages")
_DETAILS = ("topsim_chance", "topsim_chance_95", "slot_information", "collisions")
_MEASURES = ("posdis", "bosdis", "context_independence", "conflict_count")


def language_summary(agents: Agents) -> dict[str, Any]:
    """The metrics that are logged in training. A continuous channel has no symbols, so they are None there."""
    if not agents.settings.symbolic:
        return dict.fromkeys(_SUMMARY)
    scored = scored_concepts(agents.settings)
    return _summary(agents.split.varying[scored], whole_lexicon(agents)[scored])


def language_report(agents: Agents, rng: np.random.Generator) -> dict[str, Any]:
    """The lexicon, and every metric of it that `evaluate` gives."""
    scored = scored_concepts(agents.settings)
    concepts, messages = agents.split.varying[scored], whole_lexicon(agents)[scored]
    instructions = [describe(agents.split.concepts[each]) for each in scored]
    report = {
        "concepts": len(concepts),
        "attributes": list(agents.settings.attributes),
        "lexicon": dict(zip(instructions, messages.tolist(), strict=True)),
        "topsim_perfect": metrics.topsim(concepts, concepts),
    }
    if not agents.settings.symbolic:
        return report | dict.fromkeys(_SUMMARY + _MEASURES + _DETAILS)
    chance = metrics.shuffled_topsims(concepts, messages, _PERMUTATIONS, rng)
    conflicts = metrics.conflict_count(concepts, messages)
    meanings = defaultdict(list)
    for instruction, message in zip(instructions, messages.tolist(), strict=True):
        meanings[tuple(message)].append(instruction)
    return (
        report
        | _summary(concepts, messages)
        | {
            "posdis": _defined(metrics.posdis(concepts, messages)),
            "bosdis": _defined(metrics.bosdis(concepts, messages)),
            "context_independence": _defined(metrics.context_independence(concepts, messages)),
            "conflict_count": None if math.isnan(conflicts) else int(conflicts),
            "topsim_chance": _defined(np.mean(chance)),
            "topsim_chance_95": _defined(np.percentile(chance, 95)),
            "slot_information": metrics.slot_information(concepts, messages).tolist(),
            "collisions": [shared for shared in meanings.values() if len(shared) > 1],
        }
    )


def scored_concepts(settings: Settings) -> np.ndarray:
    """The ids of the concepts that language metrics cover. Searches steer by them, so none may be a test concept."""
    test = split_of(settings.model_copy(update={"validation": False})).test
    return np.flatnonzero(~test | (not settings.validation))


def whole_lexicon(agents: Agents) -> np.ndarray:
    """The random speaker's follows the run's seed, or all seeds would share one draw and its interval would vanish."""
    return agents.lexicon(np.arange(len(agents.split.concepts)), stream(agents.settings.seed, "lexicon"))


def _summary(concepts: np.ndarray, messages: np.ndarray) -> dict[str, Any]:
    return {
        "topsim": _defined(metrics.topsim(concepts, messages)),
        "topsim_hamming": _defined(metrics.topsim(concepts, messages, message_distance="hamming")),
        "distinct_messages": len(np.unique(messages, axis=0)),
    }


def _defined(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)
