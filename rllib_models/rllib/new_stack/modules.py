"""The networks as `RLModule`s. RLlib builds one of each agent's in every env runner, and in the learner."""

from collections.abc import Mapping
from typing import Any

import torch
from gymnasium import spaces
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import TorchDeterministic, TorchMultiCategorical
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor

from commgscan.env import LISTENER, SPEAKER
from commgscan.errors import UsageError
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.columns import MESSAGE, OPTION, VIEW
from rllib_models.networks.agents import Agents
from rllib_models.networks.building import build_network
from rllib_models.networks.distributions import distribution_of
from rllib_models.rllib.observations import speaker_outputs
from rllib_models.rllib.settings import up_to_date
from rllib_models.rllib.turn_env import TurnEnv
from rllib_models.runtime.process import configure_process


class _Symbols(TorchMultiCategorical):
    def to_deterministic(self) -> TorchDeterministic:
        """RLlib's own cannot split a batch of these logits."""
        return TorchDeterministic(torch.stack([each.logits.argmax(-1) for each in self._cats], -1))


class AgentModule(TorchRLModule, ValueFunctionAPI):
    """Its `model_config` holds a whole `Settings` under "settings"."""

    role: str
    network: Any

    def setup(self) -> None:
        """Build the network."""
        if "settings" not in self.model_config:  # The project's learner and env runner put them there.
            raise UsageError("Set your own learner_class or env_runner_cls before calling rllib_config, not after.")
        self.settings: Settings = up_to_date(self.model_config["settings"])
        if self.observation_space != TurnEnv({"settings": self.settings}).observation_spaces[self.role]:
            raise UsageError(f"An env_to_module_connector must leave the {self.role}'s observations as they are.")
        configure_process(self.settings.threads)
        self.network = build_network(self.settings, self.role)

    def outputs_and_values(self, observations: Any) -> tuple[Tensor, Tensor]:
        """The parameters of each row's action distribution, and its baseline."""
        raise NotImplementedError

    def compute_values(self, batch: Mapping[str, Any], embeddings: Tensor | None = None) -> Tensor:
        """The baseline of each row."""
        return self._in_mode(batch, training=False)[1] if embeddings is None else embeddings

    def _in_mode(self, batch: Mapping[str, Any], training: bool) -> tuple[Tensor, Tensor]:
        self.network.train(training)
        return self.outputs_and_values(batch[Columns.OBS])

    def _forward(self, batch: Mapping[str, Any], **kwargs: Any) -> dict[str, Tensor]:
        return {Columns.ACTION_DIST_INPUTS: self._in_mode(batch, training=False)[0]}

    def _forward_train(self, batch: Mapping[str, Any], **kwargs: Any) -> dict[str, Tensor]:
        outputs, values = self._in_mode(batch, training=True)
        # PPO's loss hands the embeddings to `compute_values`, which so needs no second pass.
        return {Columns.ACTION_DIST_INPUTS: outputs, Columns.EMBEDDINGS: values}


class SpeakerModule(AgentModule):
    """From a concept to its message's distribution. It also holds the discriminator, which so travels with it."""

    role = SPEAKER

    def setup(self) -> None:
        """Build the network and the discriminator."""
        super().setup()
        self.discriminator = build_network(self.settings, "discriminator")
        self.distribution, self.split = distribution_of(self.settings), self.settings.concept_split
        if isinstance(self.action_space, spaces.MultiDiscrete):
            symbols = self.action_space.nvec.tolist()
            self.action_dist_cls = _Symbols.get_partial_dist_cls(input_lens=symbols)

    def outputs_and_values(self, observations: Any) -> tuple[Tensor, Tensor]:
        """The parameters of each row's message distribution, and its value."""
        raw, values = speaker_outputs(self.network, observations, self.settings)
        return self.distribution.outputs(raw), values


class ListenerModule(AgentModule):
    """From a view and a message to actions. A hierarchical listener's first action is its master's choice."""

    role = LISTENER

    def outputs_and_values(self, observations: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Logits as [row, action], and values as [row]."""
        logits, values = self.network(observations[VIEW], observations[MESSAGE][:, None], observations[OPTION])
        return logits[:, 0], values[:, 0]


MODULES = {module.role: module for module in (SpeakerModule, ListenerModule)}


def agents_in(modules: Any) -> Agents:
    """The networks inside a `MultiRLModule`: the same ones, not copies."""
    speaker, listener = modules[SPEAKER], modules[LISTENER]
    return Agents(listener.settings, speaker.network, listener.network, speaker.discriminator, None)
