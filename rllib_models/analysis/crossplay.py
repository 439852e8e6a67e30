"""Every run's speaker with every run's listener: whether they share a language."""

from collections.abc import Mapping
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np

from commgscan.errors import UsageError
from rllib_models.analysis.evaluation import episode_count, scene_stream, with_noise
from rllib_models.analysis.evidence import shuffled_episodes
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.dialogue import Dialogue, greedy_dialogue, speaking
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.sampling import greedy_episodes
from rllib_models.learning.rollout.scenes import Scenes
from rllib_models.networks.agents import Agents
from rllib_models.runtime.process import configure_process
from rllib_models.runtime.streams import stream
from rllib_models.storage.borrowed import seen_share
from rllib_models.storage.run_folder import RunFolder

MAX_RUNS = 32

# Each listener keeps its own view and its own asker.
_LISTENERS_OWN = ("observation", "lights_out", "reveal_target")


def cross_play(
    runs: Mapping[str, RunFolder], episodes: int | None = None, seed: int = 0, channel_noise: float | None = None
) -> dict[str, Any]:
    """Success, or else return, as [speaker][listener]. Each listener always has the scenes of its own evaluation."""
    if not 2 <= len(runs) <= MAX_RUNS:
        raise UsageError(f"Cross-play takes 2 to {MAX_RUNS} different runs; got {len(runs)}.")
    pairs = {name: with_noise(run.agents()[0], channel_noise) for name, run in runs.items()}
    _require_one_game(pairs)
    agents = list(pairs.values())
    configure_process(agents[0].settings.threads)
    settings = agents[0].settings
    count, measure = episode_count(episodes, settings), "success" if settings.has_success else "return"

    def table(subset: str) -> list[list[float]]:
        return [[_score(speaker, listener, subset, count, seed) for listener in agents] for speaker in agents]

    shuffled = (shuffled_episodes(each, count, stream(seed, "cross-play", each.settings.seed)) for each in agents)
    return {
        "runs": list(runs),
        "measure": measure,
        measure: table("train"),
        f"zero_shot_{measure}": table("test") if settings.game_instance.has_holdout() else None,
        # What each listener manages with no shared language at all, which can be most of its success.
        f"shuffled_{measure}": [_figure(each, settings) for each in shuffled],
        "weights_sha256": [each.weights_sha256() for each in agents],
        "zero_shot_seen_before": [seen_share(each.settings) for each in agents],
        "episodes": count,
        "channel_noise": agents[0].settings.channel_noise,
    }


def _score(speaker: Agents, listener: Agents, subset: str, count: int, seed: int) -> float:
    """A mean over the members of any populations. All get the same scenes, and the same noise."""
    figures, is_own = [], speaker is listener

    def talk(listener: Agents, scenes: Scenes, rng: np.random.Generator) -> Dialogue:
        return greedy_dialogue(listener, scenes, rng, speaking(speaker, scenes.speaker_inputs, rng))

    for talking, hearing in product(range(speaker.settings.speakers), range(listener.settings.listeners)):
        with speaker.paired(talking, 0), listener.paired(talking if is_own else 0, hearing):
            weights, rng = listener.split.weights(subset), scene_stream(listener.settings, seed, subset)
            played = greedy_episodes(listener, weights, count, rng, subset, talk)
        figures.append(_figure(played, listener.settings))
    return fmean(figures)


def _figure(played: Episodes, settings: Settings) -> float:
    return float((played.solved if settings.has_success else played.task_returns).mean())


def _require_one_game(pairs: Mapping[str, Agents]) -> None:
    (first, ours), *others = ((name, _conditions(agents)) for name, agents in pairs.items())
    for name, theirs in others:
        if unlike := [key for key in ours if key not in _LISTENERS_OWN and ours[key] != theirs.get(key)]:
            unlike = unlike[:1] if unlike[0] == "game" else unlike
            found = "; ".join(f"{key} = {ours[key]!r} and {theirs.get(key)!r}" for key in unlike)
            remedy = "Give --channel-noise" if unlike == ["channel_noise"] else "Pair runs of one world and one channel"
            if set(unlike) <= {"withheld_seed", "rotation_seed"}:
                remedy = f"Train them with one given {' and '.join(unlike)}"
            raise UsageError(f"{first} and {name} do not fit each other: they have {found}. {remedy}.")


def _conditions(agents: Agents) -> dict[str, Any]:
    settings = agents.settings
    own = {"withheld_seed": settings.holdout_seed, "data_sha256": list(settings.data_sha256.values())}
    if settings.on_grid and settings.world.speaker_sees == "features":
        own["rotation_seed"] = settings.world.rotation_seed
    if settings.on_grid and settings.world.speaker_sees == "scene":
        own["the speaker's observation"] = settings.world.observation
    return {"game": settings.game} | settings.conditions() | own | {"a speaker that sees words": agents.sees_words}
