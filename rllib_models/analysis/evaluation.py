"""The metrics that `commgscan evaluate` reports. docs/evaluation.md defines each."""

from numbers import Integral
from typing import Any

import numpy as np

from commgscan.errors import UsageError
from commgscan.scripted import floor
from rllib_models.analysis import evidence
from rllib_models.analysis.language import averaged, language_report
from rllib_models.analysis.own_metrics import own_metrics
from rllib_models.config.settings import Settings, restored
from rllib_models.learning.rollout.episodes import Episodes
from rllib_models.learning.rollout.sampling import greedy_episodes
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
    settings, count = agents.settings, episode_count(episodes)
    configure_process(settings.threads)
    warn_if_random(agents)
    rates, trained, held_out, rng = _play(agents, count, seed)
    if settings.in_population:
        each = [rates, *agents.over_pairs(lambda: _play(agents, count, seed)[0], skip=1)]
        scored = {pair: own["train_success"] for pair, own in zip(agents.scored_pairs(), each, strict=True)}
        by_pair = [
            [scored.get((row, column)) for column in range(settings.listeners)] for row in range(settings.speakers)
        ]
        rates = averaged(each) | {"pair_success": by_pair}
    floors = {"train": "scripted_floor"} | ({"test": "zero_shot_scripted_floor"} if settings.sequences else {})
    return {
        "preset": settings.preset,
        "method": settings.method,
        "episodes_trained": episodes_trained,
        "weights_sha256": agents.weights_sha256(),
        "evaluation_episodes": count,
        "scene_seed": settings.seed,
        "channel_noise": settings.channel_noise,
        "zero_shot_split": "validation" if settings.validation else "test",
        **({"zero_shot_seen_before": share} if (share := seen_share(settings)) else {}),
        **rates,
        **({"metrics": list(agents.metrics)} if agents.metrics else {}),
        **{name: floor(settings.world_only(), count, seed, subset) for subset, name in floors.items()},
        **(
            {"scripted_floor_without_holdout": floor(settings.world_only(), count, seed, knows_holdout=False)}
            if settings.withheld_share
            else {}
        ),
        "message_dependence": evidence.message_dependence(agents, trained, rng),
        "slot_swaps": evidence.slot_swaps(agents, min(count, EPISODES), rng),
        "train_failures": evidence.failures(agents, trained),
        "zero_shot_failures": evidence.failures(agents, held_out),
        "train_attention": evidence.attention_on_target(agents, trained),
        "zero_shot_attention": evidence.attention_on_target(agents, held_out),
    } | language_report(agents, rng)


def scene_stream(settings: Settings, seed: int, subset: str) -> np.random.Generator:
    """For "train" or "test". Runs of one seed share their scenes, so arms are paired and seeds are independent."""
    return stream(seed, _SCENE_STREAMS[subset], settings.seed)


def episode_count(episodes: int | None) -> int:
    """A user's number of episodes, checked, or the usual one."""
    if episodes is not None and not (isinstance(episodes, Integral) and 1 <= episodes <= MAX_EPISODES):
        raise UsageError(f"episodes must be a whole number from 1 to {MAX_EPISODES:,}; got {episodes!r}.")
    return int(episodes or EPISODES)


def with_noise(agents: Agents, channel_noise: float | None) -> Agents:
    """The same agents on a channel with other noise. None keeps that of their training."""
    return in_other_world(agents, {} if channel_noise is None else {"channel_noise": channel_noise})


def in_other_world(agents: Agents, changes: dict[str, Any]) -> Agents:
    """A copy of the agents under other settings of their world or channel, if there are any changes."""
    if not changes:
        return agents
    other = Agents.build(restored(agents.settings.model_dump() | changes))
    try:
        load_agents_state(other, agents_state(agents))
    except RuntimeError:
        raise UsageError(f"These agents do not fit a world with another {' or '.join(changes)}.") from None
    other.episodes_trained = agents.episodes_trained
    return other


def _play(agents: Agents, count: int, seed: int) -> tuple[dict[str, Any], Episodes, Episodes, np.random.Generator]:
    """One pair's rates, its training and withheld episodes, and the stream that the evidence goes on with."""
    trained, held_out = (
        greedy_episodes(agents, agents.split.weights(subset), count, scene_stream(agents.settings, seed, subset))
        for subset in _SCENE_STREAMS
    )
    rng = stream(seed, "evaluate", run_seed := agents.settings.seed)
    rates = {
        "train_success": float(trained.solved.mean()),
        "zero_shot_success": float(held_out.solved.mean()),
        "zero_shot_by_task": _by_task(agents, held_out, rng),
        "shuffled_success": evidence.shuffled_success(agents, count, rng),
    } | own_metrics(agents, trained, stream(seed, "metrics", run_seed))
    if agents.settings.concept_frequencies != "even":
        alike = greedy_episodes(agents, agents.split.train, count, stream(seed, "evaluate alike", run_seed))
        rates["train_success_alike"] = float(alike.solved.mean())
    if agents.settings.sequences:
        rates["zero_shot_shuffled_success"] = evidence.shuffled_success(agents, count, rng, "test")
        rates["success_by_clauses"] = _by_clauses(agents, min(count, EPISODES), rng)
    return rates, trained, held_out, rng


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
    split = agents.split
    tasks = {task: split.test & split.of_task(task) for task in split.tasks_in(split.test)}
    if agents.settings.split == "numeral" and not agents.settings.object_attributes and not agents.settings.large:
        # The paper's Table 1 gives this one object's figure.
        tasks |= {f"{task} (red square)": among & (split.pairs == "red square") for task, among in tasks.items()}
    return tasks
