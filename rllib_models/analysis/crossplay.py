"""Every run's speaker with every run's listener: whether they share a language."""

from collections.abc import Mapping
from copy import deepcopy
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np

from commgscan.config import GameConfig
from commgscan.errors import UsageError
from rllib_models.analysis.evaluation import episode_count, scene_stream, with_noise
from rllib_models.analysis.evidence import shuffled_success
from rllib_models.learning.rollout.greedy import play_greedily
from rllib_models.learning.rollout.sampling import draw_scenes
from rllib_models.networks.agents import Agents
from rllib_models.runtime.process import configure_process
from rllib_models.runtime.streams import stream
from rllib_models.storage.borrowed import seen_share
from rllib_models.storage.run_folder import RunFolder

MAX_RUNS = 32

# Each listener keeps its own view, which no speaker sees.
_LISTENERS_OWN = ("observation", "lights_out", "reveal_target")


def cross_play(
    runs: Mapping[str, RunFolder], episodes: int | None = None, seed: int = 0, channel_noise: float | None = None
) -> dict[str, Any]:
    """Success as [speaker][listener]. Each listener gets the scenes of its own evaluation, from every speaker."""
    count = episode_count(episodes)
    if not 2 <= len(runs) <= MAX_RUNS:
        raise UsageError(f"Cross-play takes 2 to {MAX_RUNS} different runs; got {len(runs)}.")
    pairs = {name: with_noise(run.agents()[0], channel_noise) for name, run in runs.items()}
    _require_one_game(pairs)
    agents = list(pairs.values())
    configure_process(agents[0].settings.threads)
    success, zero_shot = ([_column(agents, each, mask, count, seed) for each in agents] for mask in ("train", "test"))
    return {
        "runs": list(runs),
        "success": np.transpose(success).tolist(),
        "zero_shot_success": np.transpose(zero_shot).tolist(),
        # What each listener manages with no shared language at all, which can be most of its success.
        "shuffled_success": [
            shuffled_success(each, count, stream(seed, "cross-play", each.settings.seed)) for each in agents
        ],
        "weights_sha256": [each.weights_sha256() for each in agents],
        "zero_shot_seen_before": [seen_share(each.settings) for each in agents],
        "episodes": count,
        "channel_noise": agents[0].settings.channel_noise,
    }


def _column(speakers: list[Agents], listener: Agents, mask: str, count: int, seed: int) -> list[float]:
    rng = scene_stream(listener.settings, seed, mask)
    ids, world = draw_scenes(listener, listener.split.weights(mask), count, rng)

    def rate(speaker: Agents) -> float:
        own = deepcopy(rng)  # All get the same noise, too.
        lexicons = speaker.over_pairs(lambda: speaker.greedy_messages(ids, own), every_listener=False)
        rates = []
        for messages, index in product(lexicons, range(listener.settings.listeners)):
            with listener.paired(0, index):
                rates.append(play_greedily(listener, world, ids, messages, deepcopy(own)).solved.mean())
        return fmean(rates)

    return [rate(speaker) for speaker in speakers]


def _require_one_game(pairs: Mapping[str, Agents]) -> None:
    (first, ours), *others = (
        (name, dict(agents.settings) | {"withheld_seed": agents.settings.holdout.seed})
        for name, agents in pairs.items()
    )
    for name, theirs in others:
        if unlike := [key for key in GameConfig.model_fields if key not in _LISTENERS_OWN and ours[key] != theirs[key]]:
            found = "; ".join(f"{key} = {ours[key]!r} and {theirs[key]!r}" for key in unlike)
            remedy = "Give --channel-noise" if unlike == ["channel_noise"] else "Pair runs of one world and one channel"
            remedy = "Train them with one given withheld_seed" if unlike == ["withheld_seed"] else remedy
            raise UsageError(f"{first} and {name} do not fit each other: they have {found}. {remedy}.")
