"""What a hundred times as many concepts cost, with the same channel and the same number of attributes."""

from functools import partial

from commgscan.scripted import floor
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.learning.trainer import Trainer
from rllib_models.storage.borrowed import resolve
from tuning.bench.timing import medians, seconds

_VALUES = {"few": (7, 7, 7, 6), "many": (22, 22, 21, 20)}  # With five tasks: 10,290 and 1,016,400 concepts.
_UPDATES = 10


def measure_concepts(repeats: int) -> dict[str, float]:
    """The time of an update and of an evaluation of fresh agents, as a multiple of that in the smaller world."""
    shared = {"preset": "strict-large", "slot_size": max(_VALUES["many"])}
    tables = {size: dict(zip("wxyz", values, strict=True)) for size, values in _VALUES.items()}
    trainers = {size: Trainer.build(resolve(shared | {"object_attributes": each})) for size, each in tables.items()}
    costs = {}
    for name, measure in (("evaluation", _evaluation_seconds), ("update", _update_seconds)):
        measures = {size: partial(measure, trainer) for size, trainer in trainers.items()}
        medians(measures, 1)  # Compiles and warms up.
        times = medians(measures, repeats)
        costs[f"{name}_cost_of_100x_concepts"] = times["many"] / times["few"]
    return costs


def _update_seconds(trainer: Trainer) -> float:
    return seconds(lambda: [trainer.step() for _ in range(_UPDATES)])


def _evaluation_seconds(trainer: Trainer) -> float:
    floor.cache_clear()
    return seconds(lambda: evaluate_agents(trainer.agents, 0))
