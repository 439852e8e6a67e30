"""The metrics that `commgscan evaluate` reports. docs/evaluation.md defines each."""

from numbers import Integral
from statistics import fmean
from typing import Any

import numpy as np

from commgscan.errors import UsageError
from commgscan.games.scripts.playing import scripted_successes
from commgscan.splits import split_of
from rllib_models.analysis import evidence, questions
from rllib_models.analysis.grid_evidence import grid_evidence
from rllib_models.analysis.language import averaged, language_report
from rllib_models.analysis.own_metrics import own_metrics
from rllib_models.config.checks import MAX_BATCH_NUMBERS
from rllib_models.config.settings import Settings, restored
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.sampling import greedy_episodes, scores_of
from rllib_models.networks.agents import Agents
from rllib_models.networks.checks import warn_if_random
from rllib_models.runtime.process import configure_process
from rllib_models.runtime.streams import stream
from rllib_models.storage.borrowed import seen_share
from rllib_models.storage.state import agents_state, load_agents_state

EPISODES, MAX_EPISODES = 2048, 100_000
_SCENE_STREAMS = {"train": "evaluate train", "test": "evaluate held out"}


def evaluate_agents(
    agents: Agents, episodes_trained: int, seed: int = 0, episodes: int | None = None
) -> dict[str, Any]:
    """Every rate is greedy, over so many fresh scenes that `seed` and the run's pick. Undefined metrics are None."""
    settings = agents.settings
    count = episode_count(episodes, settings)
    configure_process(settings.threads)
    warn_if_random(agents)
    rates, trained, held_out, rng = _play(agents, count, seed)
    if settings.in_population:
        each = [rates, *agents.over_pairs(lambda: _play(agents, count, seed)[0], skip=1)]
        measure = "success" if settings.has_success else "return"
        scored = {pair: own[f"train_{measure}"] for pair, own in zip(agents.scored_pairs(), each, strict=True)}
        by_pair = [
            [scored.get((row, column)) for column in range(settings.listeners)] for row in range(settings.speakers)
        ]
        rates = averaged(each) | {f"pair_{measure}": by_pair}
    return {
        "preset": settings.preset,
        "method": settings.method,
        "episodes_trained": episodes_trained,
        "weights_sha256": agents.weights_sha256(),
        "evaluation_episodes": count,
        "scene_seed": settings.seed,
        "channel_noise": settings.channel_noise,
        "zero_shot_split": settings.subset_name("test") if held_out else None,
        **({"zero_shot_seen_before": share} if (share := seen_share(settings)) else {}),
        **rates,
        **({"metrics": list(agents.metrics)} if agents.metrics else {}),
        **settings.game_instance.scripted_floors(settings.own_holdout(), count, seed),
        **({"scripted_successes": scripts} if (scripts := scripted_successes(settings, count, seed)) else {}),
        **({"channel_erasure": settings.channel_erasure} if settings.channel_erasure else {}),
        **(_questions(agents, trained, rng) if settings.question_size else {}),
        "message_dependence": evidence.message_dependence(agents, trained, rng),
        **(grid_evidence(agents, trained, held_out, rng) if trained.start and held_out else {}),
    } | language_report(agents, rng)


def scene_stream(settings: Settings, seed: int, subset: str) -> np.random.Generator:
    """For "train" or "test". Runs of one seed share their scenes, so arms are paired and seeds are independent."""
    return stream(seed, _SCENE_STREAMS[subset], settings.seed)


def episode_count(episodes: int | None, settings: Settings) -> int:
    """A user's number of episodes, checked, or the usual one. Off the grid every view is kept, which sets a limit."""
    if episodes is not None and not (isinstance(episodes, Integral) and 1 <= episodes <= MAX_EPISODES):
        raise UsageError(f"episodes must be a whole number from 1 to {MAX_EPISODES:,}; got {episodes!r}.")
    room = MAX_BATCH_NUMBERS // (settings.episode_steps * settings.view_space.low.size)
    if settings.on_grid:
        return int(episodes or EPISODES)
    if episodes and episodes > room:
        raise UsageError(f"This game's views leave room for {room:,} episodes; got {episodes:,}.")
    return int(episodes or min(EPISODES, room))


def with_noise(agents: Agents, channel_noise: float | None) -> Agents:
    """The same agents on a channel with other noise. None keeps that of their training."""
    return in_other_world(agents, {} if channel_noise is None else {"channel_noise": channel_noise})


def in_other_world(agents: Agents, changes: dict[str, Any]) -> Agents:
    """A copy of the agents under other settings of their world or channel, if there are any changes."""
    if not changes:
        return agents
    settings = agents.settings
    other = Agents.build(restored(settings.flat() | {settings.full_name(name): each for name, each in changes.items()}))
    try:
        load_agents_state(other, agents_state(agents))
    except RuntimeError:
        raise UsageError(f"These agents do not fit a world with another {' or '.join(changes)}.") from None
    other.episodes_trained = agents.episodes_trained
    return other


def _play(
    agents: Agents, count: int, seed: int
) -> tuple[dict[str, Any], Episodes, Episodes | None, np.random.Generator]:
    """One pair's rates, its training and any withheld episodes, and the stream that the evidence goes on with."""

    def played(subset: str) -> Episodes:
        weights, scenes = agents.split.weights(subset), scene_stream(agents.settings, seed, subset)
        return greedy_episodes(agents, weights, count, scenes, subset)

    trained, held_out = played("train"), played("test") if agents.settings.game_instance.has_holdout() else None
    rng = stream(seed, "evaluate", run_seed := agents.settings.seed)
    rates = {
        **scores_of(agents, trained, "train"),
        **(
            scores_of(agents, held_out, "zero_shot")
            if held_out
            else {"zero_shot_success": None, "zero_shot_return": None}
        ),
        "zero_shot_by_task": _by_task(agents, held_out, rng) if held_out and agents.settings.on_grid else {},
        **scores_of(agents, evidence.shuffled_episodes(agents, count, rng), "shuffled"),
    } | own_metrics(agents, trained, stream(seed, "metrics", run_seed))
    if agents.settings.question_size:
        rates |= scores_of(agents, questions.with_shuffled_questions(agents, count, rng), "shuffled_questions")
    if agents.settings.concept_frequencies != "even" and agents.settings.has_success:
        alike = greedy_episodes(agents, agents.split.train, count, stream(seed, "evaluate alike", run_seed))
        rates["train_success_alike"] = float(alike.solved.mean())
    if agents.settings.sequences:
        rates["zero_shot_shuffled_success"] = float(
            evidence.shuffled_episodes(agents, count, rng, "test").solved.mean()
        )
        rates["success_by_clauses"] = _by_clauses(agents, min(count, EPISODES), rng)
    return rates, trained, held_out, rng


def _questions(agents: Agents, trained: Episodes, rng: np.random.Generator) -> dict[str, Any]:
    bits = questions.question_information(agents, trained, rng)
    return {
        "question_information": fmean(bits),
        "question_information_by_round": bits,
        "answer_meanings": questions.answer_meanings(agents),
    }


def _by_clauses(agents: Agents, count: int, rng: np.random.Generator) -> dict[str, float]:
    """Out to the longest instruction, but a validation run stops short of the test's lengths."""
    split, lengths = agents.split, np.arange(1, agents.settings.most_clauses + 1)
    scored = lengths[split.train | split.test | (not agents.settings.validation)].tolist()
    return {str(each): float(greedy_episodes(agents, lengths == each, count, rng).solved.mean()) for each in scored}


def _by_task(agents: Agents, held_out: Episodes, rng: np.random.Generator) -> dict[str, float]:
    rates = {}
    for name, among in _tasks(agents).items():
        whole = np.array_equal(among, agents.split.test)
        rates[name] = float((held_out if whole else greedy_episodes(agents, among, len(held_out), rng)).solved.mean())
    return rates


def _tasks(agents: Agents) -> dict[str, np.ndarray]:
    split, world = split_of(agents.settings), agents.settings.world
    tasks = {task: split.test & split.of_task(task) for task in split.tasks_in(split.test)}
    if world.split == "numeral" and not world.object_attributes and not world.large:
        # The paper's Table 1 gives this one object's figure.
        tasks |= {f"{task} (red square)": among & (split.pairs == "red square") for task, among in tasks.items()}
    return tasks
