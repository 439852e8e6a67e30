"""Episodes on fresh scenes: exploring ones for training, and greedy ones for every success rate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import torch

from commgscan.env import LISTENER, SPEAKER
from rllib_models.learning.rollout.dialogue import Dialogue, asking, converse, greedy_dialogue, speaking
from rllib_models.learning.rollout.episodes import Episodes, joined
from rllib_models.learning.rollout.greedy import play_greedily
from rllib_models.learning.rollout.play import play
from rllib_models.learning.rollout.scenes import Scenes, batch_sizes, draw_scenes
from rllib_models.networks import categorical
from rllib_models.networks.agents import Agents
from rllib_models.runtime.streams import stream


@dataclass(frozen=True)
class SampleRequest:
    """Which training episodes to play. `key` picks their random streams; Q-learners explore by `epsilon`."""

    episodes: int
    concept_weights: np.ndarray
    key: tuple[int, ...] = ()
    epsilon: float | None = None
    annealed: float = 1.0  # The share of rates and entropy bonuses in force.
    pair: tuple[int, int] = (0, 0)  # Which speaker and which listener of a population play.

    def shards(self, count: int) -> list["SampleRequest"]:
        """At most `count` requests that together are this one, each with streams of its own."""
        count = min(count, self.episodes)
        sizes = (len(range(shard, self.episodes, count)) for shard in range(count))
        return [replace(self, episodes=size, key=(*self.key, shard)) for shard, size in enumerate(sizes)]

    def streams(self, seed: int) -> tuple[np.random.Generator, np.random.Generator]:
        """One for scenes and choices, and one for the influence reward's pseudo-messages."""
        return stream(seed, "episodes", *self.key), stream(seed, "pseudo-messages", *self.key)


@torch.inference_mode()
def sample_episodes(
    agents: Agents, request: SampleRequest, rng: np.random.Generator, subset: str = "train"
) -> Episodes:
    """Episodes in which the agents explore, with the task reward only."""
    sizes = batch_sizes(agents, request.episodes)
    drawn = (draw_scenes(agents, request.concept_weights, size, rng, subset) for size in sizes)
    return joined([_explored(agents, scenes, request, rng) for scenes in drawn])


def _explored(agents: Agents, scenes: Scenes, request: SampleRequest, rng: np.random.Generator) -> Episodes:
    def choose(outputs: np.ndarray, agent: str = LISTENER) -> np.ndarray:
        if request.epsilon is None:
            return categorical.sample(outputs, rng)
        temperature = agents.settings.option("algorithm", f"{agent}_temperature")
        return categorical.epsilon_greedy(outputs, request.epsilon, rng, temperature)

    def explore(outputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return choose(outputs.reshape(len(outputs), agents.channel.length, -1), SPEAKER)

    explores = request.epsilon is not None and agents.settings.speaker_learns
    speak = speaking(agents, scenes.speaker_inputs, rng, explore if explores else agents.distribution.pick)
    dialogue = converse(agents, scenes, rng, speak, asking(agents, rng, explores=agents.settings.asker_learns))
    if agents.settings.soft_messages:
        drawn = dialogue.speaker.outputs, dialogue.speaker.actions, dialogue.signals
        soft = agents.distribution.softened(*map(agents.tensor, drawn), rng)  # type: ignore[union-attr, call-arg, arg-type]
        dialogue = dialogue._replace(signals=soft.numpy(force=True))
    episodes = play(agents, scenes, dialogue, rng, choose)
    episodes.listener.rewards = episodes.task_reward.copy()
    if not agents.settings.labels:
        episodes.hide_concepts()
    return episodes


def greedy_episodes(
    agents: Agents,
    among: np.ndarray,
    count: int,
    rng: np.random.Generator,
    subset: str = "train",
    talk: Callable[[Agents, Scenes, np.random.Generator], Dialogue] = greedy_dialogue,
) -> Episodes:
    """Episodes with no exploration, for concepts drawn in proportion to `among`. `talk` gives what is said."""
    drawn = (draw_scenes(agents, among, size, rng, subset) for size in batch_sizes(agents, count))
    return joined([play_greedily(agents, scenes, talk(agents, scenes, rng), rng) for scenes in drawn])


def scores_of(agents: Agents, played: Episodes, name: str) -> dict[str, float | None]:
    """NAME_success, which is None in a game that cannot be solved, and NAME_return."""
    solved = float(played.solved.mean()) if agents.settings.has_success else None
    return {f"{name}_success": solved, f"{name}_return": float(played.task_returns.mean())}


def success(agents: Agents, among: np.ndarray, count: int, rng: np.random.Generator) -> float:
    """The share of greedy training episodes that are solved, as a mean over a population's pairs."""
    return fmean(agents.over_pairs(lambda: greedy_episodes(agents, among, count, rng).solved.mean()))
