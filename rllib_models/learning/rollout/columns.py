"""`Episodes` as each agent's columns under RLlib's names, which is how batches travel and replay buffers are saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from commgscan.concepts.split import Split
from commgscan.env import LISTENER, SPEAKER
from commgscan.envs.parallel import IS_SOLVED
from commgscan.world.state import FAILED, RUNNING, SOLVED, TIMED_OUT
from rllib_models.learning.rollout.episodes import Decisions, Episodes
from rllib_models.learning.rollout.scenes import NO_VIEWS

OBS = "obs"
VIEW, MESSAGE, OPTION = "view", "message", "option"  # Within the listener's observation,
SOLUTION = "solution"  # and beside them, for a loss alone, the right action.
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


def to_columns(episodes: Episodes, split: Split) -> dict[str, dict[str, Any]]:
    """Each agent's columns, without those that are yet to be filled."""
    timed_out = episodes.statuses == TIMED_OUT
    solutions = {SOLUTION: episodes.solutions} if len(episodes.solutions) else {}
    columns: dict[str, dict[str, Any]] = {
        SPEAKER: {OBS: speaker_observations(episodes.concept_ids, episodes.speaker_views, split)},
        LISTENER: {
            OBS: {VIEW: episodes.views, MESSAGE: episodes.row_signals, OPTION: episodes.options} | solutions,
            TERMINATED: episodes.last & ~timed_out,
            TRUNCATED: timed_out,
            TASK: episodes.task_reward,
            IS_SOLVED: episodes.statuses == SOLVED,
        },
    }
    for agent, decisions in ((SPEAKER, episodes.speaker), (LISTENER, episodes.listener)):
        columns[agent] |= {name: getattr(decisions, field) for field, name in _DECISIONS.items()}
    for name, earned in episodes.term_rewards.items():
        columns[SPEAKER if earned.ndim == 2 else LISTENER][name] = earned
    return {agent: {name: each for name, each in own.items() if len(each)} for agent, own in columns.items()}


def speaker_observations(ids: np.ndarray, views: np.ndarray, split: Split) -> Any:
    """The concepts' words; or if the speaker has views, those."""
    return {VIEW: views, CONCEPT: ids} if len(views) else split.rows(ids)


def from_columns(columns: Mapping[str, Mapping[str, Any]], split: Split) -> Episodes:
    """The inverse of `to_columns`. With no column for the task reward, the listener's rewards stand for it.

    With none that says what was solved, a last reward above 0 does.
    """
    speaker, listener = columns[SPEAKER], columns[LISTENER]
    told, seen, task_reward = speaker[OBS], listener[OBS], listener[TASK if TASK in listener else REWARDS]
    solved = listener.get(IS_SOLVED, task_reward > 0)
    has_view = isinstance(told, Mapping)
    statuses = np.where(listener[TERMINATED], np.where(solved, SOLVED, FAILED), RUNNING)
    statuses[listener[TRUNCATED]] = TIMED_OUT
    return Episodes(
        told[CONCEPT].astype(np.int64) if has_view else split.ids(told),
        seen[MESSAGE][statuses != RUNNING],
        seen[VIEW],
        seen[OPTION],
        statuses,
        np.array(task_reward, np.float32),
        _decisions(speaker),
        _decisions(listener),
        speaker_views=told[VIEW] if has_view else NO_VIEWS,
        solutions=seen[SOLUTION].astype(np.int64) if SOLUTION in seen else np.zeros(0, np.int64),
        term_rewards={name: own[name] for own in (listener, speaker) for name in own if _is_term(name)},
    )


def _is_term(name: str) -> bool:
    return name.endswith("_reward") and name != TASK


def _decisions(columns: Mapping[str, Any]) -> Decisions:
    return Decisions(**{field: columns[name] for field, name in _DECISIONS.items() if name in columns})
