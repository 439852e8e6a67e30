"""The whole of an episode as one vector, with all that the listener does not see."""

import numpy as np

from commgscan.config import WorldConfig
from commgscan.world.batch import World
from commgscan.world.layout import layout_of
from commgscan.world.state import ABSENT


def overview(world: World) -> np.ndarray:
    """[episode, feature]: the grid view with the target marked and a channel for heavy, then the counts and dark."""
    config, episodes, things, rows = world.config, world.episodes, world.objects, np.arange(len(world))
    grid = world.grid(rows, reveal=True)
    heavy, there = np.zeros((*grid.shape[:-1], 1), np.int8), things["row"] != ABSENT
    heavy[there.nonzero()[0], things["row"][there], things["col"][there], 0] = things["weight"][there]
    cells = np.concatenate([grid, heavy], axis=-1).reshape(len(world), -1)
    counts = [episodes[name] / world.step_limits for name in ("force", "steps")]
    if config.sequences:
        counts.append(episodes["finished"] / config.most_clauses)
    return np.column_stack([cells, *counts, episodes["dark"]]).astype(np.float32)


def overview_size(config: WorldConfig) -> int:
    """The number of features in an overview."""
    return config.grid_size**2 * (layout_of(config).grid_channels + 1) + 3 + config.sequences
