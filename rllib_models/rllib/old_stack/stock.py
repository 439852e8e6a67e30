"""What the callback does between the iterations of a stock PPO on the old API stack, in the learner's process."""

from functools import partial
from typing import Any

from commgscan.env import LISTENER, SPEAKER
from commgscan.errors import UsageError, warn
from rllib_models.config.names import key_of, root_of
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.summary import Summary
from rllib_models.rllib.auxiliary_trainer import AuxiliaryTrainer
from rllib_models.rllib.evaluation import take_over_evaluation
from rllib_models.rllib.old_stack.batched_sampler import PpoSampler, make_ppo_sampler
from rllib_models.rllib.old_stack.models import ListenerModel, agents_of, policy_with
from rllib_models.rllib.old_stack.policies import SettingsPolicy
from rllib_models.rllib.reuse import allow_reuse
from rllib_models.rllib.sampler_choice import need_of_stock
from rllib_models.rllib.settings import PPO_NAMES, SPEAKER_NAMES, check_ppo, learning_agents, ppo_settings, require_ppo
from rllib_models.rllib.turn_env import TurnEnv
from rllib_models.runtime.streams import stream


class StockTraining:
    """Joins `AuxiliaryTrainer` to the policies and the rollout workers."""

    def __init__(self, algorithm: Any) -> None:
        config = algorithm.config
        require_ppo(config)
        if config.enable_rl_module_and_learner or config.enable_env_runner_and_connector_v2:
            raise UsageError("IntrinsicRewards needs RLlib's old API stack. Pass the config through rllib_config.")
        policies = algorithm.env_runner.policy_map
        agents = agents_of(policies)
        check_ppo(config, agents.settings)
        _require_same(agents.models[SPEAKER].settings, agents.models[LISTENER].settings)
        if config.env is TurnEnv and isinstance(policies[LISTENER], SettingsPolicy):
            agents.settings = ppo_settings(config)  # Each policy knew only its own rate and entropy bonus.
        self.auxiliary = AuxiliaryTrainer(agents)
        take_over_evaluation(algorithm, self.auxiliary.trainer)
        allow_reuse(algorithm)
        self.sampler = "batched" if isinstance(algorithm.env_runner.input_reader, PpoSampler) else "stock"
        if config.input_ is make_ppo_sampler and "sampler" not in config.env_config and (need := need_of_stock(config)):
            warn(f"RLlib's own sampler is in use, for {need}. It is far slower than the batched one.")
        policy_with(policies, ListenerModel).logbook = self.auxiliary.logbook
        if len(learning := learning_agents(agents.settings)) < len(agents.models):
            algorithm.env_runner.set_is_policy_to_train(
                [name for name in config.policies if getattr(policies[name].model, "role", None) in learning]
            )
        _train_in_a_fixed_order(algorithm.env_runner)
        self.prepare_workers(algorithm)

    def prepare_workers(self, algorithm: Any) -> None:
        """Send the discriminator with the weights, and random streams that no other worker or iteration has."""
        trainer, group = self.auxiliary.trainer, algorithm.env_runner_group
        group.sync_weights()
        group.foreach_env_runner(partial(_seed_worker, seed=trainer.settings.seed, iteration=trainer.updates))

    def finish_iteration(self, algorithm: Any, result: dict) -> None:
        """Train the discriminator on the iteration's episodes, and add their metrics to its result."""
        if played := [each for own in algorithm.env_runner_group.foreach_env_runner(_take_played) for each in own]:
            self.auxiliary.learn(played, algorithm.config)
            self.auxiliary.report(result)
            result["sampler"] = self.sampler
            self.prepare_workers(algorithm)


def _require_same(speaker: Settings, listener: Settings) -> None:
    # These can follow from the listener's own class and spaces.
    own = {"listener", "observation", "episodes", "anneal_episodes", *PPO_NAMES, *SPEAKER_NAMES}
    for name in speaker.differences(listener):
        if key_of(name) not in own and root_of(name) != "listener_options":
            raise UsageError(
                f"The two models differ in {speaker.short_name(name)}. Give both the same custom_model_config."
            )


def _train_in_a_fixed_order(worker: Any) -> None:
    """The policies shuffle from one global stream, in the order of a set, which differs between processes."""
    as_set = worker.get_policies_to_train
    worker.get_policies_to_train = lambda batch=None: sorted(as_set(batch))


def _take_played(worker: Any) -> list[Summary]:
    played = list(worker.callbacks.played)
    worker.callbacks.played.clear()
    return played


def _seed_worker(worker: Any, seed: int, iteration: int) -> None:
    worker.callbacks.rng = stream(seed, "pseudo-messages", iteration, worker.worker_index)
    rng = stream(seed, "episodes", iteration, worker.worker_index)
    if isinstance(worker.input_reader, PpoSampler):
        worker.input_reader.rng = rng
    for env in worker.foreach_env(lambda env: env):
        if isinstance(env, TurnEnv):
            env.rng = rng
