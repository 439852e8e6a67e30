"""Channel formats. A *message* is what the speaker picks; its *signal* is the vector that the listener gets."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from commgscan.arrays import array_of
from commgscan.errors import UsageError
from commgscan.games.config import GameConfig

BLANK = -1  # What arrives in the place of an erased symbol.


class Rounds(NamedTuple):
    """The turns in which a message is built."""

    count: int = 1  # type: ignore[assignment]
    question_size: int = 0
    speaker_opens: bool = False

    @property
    def questions(self) -> int:
        """How many rounds begin with one. They are the last."""
        return self.count - self.speaker_opens if self.question_size else 0

    def has_question(self, number: int) -> bool:
        """Whether a round does."""
        return self.count - self.questions <= number < self.count


ONE_MESSAGE = Rounds()


class DiscreteChannel:
    """`length` positions with `symbols` choices each. Bits are positions with two choices.

    The `questions` of its methods are [..., round], for as many rounds as the messages cover.
    """

    def __init__(
        self, length: int, symbols: int, noise: float, erasure: float = 0, rounds: Rounds = ONE_MESSAGE
    ) -> None:
        self.noise, self.erasure, self.rounds = noise, erasure, rounds
        self.length, self.answer_length = length, length // rounds.count
        self.symbols = symbols
        self.message_size = length * symbols  # Of a message, one-hot.
        # An answer means nothing without its question, so each pair of the two has a place, a blank's too.
        self._position_size = rounds.question_size * (symbols + 1) or symbols
        self.signal_size = length * self._position_size
        self._one_hot = np.eye(symbols + 1, symbols, dtype=np.float32)  # The last row is the blank's.

    def message_space(self) -> spaces.Space:
        """The action space of a speaker that says its whole message at once."""
        return spaces.MultiDiscrete([self.symbols] * self.length)

    def answer_space(self) -> spaces.Space:
        """That of one round."""
        return spaces.MultiDiscrete([self.symbols] * self.answer_length)

    def signal_space(self) -> spaces.Box:
        """The space of what the listener gets."""
        return spaces.Box(0, 1, (self.signal_size,), np.float32)

    def signals(self, messages: np.ndarray, questions: np.ndarray | None = None) -> np.ndarray:
        """The signal of each message, with no noise."""
        if self.rounds.question_size:
            by_position = self.exchanges(messages, questions)[..., None] == np.arange(self._position_size)
        else:
            by_position = self._one_hot.take(messages, axis=0)
        size = messages.shape[-1] * self._position_size
        return by_position.reshape(*messages.shape[:-1], size).astype(np.float32, copy=False)

    def exchanges(self, messages: np.ndarray, questions: np.ndarray | None) -> np.ndarray:
        """Each position's question and symbol as one number. A round with no question counts as having the first."""
        if not self.rounds.question_size:
            return messages
        asked = 0 if questions is None else questions.clip(0).repeat(self.answer_length, axis=-1)
        return asked * (self.symbols + 1) + messages % (self.symbols + 1)

    def delivered(self, messages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The symbols that arrive, after the channel's noise and erasure."""
        if self.noise:
            garbled = rng.random(messages.shape) < self.noise
            messages = np.where(garbled, rng.integers(self.symbols, size=messages.shape), messages)
        return np.where(rng.random(messages.shape) < self.erasure, BLANK, messages) if self.erasure else messages

    def received(
        self, messages: np.ndarray, rng: np.random.Generator, questions: np.ndarray | None = None
    ) -> np.ndarray:
        """Their signals."""
        return self.signals(self.delivered(messages, rng), questions)

    def read(self, signals: np.ndarray) -> np.ndarray:
        """The symbols that arrived, from whole signals."""
        by_position = signals.reshape(*signals.shape[:-1], self.length, self._position_size)
        symbols = by_position.argmax(-1) % (self.symbols + 1)
        return np.where(by_position.any(-1) & (symbols < self.symbols), symbols, BLANK)

    def checked(self, message: Any) -> np.ndarray:
        """One message as an array, or a UsageError."""
        return self._checked(message, "A message", self.length)

    def checked_answer(self, answer: Any) -> np.ndarray:
        """The same for one round's part of it."""
        return (
            self.checked(answer) if self.rounds.count == 1 else self._checked(answer, "An answer", self.answer_length)
        )

    def _checked(self, given: Any, name: str, length: int) -> np.ndarray:
        symbols = array_of(given, name)
        whole = symbols.shape == (length,) and symbols.dtype.kind in "iu"
        if not (whole and all(0 <= symbol < self.symbols for symbol in symbols.tolist())):
            raise UsageError(f"{name} is {length} integers from 0 to {self.symbols - 1}; got {given!r}.")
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

    def signals(self, messages: np.ndarray, questions: np.ndarray | None = None) -> np.ndarray:
        """A one-hot for each symbol and for the end, and zeros after it."""
        sent = np.arange(self.length) <= self.lengths(messages)[..., None]
        return super().signals(messages) * sent.repeat(self.symbols, axis=-1)

    def delivered(self, messages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The symbols after the channel's noise, which never changes a message's length."""
        if self.noise:
            garbled = (rng.random(messages.shape) < self.noise) & (messages != self.end)
            messages = np.where(garbled, rng.integers(self.end, size=messages.shape), messages)
        return messages

    def read(self, signals: np.ndarray) -> np.ndarray:
        """The symbols that arrived, filled up with the end."""
        return np.where((symbols := super().read(signals)) == BLANK, self.end, symbols)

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
        self.noise, self.rounds = noise, ONE_MESSAGE
        self.length = self.answer_length = self.message_size = self.signal_size = length

    def message_space(self) -> spaces.Space:
        """The speaker's action space."""
        return self.signal_space()

    answer_space = message_space

    def signal_space(self) -> spaces.Box:
        """The space of what the listener gets."""
        return spaces.Box(-1, 1, (self.length,), np.float32)

    def signals(self, messages: np.ndarray, questions: np.ndarray | None = None) -> np.ndarray:
        """The signal of each message, with no noise."""
        return messages.clip(-1, 1).astype(np.float32)

    def received(
        self, messages: np.ndarray, rng: np.random.Generator, questions: np.ndarray | None = None
    ) -> np.ndarray:
        """The signals after the channel's noise."""
        signals = self.signals(messages)
        return self.signals(signals + rng.normal(0, self.noise, signals.shape)) if self.noise else signals

    def read(self, signals: np.ndarray) -> np.ndarray:
        """The numbers that arrived."""
        return signals

    def checked(self, message: Any) -> np.ndarray:
        """One message as an array, or a UsageError."""
        numbers = array_of(message, "A message")
        if not (numbers.shape == (self.length,) and numbers.dtype.kind in "iuf" and np.isfinite(numbers).all()):
            raise UsageError(f"A message is {self.length} finite numbers; got {message!r}.")
        return numbers

    checked_answer = checked

    def spoken(self, messages: np.ndarray) -> list[list]:
        """Rows of messages as lists of what is said."""
        return messages.tolist()


Channel = DiscreteChannel | ContinuousChannel


def channel_of(config: GameConfig) -> Channel:
    """The channel that the settings describe."""
    if config.variable_length:
        return VariableChannel(config.slots * config.most_clauses, config.slot_size, config.channel_noise)
    if config.channel == "continuous":
        return ContinuousChannel(config.slots * config.slot_size, config.channel_noise)
    length, symbols = (
        (config.slots, config.slot_size) if config.channel == "onehot" else (config.slots * config.slot_size, 2)
    )
    rounds = Rounds(config.rounds, config.question_size, config.opens == "speaker")
    return DiscreteChannel(length, symbols, config.channel_noise, config.channel_erasure, rounds)
