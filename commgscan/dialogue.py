"""A message that is built in rounds, each of a question and an answer. One message is one round with no question."""

import numpy as np

from commgscan.channel import Channel

NO_QUESTION = -1


class Transcript:
    """What has been said so far in a batch of episodes. Training and the PettingZoo env both go through it."""

    def __init__(self, channel: Channel, count: int) -> None:
        self.channel, self.round = channel, 0
        self.questions = np.full((count, channel.rounds.count), NO_QUESTION)  # [episode, round]
        self.awaits_question = channel.rounds.has_question(0)
        self._answers: list[np.ndarray] = []
        self._signals: list[np.ndarray] = []

    @property
    def is_over(self) -> bool:
        """Whether the last round has been answered."""
        return self.round == self.channel.rounds.count

    @property
    def question(self) -> np.ndarray:
        """[episode]: the one that is waiting for its answer, if there is one."""
        return np.full(len(self.questions), NO_QUESTION) if self.is_over else self.questions[:, self.round]

    @property
    def received(self) -> np.ndarray:
        """[episode, size]: the listener's signal, with zeros for the rounds to come."""
        return self._filled_up(self._signals)

    @property
    def sent(self) -> np.ndarray:
        """The same as the speaker knows it: with no noise, and with nothing erased."""
        rounds = enumerate(self._answers)
        return self._filled_up([self.channel.signals(said, self.questions[:, [number]]) for number, said in rounds])

    def ask(self, questions: np.ndarray) -> None:
        """Take this round's question of each episode."""
        self.questions[:, self.round], self.awaits_question = questions, False

    def answer(self, symbols: np.ndarray, rng: np.random.Generator) -> None:
        """Send this round's part of each message through the channel, which ends the round."""
        self._answers.append(symbols)
        self._signals.append(self.channel.received(symbols, rng, self.questions[:, self.round, None]))
        self.round += 1
        self.awaits_question = self.channel.rounds.has_question(self.round)

    def _filled_up(self, parts: list[np.ndarray]) -> np.ndarray:
        if len(parts) == self.channel.rounds.count == 1:
            return parts[0]
        missing = self.channel.signal_size - sum(part.shape[1] for part in parts)
        return np.concatenate([*parts, np.zeros((len(self.questions), missing), np.float32)], axis=1)


def before_rounds(signals: np.ndarray, rounds: np.ndarray, count: int) -> np.ndarray:
    """What whole transcripts of `count` rounds were as each of `rounds` began: [episode × round, size]."""
    round_of = np.arange(signals.shape[1]) * count // signals.shape[1]
    return (signals[:, None] * (round_of < rounds[:, None])).reshape(-1, signals.shape[1])


def by_round(asked: np.ndarray, rounds: int) -> np.ndarray:
    """[episode, question] → [episode, round], with NO_QUESTION in the first rounds if there are fewer."""
    questions = np.full((len(asked), rounds), NO_QUESTION)
    questions[:, rounds - asked.shape[1] :] = asked
    return questions


def interleaved(questions: np.ndarray, messages: list[list]) -> list[list]:
    """Each episode's symbols in the order in which they were said, from questions as [episode, round]."""
    if (questions == NO_QUESTION).all():
        return messages
    answers = np.reshape(messages, (*questions.shape, -1))
    rows = np.concatenate([questions[..., None], answers], axis=-1).reshape(len(questions), -1)
    return rows[:, 1:].tolist() if questions[0, 0] == NO_QUESTION else rows.tolist()
