"""A run folder from a `Trainer`, or from an algorithm that the user built and trained through RLlib."""

from pathlib import Path
from typing import Any

from commgscan.errors import UsageError
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.analysis.logbook import Logbook
from rllib_models.config import plugins
from rllib_models.config.paths import user_path
from rllib_models.config.routing import is_bare
from rllib_models.config.settings import Settings
from rllib_models.learning.trainer import Trainer
from rllib_models.networks.agents import Agents
from rllib_models.storage import folders
from rllib_models.storage.run_folder import KIND, RunFolder
from rllib_models.storage.state import load_agents_state


def save_run(algorithm: Any, path: Path | str | None = None) -> Path:
    """Write a new folder that `evaluate`, `play` and `report` open, and return its path."""
    bare = isinstance(algorithm, Trainer)
    logbook = Logbook(algorithm) if bare else logbook_of(algorithm)
    trainer = logbook.trainer
    settings, state = _as_trained(trainer), trainer.state_dict()
    path = path or folders.unused_path(f"{settings.preset}-{settings.method}-seed{settings.seed}")
    # Built as a reader of the folder will build them, so that what cannot be opened is never written.
    run, agents = RunFolder(user_path(path)), Agents.build(settings)
    try:
        load_agents_state(agents, state)
    except RuntimeError:
        raise UsageError("These networks are not those that their settings name. Give yours as settings.") from None
    evaluation = evaluate_agents(agents, trainer.episodes)
    with folders.claimed(run.path, KIND, resume=False):
        records = logbook.records_to_date() if bare else logbook.records
        run.write_whole(settings, state, records, evaluation, None if bare else _trained_by(algorithm, trainer))
    return run.path


def logbook_of(algorithm: Any) -> Logbook:
    """An algorithm's log, and through it the `Trainer`, on either API stack."""
    from rllib_models.rllib.new_stack.learner import IntrinsicLearner, learner_of
    from rllib_models.rllib.old_stack.models import ListenerModel, policy_with  # Saving a `Trainer` needs no Ray.

    if algorithm.config.enable_rl_module_and_learner:
        if issubclass(algorithm.config.learner_class, IntrinsicLearner):
            return learner_of(algorithm).auxiliary.logbook
    elif logbook := getattr(policy_with(algorithm.env_runner.policy_map, ListenerModel), "logbook", None):
        return logbook
    raise UsageError("This algorithm has no IntrinsicRewards callback or connector. Make its config with rllib_config.")


def _trained_by(algorithm: Any, trainer: Trainer) -> str | None:
    """What trained it, if a run folder cannot name that, and so could not resume it truly."""
    from rllib_models.rllib.sampler_choice import own_hooks

    if getattr(algorithm, "trainer", None) is not trainer:
        return f"RLlib's {type(algorithm).__name__}"
    callbacks = algorithm.config.callbacks_class
    changes_rewards = own_hooks(callbacks, ("add_rewards", "on_postprocess_trajectory"))
    return f"an algorithm with the callback {callbacks.__name__}" if changes_rewards else None


def _as_trained(trainer: Trainer) -> Settings:
    """The settings, naming any algorithm or model that the user gave to the trainer or to a policy directly."""
    agents = trainer.agents
    own = {name: model for name in ("speaker_model", "listener_model") if (model := getattr(agents, name, None))}
    for model in own.values():
        for name in model.model_config.get("custom_model_config", {}).keys() - {"settings"}:
            if is_bare(name) and agents.settings.value(name) is None:
                raise UsageError(f"A run folder cannot hold the model's option {name!r}. Use algorithm.save().")
    if type(trainer.algorithm) is not agents.settings.component("algorithm"):
        own["algorithm"] = trainer.algorithm
    paths = {name: plugins.path_of(type(each)) for name, each in own.items()}
    folder = {"plugin_folder": agents.settings.plugin_folder or str(Path.cwd())} if own else {}
    return agents.settings.model_copy(update=paths | folder)
