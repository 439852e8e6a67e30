"""Optimisers and nested state as flat dictionaries of tensors, which is all that a checkpoint holds."""

from collections.abc import Mapping

from torch import Tensor
from torch.optim import Optimizer

State = dict[str, Tensor]


def nested(prefix: str, state: Mapping[str, Tensor]) -> State:
    """`state` with a prefix on each name."""
    return {f"{prefix}.{name}": tensor for name, tensor in state.items()}


def part(prefix: str, state: State) -> State:
    """The inverse of `nested`."""
    return {name.removeprefix(f"{prefix}."): tensor for name, tensor in state.items() if name.startswith(f"{prefix}.")}


def optimizer_state(optimizer: Optimizer) -> State:
    """An optimiser's moments, without its rates, which the settings give."""
    moments = optimizer.state_dict()["state"]
    return {f"{index}.{name}": tensor for index, tensors in moments.items() for name, tensor in tensors.items()}


def load_optimizer_state(optimizer: Optimizer, state: State) -> None:
    """The inverse of `optimizer_state`."""
    moments: dict[int, State] = {}
    for key, tensor in state.items():
        index, name = key.split(".")
        moments.setdefault(int(index), {})[name] = tensor.clone()
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
