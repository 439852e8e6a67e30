"""Channel formats. A *message* is what the speaker picks; its *signal* is the vector that the listener gets."""

from typing import Any

import numpy as np
from gymnasium import spaces

from commgscan.arrays import array_of
from commgscan.config import GameConfig
from commgscan.errors import UsageError


class DiscreteChannel:
    """`length` positions with `symbols` choices each. Bits are positions with two choices."""

    def __init__(self, length: int, symbols: int, noise: float) -> None:
        self.noise = noise
        self.length = length
        self.symbols = symbols
        self.signal_size = length * symbols
        self._one_hot = np.eye(symbols, dtype=np.float32)

    def message_space(self) -> spaces.Space:
        """The speaker's action space."""
        return spaces.MultiDiscrete([self.symbols] * self.length)

    def signal_space(self) -> spaces.Box:
        """The space of what the listener gets."""
        return spaces.Box(0, 1, (self.signal_size,), np.float32)

    def signals(self, messages: np.ndarray) -> np.ndarray:
        """The signal of each message, with no noise."""
        return self._one_hot.take(messages, axis=0).reshape(*messages.shape[:-1], self.signal_size)

    def received(self, messages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The signals after the channel's noise."""
        if self.noise:
            garbled = rng.random(messages.shape) < self.noise
            messages = np.where(garbled, rng.integers(self.symbols, size=messages.shape), messages)
        return self.signals(messages)

    def checked(self, message: Any) -> np.ndarray:
        """One message as an array, or a UsageError."""
        symbols = array_of(message, "A message")
        whole = symbols.shape == (self.length,) and symbols.dtype.kind in "iu"
        if not (whole and all(0 <= symbol < self.symbols for symbol in symbols.tolist())):
            raise UsageError(f"A message is {self.length} integers from 0 to {self.symbols - 1}; got {message!r}.")
        return symbols


class ContinuousChannel:
    """`length` real numbers, clipped to between -1 and 1."""

    def __init__(self, length: int, noise: float) -> None:
        self.noise = noise
        self.length = self.signal_size = length

    def message_space(self) -> spaces.Space:
        """The speaker's action space."""
        return self.signal_space()

    def signal_space(self) -> spaces.Box:
        """The space of what the listener gets."""
        return spaces.Box(-1, 1, (self.length,), np.float32)

    def signals(self, messages: np.ndarray) -> np.ndarray:
        """The signal of each message, with no noise."""
        return messages.clip(-1, 1).astype(np.float32)

    def received(self, messages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The signals after the channel's noise."""
        signals = self.signals(messages)
        return self.signals(signals + rng.normal(0, self.noise, signals.shape)) if self.noise else signals

    def checked(self, message: Any) -> np.ndarray:
        """One message as an array, or a UsageError."""
        numbers = array_of(message, "A message")
        if not (numbers.shape == (self.length,) and numbers.dtype.kind in "iuf" and np.isfinite(numbers).all()):
            raise UsageError(f"A message is {self.length} finite numbers; got {message!r}.")
        return numbers


Channel = DiscreteChannel | ContinuousChannel


def channel_of(config: GameConfig) -> Channel:
    """The channel that the settings describe."""
    if config.channel == "onehot":
        return DiscreteChannel(config.slots, config.slot_size, config.channel_noise)
    length, noise = config.slots * config.slot_size, config.channel_noise
    return DiscreteChannel(length, 2, noise) if config.channel == "binary" else ContinuousChannel(length, noise)
