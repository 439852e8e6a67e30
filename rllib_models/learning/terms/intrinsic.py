"""The paper's two intrinsic rewards, and the cost of a message's length."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from commgscan.concepts.vocabulary import NO_CLAUSE
from rllib_models.config.components import declare
from rllib_models.config.components.options import derived_by
from rllib_models.config.settings import Settings
from rllib_models.learning import rewards, shaping
from rllib_models.learning.terms.batch import Batch

PseudoMessages = Annotated[int, Field(ge=1, le=256, description="counterfactual messages to compare with")]
PSEUDO_MESSAGES = 2
_Offset = Annotated[float, Field(ge=0, description="offset in λ1·(λ2 − discriminator loss) (the concepts' entropy)")]
_POLICY = {"a stochastic policy: in Q-learning, λ1 and λ3 must be 0": lambda each: not each.algorithm_entry.q_learning}


def _entropy_of_concepts(settings: Settings) -> float:
    return round(math.log(settings.space.count), 2)


@declare(needs=_POLICY, ranges={"weight": "0.03:3:log"}, uses_discriminator=True)
def coverage(batch: Batch, lambda2: _Offset = derived_by(_entropy_of_concepts)) -> np.ndarray:
    """λ2 minus the discriminator's loss, which pays for messages that reveal the concept (the paper's Section 8.2).

    It is [episode, part], where each slot or clause may earn its own share.
    """
    agents, settings, episodes = batch.agents, batch.settings, batch.episodes
    subjects, signals = agents.clause_pairs(
        agents.subjects(episodes), episodes.messages, episodes.questions(settings.rounds)
    )
    pairs = agents.tensor(signals), agents.guessed(subjects)
    by_slot = settings.value("coverage_to") == "speaker" and settings.declared("discriminator").by_slot
    loss = agents.discriminator.by_slot(*pairs) if by_slot else agents.discriminator(*pairs)[:, None]
    earned = (lambda2 / loss.shape[1] - loss).numpy(force=True)
    if not settings.sequences:
        return earned
    by_clause = np.zeros(episodes.concept_ids.shape + earned.shape[1:], np.float32)
    by_clause[episodes.concept_ids != NO_CLAUSE] = earned
    return by_clause.reshape(len(episodes), -1)


@declare(needs=_POLICY, ranges={"weight": "0.001:0.3:log"})
def influence(batch: Batch, pseudo_messages: PseudoMessages = PSEUDO_MESSAGES) -> np.ndarray:
    """How far the message moves the listener's policy from its mean over pseudo-messages, at each step."""
    agents, episodes = batch.agents, batch.episodes
    logits = shaping.pseudo_logits(agents, episodes, pseudo_messages, batch.rng)
    return rewards.influence(agents.tensor(episodes.listener.outputs), logits).numpy(force=True)


@declare(needs={"variable_length, or all messages would cost the same": lambda settings: settings.variable_length})
def length(batch: Batch) -> np.ndarray:
    """Minus the number of symbols before each message's end."""
    return -batch.agents.channel.lengths(batch.messages)[:, None]  # type: ignore[union-attr]
