"""Evidence from the grid on what the listener makes of each slot, where it looks, and how it fails."""

from typing import Any

import numpy as np
import torch

from commgscan.config import WorldConfig
from commgscan.world.batch import World
from commgscan.world.state import ABSENT, DONE, PICKUP, PICKUP_TASK, PULL, PULL_TASK, PUSH, PUSH_TASK, WALK_TASK
from rllib_models.learning.rollout.dialogue import dialogue_with
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.greedy import chunks, play_greedily, row_numbers
from rllib_models.learning.rollout.play import replay
from rllib_models.learning.rollout.scenes import Scenes, scenes_on
from rllib_models.networks.agents import Agents
from rllib_models.networks.population import playing

FAILURES = ("timeout", "wrong_object", "wrong_verb", "wrong_force", "blocked")

# Beyond this grid a scene can take thousands of tries, so none is made that is not needed.
_CHEAP_GRID = 8
# Swaps play a set of episodes for each slot, and large pictures and wide signals are slow to read.
_SWAPS, _LARGE_PICTURE_SWAPS, _SWAPPED_NUMBERS = 2048, 512, 2**26


def grid_evidence(agents: Agents, trained: Episodes, held_out: Episodes, rng: np.random.Generator) -> dict[str, Any]:
    """The keys of an evaluation that only the grid has."""
    return {
        "slot_swaps": slot_swaps(agents, min(len(trained), _SWAPS), rng),
        "train_failures": failures(agents, trained),
        "zero_shot_failures": failures(agents, held_out),
        "train_attention": attention_on_target(agents, trained),
        "zero_shot_attention": attention_on_target(agents, held_out),
    }


def slot_swaps(agents: Agents, episodes: int, rng: np.random.Generator) -> dict[str, list[float] | None]:
    """Whether changing one slot changes the listener's behaviour in just one attribute.

    The listener gets the message of a neighbouring concept, wrong in that attribute alone. The first rate is its
    success like that; each further one is its success with one slot of the right message swapped in.
    """
    if agents.settings.variable_length or not agents.has_lexicon:  # A position is then no slot, or has no one symbol.
        return dict.fromkeys(agents.settings.attributes)
    if agents.settings.world.observation == "pixels" and agents.settings.world.grid_size > 2 * _CHEAP_GRID:
        episodes = min(episodes, _LARGE_PICTURE_SWAPS)
    episodes = min(episodes, _SWAPPED_NUMBERS // (agents.settings.slots * agents.channel.signal_size))
    return {attribute: _swaps(agents, attribute, episodes, rng) for attribute in agents.settings.attributes}


def _swaps(agents: Agents, attribute: str, episodes: int, rng: np.random.Generator) -> list[float] | None:
    split, column = agents.split, list(agents.settings.words).index(attribute)
    # Most random neighbours are unusable, so draw plenty.
    ids = split.draw(split.train, 16 * episodes, rng)
    concepts = split.rows(ids)
    others = concepts.copy()
    others[:, column] = rng.integers(len(agents.settings.words[attribute]), size=len(ids))
    other_ids = split.ids(others)
    usable = (other_ids >= 0) & (other_ids != ids) & split.train[other_ids]
    ids, other_ids, others = ids[usable], other_ids[usable], others[usable]
    rows, tempted = _tempting_scenes(agents.settings.world, concepts[usable], others, episodes, rng)
    if not len(rows):
        return None
    right, wrong = (agents.greedy_messages(each[rows], rng) for each in (ids, other_ids))
    slot_of = np.arange(right.shape[1]) * agents.settings.slots // right.shape[1]
    sent = (np.where(slot_of == slot, right, wrong) for slot in range(-1, agents.settings.slots))
    return [_success(agents, scenes_on(agents, tempted, ids[rows]), each, rng) for each in sent]


def _success(agents: Agents, scenes: Scenes, messages: np.ndarray, rng: np.random.Generator) -> float:
    return float(play_greedily(agents, scenes, dialogue_with(agents, scenes, messages, rng), rng).solved.mean())


def _tempting_scenes(
    config: WorldConfig, concepts: np.ndarray, others: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, World]:
    """The first `count` concepts whose scene holds the other concept's object, or its message would not tempt."""
    found: list[tuple[np.ndarray, ...]] = []
    done = 0
    while not found or (count and done < len(concepts)):
        batch = slice(done, done + (len(concepts) if config.grid_size <= _CHEAP_GRID else count))
        world = World.generate(config, concepts[batch], rng)
        things = world.objects
        there = (world.kinds == others[batch, None, 1 : 1 + len(config.object_words)]).all(-1) & (things["row"] >= 0)
        rows = np.flatnonzero(there.any(axis=1))[:count]
        found.append((done + rows, *(array[rows] for array in world.arrays)))
        done, count = batch.stop, count - len(rows)
    rows, *arrays = map(np.concatenate, zip(*found, strict=True))
    return rows, World(config, *arrays)


@torch.inference_mode()
def attention_on_objects(agents: Agents, world: World, signals: np.ndarray) -> np.ndarray | None:
    """[episode, object], in the world's own order of objects. None for a listener without attention."""
    attention: Any = getattr(playing(agents.listener), "attention", None)
    if not hasattr(attention, "weights"):
        return None
    parts = chunks(len(world), row_numbers(agents))
    with agents.mode(None):
        weights = torch.cat(
            [attention.weights(*map(agents.tensor, (world.view(each), signals[each]))) for each in parts]
        )
    there = world.objects["row"] != ABSENT
    cells = np.where(there, world.objects["row"] * world.config.grid_size + world.objects["col"], -1).astype(int)
    if world.config.observation == "objects":
        cells = ((cells[:, None] < cells[..., None]) & there[:, None]).sum(-1)
    return np.take_along_axis(weights.numpy(force=True), cells, axis=1) * there


def attention_on_target(agents: Agents, played: Episodes) -> dict[str, Any] | None:
    """How often the target gets more attention than any other object in the first view, by outcome."""
    assert played.start
    weights = attention_on_objects(agents, played.start, played.signals)
    if weights is None:
        return None
    # Ties must not count for the target just because it is stored first.
    on_target = np.take_along_axis(weights, played.start.episodes["target"][:, None], axis=1)
    hits = (weights >= on_target).sum(axis=1) == 1
    return {
        name: {"episodes": int(among.sum()), "on_target": int(hits[among].sum())}
        for name, among in (("successes", played.solved), ("failures", ~played.solved))
    }


def failures(agents: Agents, played: Episodes) -> dict[str, float]:
    """Failed episodes, as shares of all, by the closest that any attempt at the clause that they ended in came."""
    closest = np.zeros((len(played), agents.settings.most_clauses + 1), int)
    for world, rows, actions in replay(played, bool(agents.settings.sub_policies)):
        clause = rows, world.episodes["finished"][rows]
        closest[clause] = np.maximum(closest[clause], _closeness(world.copy(rows), actions))
    counts = np.bincount(closest[~played.solved, world.episodes["finished"][~played.solved]], minlength=len(FAILURES))
    return dict(zip(FAILURES, (counts / len(played)).tolist(), strict=True))


def _closeness(world: World, actions: np.ndarray) -> np.ndarray:
    """Each action's place in `FAILURES`: whether it is an attempt, on the target, with its verb, and with its force."""
    episodes, things = world.episodes, world.objects
    underfoot = (things["row"] == episodes["row"][:, None]) & (things["col"] == episodes["col"][:, None])
    target = (np.arange(len(world)), episodes["target"])
    force, units = episodes["force"], 1 + world.weights
    if world.config.strict:
        attempt, right_force = np.isin(actions, (DONE, PICKUP)), abs(force) == units
    else:
        attempt = np.isin(actions, (PUSH, PULL, PICKUP)) | (episodes["verb"] == WALK_TASK)
        unit = np.select([actions == PUSH, actions == PULL], [1, -1])
        force, right_force = unit, (units == 1) | (force * unit > 0)
    deed = np.select([actions == PICKUP, force > 0, force < 0], [PICKUP_TASK, PUSH_TASK, PULL_TASK], WALK_TASK)
    stages = [attempt & underfoot.any(axis=1), underfoot[target], deed == episodes["verb"], right_force]
    return np.cumprod(stages, axis=0).sum(axis=0)
