"""Evidence on whether the listener really uses the message, and on how it fails."""

from typing import Any

import numpy as np
import torch

from commgscan.splits import draw
from commgscan.vocabulary import ATTRIBUTES
from commgscan.world import views
from commgscan.world.batch import World
from commgscan.world.state import DONE, PICKUP, PICKUP_TASK, PULL, PULL_TASK, PUSH, PUSH_TASK, WALK_TASK
from rllib_models.analysis.episodes import Played, play_messages
from rllib_models.learning.rewards import influence
from rllib_models.networks.agents import Agents
from rllib_models.networks.listeners import CHOOSING

FAILURES = ("timeout", "wrong_object", "wrong_verb", "wrong_force", "blocked")

_DEPENDENCE_ROWS, _DEPENDENCE_MESSAGES = 1024, 32


def shuffled_success(agents: Agents, episodes: int, rng: np.random.Generator) -> float:
    """Success on training concepts when each listener hears another episode's message."""
    ids = draw(agents.split.train, episodes, rng)
    world = World.generate(agents.settings, agents.split.table[ids], rng)
    return float(play_messages(agents, world, ids, rng.permutation(agents.lexicon(ids, rng)), rng).solved.mean())


def slot_swaps(agents: Agents, episodes: int, rng: np.random.Generator) -> dict[str, list[float] | None]:
    """Whether changing one slot changes the listener's behaviour in just one attribute.

    The listener hears the message of a neighbouring concept, wrong in that attribute alone. The first figure is its
    success like that; each further one is its success with one slot of the right message swapped in.
    """
    return {attribute: _swaps(agents, attribute, episodes, rng) for attribute in agents.settings.attributes}


def _swaps(agents: Agents, attribute: str, episodes: int, rng: np.random.Generator) -> list[float] | None:
    split, column = agents.split, list(ATTRIBUTES).index(attribute)
    # Most random neighbours are unusable, so draw plenty.
    ids = draw(split.train, 16 * episodes, rng)
    concepts = split.table[ids]
    others = concepts.copy()
    others[:, column] = rng.integers(len(ATTRIBUTES[attribute]), size=len(ids))
    other_ids = split.ids(others)
    usable = (other_ids >= 0) & (other_ids != ids) & split.train[other_ids]
    ids, other_ids, others = ids[usable], other_ids[usable], others[usable]
    world = World.generate(agents.settings, concepts[usable], rng)
    things = world.objects
    # The neighbour's object must be there, or the wrong message would not be a temptation.
    there = (things["color"] == others[:, 1:2]) & (things["shape"] == others[:, 2:3]) & (things["row"] >= 0)
    rows = np.flatnonzero(there.any(axis=1))[:episodes]
    if not len(rows):
        return None
    right, wrong = (agents.lexicon(each[rows], rng) for each in (ids, other_ids))
    slot_of = np.arange(right.shape[1]) * agents.settings.slots // right.shape[1]
    heard = [np.where(slot_of == slot, right, wrong) for slot in range(-1, agents.settings.slots)]
    return [float(play_messages(agents, world.copy(rows), ids[rows], each, rng).solved.mean()) for each in heard]


@torch.inference_mode()
def message_dependence(agents: Agents, played: Played, rng: np.random.Generator) -> float:
    """The mean KL divergence, in nats, of the listener's policy from its average over other messages."""
    steps = played.steps
    rows = rng.integers(len(steps.episode), size=_DEPENDENCE_ROWS)
    others = played.signals[rng.integers(len(played.ids), size=(_DEPENDENCE_ROWS, _DEPENDENCE_MESSAGES))]
    logits, _ = agents.listener(*map(agents.tensor, (steps.view[rows], others, steps.option[rows])))
    return influence(agents.tensor(steps.logits[rows]), logits).mean().item()


@torch.inference_mode()
def attention_weights(agents: Agents, views: np.ndarray, signals: np.ndarray) -> np.ndarray | None:
    """[row, object], or None for a listener without attention."""
    attention: Any = getattr(agents.listener, "attention", None)
    return attention.weights(agents.tensor(views), agents.tensor(signals)).numpy(force=True) if attention else None


def attention_on_target(agents: Agents, played: Played) -> dict[str, Any] | None:
    """How often attention peaks on the target in the first view, in successes and in failures."""
    first_views = played.steps.view[np.unique(played.steps.episode, return_index=True)[1]]
    weights = attention_weights(agents, first_views, played.signals)
    if weights is None:
        return None
    peaks = first_views[np.arange(len(weights)), weights.argmax(axis=1)]
    hits = _looks_like(peaks, agents.split.table[played.ids])
    return {
        name: {"episodes": int(among.sum()), "on_target": int(hits[among].sum())}
        for name, among in (("successes", played.solved), ("failures", ~played.solved))
    }


def failures(agents: Agents, played: Played) -> dict[str, float]:
    """Failed episodes, as shares of all, by the closest that any attempt in them came."""
    settings, steps = agents.settings, played.steps
    concepts = agents.split.table[played.ids][steps.episode]
    verb, units = concepts[:, 0], 1 + concepts[:, 3]
    underfoot = (steps.view * steps.view[..., views.HERE, None]).sum(axis=1)
    acting = (steps.option != CHOOSING) | (settings.listener != "hierarchical")
    on_object = acting & (underfoot[:, views.HERE] > 0)
    if settings.strict:
        attempt = on_object & np.isin(steps.action, (DONE, PICKUP))
        pushing, pulling = underfoot[:, views.FORCE_DIRECTION : views.FORCE_COUNT].T > 0
        right_force = underfoot[:, views.FORCE_COUNT :].sum(axis=1) == units
    else:
        attempt = on_object & (np.isin(steps.action, (PUSH, PULL, PICKUP)) | (verb == WALK_TASK))
        pushing, pulling = steps.action == PUSH, steps.action == PULL
        right_force = (units == 1) | (steps.action == np.roll(steps.action, 1))
    deed = np.select([steps.action == PICKUP, pushing, pulling], [PICKUP_TASK, PUSH_TASK, PULL_TASK], WALK_TASK)
    stages = [attempt, _looks_like(underfoot, concepts), deed == verb, right_force]
    closest = np.zeros(len(played.ids), int)
    np.maximum.at(closest, steps.episode, np.cumprod(stages, axis=0).sum(axis=0))
    counts = np.bincount(closest[~played.solved], minlength=len(FAILURES))
    return dict(zip(FAILURES, (counts / len(played.ids)).tolist(), strict=True))


def _looks_like(features: np.ndarray, concepts: np.ndarray) -> np.ndarray:
    rows = np.arange(len(features))
    return (features[rows, views.COLOR + concepts[:, 1]] > 0) & (features[rows, views.SHAPE + concepts[:, 2]] > 0)
