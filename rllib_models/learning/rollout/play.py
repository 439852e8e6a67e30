"""A listener plays a batch of episodes to their ends. Training, evaluation and play share this loop."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from commgscan.games.referee import Referee
from commgscan.world.batch import World
from commgscan.world.state import RUNNING
from rllib_models.learning.rollout.dialogue import Dialogue
from rllib_models.learning.rollout.episodes import Decisions, Episodes
from rllib_models.learning.rollout.scenes import Scenes
from rllib_models.networks.agents import Agents
from rllib_models.networks.listeners.attention import CHOOSING

Chooser = Callable[[np.ndarray], np.ndarray]
ListenerStep = tuple[np.ndarray, np.ndarray, np.ndarray]  # Views, logits and values.
Listener = Callable[[Referee, np.ndarray, np.ndarray, np.ndarray, np.ndarray], ListenerStep]

_PLAYING = 0  # So that the global generators do not repeat what the speaker drew from them.


def greedy(logits: np.ndarray) -> np.ndarray:
    """The likeliest choice of each row."""
    return logits.argmax(-1)


def held_option(choices: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The option that runs after each of the master's choices. The last choice is NULL, which draws one at random."""
    return 1 + np.where(choices < count, choices, rng.integers(count, size=len(choices)))


def listen(
    agents: Agents, referee: Referee, live: np.ndarray, signals: np.ndarray, options: np.ndarray, memory: np.ndarray
) -> ListenerStep:
    """What the listener sees in the `live` episodes, and its outputs. The rest cover all, and `memory` is updated."""
    views = referee.view(live)
    inputs = (views, signals[live, None], options[live], *([memory[live, None]] if agents.memory_size else ()))
    logits, values, *remembered = (each.numpy(force=True)[:, 0] for each in agents.listen(*map(agents.tensor, inputs)))
    if remembered:
        memory[live] = remembered[0]
    return views, logits, values


@torch.inference_mode()
def play(
    agents: Agents,
    scenes: Scenes,
    dialogue: Dialogue,
    rng: np.random.Generator,
    choose: Chooser = greedy,
    listener: Listener | None = None,
) -> Episodes:
    """Finish each episode after its dialogue. `choose` turns outputs into actions; `listener` replaces `listen`."""
    listener, referee, signals = listener or partial(listen, agents), scenes.referee, dialogue.signals
    count = len(signals)
    memory = np.zeros((count, agents.memory_size), np.float32)
    live = np.arange(count)
    options = np.full(count, CHOOSING)
    to_choose_from = len(agents.settings.sub_policies)
    turns: list[tuple[np.ndarray, ...]] = []
    with agents.mode(rng, _PLAYING):
        while len(live):
            option, remembered = options[live], memory[live]
            views, logits, values = listener(referee, live, signals, options, memory)
            actions = choose(logits)
            solutions = referee.solution(live) if agents.records_solutions else actions
            if to_choose_from and not turns:
                options = held_option(actions, to_choose_from, rng)
                rewards, statuses = np.zeros(count, np.float32), np.full(count, RUNNING, np.int8)
            else:
                rewards, statuses = referee.step(live, actions)
            turns.append((live, views, option, statuses, rewards, solutions, remembered, actions, logits, values))
            live = live[statuses == RUNNING]
    episode, *columns = (np.concatenate(column) for column in zip(*turns, strict=True))
    by_episode = episode.argsort(kind="stable")
    views, options, statuses, rewards, solutions, memories, *decisions = (
        column.take(by_episode, axis=0) for column in columns
    )
    return Episodes(
        scenes.concept_ids,
        signals,
        views,
        options,
        statuses,
        rewards,
        dialogue.speaker,
        Decisions(*decisions),
        scenes.start,
        scenes.speaker_views,
        solutions if agents.records_solutions else solutions[:0],
        memories,
        asker=dialogue.asker,
        asker_views=dialogue.asker_views,
    )


def views_at(agents: Agents, episodes: Episodes, rows: np.ndarray) -> Callable[[slice], np.ndarray]:
    """What the listener saw at slices of `rows`. Greedy play on the grid keeps no views, so there they are replayed."""
    if episodes.views.size:
        return lambda part: episodes.views[rows[part]]
    return worlds_at(episodes, rows, bool(agents.settings.sub_policies)).view


def replay(episodes: Episodes, has_master: bool) -> Iterator[tuple[World, np.ndarray, np.ndarray]]:
    """The grid before each step, with the episodes still running and their actions. The step follows each yield."""
    assert episodes.start
    world = episodes.start.copy()
    lengths = np.bincount(episodes.episode)
    # A master's choice is a row of the listener's, but no step of the world.
    for now in range(has_master, lengths.max()):
        running = np.flatnonzero(lengths > now)
        actions = episodes.listener.actions[episodes.first[running] + now]
        yield world, running, actions
        world.step(running, actions)


def worlds_at(episodes: Episodes, rows: np.ndarray, has_master: bool) -> World:
    """The state of the grid in which each of `rows` was decided, as a world with an episode for each."""
    assert episodes.start
    world, first = episodes.start.copy(episodes.episode[rows]), episodes.first[episodes.episode[rows]]
    for now in range(has_master, (rows - first).max()):
        behind = np.flatnonzero(first + now < rows)
        world.step(behind, episodes.listener.actions[first[behind] + now])
    return world
