"""A run folder from an algorithm that the user built and trained through RLlib."""

from pathlib import Path
from typing import Any

from commgscan.errors import UsageError
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.analysis.logbook import Logbook
from rllib_models.config import plugins
from rllib_models.config.settings import Settings
from rllib_models.networks.agents import Agents
from rllib_models.rllib.algorithm import CommAlgorithm
from rllib_models.rllib.models import BUILT_IN_MODELS, ListenerModel, ModelAgents, policy_with
from rllib_models.rllib.new_stack.learner import IntrinsicLearner, learner_of
from rllib_models.storage import folders
from rllib_models.storage.run_folder import KIND, RunFolder
from rllib_models.storage.state import part


def save_run(algorithm: Any, path: Path | str) -> Path:
    """Write a new folder that `evaluate`, `play` and `report` open, and return its path."""
    logbook = logbook_of(algorithm)
    trainer, run = logbook.trainer, RunFolder(Path(path).expanduser())
    settings, state = _with_models(trainer.agents), trainer.state_dict()
    # Built as a reader of the folder will build them, so that what cannot be opened is never written.
    agents = Agents.build(settings)
    agents.load_state_dict(part("agents", state))
    evaluation = evaluate_agents(agents, trainer.episodes)
    trained_by = None if isinstance(algorithm, CommAlgorithm) else f"RLlib's {type(algorithm).__name__}"
    with folders.claimed(run.path, KIND, resume=False):
        run.write_whole(settings, state, logbook.records, evaluation, trained_by)
    return run.path


def logbook_of(algorithm: Any) -> Logbook:
    """An algorithm's log, and through it the `Trainer`, on either API stack."""
    if algorithm.config.enable_rl_module_and_learner:
        if issubclass(algorithm.config.learner_class, IntrinsicLearner):
            return learner_of(algorithm).beside.logbook
    elif logbook := getattr(policy_with(algorithm.env_runner.policy_map, ListenerModel), "logbook", None):
        return logbook
    raise UsageError("This algorithm has no IntrinsicRewards callback or connector. Make its config with rllib_config.")


def _with_models(agents: Agents) -> Settings:
    """The settings, naming any model that the user gave to a policy directly."""
    if not isinstance(agents, ModelAgents):
        return agents.settings
    own = {f"{role}_model": model for role, model in agents.models.items() if type(model) not in BUILT_IN_MODELS}
    for model in own.values():
        if options := model.model_config.get("custom_model_config", {}).keys() - {"settings", *Settings.model_fields}:
            raise UsageError(f"A run folder cannot hold the model's option {options.pop()!r}. Use algorithm.save().")
    paths = {name: plugins.path_of(type(model)) for name, model in own.items()}
    folder = {"plugin_folder": agents.settings.plugin_folder or str(Path.cwd())} if own else {}
    return agents.settings.model_copy(update=paths | folder)
