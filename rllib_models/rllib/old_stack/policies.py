"""RLlib policies, which hold the models, and carry the training core's state into RLlib's checkpoints."""

from functools import cache
from pathlib import Path
from typing import Any

from gymnasium import Space
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.policy.torch_policy_v2 import TorchPolicyV2
from ray.rllib.policy.view_requirement import ViewRequirement

from commgscan.env import SPEAKER
from commgscan.errors import UsageError
from rllib_models.analysis.logbook import Logbook
from rllib_models.learning.rollout import columns
from rllib_models.rllib.old_stack.export import export_onnx
from rllib_models.rllib.old_stack.models import BUILT_IN_MODELS, ModelAgents, model_class
from rllib_models.rllib.options import refuse_wrappers
from rllib_models.rllib.settings import own_settings, ppo_settings
from rllib_models.runtime.process import configure_process
from rllib_models.runtime.streams import global_streams

_STATE = "commgscan"


class SettingsPolicy(TorchPolicyV2):
    """Builds its model from the settings that its config stands for."""

    config: dict[str, Any]
    read_settings: Any = staticmethod(ppo_settings)
    agents: ModelAgents | None = None  # Set by `agents_of`.
    logbook: Logbook | None = None  # Set on the learner's listener alone.

    def __init__(self, observation_space: Space, action_space: Space, config: dict) -> None:
        if not hasattr(config["callbacks"], "add_rewards"):
            raise UsageError("The config's callbacks must be IntrinsicRewards or a subclass: it adds the rewards.")
        settings, model = self.read_settings(config), config["model"]
        refuse_wrappers(model)
        kind = model["custom_model"]
        if kind in BUILT_IN_MODELS:
            kind = model_class(settings, kind.role)
        options = model["custom_model_config"] | {"settings": settings}
        model = model | {"custom_model": kind, "custom_model_config": options}
        for name in ("lr", "entropy_coeff"):
            if isinstance(schedule := config.get(name), list | tuple):  # The new API stack's way to give one.
                config = config | {name: schedule[0][1], f"{name}_schedule": schedule}
        configure_process(settings.threads)
        with global_streams(settings.seed, f"{getattr(kind, 'role', kind)} model"):
            super().__init__(observation_space, action_space, config | {"model": model})

    def export_model(self, export_dir: str, onnx: int | None = None) -> None:
        """Write model.pt as RLlib does, or model.onnx of that opset, in evaluation mode."""
        training = self.model.training
        self.model.eval()
        try:
            if onnx and self.agents:
                export_onnx(self.model, self.agents, Path(export_dir), onnx)
            else:
                super().export_model(export_dir, onnx)
        finally:
            self.model.train(training)

    def get_weights(self) -> dict[str, Any]:
        """A copy. RLlib's own arrays share their memory with the model, and so go on learning."""
        return {name: each.copy() for name, each in super().get_weights().items()}

    def get_state(self) -> dict[str, Any]:
        """RLlib's state, with the trainer's and the log's."""
        return super().get_state() | ({_STATE: self.logbook.state()} if self.logbook else {})

    def set_state(self, state: dict[str, Any]) -> None:
        """Take a checkpoint's state, but keep this policy's config, which population-based training has changed."""
        config = self.config
        super().set_state(state)
        self.config = config
        if hasattr(self, "cur_lr"):  # The checkpoint has brought its own rate and entropy bonus.
            self.cur_lr, self.entropy_coeff = config["lr"], config["entropy_coeff"]
            for group in (group for optimizer in self._optimizers for group in optimizer.param_groups):
                group["lr"] = self.cur_lr
            self.on_global_var_update({"timestep": self.global_timestep})  # A schedule goes on from there.
        if self.agents:
            self.agents.unreadable_source = ""
        if self.logbook and _STATE in state:
            self.logbook.restore(state[_STATE])


def checkpoint_with(policy: Any, logbook: Logbook) -> None:
    """Have a learner's policy carry the trainer's state and the log, even if its class is RLlib's own."""
    policy.logbook = logbook
    if isinstance(policy, SettingsPolicy):
        return
    get_state, set_state = policy.get_state, policy.set_state

    def restore(state: dict[str, Any]) -> None:
        set_state(state)
        logbook.trainer.agents.unreadable_source = ""
        if _STATE in state:
            logbook.restore(state[_STATE])

    policy.get_state, policy.set_state = lambda: get_state() | {_STATE: logbook.state()}, restore


@cache
def with_settings(policy_class: type) -> type:
    """A policy class that is also a `SettingsPolicy`, with its loss untouched."""
    if issubclass(policy_class, SettingsPolicy):
        return policy_class
    return type(policy_class.__name__, (SettingsPolicy, policy_class), {"__module__": __name__})


class ActingPolicy(SettingsPolicy):
    """Only acts: the project's algorithms have losses that span both agents, so the `Trainer` does the learning."""

    read_settings = staticmethod(own_settings)

    def __init__(self, observation_space: Space, action_space: Space, config: dict) -> None:
        super().__init__(observation_space, action_space, config)
        # With no loss to try out on a dummy batch, the stock sampler's columns must be named.
        requirements = self.view_requirements
        for unused in (SampleBatch.NEXT_OBS, SampleBatch.PREV_ACTIONS, SampleBatch.PREV_REWARDS):
            del requirements[unused]
        requirements.update({name: ViewRequirement() for name in (columns.VALUES, columns.OUTPUTS)})
        for name, requirement in requirements.items():
            requirement.used_for_compute_actions = name == columns.OBS

    def compute_single_action(self, *arguments: Any, explore: bool | None = None, **options: Any) -> Any:
        """RLlib's own, where its action distribution is the agent's."""
        settings, role = self.model.settings, self.model.role
        unlike = {
            "has a memory": settings.declared(role).memory,
            "says each symbol after the last": role == SPEAKER
            and (settings.variable_length or settings.declared(role).autoregressive),
            "explores by ε, not by its outputs": settings.algorithm_entry.q_learning
            and (self.config["explore"] if explore is None else explore),
        }
        for reason in filter(unlike.get, unlike):
            raise UsageError(
                f"compute_single_action cannot act for a {role} that {reason}. Use tuning.api.play(algorithm, "
                "instruction), or algorithm.agents.greedy_messages and .listen."
            )
        training = self.model.training
        try:
            return super().compute_single_action(*arguments, explore=explore, **options)
        finally:
            self.model.train(training)

    def optimizer(self) -> list:
        """None: the `Trainer` has them."""
        return []

    def set_state(self, state: dict[str, Any]) -> None:
        """Take a checkpoint's state, but for any optimisers that its policy had."""
        super().set_state(state | {"_optimizer_variables": []})

    def extra_action_out(self, input_dict: Any, state_batches: Any, model: Any, action_dist: Any) -> dict:
        """The baseline of each action, for the callback's advantages."""
        return {columns.VALUES: model.value_function()}
