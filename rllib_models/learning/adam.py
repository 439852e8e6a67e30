"""torch's fused Adam, without `torch.optim.Optimizer`, whose hooks cost more than a step on networks this small."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

from rllib_models.storage.state import State

_MOMENTS = ("exp_avg", "exp_avg_sq", "step")
_USUAL = {"eps": 1e-8, "weight_decay": 0, "amsgrad": False, "maximize": False}


class Adam:
    """The same steps and the same saved moments as `torch.optim.Adam`. There may be no weights at all."""

    def __init__(self, weights: Iterable[Tensor], lr: float, betas: tuple[float, float] = (0.9, 0.999)) -> None:
        self.weights, self.rate = list(weights), lr
        self._options = _USUAL | dict(zip(("beta1", "beta2"), betas, strict=True))
        self._moments: dict[int, tuple[Tensor, ...]] = {}
        self._groups = {1.0: list(range(len(self.weights)))}  # The weights' indices, by their share of the rate.

    def scale_rate(self, weights: Iterable[Tensor], share: float) -> None:
        """Let those of `weights` that this optimiser trains learn at a share of its rate."""
        chosen = set(weights)
        moved = [index for index, each in enumerate(self.weights) if each in chosen]
        self._groups = {own: [each for each in group if each not in moved] for own, group in self._groups.items()}
        self._groups.setdefault(share, []).extend(moved)

    @torch.no_grad()
    def step(self) -> None:
        """Move the weights that have a gradient, and clear it."""
        for share, group in self._groups.items():
            rows = [(each, each.grad, *self._of(at)) for at in group if (each := self.weights[at]).grad is not None]
            if rows:
                weights, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
                adam(weights, gradients, means, squares, [], steps, fused=True, lr=share * self.rate, **self._options)  # type: ignore[arg-type]
        self.zero_grad()

    def zero_grad(self) -> None:
        """Clear the gradients."""
        for each in self.weights:
            each.grad = None

    def forget(self, weights: Iterable[Tensor]) -> None:
        """Drop the moments of those of `weights` that this optimiser trains."""
        renewed = set(weights)
        self._moments = {index: each for index, each in self._moments.items() if self.weights[index] not in renewed}

    def state_dict(self) -> State:
        """The moments, without the rate, which the settings give."""
        return {
            f"{index}.{name}": tensor
            for index, moments in self._moments.items()
            for name, tensor in zip(_MOMENTS, moments, strict=True)
        }

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`."""
        self._moments = {}
        for key, tensor in state.items():
            index, name = key.split(".")
            self._of(int(index))[_MOMENTS.index(name)].copy_(tensor)

    def _of(self, index: int) -> tuple[Tensor, ...]:
        if index not in self._moments:
            weights = self.weights[index]
            steps = torch.zeros((), device=weights.device)
            self._moments[index] = torch.zeros_like(weights), torch.zeros_like(weights), steps
        return self._moments[index]
