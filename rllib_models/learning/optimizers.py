"""The optimiser that a run's settings name: the built-in Adam, or any of torch's kind."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from commgscan.errors import UsageError
from rllib_models.config.components.options import arguments_for
from rllib_models.config.settings import Settings
from rllib_models.learning.adam import Adam
from rllib_models.storage.state import State

_NUMBER = ".number"  # Ends the saved name of a part of the state that is no tensor.


class TorchOptimizer:
    """A `torch.optim.Optimizer` behind the methods of `Adam`. Each tensor is a group, for its share of the rate."""

    def __init__(self, weights: Iterable[Tensor], build: Callable[[list[dict]], torch.optim.Optimizer]) -> None:
        self.weights, self.rate = list(weights), 0.0
        self._fresh = lambda: build([{"params": [each]} for each in self.weights])
        self._optimizer, self._shares = self._fresh(), dict.fromkeys(self.weights, 1.0)

    def scale_rate(self, weights: Iterable[Tensor], share: float) -> None:
        """Let those of `weights` that this optimiser trains learn at a share of its rate."""
        self._shares |= {each: share for each in weights if each in self._shares}

    def step(self) -> None:
        """Move the weights that have a gradient, and clear it."""
        for group, share in zip(self._optimizer.param_groups, self._shares.values(), strict=True):
            group["lr"] = share * self.rate
        self._optimizer.step()
        self.zero_grad()

    def zero_grad(self) -> None:
        """Clear the gradients."""
        self._optimizer.zero_grad()

    def forget(self, weights: Iterable[Tensor]) -> None:
        """Start afresh for those of `weights` that this optimiser trains."""
        fresh = self._fresh().state
        self._optimizer.state.update({each: fresh[each] for each in weights if each in self._shares})

    def state_dict(self) -> State:
        """What it keeps for each tensor, without the rate, which the settings give."""
        state = {}
        for index, own in self._optimizer.state_dict()["state"].items():
            for name, value in own.items():
                if isinstance(value, Tensor):
                    state[f"{index}.{name}"] = value
                elif isinstance(value, int | float):
                    dtype = torch.float64 if isinstance(value, float) else None
                    state[f"{index}.{name}{_NUMBER}"] = torch.tensor(value, dtype=dtype)
                elif value is not None:
                    raise UsageError(f"The optimizer's state {name!r} is no tensor or number, so it cannot be saved.")
        return state

    def load_state_dict(self, state: State) -> None:
        """The inverse of `state_dict`."""
        by_index: dict[int, dict] = {}
        for key, tensor in state.items():
            index, name = key.removesuffix(_NUMBER).split(".", 1)
            by_index.setdefault(int(index), {})[name] = tensor.item() if key.endswith(_NUMBER) else tensor.clone()
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": by_index})


Optimizer = Adam | TorchOptimizer


def optimizer_of(settings: Settings, weights: list[Tensor] | list[torch.nn.Parameter]) -> Optimizer:
    """One for some weights. Whoever steps it sets its `rate`."""
    kind, betas = settings.component("optimizer"), (settings.adam_beta1, settings.adam_beta2)
    if not weights:  # Torch's would refuse.
        return Adam(weights, 0.0, betas)
    if isinstance(kind, type) and issubclass(kind, Adam):
        return kind(weights, 0.0, betas)
    if not (isinstance(kind, type) and issubclass(kind, torch.optim.Optimizer)):
        raise UsageError(f"An optimizer is a subclass of torch.optim.Optimizer, and {settings.optimizer} is not.")
    if issubclass(kind, torch.optim.LBFGS | torch.optim.SparseAdam):
        raise UsageError(f"{settings.optimizer} cannot take one step from a dense gradient. Choose another optimizer.")
    options: dict[str, Any] = arguments_for("optimizer", kind, settings.optimizer_options) | {
        "lr": settings.learning_rate
    }
    options |= {"betas": betas} if "betas" in inspect.signature(kind).parameters else {}
    try:
        return TorchOptimizer(weights, partial(kind, **options))
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(f"The optimizer {settings.optimizer} cannot be built: {error}") from None
