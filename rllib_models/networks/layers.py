"""Parts that several networks share.

Their tensors have features first and rows last, which lets a CPU's vector units do the small sums twice as fast.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from rllib_models.networks.population import sitting_out

_WIDE = 1024
_GAIN = 4.0  # Lets one layer's weights grow as fast as a product of two layers' does.


class Conv1x1(nn.Linear):
    """A linear layer over the first axis."""

    def forward(self, inputs: Tensor) -> Tensor:
        """[input, ...] → [output, ...]."""
        return self.of_columns(inputs.flatten(1)).view(-1, *inputs.shape[1:])

    def of_columns(self, inputs: Tensor) -> Tensor:
        """[input, column] → [output, column]."""
        return torch.addmm(self.bias.unsqueeze(1), self.weight, inputs)


class Head(nn.Sequential):
    """Two layers with a ReLU between them, in few calls, since on a small batch a call costs more than its sums."""

    def forward(self, inputs: Tensor) -> Tensor:
        """[input, ...] → [output, ...]."""
        first, _, last = self
        return last.of_columns(first.of_columns(inputs.flatten(1)).relu_()).view(-1, *inputs.shape[1:])  # type: ignore[operator]


class Sparse(nn.Module):
    """A layer that `group_lasso` presses to leave out whole groups of its inputs."""

    def norms(self) -> Tensor:
        """Of the weights that read each group."""
        raise NotImplementedError

    def penalty(self) -> Tensor:
        """Their sum."""
        return self.norms().sum()


class SparseReader(Sparse):
    """A linear read of one-hot groups."""

    def __init__(self, groups: int, group_size: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.01 * torch.randn(outputs, groups, group_size))

    def forward(self, inputs: Tensor) -> Tensor:
        """[groups × group size, ...] → [output, ...]."""
        contrasts = self.weight - self.weight.mean(2, keepdim=True)
        return (_GAIN * contrasts.flatten(1) @ inputs.flatten(1)).view(-1, *inputs.shape[1:])

    def norms(self) -> Tensor:
        """[group]"""
        return torch.linalg.vector_norm(self.weight, dim=(0, 2))


def slot_lasso(heads: Iterable[Any], slots: int, signal_size: int) -> Tensor | float:
    """The summed norms of the weights by which each `policy_head` reads each slot. The signal is its last input."""
    by_slot = (head[0].weight[:, -signal_size:].unflatten(1, (slots, -1)) for head in heads)
    return sum((torch.linalg.vector_norm(weights, dim=(0, 2)).sum() for weights in by_slot), 0.0)


def group_lasso(network: nn.Module) -> Tensor | float:
    """The summed penalties of a network's sparse layers, apart from members that sit out."""
    idle = {module for member in sitting_out(network) for module in member.modules()}
    readers = [module for module in network.modules() if isinstance(module, Sparse) and module not in idle]
    return sum((reader.penalty() for reader in readers), 0.0)


def is_exported() -> bool:
    """Whether the computation is being recorded, so that a branch on the data would be fixed for all inputs."""
    return torch.jit.is_tracing() or torch.compiler.is_compiling()


def rows_last(tensor: Tensor) -> Tensor:
    """[row, item, feature] → [feature, item, row]."""
    if tensor.shape[2] >= _WIDE and not is_exported():
        # Torch transposes a matrix block by block. Element by element, each read of a wide row would miss the cache.
        return tensor.transpose(0, 1).flatten(0, 1).T.contiguous().unflatten(1, (tensor.shape[1], -1))
    return tensor.permute(2, 1, 0).contiguous()


def logits_and_values(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """A `policy_head`'s outputs as logits [row, signal, action] and values [row, signal]."""
    return outputs[:-1].permute(2, 1, 0), outputs[-1].T


def policy_head(inputs: int, hidden: int, choices: int, gain: float = 1.0) -> nn.Sequential:
    """Its last output is the value baseline."""
    first, last = Conv1x1(inputs, hidden), Conv1x1(hidden, choices + 1)
    first.weight.data *= gain
    return Head(first, nn.ReLU(), last)
