"""The user as the speaker, or as the asker."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from commgscan.channel import BLANK, Channel, ContinuousChannel
from commgscan.dialogue import NO_QUESTION, Transcript
from commgscan.envs.parallel import checked_choice
from commgscan.errors import UsageError
from rllib_models.learning.rollout.dialogue import Ask, Speak
from rllib_models.learning.rollout.episodes import Decisions
from tuning.reports.run_tables import message_text

Prompt = Callable[[str], str]


def symbols_in(text: str, channel: Channel) -> list | str:
    """The numbers of a typed line; or the line itself, for the channel to refuse."""
    number = float if isinstance(channel, ContinuousChannel) else int
    try:
        return [number(word) for word in re.findall(r"[^\s,\[\]]+", text)]
    except ValueError:
        return text


def user_answers(prompt: Prompt) -> Speak:
    """Shows each round's question, and takes its answer."""

    def speak(transcript: Transcript) -> Decisions:
        channel, question = transcript.channel, transcript.question[0]
        asked = "" if question == NO_QUESTION else f", the listener asks {question}"
        text = f"round {transcript.round + 1} of {channel.rounds.count}{asked}; your answer> "
        return Decisions(_insisting(prompt, text, lambda line: channel.checked_answer(symbols_in(line, channel)))[None])

    return speak


def user_asks(prompt: Prompt) -> Ask:
    """Shows what has arrived, and takes each question."""

    def ask(views: np.ndarray, transcript: Transcript) -> Decisions:
        channel, (rounds, size, _) = transcript.channel, transcript.channel.rounds
        if transcript.round:
            print("heard so far:", heard_text(transcript.received, channel, transcript.round))

        def question_in(line: str) -> int:
            return checked_choice(int(text) if (text := line.strip(" ?")).isdecimal() else text, size, "A question")

        text = f"round {transcript.round + 1} of {rounds}; your question, from 0 to {size - 1}> "
        return Decisions(np.array([_insisting(prompt, text, question_in)]))

    return ask


def heard_text(signals: np.ndarray, channel: Channel, rounds: int) -> str:
    """What arrived in so many rounds of a batch of one, with _ for a blank."""
    arrived = channel.spoken(channel.read(signals))[0][: rounds * channel.answer_length]
    return message_text(["_" if symbol == BLANK and isinstance(symbol, int) else symbol for symbol in arrived])


def _insisting(prompt: Prompt, text: str, read: Callable[[str], Any]) -> Any:
    while True:
        try:
            return read(prompt(text))
        except UsageError as error:
            print(error)
