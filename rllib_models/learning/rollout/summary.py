"""What is kept of a batch once the agents have learnt from it."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.episodes import Episodes

Metrics = dict[str, float]


class Summary(NamedTuple):
    """Episodes without their steps: the discriminator's pairs, and means for the log."""

    concept_ids: np.ndarray
    speaker_views: np.ndarray
    messages: np.ndarray
    questions: np.ndarray
    task_returns: np.ndarray
    metrics: Metrics


def summary_of(episodes: Episodes, settings: Settings, losses: Metrics | None = None) -> Summary:
    """The summary of a batch, with the values of any loss terms on it."""
    returns = episodes.task_returns
    sums = {
        **({"sampled_success": episodes.solved.sum()} if settings.has_success else {}),
        "sampled_return": returns.sum(),
        "episode_steps": len(episodes.last) - (len(episodes) if settings.sub_policies else 0),
        "coverage_reward": 0,
        "influence_reward": 0,
    } | {name: earned.sum() for name, earned in episodes.term_rewards.items()}
    means = {name: float(total) / len(episodes) for name, total in sums.items()}
    said = episodes.messages, episodes.questions(settings.rounds)
    return Summary(episodes.concept_ids, episodes.speaker_views, *said, returns, means | (losses or {}))


def merged(summaries: Sequence[Summary]) -> Summary:
    """The summary of several batches together."""
    *arrays, metrics = zip(*summaries, strict=True)
    sizes = [len(each.concept_ids) for each in summaries]
    means = {name: fmean([each[name] for each in metrics], sizes) for name in metrics[0]}
    return Summary._make([*map(np.concatenate, arrays), means])
