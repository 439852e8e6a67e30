"""Checks on a user's own rewards and losses, by how they behave on a few episodes."""

from collections.abc import Callable

import numpy as np
import torch

from commgscan.errors import UsageError
from rllib_models.config.components import BUILT_IN
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.sampling import SampleRequest, sample_episodes
from rllib_models.learning.terms.batch import Batch, LossBatch
from rllib_models.networks.agents import Agents

_EPISODES = 5


def require_saveable_state(settings: Settings) -> None:
    """Refuse a term whose answers depend on state that a checkpoint would lose, or that workers would keep apart."""
    if all(part.use in BUILT_IN[part.role] for part in settings.parts() if part.role in ("rewards", "losses")):
        return
    agents, restored = Agents.build(settings), Agents.build(settings)
    request = SampleRequest(_EPISODES, agents.split.frequencies)
    episodes = sample_episodes(agents, request, np.random.default_rng(0))
    first = _answers(agents, episodes)
    restored.load_state_dict(agents.state_dict())
    restored.kept.load(agents.kept.arrays())
    second, after_restoring = _answers(agents, episodes), _answers(restored, episodes)
    for use in first:
        if not _same(second[use], after_restoring[use]):
            raise UsageError(
                f"The {use} keeps state, or a random generator, that a run cannot save. Make it a class that holds its "
                "state in attributes from its __init__, or has state_dict and load_state_dict. Draw from batch.rng."
            )
        if settings.workers and settings.parallelism == "gradients" and not _same(first[use], second[use]):
            raise UsageError(f"The {use} keeps state, which workers that share gradients cannot. Use overlap.")


def _answers(agents: Agents, episodes: Episodes) -> dict[str, np.ndarray]:
    def answer(function: Callable, kind: type[Batch]) -> np.ndarray:
        rng = np.random.default_rng(0)
        with torch.inference_mode(kind is Batch), agents.mode(rng, training=kind is LossBatch):
            value = function(kind(agents, episodes, rng))
        return np.array(value.numpy(force=True) if isinstance(value, torch.Tensor) else value)

    rewards = {
        f"reward {name.removesuffix('_reward')}": answer(each, Batch) for name, (_, each) in agents.rewards.items()
    }
    losses = {
        f"loss {name.removesuffix('_loss')}": answer(each, LossBatch) for name, (_, each) in agents.losses.items()
    }
    return rewards | losses


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    """What is no number is reported where it is used."""
    return first.dtype.kind not in "biuf" or (
        first.shape == second.shape and np.allclose(first, second, equal_nan=True)
    )
