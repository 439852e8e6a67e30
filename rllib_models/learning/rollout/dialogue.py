"""All that is said before the listener acts. Training, evaluation and play share this loop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from commgscan.channel import Channel
from commgscan.dialogue import Transcript
from rllib_models.learning.rollout.episodes import Decisions, nothing_decided
from rllib_models.learning.rollout.scenes import NO_VIEWS, Scenes
from rllib_models.networks import categorical
from rllib_models.networks.agents import Agents

Speak = Callable[[Transcript], Decisions]  # Its actions are this round's answers, or all that are left.
Ask = Callable[[np.ndarray, Transcript], Decisions]  # It is given the listener's first views.


class Dialogue(NamedTuple):
    """What was said in a batch. An agent has a row for each of its turns, and an episode's rows are together."""

    signals: np.ndarray  # [episode, size]; the transcript as it arrived.
    speaker: Decisions
    asker: Decisions
    asker_views: np.ndarray  # [episode, ...], if there are questions.


def converse(agents: Agents, scenes: Scenes, rng: np.random.Generator, speak: Speak, ask: Ask) -> Dialogue:
    """Go through the rounds, on scenes that are yet to be played."""
    count, views = len(scenes.concept_ids), NO_VIEWS
    if agents.settings.question_size:
        with agents.mode(rng):
            views = scenes.referee.view(np.arange(count))
    return _rounds(Transcript(agents.channel, count), views, rng, speak, ask)


def answers_to(questions: np.ndarray, channel: Channel, rng: np.random.Generator, speak: Speak) -> Dialogue:
    """The same with no scenes, for questions that are given as [episode, round]."""

    def as_given(views: np.ndarray, transcript: Transcript) -> Decisions:
        return Decisions(questions[:, transcript.round])

    return _rounds(Transcript(channel, len(questions)), NO_VIEWS, rng, speak, as_given)


def asking(agents: Agents, rng: np.random.Generator, explores: bool = False) -> Ask:
    """The agents' own asker, which takes the likeliest question unless it `explores`."""

    def ask(views: np.ndarray, transcript: Transcript) -> Decisions:
        with agents.mode(rng):
            outputs = agents.asker_outputs(views, np.full(len(views), transcript.round), transcript.received)
        logits, values = (each.numpy(force=True) for each in outputs)
        return Decisions(categorical.sample(logits, rng) if explores else logits.argmax(-1), logits, values)

    return ask


def speaking(agents: Agents, inputs: np.ndarray, rng: np.random.Generator, pick: Callable | None = None) -> Speak:
    """The agents' own speaker as in evaluation; or as in training, where `pick` draws symbols from its outputs."""

    def speak(transcript: Transcript) -> Decisions:
        if not (pick or agents.hears_questions):
            return Decisions(agents.greedy_messages(inputs, rng))
        with agents.mode(rng):
            if not agents.hears_questions:
                return Decisions(*agents.sample_messages(inputs, rng, pick))
            turn = np.full(len(inputs), transcript.round), transcript.question, transcript.sent
            outputs, values = (each.numpy(force=True) for each in agents.answer_outputs(inputs, *turn))
        return Decisions(pick(outputs, rng) if pick else agents.distribution.pick(outputs, None), outputs, values)

    return speak


def greedy_dialogue(
    agents: Agents, scenes: Scenes, rng: np.random.Generator, speak: Speak | None = None, ask: Ask | None = None
) -> Dialogue:
    """With no exploration. `speak` and `ask` stand in for the agents' own."""
    return converse(
        agents, scenes, rng, speak or speaking(agents, scenes.speaker_inputs, rng), ask or asking(agents, rng)
    )


def dialogue_with(agents: Agents, scenes: Scenes, messages: np.ndarray, rng: np.random.Generator) -> Dialogue:
    """The one in which these are sent, whatever is asked."""
    return greedy_dialogue(agents, scenes, rng, lambda transcript: Decisions(messages))


@torch.no_grad()
def _rounds(transcript: Transcript, views: np.ndarray, rng: np.random.Generator, speak: Speak, ask: Ask) -> Dialogue:
    asked, spoken, unsent, length = [], [], np.zeros(0), transcript.channel.answer_length
    while not transcript.is_over:
        if transcript.awaits_question:
            asked.append(ask(views, transcript))
            transcript.ask(asked[-1].actions)
        if not unsent.size:
            spoken.append(speak(transcript))
            unsent = spoken[-1].actions
        transcript.answer(unsent[:, :length], rng)
        unsent = unsent[:, length:]
    return Dialogue(transcript.received, _by_episode(spoken), _by_episode(asked), views)


def _by_episode(turns: list[Decisions]) -> Decisions:
    if len(turns) < 2:
        return turns[0] if turns else nothing_decided()
    stacked = (np.stack([getattr(turn, name) for turn in turns], 1) for name in ("actions", "outputs", "values"))
    return Decisions(*(each.reshape(len(each) * len(turns), *each.shape[2:]) for each in stacked))
