"""The networks as `TorchModelV2`s. RLlib builds one of each in every process."""

from collections.abc import Mapping
from typing import Any

import torch
from gymnasium import Space
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import Tensor, nn

from commgscan.env import LISTENER, SPEAKER
from commgscan.splits import split_of
from rllib_models.learning import columns
from rllib_models.networks.agents import Agents, build_critic, build_network
from rllib_models.networks.voices import voice_of
from rllib_models.settings import Settings


class _AgentModel(TorchModelV2, nn.Module):
    role: str

    def __init__(
        self, obs_space: Space, action_space: Space, num_outputs: int, model_config: dict, name: str, settings: Settings
    ) -> None:
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.settings = settings
        self.network = build_network(settings, self.role)
        self._values = torch.zeros(0)

    def value_function(self) -> Tensor:
        return self._values


class SpeakerModel(_AgentModel):
    """Also holds the discriminator, so that it travels to the workers with the weights."""

    role = SPEAKER

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.discriminator = build_network(self.settings, "discriminator")
        self.voice = voice_of(self.settings)
        self.split = split_of(self.settings)

    def forward(self, input_dict: Mapping, state: list, seq_lens: Any) -> tuple[Tensor, list]:
        concepts = input_dict[columns.OBS].long()
        raw, values = self.network(concepts.new_tensor(self.split.varying))
        ids = concepts.new_tensor(self.split.ids(concepts.numpy(force=True)))
        self._values = values[ids]
        return self.voice.outputs(raw)[ids], state


class ListenerModel(_AgentModel):
    """Also holds the centralised critic or mixer, which plays no part in choosing an action."""

    role = LISTENER

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.critic = build_critic(self.settings)

    def forward(self, input_dict: Mapping, state: list, seq_lens: Any) -> tuple[Tensor, list]:
        seen = input_dict[columns.OBS]
        logits, values = self.network(seen[columns.VIEW], seen["message"][:, None], seen["option"])
        self._values = values[:, 0]
        if self.critic and columns.CONCEPT in input_dict:
            self._values = self.critic(seen[columns.VIEW], input_dict[columns.CONCEPT])
        return logits[:, 0], state


def agents_of(policies: Mapping[str, Any]) -> Agents:
    """The networks inside a process's policies: the same modules, not copies."""
    speaker, listener = policies[SPEAKER].model, policies[LISTENER].model
    return Agents(speaker.settings, speaker.network, listener.network, speaker.discriminator, listener.critic)
