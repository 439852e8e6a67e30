"""What the callback does between the iterations of a stock PPO on the old API stack, in the learner's process."""

from functools import partial
from typing import Any

from commgscan.env import LISTENER, SPEAKER
from commgscan.errors import UsageError, warn
from rllib_models.config.names import key_of, root_of
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.episodes import Episodes, joined
from rllib_models.learning.rollout.summary import Summary
from rllib_models.learning.shaping import add_learners_rewards
from rllib_models.rllib.auxiliary_trainer import AuxiliaryTrainer
from rllib_models.rllib.methods import adapt
from rllib_models.rllib.old_stack.batched_sampler import PpoSampler, make_ppo_sampler
from rllib_models.rllib.old_stack.models import ListenerModel, agents_of, policy_with
from rllib_models.rllib.old_stack.policies import SettingsPolicy, checkpoint_with
from rllib_models.rllib.sampler_choice import need_of_stock
from rllib_models.rllib.settings import POLICY_NAMES, PPO_NAMES, check_ppo, learning_agents, ppo_settings, require_ppo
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
        adapt(algorithm, self.auxiliary.trainer)
        self.sampler = "batched" if isinstance(algorithm.env_runner.input_reader, PpoSampler) else "stock"
        if config.input_ is make_ppo_sampler and "sampler" not in config.env_config and (need := need_of_stock(config)):
            warn(f"RLlib's own sampler is in use, for {need}. It is far slower than the batched one.")
        checkpoint_with(policy_with(policies, ListenerModel), self.auxiliary.logbook)
        if len(learning := learning_agents(agents.settings)) < len(agents.models):
            asked = algorithm.env_runner.get_policies_to_train()
            algorithm.env_runner.set_is_policy_to_train(
                [name for name in asked if getattr(policies[name].model, "role", None) in learning]
            )
        _train_in_a_fixed_order(algorithm.env_runner)
        self.prepare_workers(algorithm)

    def prepare_workers(self, algorithm: Any) -> None:
        """Send the discriminator with the weights, and random streams that no other worker or iteration has."""
        trainer, group = self.auxiliary.trainer, algorithm.env_runner_group
        group.sync_weights()
        group.foreach_env_runner(partial(_seed_worker, seed=trainer.settings.seed, iteration=trainer.updates))
        if (agents := trainer.agents).has_user_code:
            state = {"terms": agents.terms.state_dict(), "kept": agents.kept.arrays()}
            group.foreach_env_runner(partial(_give_state, **state), local_env_runner=False)

    def finish_iteration(self, algorithm: Any, result: dict) -> None:
        """Train the discriminator on the iteration's episodes, and add their metrics to its result."""
        if played := [each for own in algorithm.env_runner_group.foreach_env_runner(_take_played) for each in own]:
            self._advance_rewards(algorithm.env_runner_group)
            self.auxiliary.learn(played, algorithm.config)
            self.auxiliary.report(result)
            result["sampler"] = self.sampler
            self.prepare_workers(algorithm)

    def _advance_rewards(self, group: Any) -> None:
        """Workers pay from their copy of a reward's state, until the learner's has seen all of their episodes."""
        trainer = self.auxiliary.trainer
        if trainer.agents.learners_rewards:
            taken = group.foreach_env_runner(_take_rewarded, local_env_runner=False)
            if episodes := [each for own in taken for each in own]:
                rng = stream(trainer.settings.seed, "pseudo-messages", trainer.updates)
                add_learners_rewards(trainer.agents, joined(episodes), rng)


def _require_same(speaker: Settings, listener: Settings) -> None:
    # These can follow from the listener's own class and spaces.
    own = {"listener", "observation", "episodes", "anneal_episodes", *PPO_NAMES, *POLICY_NAMES}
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


def _give_state(worker: Any, terms: dict[str, Any], kept: dict[str, Any]) -> None:
    agents = agents_of(worker.policy_map)
    agents.terms.load_state_dict(terms)
    agents.kept.load(kept)
    worker.callbacks.rewarded = [] if agents.learners_rewards else None


def _take_rewarded(worker: Any) -> list[Episodes]:
    return worker.callbacks.rewarded or []


def _seed_worker(worker: Any, seed: int, iteration: int) -> None:
    worker.callbacks.rng = stream(seed, "pseudo-messages", iteration, worker.worker_index)
    rng = stream(seed, "episodes", iteration, worker.worker_index)
    if isinstance(worker.input_reader, PpoSampler):
        worker.input_reader.rng = rng
    for env in worker.foreach_env(lambda env: env):
        if isinstance(env, TurnEnv):
            env.rng = rng
            env.draw_as(agents_of(worker.policy_map).settings)
