"""Channel formats. A *message* is what the speaker picks; its *signal* is the vector that the listener gets."""

from typing import Any

import numpy as np
from gymnasium import spaces

from commgscan.arrays import array_of
from commgscan.errors import UsageError
from commgscan.games.config import GameConfig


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

    def spoken(self, messages: np.ndarray) -> list[list]:
        """Rows of messages as lists of what is said."""
        return messages.tolist()


class VariableChannel(DiscreteChannel):
    """Up to `length` symbols. One further symbol, the last, ends a message, and what follows it is ignored."""

    def __init__(self, length: int, symbols: int, noise: float) -> None:
        super().__init__(length, symbols + 1, noise)
        self.end = symbols

    def lengths(self, messages: np.ndarray) -> np.ndarray:
        """How many symbols come before each message's end."""
        return (messages != self.end).cumprod(-1).sum(-1)

    def signals(self, messages: np.ndarray) -> np.ndarray:
        """A one-hot for each symbol and for the end, and zeros after it."""
        sent = np.arange(self.length) <= self.lengths(messages)[..., None]
        return super().signals(messages) * sent.repeat(self.symbols, axis=-1)

    def received(self, messages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The signals after the channel's noise, which never changes a message's length."""
        if self.noise:
            garbled = (rng.random(messages.shape) < self.noise) & (messages != self.end)
            messages = np.where(garbled, rng.integers(self.end, size=messages.shape), messages)
        return self.signals(messages)

    def chunks(self, signals: Any, slots: int) -> Any:
        """An array or a tensor of signals, as [..., chunk, size]: those of so many slots at a time, without the end."""
        by_slot = signals.reshape(*signals.shape[:-1], -1, slots, self.symbols)
        return by_slot[..., : self.end].reshape(*by_slot.shape[:-2], slots * self.end)

    def checked(self, message: Any) -> np.ndarray:
        """One message as an array, or a UsageError. A short one needs no end symbol."""
        symbols = array_of(message, "A message")
        whole = symbols.ndim == 1 and len(symbols) <= self.length and (symbols.dtype.kind in "iu" or not len(symbols))
        if not (whole and all(0 <= symbol <= self.end for symbol in symbols.tolist())):
            raise UsageError(
                f"A message is up to {self.length} integers from 0 to {self.end - 1}, and {self.end} ends it; "
                f"got {message!r}."
            )
        return np.pad(symbols.astype(np.int64), (0, self.length - len(symbols)), constant_values=self.end)

    def spoken(self, messages: np.ndarray) -> list[list]:
        """Rows of messages as lists of the symbols before their ends."""
        return [message[:length] for message, length in zip(messages.tolist(), self.lengths(messages), strict=True)]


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

    def spoken(self, messages: np.ndarray) -> list[list]:
        """Rows of messages as lists of what is said."""
        return messages.tolist()


Channel = DiscreteChannel | ContinuousChannel


def channel_of(config: GameConfig) -> Channel:
    """The channel that the settings describe."""
    if config.channel == "onehot":
        kind = VariableChannel if config.variable_length else DiscreteChannel
        return kind(config.slots * config.most_clauses, config.slot_size, config.channel_noise)
    length, noise = config.slots * config.slot_size, config.channel_noise
    return DiscreteChannel(length, 2, noise) if config.channel == "binary" else ContinuousChannel(length, noise)
