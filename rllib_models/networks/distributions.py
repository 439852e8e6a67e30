"""How a speaker's outputs become messages on each channel, and how gradients pass back through them.

`outputs` is [episode, output], laid out as RLlib's action distribution expects on a channel of fixed length.
For a speaker that hears questions, each round's answer is a row.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Categorical, Distribution, Normal

from commgscan.channel import ContinuousChannel, DiscreteChannel, VariableChannel, channel_of
from rllib_models.config.settings import Settings
from rllib_models.networks import categorical


class SymbolDistribution:
    """A categorical distribution at each position."""

    def __init__(self, channel: DiscreteChannel, temperature: float, frozen: bool) -> None:
        self.frozen = frozen
        self.channel = channel
        self.temperature = temperature
        self.raw_size = channel.message_size

    def outputs(self, raw: Tensor) -> Tensor:
        """The distribution's parameters, from what the speaker's network gives."""
        if not self.frozen:
            return raw
        # A frozen speaker says just what it said in evaluation.
        return categorical.certain(self.logits(raw).argmax(-1), self.channel.symbols).flatten(-2)

    def pick(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """A sampled message, or the likeliest one if there is no `rng`."""
        logits = outputs.reshape(*outputs.shape[:-1], outputs.shape[-1] // self.channel.symbols, self.channel.symbols)
        return logits.argmax(-1) if rng is None else categorical.sample(logits, rng)

    def log_prob_and_entropy(self, outputs: Tensor, messages: Tensor) -> tuple[Tensor, Tensor]:
        """Each position's log-probability, [episode, position], and each message's entropy, [episode]."""
        log_probs = categorical.log_softmax(self.logits(outputs, messages))
        return categorical.chosen(log_probs, messages), categorical.entropy(log_probs).sum(-1)

    def factors(self, outputs: Tensor, messages: Tensor | None = None) -> list[Distribution]:
        """The distribution of each position, given the symbols before it."""
        return [Categorical(logits=each, validate_args=False) for each in self.logits(outputs, messages).unbind(1)]

    def relaxed(self, outputs: Tensor, messages: Tensor, rng: np.random.Generator) -> Tensor:
        """The smooth stand-in for the signal, whose gradient the straight-through trick uses."""
        return categorical.softmax(self.logits(outputs) / self.temperature).flatten(-2)

    def softened(self, outputs: Tensor, messages: Tensor, signals: Tensor, rng: np.random.Generator) -> Tensor:
        """The Gumbel-softmax samples behind `messages`, in place of each of their `signals` that noise has spared."""
        logits = self.logits(outputs)
        soft = categorical.gumbel_softmax(logits, messages, self.temperature, rng)
        spared = categorical.chosen(signals := signals.view(logits.shape), messages)[..., None] > 0
        return soft.where(spared, signals).flatten(1).contiguous()

    def reparameterised(self, outputs: Tensor, softened: Tensor) -> Tensor:
        """The same samples, as a function of the speaker's present outputs."""
        logits = self.logits(outputs) / self.temperature
        return categorical.softmax(
            softened.view(logits.shape).clamp(min=1e-20).log() + logits - logits.detach()
        ).flatten(1)

    def logits(self, outputs: Tensor, messages: Any = None) -> Tensor:
        """[episode, position, symbol]"""
        return outputs.unflatten(-1, (-1, self.channel.symbols))


class SequenceDistribution(SymbolDistribution):
    """Autoregressive: a position's logits are its own, plus those that the symbol before it calls for.

    So `outputs` has a row of logits for each position, and then one for each symbol but the end.
    """

    channel: VariableChannel

    def __init__(self, channel: VariableChannel, temperature: float, frozen: bool) -> None:
        super().__init__(channel, temperature, frozen)
        self.raw_size = (channel.length + channel.end) * channel.symbols

    def outputs(self, raw: Tensor) -> Tensor:
        """The distribution's parameters, from what the speaker's network gives."""
        if raw.shape[-1] < self.raw_size:  # An autoregressive speaker needs no rows for the symbol before.
            raw = torch.nn.functional.pad(raw, (0, self.raw_size - raw.shape[-1]))
        if not self.frozen:
            return raw
        own, following = (
            raw.detach().unflatten(-1, (-1, self.channel.symbols)).split([self.channel.length, self.channel.end], dim=1)
        )
        said, rows, end = [own[:, 0].argmax(-1)], torch.arange(raw.shape[0], device=raw.device), self.channel.end
        for position in range(1, self.channel.length):  # As `pick`, but in torch, so that it can be exported.
            symbols = (own[:, position] + following[rows, said[-1].clamp(max=end - 1)]).argmax(-1)
            said.append(symbols.where(said[-1] != end, end))
        likeliest = torch.stack(said, 1)
        logits = categorical.certain(likeliest, self.channel.symbols).flatten(-2)
        return torch.nn.functional.pad(logits, (0, self.raw_size - self.channel.signal_size))

    def pick(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """A sampled message, or with no `rng` the likeliest symbol at each step. End symbols fill it up."""
        length, end = self.channel.length, self.channel.end
        rows = outputs.reshape(-1, length + end, self.channel.symbols)
        messages, going = np.full((len(rows), length), end), np.arange(len(rows))
        for position in range(length):
            logits = rows[going, position]
            if position:
                logits = logits + rows[going, length + messages[going, position - 1]]
            messages[going, position] = symbols = logits.argmax(-1) if rng is None else categorical.sample(logits, rng)
            if not len(going := going[symbols != end]):
                break
        return messages.reshape(*outputs.shape[:-1], length)

    def logits(self, outputs: Tensor, messages: Any = None) -> Tensor:
        """[episode, position, symbol], given the symbols before each position."""
        length, end = self.channel.length, self.channel.end
        own, following = outputs.unflatten(-1, (-1, self.channel.symbols)).split([length, end], dim=1)
        before = torch.nn.functional.one_hot(messages[:, :-1], self.channel.symbols)[..., :end].to(outputs.dtype)
        logits = own + torch.nn.functional.pad(before @ following, (0, 0, 1, 0))
        # After the end a position has no choice, so it adds nothing to a log-probability, an entropy or a gradient.
        ended = torch.nn.functional.pad((messages[:, :-1] == end).cumsum(1), (1, 0)) > 0
        return categorical.certain(messages, self.channel.symbols).where(ended[..., None], logits)


class BitDistribution(SymbolDistribution):
    """Bits, with the gradient of a Gumbel-softmax."""

    def relaxed(self, outputs: Tensor, messages: Tensor, rng: np.random.Generator) -> Tensor:
        """The Gumbel-softmax sample that would have given these bits."""
        return categorical.gumbel_softmax(self.logits(outputs), messages, self.temperature, rng).flatten(-2)


class GaussianDistribution:
    """A Gaussian of fixed width around a bounded mean."""

    def __init__(self, channel: ContinuousChannel, noise: float) -> None:
        self.channel = channel
        self.noise = noise
        self.raw_size = channel.signal_size

    def outputs(self, raw: Tensor) -> Tensor:
        """The means, then the logarithms of the deviations."""
        return torch.cat([raw.tanh(), torch.full_like(raw, math.log(self.noise))], -1)

    def pick(self, outputs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """A sampled message, or the mean if there is no `rng`."""
        mean = outputs[..., : self.channel.length]
        return mean if rng is None else mean + self.noise * rng.standard_normal(mean.shape, dtype=np.float32)

    def log_prob_and_entropy(self, outputs: Tensor, messages: Tensor) -> tuple[Tensor, Tensor]:
        """Each position's log-density, [episode, position], and each message's entropy, [episode]."""
        gaussian = Normal(outputs[..., : self.channel.length], self.noise, validate_args=False)
        return gaussian.log_prob(messages), gaussian.entropy().sum(-1)

    def factors(self, outputs: Tensor, messages: Tensor | None = None) -> list[Distribution]:
        """The independent distribution of each position."""
        means, log_deviations = outputs.chunk(2, dim=1)
        return [Normal(*pair, validate_args=False) for pair in zip(means.T, log_deviations.exp().T, strict=True)]

    def relaxed(self, outputs: Tensor, messages: Tensor, rng: np.random.Generator) -> Tensor:
        """The mean, through which the sample is differentiable."""
        return outputs[..., : self.channel.length]

    def logits(self, outputs: Tensor, messages: Any = None) -> Tensor:
        """[episode, position, 1]: the means, which take the place of logits."""
        return outputs[..., : self.channel.length, None]


MessageDistribution = SymbolDistribution | GaussianDistribution


def distribution_of(settings: Settings) -> MessageDistribution:
    """The one that fits a run's channel."""
    channel = channel_of(settings)
    if isinstance(channel, ContinuousChannel):
        return GaussianDistribution(channel, settings.speaker_noise)
    frozen = bool(settings.frozen_speaker)
    if isinstance(channel, VariableChannel):
        return SequenceDistribution(channel, settings.temperature, frozen)
    kind = BitDistribution if settings.channel == "binary" else SymbolDistribution
    return kind(channel, settings.temperature, frozen)
