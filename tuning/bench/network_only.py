"""The limit that the networks set: their calls from real updates, replayed with no world, rewards or RLlib."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rllib_models.learning.adam import Adam
from rllib_models.rllib.algorithm import CommAlgorithm
from tuning.bench.timing import seconds

_ROLES = ("speaker", "listener", "discriminator")


def network_seconds(algorithm: CommAlgorithm, updates: int) -> Callable[[], float]:
    """Train for some updates, and return a measure of the time that the networks alone need for them."""
    networks = {role: copy.deepcopy(getattr(algorithm.agents, role)) for role in _ROLES}
    optimizers = {role: Adam(networks[role].parameters(), 1e-9) for role in _ROLES}
    calls: list[tuple[str, list[Tensor], bool]] = []

    def record(role: str, module: Any, inputs: tuple[Tensor, ...]) -> None:
        kept = [torch.from_numpy(each.numpy(force=True).copy()) for each in inputs]
        calls.append(
            (
                role,
                [own.requires_grad_() if each.requires_grad else own for own, each in zip(kept, inputs, strict=True)],
                torch.is_grad_enabled(),
            )
        )

    hooks = [getattr(algorithm.agents, role).register_forward_pre_hook(partial(record, role)) for role in _ROLES]
    for _ in range(updates):
        algorithm.trainer.step()
    for hook in hooks:
        hook.remove()

    def replay() -> None:
        for role, inputs, learning in calls:
            if not learning:
                with torch.inference_mode():
                    networks[role](*inputs)
                continue
            outputs = networks[role](*inputs)
            (outputs[0].sum() + outputs[1].sum() if isinstance(outputs, tuple) else outputs.sum()).backward()
            optimizers[role].step()

    replay()
    return partial(seconds, replay)
