"""Steps an algorithm, and sums its updates up into the lines of the metrics file."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import TYPE_CHECKING, Any

from rllib_models.analysis.episodes import success
from rllib_models.analysis.language import language_summary
from rllib_models.streams import stream

if TYPE_CHECKING:
    from rllib_models.adapters.base_algorithm import CommAlgorithm

Record = dict[str, Any]

_SCENES, _FINAL_SCENES = 512, 2048


def updates(algorithm: "CommAlgorithm") -> Iterator[Record | None]:
    """Train to the episode budget. Each update yields a record if one is due, and None otherwise."""
    settings = algorithm.settings
    figures: dict[str, list[float]] = defaultdict(list)
    while (before := algorithm.episodes) < settings.episodes:
        for name, value in algorithm.train()["figures"].items():
            figures[name].append(value)
        due = algorithm.episodes // settings.log_every > before // settings.log_every
        if due or algorithm.episodes == settings.episodes:
            yield _record(algorithm) | {name: fmean(values) for name, values in figures.items()}
            figures.clear()
        else:
            yield None


def _record(algorithm: "CommAlgorithm") -> Record:
    agents = algorithm.agents
    rng = stream(agents.settings.seed, "log")
    scenes = _SCENES if algorithm.episodes < agents.settings.episodes else _FINAL_SCENES
    record = {
        "episodes": algorithm.episodes,
        "seconds": algorithm.seconds,
        "train_success": success(agents, agents.split.train, scenes, rng),
    }
    # The test concepts are never scored while anything could still be steered by them.
    if agents.settings.validation:
        record["validation_success"] = success(agents, agents.split.test, scenes, rng)
    return record | language_summary(agents)
