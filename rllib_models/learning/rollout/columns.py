"""`Episodes` as each agent's columns under RLlib's names, which is how batches travel and replay buffers are saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from commgscan.env import ASKER, LISTENER, SPEAKER
from commgscan.envs.parallel import IS_SOLVED, MESSAGE, QUESTION, ROUND, VIEW
from commgscan.world.state import FAILED, RUNNING, SOLVED, TIMED_OUT
from rllib_models.learning.rollout.episodes import Decisions, Episodes, nothing_decided
from rllib_models.learning.rollout.scenes import NO_VIEWS
from rllib_models.networks.agents import Agents

OBS = "obs"
OPTION = "option"  # Within the listener's observation, beside its view and the message,
SOLUTION = "solution"  # and for a loss alone, the right action.
CONCEPT = "concept"  # Beside a speaker's own view, for the rewards alone, the concept's id.
ACTIONS = "actions"
OUTPUTS = "action_dist_inputs"
VALUES = "vf_preds"
REWARDS = "rewards"
RETURNS = "value_targets"
ADVANTAGES = "advantages"
TERMINATED, TRUNCATED = "terminateds", "truncateds"
TASK = "task_reward"

_DECISIONS = {
    "actions": ACTIONS,
    "outputs": OUTPUTS,
    "values": VALUES,
    "rewards": REWARDS,
    "returns": RETURNS,
    "advantages": ADVANTAGES,
}


def to_columns(episodes: Episodes, agents: Agents) -> dict[str, dict[str, Any]]:
    """Each agent's columns, without those that are yet to be filled."""
    timed_out = episodes.statuses == TIMED_OUT
    solutions = {SOLUTION: episodes.solutions} if len(episodes.solutions) else {}
    columns: dict[str, dict[str, Any]] = {
        SPEAKER: {OBS: _speakers_observations(episodes, agents)},
        LISTENER: {
            OBS: {VIEW: episodes.views, MESSAGE: episodes.row_signals, OPTION: episodes.options} | solutions,
            TERMINATED: episodes.last & ~timed_out,
            TRUNCATED: timed_out,
            TASK: episodes.task_reward,
            IS_SOLVED: episodes.statuses == SOLVED,
        },
    }
    if agents.settings.question_size:
        columns[ASKER] = {OBS: dict(zip((VIEW, ROUND, MESSAGE), episodes.askers_turns(agents.channel), strict=True))}
    for agent, own in columns.items():
        own |= {name: getattr(getattr(episodes, agent), field) for field, name in _DECISIONS.items()}
    for name, earned in episodes.term_rewards.items():
        if earned.ndim == 2:
            columns[SPEAKER][name] = episodes.for_each_turn(earned, episodes.speaker)
        else:
            columns[LISTENER][name] = earned
    return {agent: {name: each for name, each in own.items() if len(each)} for agent, own in columns.items()}


def _speakers_observations(episodes: Episodes, agents: Agents) -> Any:
    """The concepts' words; or if the speaker has views or hears questions, a dictionary."""
    ids = episodes.for_each_turn(episodes.concept_ids, episodes.speaker)
    if agents.hears_questions:
        inputs, *turns = episodes.speakers_turns(agents.channel)
        heard = dict(zip((ROUND, QUESTION, MESSAGE), turns, strict=True))
        return {VIEW: agents.split.rows(ids) if agents.sees_words else inputs, CONCEPT: ids} | heard
    return agents.split.rows(ids) if agents.sees_words else {VIEW: episodes.speaker_views, CONCEPT: ids}


def from_columns(columns: Mapping[str, Mapping[str, Any]], agents: Agents) -> Episodes:
    """The inverse of `to_columns`. With no column for the task reward, the listener's rewards stand for it.

    With none that says what was solved, a last reward above 0 does.
    """
    speaker, listener, asker = columns[SPEAKER], columns[LISTENER], columns.get(ASKER)
    told, seen, task_reward = speaker[OBS], listener[OBS], listener[TASK if TASK in listener else REWARDS]
    solved = listener.get(IS_SOLVED, task_reward > 0)
    statuses = np.where(listener[TERMINATED], np.where(solved, SOLVED, FAILED), RUNNING)
    statuses[listener[TRUNCATED]] = TIMED_OUT
    rounds = agents.channel.rounds
    first_turns = slice(None, None, rounds.count if agents.hears_questions else 1)
    by_row = {name: listener[name] for name in filter(_is_term, listener)}
    return Episodes(
        told[CONCEPT][first_turns].astype(np.int64) if isinstance(told, Mapping) else agents.split.ids(told),
        seen[MESSAGE][statuses != RUNNING],
        seen[VIEW],
        seen[OPTION],
        statuses,
        np.array(task_reward, np.float32),
        _decisions(speaker),
        _decisions(listener),
        speaker_views=NO_VIEWS if agents.sees_words else told[VIEW][first_turns],
        solutions=seen[SOLUTION].astype(np.int64) if SOLUTION in seen else np.zeros(0, np.int64),
        term_rewards=by_row | {name: speaker[name][first_turns] for name in filter(_is_term, speaker)},
        asker=nothing_decided() if asker is None else _decisions(asker),
        asker_views=NO_VIEWS if asker is None else asker[OBS][VIEW][:: rounds.questions],
    )


def _is_term(name: str) -> bool:
    return name.endswith("_reward") and name != TASK


def _decisions(columns: Mapping[str, Any]) -> Decisions:
    return Decisions(**{field: columns[name] for field, name in _DECISIONS.items() if name in columns})
