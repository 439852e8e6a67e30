"""Greedy play in bounded memory. On the grid it keeps no views, since a replay gives them again."""

from functools import partial

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from commgscan.games.referee import Referee
from commgscan.world.batch import World
from commgscan.world.layout import FORCE_UNITS
from rllib_models.learning.rollout.dialogue import Dialogue
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.play import Listener, ListenerStep, listen, play
from rllib_models.learning.rollout.scenes import Scenes
from rllib_models.networks.agents import Agents

# In numbers that the listener's pass holds. A job that is not done at once goes in chunks.
AT_ONCE, CHUNK = 2**27, 2**25
# A play that could pass this many through the listener in all is worth checking for repeats.
LONG_PLAY = 2**27


def play_greedily(agents: Agents, scenes: Scenes, dialogue: Dialogue, rng: np.random.Generator) -> Episodes:
    """As `play` with no exploration, except that on the grid the `views` of the result have no features."""
    numbers, start = row_numbers(agents), scenes.start
    listener: Listener = partial(_listen_in_chunks, agents, numbers)
    repeats_itself = not (agents.has_user_code or agents.memory_size)  # A user's own listener may be random.
    if start and repeats_itself and len(start) * (steps := int(start.step_limits.max())) * numbers > LONG_PLAY:
        listener = partial(_Recall(len(start), steps + 1, agents.settings.action_count).listen, listener)
    return play(agents, scenes, dialogue, rng, listener=listener)


def row_numbers(agents: Agents, signals: int = 1) -> int:
    """About how many numbers the listener holds for one view and so many signals."""
    view = agents.settings.view_space.low.size
    return (3 + signals) * view + 4 * signals * (agents.settings.hidden_size + agents.channel.signal_size)


def chunks(rows: int, numbers: int) -> list[slice]:
    """Slices that cover so many rows of so many `numbers` each, within the budget."""
    size = max(1, rows if rows * numbers <= AT_ONCE else CHUNK // numbers)
    return [slice(first, first + size) for first in range(0, rows, size)]


def _listen_in_chunks(
    agents: Agents, numbers: int, referee: Referee, live: np.ndarray, *inputs: np.ndarray
) -> ListenerStep:
    steps = []
    for chunk in chunks(len(live), numbers):
        views, logits, values = listen(agents, referee, live[chunk], *inputs)
        steps.append((np.empty((len(views), 0)) if referee.game.on_grid else views, logits, values))
    views, logits, values = map(np.concatenate, zip(*steps, strict=True))
    return views, logits, values


class _Recall:
    """Back in a state, a listener with no memory does as it did. Most failures are such loops."""

    def __init__(self, episodes: int, turns: int, actions: int) -> None:
        self.states = np.zeros((episodes, turns), np.uint64)
        self.logits = np.zeros((episodes, turns, actions), np.float32)
        self.values = np.zeros((episodes, turns), np.float32)
        self.turn = 0

    def listen(
        self,
        afresh: Listener,
        referee: Referee,
        live: np.ndarray,
        signals: np.ndarray,
        options: np.ndarray,
        memory: np.ndarray,
    ) -> ListenerStep:
        now, self.turn = self.turn, self.turn + 1
        self.states[live, now] = states = _fingerprints(referee.game.world, options)[live]  # type: ignore[attr-defined]
        first_seen = (self.states[live, : now + 1] == states[:, None]).argmax(axis=1)
        if len(new := live[first_seen == now]):
            _, self.logits[new, now], self.values[new, now] = afresh(referee, new, signals, options, memory)
        return np.empty((len(live), 0)), self.logits[live, first_seen], self.values[live, first_seen]


def _fingerprints(world: World, options: np.ndarray) -> np.ndarray:
    """A 64-bit hash, for each episode, of all that its listener sees and that can change."""
    episodes = world.episodes.copy()
    episodes["steps"], episodes["force"] = 0, episodes["force"].clip(-FORCE_UNITS, FORCE_UNITS)
    parts = [structured_to_unstructured(episodes), world.objects["row"], world.objects["col"], options]
    state = np.column_stack(parts).astype(np.uint64)
    return state @ np.random.default_rng(0).integers(2**64, size=state.shape[1], dtype=np.uint64)
