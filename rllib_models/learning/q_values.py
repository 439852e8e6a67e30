"""The Q-learners' values on a batch. The agents' outputs are read as action values, and their baselines as the
value of the no-op that is all an agent has while it is the other's turn.

The team's rows are each episode's speaking turn, then all of the listener's rows.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rllib_models.learning import columns
from rllib_models.learning.columns import Batch
from rllib_models.networks import categorical
from rllib_models.networks.agents import Agents
from rllib_models.networks.critics import summed


class Transitions(NamedTuple):
    """Aligned columns for a one-step temporal-difference loss."""

    values: Tensor
    next_values: Tensor
    rewards: Tensor
    ended: Tensor


def transitions(agents: Agents, target: Agents, speaker: Batch, listener: Batch) -> Transitions:
    """Double Q-learning: the trained network picks the next action, and the target network values it."""
    last = columns.episode_ends(listener)
    first = np.flatnonzero(np.append(True, last[:-1]))
    episode = columns.episode_of_rows(last)
    ids = agents.split.ids(speaker[columns.OBS])
    view, signals, option = (agents.tensor(listener[columns.OBS][key]) for key in (columns.VIEW, "message", "option"))
    concepts = agents.concepts[ids[episode]]

    outputs, speaker_waits = agents.speaker_table()
    slots = outputs[ids].unflatten(-1, (speaker[columns.ACTIONS].shape[1], -1))
    said = categorical.chosen(slots, agents.tensor(speaker[columns.ACTIONS])).mean(-1)
    if not agents.settings.speaker_learns:
        said = torch.zeros_like(said)
    action_values = agents.listener(view, signals[:, None], option)[0][:, 0]
    acted = categorical.chosen(action_values, agents.tensor(listener[columns.ACTIONS]))
    with torch.no_grad():
        best = categorical.chosen(target.listener(view, signals[:, None], option)[0][:, 0], action_values.argmax(-1))

    if agents.settings.algorithm == "iql":
        # Alone, the speaker's one decision leads straight to the episode's return.
        values = torch.cat([said, acted])
        speaker_rewards, speaker_ended = speaker[columns.RETURNS], True
    else:
        silence = torch.zeros_like(signals[first])
        listener_waits = agents.listener(view[first], silence[:, None], option[first])[1][:, 0]
        each = torch.stack([torch.cat([said, speaker_waits[ids[episode]]]), torch.cat([listener_waits, acted])], -1)
        values = _team(
            agents, each, *map(torch.cat, ([view[first], view], [concepts[first], concepts], [silence, signals]))
        )
        with torch.no_grad():
            best = _team(
                target, torch.stack([target.speaker_table()[1][ids[episode]], best], -1), view, concepts, signals
            )
        speaker_rewards, speaker_ended = np.zeros(len(ids), np.float32), False
    return Transitions(
        values,
        torch.cat([best[first], best.roll(-1)]),
        agents.tensor(np.concatenate([speaker_rewards, listener[columns.REWARDS]])),
        agents.tensor(np.concatenate([np.full(len(ids), speaker_ended), last])).float(),
    )


def _team(agents: Agents, values: Tensor, *state: Tensor) -> Tensor:
    return agents.critic(values, *state) if agents.critic else summed(values)
