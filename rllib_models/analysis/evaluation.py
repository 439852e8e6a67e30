"""The metrics that `commgscan evaluate` reports. docs/evaluation.md defines each."""

from typing import Any

import numpy as np

from commgscan.scripted import floor
from rllib_models.analysis import evidence
from rllib_models.analysis.language import language_report
from rllib_models.learning.sampling import greedy_episodes, success
from rllib_models.networks.agents import Agents
from rllib_models.runtime.process import tune_process
from rllib_models.runtime.streams import stream

EPISODES = 2048


def evaluate_agents(agents: Agents, episodes_trained: int, seed: int = 0) -> dict[str, Any]:
    """Every rate is greedy, over `EPISODES` fresh scenes that `seed` picks. Undefined metrics are None."""
    settings, split = agents.settings, agents.split
    tune_process(settings.threads)
    trained = greedy_episodes(agents, split.train, EPISODES, stream(seed, "evaluate train"))
    held_out = greedy_episodes(agents, split.test, EPISODES, stream(seed, "evaluate held out"))
    rng = stream(seed, "evaluate")
    return {
        "preset": settings.preset,
        "method": settings.method,
        "episodes_trained": episodes_trained,
        "weights_sha256": agents.weights_sha256(),
        "evaluation_episodes": EPISODES,
        "train_success": float(trained.solved.mean()),
        "zero_shot_split": "validation" if settings.validation else "test",
        "zero_shot_success": float(held_out.solved.mean()),
        "zero_shot_by_task": {name: success(agents, among, EPISODES, rng) for name, among in _tasks(agents).items()},
        "shuffled_success": evidence.shuffled_success(agents, EPISODES, rng),
        "scripted_floor": floor(settings.world_only(), EPISODES, seed),
        "message_dependence": evidence.message_dependence(agents, trained, rng),
        "slot_swaps": evidence.slot_swaps(agents, EPISODES, rng),
        "train_failures": evidence.failures(agents, trained),
        "zero_shot_failures": evidence.failures(agents, held_out),
        "train_attention": evidence.attention_on_target(agents, trained),
        "zero_shot_attention": evidence.attention_on_target(agents, held_out),
    } | language_report(agents, rng)


def _tasks(agents: Agents) -> dict[str, np.ndarray]:
    split = agents.split
    tasks = {task: split.test & (split.tasks == task) for task in dict.fromkeys(split.tasks[split.test].tolist())}
    if agents.settings.split == "numeral":
        # The paper's Table 1 gives this one object's figure.
        tasks |= {f"{task} (red square)": among & (split.pairs == "red square") for task, among in tasks.items()}
    return tasks
