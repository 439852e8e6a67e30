"""Fresh episodes of the run's game, before anything is said."""

from typing import NamedTuple

import numpy as np

from commgscan.games.referee import Referee
from commgscan.world.batch import World
from rllib_models.networks.agents import Agents

NO_VIEWS = np.zeros(0, np.float32)


class Scenes(NamedTuple):
    """The batch that a game holds. It can be played once, and only until the next batch is drawn."""

    referee: Referee
    concept_ids: np.ndarray
    speaker_views: np.ndarray = NO_VIEWS  # [episode, ...], where the speaker does not see the words.

    @property
    def speaker_inputs(self) -> np.ndarray:
        """What `Agents` takes to speak of these episodes."""
        return self.speaker_views if len(self.speaker_views) else self.concept_ids

    @property
    def start(self) -> World | None:
        """On the grid, the scenes as they were drawn, which can be played again."""
        return self.referee.game.start if self.referee.game.on_grid else None  # type: ignore[attr-defined]


def draw_scenes(
    agents: Agents,
    among: np.ndarray,
    count: int,
    rng: np.random.Generator,
    subset: str = "train",
    referee: Referee | None = None,
) -> Scenes:
    """For concepts drawn in proportion to `among`. `count` is at most one of `batch_sizes`.

    On a `referee` of their own, they outlast other draws.
    """
    return scenes_for(agents, agents.split.draw(among, count, rng), rng, subset, referee)


def scenes_for(
    agents: Agents, ids: np.ndarray, rng: np.random.Generator, subset: str = "train", referee: Referee | None = None
) -> Scenes:
    """One for each concept, unless the game draws its own. `subset` is "train", or "test" for what the run scores."""
    settings, referee = agents.settings, referee or agents.settings.referee
    with agents.mode(rng):
        concepts = referee.reset(agents.split.rows(ids), rng, settings.subset_name(subset))
        views = NO_VIEWS if agents.sees_words else referee.speaker_view()
    return Scenes(referee, agents.split.ids(concepts) if referee.game.draws_own_tasks() else ids, views)


def scenes_on(agents: Agents, start: World, ids: np.ndarray) -> Scenes:
    """Given scenes of the grid."""
    referee = agents.settings.referee
    referee.game.begin(start)  # type: ignore[attr-defined]
    referee.count_from_start(len(ids))
    return Scenes(referee, ids)


def batch_sizes(agents: Agents, count: int) -> list[int]:
    """So many episodes in the fewest even batches that the game can hold."""
    batches = -(-count // (agents.settings.game_instance.most_episodes or count))
    return [len(range(batch, count, batches)) for batch in range(batches)]


def draw_speaker_inputs(
    agents: Agents, count: int, rng: np.random.Generator, among: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The concepts of so many training episodes, and what the speaker is given in them."""
    among = agents.split.frequencies if among is None else among
    if agents.sees_words and not agents.settings.game_instance.draws_own_tasks():
        return (ids := agents.split.draw(among, count, rng)), ids
    drawn = [draw_scenes(agents, among, size, rng) for size in batch_sizes(agents, count)]
    return np.concatenate([each.concept_ids for each in drawn]), np.concatenate([each.speaker_inputs for each in drawn])
