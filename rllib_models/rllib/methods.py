"""The public methods of a built `Algorithm`: each works on these agents, or is refused by name."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from commgscan.errors import UsageError
from rllib_models.learning.trainer import Trainer
from rllib_models.rllib.evaluation import take_over_evaluation
from rllib_models.rllib.sources import pin_sources

_TWO_AGENTS = "The agents are one speaker and one listener. For several, give rllib_config speakers or listeners."
_ONE_POLICY = "Use export_policy_model(folder, agent) on the old API stack."
_REFUSED = {
    **dict.fromkeys(("add_policy", "remove_policy", "add_module", "remove_module"), _TWO_AGENTS),
    **dict.fromkeys(("evaluate_offline", "restore_offline_eval_runners"), "There is no offline data. Use evaluate."),
    "compute_actions": "Use compute_single_action on the old API stack, or tuning.api.play.",
    "export_model": _ONE_POLICY,
}
_REFUSED_ON_OLD = {
    "get_module": "Use get_policy(agent).model.",
    **dict.fromkeys(("get_state", "save_to_path"), "Use save."),
    **dict.fromkeys(("set_state", "restore_from_path"), "Use restore."),
}
_REFUSED_ON_NEW = {
    **dict.fromkeys(("get_policy", "compute_single_action"), "Use get_module(agent), or tuning.api.play."),
    **dict.fromkeys(("export_policy_model", "export_policy_checkpoint"), _ONE_POLICY),
}


def adapt(algorithm: Any, trainer: Trainer) -> None:
    """Replace the methods that would not do as they say. PPO's class is RLlib's own, so this changes the instance."""
    new = algorithm.config.enable_rl_module_and_learner
    for name, remedy in (_REFUSED | (_REFUSED_ON_NEW if new else _REFUSED_ON_OLD)).items():
        setattr(algorithm, name, partial(_refuse, name, remedy))
    if not new:
        algorithm.set_weights = partial(_set_weights, algorithm, trainer)
    algorithm.reset_config = partial(_built_again, algorithm)
    take_over_evaluation(algorithm, trainer)
    pin_sources(algorithm.config)
    if trainer.agents.unreadable_source:
        for name in ("train", "evaluate"):
            setattr(algorithm, name, _once_restored(getattr(algorithm, name), trainer))


def _refuse(name: str, remedy: str, *arguments: Any, **options: Any) -> None:
    raise UsageError(f"This algorithm has no {name}. {remedy}")


def _set_weights(algorithm: Any, trainer: Trainer, weights: dict[str, Any]) -> None:
    """RLlib's own leaves the workers, and any batch that they are playing, with the weights before."""
    type(algorithm).set_weights(algorithm, weights)
    algorithm.env_runner_group.sync_weights()
    trainer.parallelism.load_state_dict({})


def _once_restored(method: Callable, trainer: Trainer) -> Callable:
    @wraps(method)
    def checked(*arguments: Any, **options: Any) -> Any:
        if trainer.agents.unreadable_source:
            raise UsageError(trainer.agents.unreadable_source)
        return method(*arguments, **options)

    return checked


def _built_again(algorithm: Any, config: dict) -> bool:
    """For Tune's `reuse_actors`, which RLlib's algorithms do not support by themselves."""
    storage, trial = algorithm._storage, algorithm._trial_info
    algorithm.config = algorithm.evaluation_config  # Tune has put a dictionary there, which `cleanup` cannot read.
    algorithm.cleanup()
    for name in ("train", "evaluate"):
        vars(algorithm).pop(name, None)
    type(algorithm).__init__(algorithm, config=config, storage=storage)
    algorithm._trial_info = trial
    return True
