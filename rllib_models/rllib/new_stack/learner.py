"""RLlib's PPO learner, which also holds the rest of the training core's state and trains the discriminator."""

from typing import Any

from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.utils import force_list
from ray.rllib.utils.metrics import NUM_ENV_STEPS_SAMPLED_LIFETIME

from commgscan.errors import UsageError
from rllib_models.rllib.auxiliary_trainer import AuxiliaryTrainer
from rllib_models.rllib.evaluation import blank_evaluation
from rllib_models.rllib.methods import adapt
from rllib_models.rllib.new_stack.checks import checked_settings
from rllib_models.rllib.new_stack.connector import AddIntrinsicRewards, SortModules
from rllib_models.rllib.new_stack.modules import agents_in
from rllib_models.rllib.settings import learning_agents

_STATE, _ADAPTED = "commgscan", "commgscan_ppo"


class IntrinsicLearner(PPOTorchLearner):
    """Builds its modules from the settings that its config stands for. PPO's loss is untouched."""

    def __init__(self, *, config: Any, module_spec: Any, **kwargs: Any) -> None:
        self.settings, self._timestep = checked_settings(config), 0
        if ReportMetrics not in force_list(config.callbacks_class):
            raise UsageError("Set your own callbacks before calling rllib_config, which adds one for the metrics.")
        for spec in module_spec.rl_module_specs.values():
            spec.model_config = {"settings": self.settings}
        super().__init__(config=config, module_spec=module_spec, **kwargs)

    def build(self) -> None:
        """Put the rewards at the head of the connectors."""
        super().build()
        self.auxiliary = AuxiliaryTrainer(agents_in(self.module))
        self.rewards = AddIntrinsicRewards(self.auxiliary.trainer)
        # The config's own list would put it after the connector that pads each episode with a step.
        self._learner_connector.prepend(self.rewards)
        self._learner_connector.append(SortModules())

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        """None for a fixed or frozen agent, which may have no weights."""
        if module_id in learning_agents(self.settings):
            super().configure_optimizers_for_module(module_id=module_id, config=config)

    def should_module_be_updated(self, module_id: str, multi_agent_batch: Any = None) -> bool:
        """Not if its agent is fixed or frozen."""
        learns = module_id in learning_agents(self.settings)
        return learns and super().should_module_be_updated(module_id, multi_agent_batch)

    def after_gradient_based_update(self, *, timesteps: dict[str, Any]) -> None:
        """Train the discriminator, before the weights go to the env runners."""
        played, self.rewards.played = self.rewards.played, []
        if played:
            self.auxiliary.learn(played, self.config)
        self._timestep = timesteps.get(NUM_ENV_STEPS_SAMPLED_LIFETIME, 0)
        super().after_gradient_based_update(timesteps=timesteps)

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        """RLlib's state. The whole of it, as a checkpoint asks for, has the trainer's and the log's too."""
        state = super().get_state(components, **kwargs)
        if components is not None:
            return state
        # RLlib's own leaves out how far the schedules have come, and the KL coefficients that it has adapted.
        kl = {module: float(each) for module, each in self.curr_kl_coeffs_per_module.items()}
        return state | {_STATE: self.auxiliary.logbook.state(), _ADAPTED: {"timestep": int(self._timestep), "kl": kl}}

    def set_state(self, state: dict[str, Any]) -> None:
        """The inverse of `get_state`."""
        super().set_state(state)
        if adapted := state.get(_ADAPTED):
            self._timestep = adapted["timestep"]
            for module in self.module.keys():  # noqa: SIM118 (It is no dictionary.)
                self.entropy_coeff_schedulers_per_module[module].update(self._timestep)
                first = self.config.get_config_for_module(module).kl_coeff
                self.curr_kl_coeffs_per_module[module].data.fill_(adapted["kl"].get(module, first))
        for optimizer, schedule in self._optimizer_lr_schedules.items():  # A checkpoint brings its own rates.
            self._set_optimizer_lr(optimizer, schedule.update(self._timestep))
        if _STATE in state:
            self.auxiliary.trainer.agents.unreadable_source = ""
            self.auxiliary.logbook.restore(state[_STATE])


class ReportMetrics(RLlibCallback):
    """Adds the learner's metrics to each result, under `custom_metrics`."""

    def on_algorithm_init(self, *, algorithm: Any, **kwargs: Any) -> None:
        """Give the algorithm an unbiased evaluation, among other methods."""
        adapt(algorithm, learner_of(algorithm).auxiliary.trainer)

    def on_train_result(self, *, algorithm: Any, result: dict, **kwargs: Any) -> None:
        """Log the iteration."""
        learner_of(algorithm).auxiliary.report(result)
        result["sampler"] = "stock"
        blank_evaluation(algorithm, result)


def learner_of(algorithm: Any) -> Any:
    """An algorithm's one learner, which is in this process."""
    [found] = algorithm.learner_group.foreach_learner(lambda learner: learner)
    return found.get()
