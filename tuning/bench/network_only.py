"""The limit that the networks set: their calls from real updates, replayed with no world, rewards or RLlib."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rllib_models.learning.adam import Adam
from rllib_models.rllib.old_stack.algorithm import CommAlgorithm
from tuning.bench.timing import seconds

# The method through which all of each network's work passes.
_ROLES = {"speaker": "forward", "listener": "forward", "discriminator": "by_slot"}


def network_seconds(algorithm: CommAlgorithm, updates: int) -> Callable[[], float]:
    """Train for some updates, and return a measure of the time that the networks alone need for them."""
    networks = {role: copy.deepcopy(getattr(algorithm.agents, role)) for role in _ROLES}
    optimizers = {role: Adam(networks[role].parameters(), 1e-9) for role in _ROLES}
    calls: list[tuple[str, list[Tensor], bool]] = []

    def recorded(role: str, method: Callable, *inputs: Tensor) -> Any:
        kept = [torch.from_numpy(each.numpy(force=True).copy()).requires_grad_(each.requires_grad) for each in inputs]
        calls.append((role, kept, torch.is_grad_enabled()))
        return method(*inputs)

    with ExitStack() as stack:
        for role, name in _ROLES.items():
            network = getattr(algorithm.agents, role)
            setattr(network, name, partial(recorded, role, getattr(network, name)))
            stack.callback(delattr, network, name)
        for _ in range(updates):
            algorithm.trainer.step()
    methods = {role: getattr(networks[role], name) for role, name in _ROLES.items()}

    def replay() -> None:
        for role, inputs, learning in calls:
            if not learning:
                with torch.inference_mode():
                    methods[role](*inputs)
                continue
            outputs = methods[role](*inputs)
            (outputs[0].sum() + outputs[1].sum() if isinstance(outputs, tuple) else outputs.sum()).backward()
            optimizers[role].step()

    replay()
    return partial(seconds, replay)
