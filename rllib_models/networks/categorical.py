"""Categorical distributions over the last axis, when that axis is short."""

import numpy as np
import torch
from torch import Tensor, nn

# The logit of a choice that is ruled out. Finite, so that entropies and divergences stay numbers.
NEVER = -1e4
_LEAST_SPREAD = 1e-8


def log_softmax(logits: Tensor) -> Tensor:
    """Log-probabilities from logits."""
    # On a CPU, torch is about six times as fast over the first axis as over a short last one.
    return logits.movedim(-1, 0).log_softmax(0).movedim(0, -1)


def softmax(logits: Tensor) -> Tensor:
    """Probabilities from logits."""
    return logits.movedim(-1, 0).softmax(0).movedim(0, -1)


def certain(choices: Tensor, count: int) -> Tensor:
    """Logits that rule out all but each of `choices`, along a new last axis."""
    return NEVER * (1 - nn.functional.one_hot(choices, count).float())


def chosen(values: Tensor, choices: Tensor) -> Tensor:
    """`values[..., choice]` for each row's own choice."""
    return values.gather(-1, choices.unsqueeze(-1)).squeeze(-1)


def entropy(log_probs: Tensor) -> Tensor:
    """In nats."""
    return -(log_probs.exp() * log_probs).sum(-1)


def sample(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One draw from each distribution, by the Gumbel-max trick."""
    uniform = np.maximum(rng.random(logits.shape, dtype=np.float32), np.float32(1e-12))
    return (logits - np.log(-np.log(uniform))).argmax(-1)


def straight_through(logits: Tensor, drawn: Tensor) -> Tensor:
    """The choices that were `drawn`, one-hot, with the gradient of the softmax."""
    soft = softmax(logits)
    return nn.functional.one_hot(drawn, soft.shape[-1]) + soft - soft.detach()


def gumbel_softmax(logits: Tensor, drawn: Tensor, temperature: float, rng: np.random.Generator) -> Tensor:
    """A relaxed sample (Jang et al., 2017), given that its largest entry is the choice that was `drawn`."""
    waits = torch.as_tensor(rng.standard_exponential(logits.shape, np.float32), device=logits.device)
    # Choices race with waits E/p. Given the winner, its wait is E, and each other's is a fresh one beyond that.
    others = 1 - nn.functional.one_hot(drawn, logits.shape[-1])
    waits = waits * others + softmax(logits.detach()) * chosen(waits, drawn)[..., None]
    return softmax((logits - waits.clamp(min=1e-30).log()) / temperature)


def epsilon_greedy(values: np.ndarray, epsilon: float, rng: np.random.Generator, temperature: float = 0) -> np.ndarray:
    """With chance `epsilon` any choice that is not ruled out. Otherwise the best, or with a `temperature` a draw.

    That draw is from a softmax over the standardised values, so it does not depend on the scale of the rewards.
    """
    is_allowed = values > NEVER
    any_allowed = (rng.random(values.shape) * is_allowed).argmax(-1)
    if temperature:
        spread = temperature * values.std(-1, where=is_allowed, keepdims=True) + _LEAST_SPREAD
        preferred = sample(np.where(is_allowed, (values - values.max(-1, keepdims=True)) / spread, -np.inf), rng)
    else:
        preferred = values.argmax(-1)
    return np.where(rng.random(any_allowed.shape) < epsilon, any_allowed, preferred)
