"""RLlib's `evaluate`, on the learner's own agents and the batched world.

RLlib's own counts the first episodes to end among many envs, and successes end first. On the training runner it also
disturbs the run's episodes and counters.
"""

import math
from typing import Any

import numpy as np
from ray.rllib.utils import force_list

from commgscan.config import GameConfig
from commgscan.errors import UsageError, warn
from commgscan.splits import split_of
from rllib_models.analysis.evaluation import EPISODES, in_other_world
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.sampling import SampleRequest, greedy_episodes, sample_episodes
from rllib_models.learning.trainer import Trainer
from rllib_models.rllib.results import env_runner_results
from rllib_models.rllib.sampler_choice import EPISODE_HOOKS, own_hooks
from rllib_models.runtime.streams import stream
from rllib_models.storage.borrowed import seen_share, seen_text

SUBSET = "subset"  # The key of an evaluation's env_config.
_AT_ONCE = 2048


def subset_weights(settings: Settings, subset: str) -> np.ndarray:
    """What the concepts of "train", "validation" or "test" are drawn in proportion to, if training left them alone."""
    split = split_of(settings)
    if subset == "train":
        return split.frequencies
    if subset not in ("validation", "test"):
        raise UsageError(f"An evaluation's subset is 'train', 'validation' or 'test'; got {subset!r}.")
    mask = split_of(settings.model_copy(update={"validation": subset == "validation"})).test
    if (mask & split.train).any():
        raise UsageError(
            f"This run trains on its {subset} split. Give rllib_config validation={subset == 'validation'}."
        )
    return mask


def take_over_evaluation(algorithm: Any, trainer: Trainer) -> None:
    """Give an algorithm our `evaluate`, unless it has the user's own, or runners that must call their hooks."""
    config, new = algorithm.config, algorithm.config.enable_env_runner_and_connector_v2
    if config.custom_evaluation_function:
        return
    evaluation = _Evaluation(algorithm, trainer)
    hooks = [hook for each in force_list(config.callbacks_class) for hook in own_hooks(each, EPISODE_HOOKS)]
    hooks += [hook for hook in EPISODE_HOOKS if getattr(config, f"callbacks_{hook}", None)]
    if new and hooks and algorithm.eval_env_runner_group:
        return
    algorithm.evaluate = evaluation
    if hooks and config.evaluation_interval:
        warn(f"{hooks[0]} is not called in evaluation, which plays its episodes all at once.")
    for option in ("evaluation_num_env_runners", "evaluation_parallel_to_training"):
        if config[option]:
            warn(f"{option} has no effect: evaluation plays its episodes all at once, in the learner's process.")


class _Evaluation:
    def __init__(self, algorithm: Any, trainer: Trainer) -> None:
        self.algorithm, self.trainer, settings = algorithm, trainer, trainer.settings
        own, theirs = algorithm.config.env_config, algorithm.evaluation_config.env_config
        changed = {name: value for name, value in theirs.items() if own.get(name) != value}
        self.world = {name: value for name, value in changed.items() if name in GameConfig.model_fields}
        to_validation = self.world.pop("validation", None)
        self.subset = changed.get(SUBSET, "validation" if to_validation and settings.validation else "train")
        subset_weights(in_other_world(trainer.agents, self.world).settings, self.subset)  # So that a mistake shows now.
        for name in changed.keys() - {SUBSET, *self.world} - ({"validation"} if self.subset == "validation" else set()):
            warn(f"The evaluation's {name} has no effect. To choose its concepts, give its env_config a {SUBSET!r}.")
        if self.subset != "train" and (share := seen_share(settings)):
            warn(seen_text(share))

    def __call__(self, parallel_train_future: Any = None) -> dict[str, Any]:
        if parallel_train_future:
            parallel_train_future.result()  # The agents are the learner's own.
        algorithm = self.algorithm
        self._tell("on_evaluate_start")
        count, solved, turns = self._play()
        figures = env_runner_results(count, solved, turns) | {"success": solved / count, "num_env_steps_sampled": turns}
        results = {"env_runners": figures, "num_env_steps_sampled_this_iter": turns, "timesteps_this_iter": turns}
        if algorithm.config.enable_env_runner_and_connector_v2:  # There a result is compiled from the logger.
            algorithm.metrics.log_dict(figures, key=("evaluation", "env_runners"), window=1)
        self._tell("on_evaluate_end", evaluation_metrics=results)
        return results

    def _play(self) -> tuple[int, int, int]:
        config, trainer = self.algorithm.config, self.trainer
        agents, rng = (
            in_other_world(trainer.agents, self.world),
            stream(trainer.settings.seed, "RLlib", trainer.updates),
        )
        weights = subset_weights(agents.settings, self.subset)
        wanted = EPISODES if config.evaluation_duration == "auto" else config.evaluation_duration
        by_steps = config.evaluation_duration_unit == "timesteps" and config.evaluation_duration != "auto"
        longest, pairs = agents.settings.max_steps * agents.settings.most_clauses + 2, agents.scored_pairs()
        count = solved = turns = batches = 0
        while (missing := wanted - (turns if by_steps else count)) > 0:
            size = min(_AT_ONCE, math.ceil(missing / longest) if by_steps else missing, math.ceil(wanted / len(pairs)))
            with agents.paired(*pairs[batches % len(pairs)]):
                if self.algorithm.evaluation_config.explore:
                    epsilon = agents.settings.epsilon(trainer.episodes)
                    played = sample_episodes(agents, SampleRequest(size, weights, epsilon=epsilon), rng)
                else:
                    played = greedy_episodes(agents, weights, size, rng)
            count, solved, turns = count + size, solved + int(played.solved.sum()), turns + size + len(played.last)
            batches += 1
        return count, solved, turns

    def _tell(self, hook: str, **arguments: Any) -> None:
        algorithm = self.algorithm
        functions = [getattr(each, hook) for each in force_list(algorithm.callbacks)]
        for function in (*functions, *force_list(getattr(algorithm.config, f"callbacks_{hook}"))):
            function(algorithm=algorithm, metrics_logger=algorithm.metrics, **arguments)
