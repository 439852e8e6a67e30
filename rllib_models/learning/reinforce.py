"""The paper's end-to-end REINFORCE, with a value baseline: one loss over both agents."""

import numpy as np
from torch import Tensor

from rllib_models.learning import columns
from rllib_models.learning.columns import Batch
from rllib_models.networks import categorical
from rllib_models.networks.agents import Agents
from rllib_models.networks.layers import group_lasso


def reinforce_loss(
    agents: Agents, speaker: Batch, listener: Batch, entropy_share: float, rng: np.random.Generator
) -> Tensor:
    """`entropy_share` scales both entropy bonuses. `rng` serves the binary channel's Gumbel noise."""
    settings, seen = agents.settings, listener[columns.OBS]
    signals = agents.tensor(seen["message"])
    loss: Tensor | float = 0.0

    if settings.speaker_learns:
        ids = agents.tensor(agents.split.ids(speaker[columns.OBS]))
        outputs, values = (table.index_select(0, ids) for table in agents.speaker_table())
        messages = agents.tensor(speaker[columns.ACTIONS])
        log_prob, entropy = agents.voice.log_prob_and_entropy(outputs, messages)
        if settings.speaker_gradient == "straight-through":
            log_prob = log_prob.detach()
        loss = _actor_critic(agents, speaker, log_prob, values, entropy_share * settings.speaker_entropy * entropy)
        if settings.speaker_gradient != "score":
            relaxed = agents.voice.relaxed(outputs, messages, rng)
            episode = agents.tensor(columns.episode_of_rows(columns.episode_ends(listener)))
            signals = signals + (relaxed - relaxed.detach()).index_select(0, episode)

    logits, values = agents.listener(agents.tensor(seen[columns.VIEW]), signals[:, None], agents.tensor(seen["option"]))
    log_probs = categorical.log_softmax(logits.squeeze(1))
    log_prob = categorical.chosen(log_probs, agents.tensor(listener[columns.ACTIONS]))
    bonus = entropy_share * settings.listener_entropy * categorical.entropy(log_probs)
    if settings.modular:
        # It grows with success, because it would drown the faint gradients of the first rewards.
        success = float(listener[columns.TASK].sum()) / len(speaker[columns.OBS])
        loss = loss + settings.sparsity * success**2 * group_lasso(agents)
    return loss + _actor_critic(agents, listener, log_prob, values.squeeze(1), bonus)


def _actor_critic(agents: Agents, batch: Batch, log_prob: Tensor, values: Tensor, bonus: Tensor) -> Tensor:
    advantages = batch[columns.ADVANTAGES]
    # Centring removes what the baseline has yet to learn, such as the shift that λ2 makes.
    centred = agents.tensor(advantages - advantages.mean())
    value_error = (values - agents.tensor(batch[columns.RETURNS])).square()
    return (agents.settings.value_weight * value_error - log_prob * centred - bonus).mean()
