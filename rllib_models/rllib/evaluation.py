"""RLlib's `evaluate`, on the learner's own agents and the batched world.

RLlib's own counts the first episodes to end among many envs, and successes end first. On the training runner it also
disturbs the run's episodes and counters.
"""

import math
from typing import Any

import numpy as np
import tree
from ray.rllib.utils import force_list

from commgscan.errors import UsageError, warn
from rllib_models.analysis.evaluation import EPISODES, in_other_world
from rllib_models.config.names import flattened
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.sampling import SampleRequest, greedy_episodes, sample_episodes
from rllib_models.learning.trainer import Trainer
from rllib_models.rllib.results import env_runner_results
from rllib_models.rllib.sampler_choice import EPISODE_HOOKS, own_hooks
from rllib_models.runtime.streams import stream
from rllib_models.storage.borrowed import seen_share, seen_text

SUBSET = "subset"  # The key of an evaluation's env_config.
_AT_ONCE = 2048
# What RLlib adds to an evaluation's results.
_OF_RUNNERS = (
    "num_healthy_workers",
    "actor_manager_num_outstanding_async_reqs",
    "num_remote_worker_restarts",
    "num_env_runners_dropped_lifetime",
)


def subset_weights(settings: Settings, subset: str) -> np.ndarray:
    """What the concepts of "train", "validation" or "test" are drawn in proportion to, if training left them alone."""
    split = settings.concept_split
    if subset == "train":
        return split.frequencies
    if subset not in ("validation", "test"):
        raise UsageError(f"An evaluation's subset is 'train', 'validation' or 'test'; got {subset!r}.")
    if not settings.game_instance.has_holdout():
        raise UsageError(f"This game withholds nothing, so it has no {subset} subset.")
    validation = (settings.validation or True) if subset == "validation" else False
    mask = settings.model_copy(update={"validation": validation}).concept_split.test
    if settings.game_instance.withholds_concepts() and (mask & split.train).any():
        raise UsageError(
            f"This run trains on its {subset} split. Give rllib_config validation={subset == 'validation'}."
        )
    return mask


def has_stock_evaluation(config: Any) -> bool:
    """Whether RLlib's own must run: for the user's function, or for runners that call the user's hooks."""
    has_runners = config.evaluation_interval or config.evaluation_num_env_runners
    calls_hooks = config.enable_env_runner_and_connector_v2 and has_runners and _episode_hooks(config)
    return bool(config.custom_evaluation_function or calls_hooks)


def take_over_evaluation(algorithm: Any, trainer: Trainer) -> None:
    """Give an algorithm our `evaluate`, unless it needs RLlib's."""
    config = algorithm.config
    if config.custom_evaluation_function:
        return
    evaluation = _Evaluation(algorithm, trainer)
    if has_stock_evaluation(config):
        return
    given = config.evaluation_config or {}
    for name in given.keys() - {"explore", "env_config"} if isinstance(given, dict) else ():
        raise UsageError(f"An evaluation_config honours only explore and env_config. Leave {name} out.")
    algorithm.evaluate = evaluation
    if (hooks := _episode_hooks(config)) and config.evaluation_interval:
        warn(f"{hooks[0]} is not called in evaluation, which plays its episodes all at once.")


def blank_evaluation(algorithm: Any, result: dict[str, Any]) -> None:
    """Give an iteration with no evaluation its keys, as nan. Tune takes a trial's columns from its first result."""
    config = algorithm.config
    if config.evaluation_interval and algorithm.iteration % config.evaluation_interval:
        blank = tree.map_structure(lambda figure: math.nan, _results(np.zeros(1), 0, 1, 1))
        result["evaluation"] = blank | dict.fromkeys(_OF_RUNNERS if algorithm.eval_env_runner_group else (), math.nan)


def _episode_hooks(config: Any) -> list[str]:
    hooks = [hook for each in force_list(config.callbacks_class) for hook in own_hooks(each, EPISODE_HOOKS)]
    return hooks + [hook for hook in EPISODE_HOOKS if getattr(config, f"callbacks_{hook}", None)]


def _results(task_returns: np.ndarray, success: float, turns: int, agents: int) -> dict[str, Any]:
    figures = env_runner_results(task_returns, turns, agents) | {"success": success, "num_env_steps_sampled": turns}
    return {"env_runners": figures, "num_env_steps_sampled_this_iter": turns, "timesteps_this_iter": turns}


class _Evaluation:
    def __init__(self, algorithm: Any, trainer: Trainer) -> None:
        self.algorithm, self.trainer, settings = algorithm, trainer, trainer.settings
        own, theirs = flattened(algorithm.config.env_config), flattened(algorithm.evaluation_config.env_config)
        changed = {name: value for name, value in theirs.items() if own.get(name) != value}
        of_game = set(map(settings.full_name, settings.conditions())) - {"game"}
        self.world = {name: value for name, value in changed.items() if settings.full_name(name) in of_game}
        to_validation = self.world.pop("validation", None)
        self.subset = changed.get(SUBSET, "validation" if to_validation and settings.validation else "train")
        scored = in_other_world(trainer.agents, self.world).settings
        asked = subset_weights(scored, self.subset)  # So that a mistake shows now.
        trained = trainer.agents.split.train
        trained = trained if settings.sequences else scored.space.translated(trained, settings.space)
        if self.subset != "train" and settings.game_instance.withholds_concepts() and (asked & trained).any():
            raise UsageError(f"This run trains on the {self.subset} concepts of the evaluation's env_config.")
        for name in changed.keys() - {SUBSET, *self.world} - ({"validation"} if self.subset == "validation" else set()):
            raise UsageError(f"An evaluation cannot change {name}. To choose its concepts, give it a {SUBSET!r}.")
        if self.subset != "train" and (share := seen_share(settings)):
            warn(seen_text(share))

    def __call__(self, parallel_train_future: Any = None) -> dict[str, Any]:
        if parallel_train_future:
            parallel_train_future.result()  # The agents are the learner's own.
        algorithm = self.algorithm
        self._tell("on_evaluate_start")
        results = _results(*self._play(), len(self.trainer.settings.agents))
        if algorithm.config.enable_env_runner_and_connector_v2:  # There a result is compiled from the logger.
            algorithm.metrics.log_dict(results["env_runners"], key=("evaluation", "env_runners"), window=1)
        self._tell("on_evaluate_end", evaluation_metrics=results)
        return results

    def _play(self) -> tuple[np.ndarray, float, int]:
        config, trainer = self.algorithm.config, self.trainer
        agents, rng = (
            in_other_world(trainer.agents, self.world),
            stream(trainer.settings.seed, "RLlib", trainer.updates),
        )
        weights = subset_weights(agents.settings, self.subset)
        wanted = EPISODES if config.evaluation_duration == "auto" else config.evaluation_duration
        by_steps = config.evaluation_duration_unit == "timesteps" and config.evaluation_duration != "auto"
        longest, pairs = agents.settings.episode_steps + 1 + agents.turns_of_talk, agents.scored_pairs()
        count = solved = turns = batches = 0
        returns = []
        while (missing := wanted - (turns if by_steps else count)) > 0:
            size = min(_AT_ONCE, math.ceil(missing / longest) if by_steps else missing, math.ceil(wanted / len(pairs)))
            with agents.paired(*pairs[batches % len(pairs)]):
                if self.algorithm.evaluation_config.explore:
                    epsilon = agents.settings.epsilon(trainer.episodes)
                    played = sample_episodes(agents, SampleRequest(size, weights, epsilon=epsilon), rng, self.subset)
                else:
                    played = greedy_episodes(agents, weights, size, rng, self.subset)
            count, solved, turns = count + size, solved + int(played.solved.sum()), turns + played.turns
            returns.append(played.task_returns)
            batches += 1
        return np.concatenate(returns), solved / count if agents.settings.has_success else math.nan, turns

    def _tell(self, hook: str, **arguments: Any) -> None:
        algorithm = self.algorithm
        functions = [getattr(each, hook) for each in force_list(algorithm.callbacks)]
        for function in (*functions, *force_list(getattr(algorithm.config, f"callbacks_{hook}"))):
            function(algorithm=algorithm, metrics_logger=algorithm.metrics, **arguments)
