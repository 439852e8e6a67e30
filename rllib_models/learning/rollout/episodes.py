"""The one record of played episodes, which sampling, rewards, losses, evaluation and play all read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from commgscan.channel import Channel
from commgscan.dialogue import before_rounds, by_round
from commgscan.world.batch import World
from commgscan.world.state import RUNNING, SOLVED

HIDDEN = -1  # The id of every concept in training, with labels = false.

_unfilled = partial(np.zeros, 0, np.float32)


@dataclass
class Decisions:
    """One agent's choices, a row for each. The speaker's row is a message; or if it hears questions, one answer."""

    actions: np.ndarray
    outputs: np.ndarray = field(default_factory=_unfilled)  # Logits, action values or a Gaussian's parameters.
    values: np.ndarray = field(default_factory=_unfilled)
    rewards: np.ndarray = field(default_factory=_unfilled)
    returns: np.ndarray = field(default_factory=_unfilled)
    advantages: np.ndarray = field(default_factory=_unfilled)


def nothing_decided() -> Decisions:
    """Those of an agent that has no turn."""
    return Decisions(np.zeros(0, np.int64))


@dataclass
class Episodes:
    """Finished episodes. A *row* is one decision of the listener's; an episode's rows are together, and in order."""

    concept_ids: np.ndarray  # [episode]; for sequences [episode, clause], filled up with -1.
    signals: np.ndarray  # [episode, size]; the message as it arrived, with any questions.
    views: np.ndarray  # [row, ...]; empty rows after `play_greedily` on the grid.
    options: np.ndarray  # [row]; the sub-policy that was running.
    statuses: np.ndarray  # [row]; the episode's, after the action.
    task_reward: np.ndarray  # [row]; the game's own.
    speaker: Decisions
    listener: Decisions
    start: World | None = None  # The scenes of the grid, where the episodes are to be replayed.
    speaker_views: np.ndarray = field(default_factory=_unfilled)  # [episode, ...], if it does not see the words.
    solutions: np.ndarray = field(default_factory=_unfilled)  # [row]; the right action, if a term uses that.
    memories: np.ndarray = field(default_factory=_unfilled)  # [row, size]; a recurrent listener's, before it acted.
    # [row]; what the speaker is paid there beyond the listener's reward, if a term pays only one of them.
    speaker_surplus: np.ndarray = field(default_factory=_unfilled)
    # Each reward term's weighted part, as "NAME_reward": [row], or [episode, part of the message].
    term_rewards: dict[str, np.ndarray] = field(default_factory=dict)
    asker: Decisions = field(default_factory=nothing_decided)
    asker_views: np.ndarray = field(default_factory=_unfilled)  # [episode, ...], if there are questions.

    def __len__(self) -> int:
        return len(self.concept_ids)

    @cached_property
    def last(self) -> np.ndarray:
        """[row]: whether its episode ends there."""
        return self.statuses != RUNNING

    @cached_property
    def first(self) -> np.ndarray:
        """[episode]: the index of its first row."""
        return np.flatnonzero(np.append(True, self.last[:-1]))

    @cached_property
    def episode(self) -> np.ndarray:
        """[row]: the index of its episode."""
        return self.last.cumsum() - self.last

    @cached_property
    def row_signals(self) -> np.ndarray:
        """[row, size]: its episode's signal."""
        return self.signals.take(self.episode, axis=0)

    def hide_concepts(self) -> None:
        """Drop the concepts, and the scenes that would give them away."""
        self.concept_ids, self.start = np.full_like(self.concept_ids, HIDDEN), None

    @property
    def speaker_inputs(self) -> np.ndarray:
        """[episode, ...]: what `Agents` takes to speak of each."""
        return self.speaker_views if len(self.speaker_views) else self.concept_ids

    @property
    def messages(self) -> np.ndarray:
        """[episode, position]: all that the speaker said."""
        return self.speaker.actions.reshape(len(self), -1)

    @property
    def turns(self) -> int:
        """How many decisions all agents made."""
        return len(self.asker.actions) + len(self.speaker.actions) + len(self.last)

    def questions(self, rounds: int) -> np.ndarray:
        """[episode, round], with NO_QUESTION where there was none."""
        return by_round(self.asker.actions.reshape(len(self), -1), rounds)

    def speakers_turns(self, channel: Channel) -> tuple[np.ndarray, ...]:
        """For each answer: the speaker's input, the round, its question, and the signal of the rounds before."""
        count = channel.rounds.count
        rounds, questions = np.arange(count), self.questions(count)
        said = before_rounds(channel.signals(self.messages, questions), rounds, count)
        return self.speaker_inputs.repeat(count, axis=0), np.tile(rounds, len(self)), questions.ravel(), said

    def askers_turns(self, channel: Channel) -> tuple[np.ndarray, ...]:
        """For each question: the listener's first view, the round, and the signal that had arrived."""
        count = channel.rounds.count
        rounds = np.arange(count - channel.rounds.questions, count)
        views = self.asker_views.repeat(len(rounds), axis=0)
        return views, np.tile(rounds, len(self)), before_rounds(self.signals, rounds, count)

    def for_each_turn(self, by_episode: np.ndarray, decisions: Decisions) -> np.ndarray:
        """An episode's entry for each of its rows of the speaker's or the asker's."""
        turns = len(decisions.actions) // len(self)
        return by_episode if turns == 1 else by_episode.repeat(turns, axis=0)

    @property
    def task_returns(self) -> np.ndarray:
        """[episode]: the sum of its task rewards, undiscounted."""
        return np.bincount(self.episode, self.task_reward, len(self))

    @property
    def solved(self) -> np.ndarray:
        """[episode]: whether it ended in success."""
        return self.statuses[self.last] == SOLVED


def joined(parts: Sequence[Any]) -> Any:
    """Several `Episodes` or `Decisions` as one, without their scenes."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if isinstance(parts[0], dict):
        return {name: joined([each[name] for each in parts]) for name in parts[0]}
    names = [each.name for each in fields(parts[0]) if each.name != "start"]
    return type(parts[0])(**{name: joined([getattr(each, name) for each in parts]) for name in names})
