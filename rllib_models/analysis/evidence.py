"""Evidence on whether the listener really uses the message, in any game."""

import numpy as np
import torch

from rllib_models.learning.rewards import influence
from rllib_models.learning.rollout.dialogue import Dialogue, greedy_dialogue, speaking
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.greedy import chunks, row_numbers
from rllib_models.learning.rollout.play import views_at
from rllib_models.learning.rollout.sampling import greedy_episodes
from rllib_models.learning.rollout.scenes import Scenes
from rllib_models.networks.agents import Agents

_DEPENDENCE_ROWS, _DEPENDENCE_MESSAGES = 1024, 32


def shuffled_episodes(agents: Agents, count: int, rng: np.random.Generator, subset: str = "train") -> Episodes:
    """Greedy ones in which each listener gets the message, or the answers, of another episode's speaker."""

    def with_other_speakers(agents: Agents, scenes: Scenes, rng: np.random.Generator) -> Dialogue:
        return greedy_dialogue(agents, scenes, rng, speaking(agents, rng.permutation(scenes.speaker_inputs), rng))

    return greedy_episodes(agents, agents.split.weights(subset), count, rng, subset, with_other_speakers)


@torch.inference_mode()
def message_dependence(agents: Agents, played: Episodes, rng: np.random.Generator) -> float:
    """The mean KL divergence, in nats, of the listener's policy from its average over other messages."""
    rows = rng.integers(len(played.options), size=_DEPENDENCE_ROWS)
    others = rng.integers(len(played), size=(_DEPENDENCE_ROWS, _DEPENDENCE_MESSAGES))
    views = views_at(agents, played, rows)
    divergences = []
    for chunk in chunks(len(rows), row_numbers(agents, _DEPENDENCE_MESSAGES)):
        inputs = (views(chunk), played.signals[others[chunk]], played.options[rows[chunk]])
        memory = played.memories[rows[chunk], None].repeat(_DEPENDENCE_MESSAGES, axis=1)
        with agents.mode(rng):
            logits, *_ = agents.listen(*map(agents.tensor, (*inputs, memory)))
        divergences.append(influence(agents.tensor(played.listener.outputs[rows[chunk]]), logits))
    return torch.cat(divergences).mean().item()
