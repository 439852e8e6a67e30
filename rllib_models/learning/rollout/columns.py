"""`Episodes` as each agent's columns under RLlib's names, which is how batches travel and replay buffers are saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from commgscan.env import LISTENER, SPEAKER
from commgscan.splits import Split
from commgscan.world.state import FAILED, RUNNING, SOLVED, TIMED_OUT
from rllib_models.learning.rollout.episodes import Decisions, Episodes

OBS = "obs"
VIEW, MESSAGE, OPTION = "view", "message", "option"  # Within the listener's observation.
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
    columns: dict[str, dict[str, Any]] = {
        SPEAKER: {OBS: split.rows(episodes.concept_ids)},
        LISTENER: {
            OBS: {VIEW: episodes.views, MESSAGE: episodes.row_signals, OPTION: episodes.options},
            TERMINATED: episodes.last & ~timed_out,
            TRUNCATED: timed_out,
            TASK: episodes.task_reward,
        },
    }
    for agent, decisions in ((SPEAKER, episodes.speaker), (LISTENER, episodes.listener)):
        columns[agent] |= {name: getattr(decisions, field) for field, name in _DECISIONS.items()}
    for name, earned in episodes.term_rewards.items():
        columns[SPEAKER if earned.ndim == 2 else LISTENER][name] = earned
    return {agent: {name: each for name, each in own.items() if len(each)} for agent, own in columns.items()}


def from_columns(columns: Mapping[str, Mapping[str, Any]], split: Split) -> Episodes:
    """The inverse of `to_columns`. With no column for the task reward, the listener's rewards stand for it."""
    speaker, listener = columns[SPEAKER], columns[LISTENER]
    seen, solved = listener[OBS], listener[TASK if TASK in listener else REWARDS] > 0
    statuses = np.where(listener[TERMINATED], np.where(solved, SOLVED, FAILED), RUNNING)
    statuses[listener[TRUNCATED]] = TIMED_OUT
    return Episodes(
        split.ids(speaker[OBS]),
        seen[MESSAGE][statuses != RUNNING],
        seen[VIEW],
        seen[OPTION],
        statuses,
        _decisions(speaker),
        _decisions(listener),
        term_rewards={name: own[name] for own in (listener, speaker) for name in own if _is_term(name)},
    )


def _is_term(name: str) -> bool:
    return name.endswith("_reward") and name != TASK


def _decisions(columns: Mapping[str, Any]) -> Decisions:
    return Decisions(**{field: columns[name] for field, name in _DECISIONS.items() if name in columns})
