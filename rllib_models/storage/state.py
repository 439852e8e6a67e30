"""Nested state as flat dictionaries of tensors, which is all that a checkpoint holds."""

from collections.abc import Mapping
from typing import TypeVar

from torch import Tensor

State = dict[str, Tensor]
Value = TypeVar("Value")


def nested(prefix: str, state: Mapping[str, Value]) -> dict[str, Value]:
    """`state` with a prefix on each name."""
    return {f"{prefix}.{name}": tensor for name, tensor in state.items()}


def part(prefix: str, state: Mapping[str, Value]) -> dict[str, Value]:
    """The inverse of `nested`."""
    return {name.removeprefix(f"{prefix}."): tensor for name, tensor in state.items() if name.startswith(f"{prefix}.")}
