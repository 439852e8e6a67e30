"""Nested state as flat dictionaries of tensors, which is all that a checkpoint holds."""

from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import Tensor

from rllib_models.networks.agents import Agents

State = dict[str, Tensor]
Value = TypeVar("Value")


def agents_state(agents: Agents) -> State:
    """The agents' part of a checkpoint: their weights, and what a user's components keep beside them."""
    kept = {name: torch.from_numpy(array) for name, array in agents.kept.arrays().items()}
    return nested("agents", agents.state_dict()) | nested("kept", kept)


def load_agents_state(agents: Agents, state: State) -> None:
    """The inverse of `agents_state`."""
    agents.load_state_dict(part("agents", state))
    agents.kept.load({name: tensor.numpy() for name, tensor in part("kept", state).items()})


def never_trained(agents: Agents) -> tuple[str, ...]:
    """A checkpoint's names for the weights that have no gradient, and for their copies in any target network."""
    frozen = [name for name, weights in agents.named_parameters(remove_duplicate=False) if not weights.requires_grad]
    return tuple(f"{owner}.{name}" for owner in ("agents", "target") for name in frozen)


def nested(prefix: str, state: Mapping[str, Value]) -> dict[str, Value]:
    """`state` with a prefix on each name."""
    return {f"{prefix}.{name}": tensor for name, tensor in state.items()}


def part(prefix: str, state: Mapping[str, Value]) -> dict[str, Value]:
    """The inverse of `nested`."""
    return {name.removeprefix(f"{prefix}."): tensor for name, tensor in state.items() if name.startswith(f"{prefix}.")}
