"""The networks as `TorchModelV2`s. RLlib builds one of each agent's in every process."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from gymnasium import Space
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import Tensor, nn

from commgscan.env import ASKER, LISTENER, SPEAKER
from commgscan.errors import UsageError
from rllib_models.config import plugins
from rllib_models.config.settings import Settings
from rllib_models.learning.rollout.columns import ACTIONS, CONCEPT, MESSAGE, OBS, OPTION, QUESTION, ROUND, VIEW
from rllib_models.networks.agents import Agents
from rllib_models.networks.building import build_critic, build_member, build_network
from rllib_models.networks.distributions import distribution_of
from rllib_models.networks.listeners.attention import CHOOSING
from rllib_models.rllib.observations import speaker_outputs, view_key
from rllib_models.rllib.settings import up_to_date
from rllib_models.rllib.turn_env import TurnEnv
from rllib_models.runtime.streams import global_streams
from rllib_models.storage.borrowed import resolve


class AgentModel(TorchModelV2, nn.Module):
    """Its `custom_model_config` holds settings by name, or a whole `Settings` under "settings"."""

    role: str
    action_space: Any
    network: Any

    def __init__(
        self,
        obs_space: Space,
        action_space: Space,
        num_outputs: int,
        model_config: dict,
        name: str,
        settings: Settings | None = None,
        **values: Any,
    ) -> None:
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.space: Any = getattr(obs_space, "original_space", obs_space)
        self.settings = up_to_date(settings) if settings else resolve(self._implied_settings(), values)
        self.network = (build_member if self.role == ASKER else build_network)(self.settings, self.role)
        self._values = torch.zeros(0)

    def __getstate__(self) -> dict[str, Any]:
        # An export holds one model, without the agents around it or the graph of its last values.
        return {name: each for name, each in super().__getstate__().items() if name != "_agents"} | {
            "_values": torch.zeros(0)
        }

    def value_function(self) -> Tensor:
        """The baseline of each row of the latest `forward`."""
        return self._values

    @staticmethod
    def build_agents(settings: Settings) -> Agents:
        """Untrained agents that compute through the models that `settings` name, with no RLlib policy around them."""
        return ModelAgents(*(model_class(settings, role).standalone(settings) for role in settings.agents))

    @classmethod
    def standalone(cls, settings: Settings) -> Self:
        """This model as a policy on the project's own env would build it."""
        env, distribution = TurnEnv({"settings": settings}), distribution_of(settings)
        speaker_outputs = distribution.outputs(torch.zeros(1, distribution.raw_size)).shape[1]
        turns = settings.rounds if settings.declared(SPEAKER).hears_questions else 1
        outputs = {SPEAKER: speaker_outputs // turns, LISTENER: settings.action_count, ASKER: settings.question_size}
        spaces = env.observation_spaces[cls.role], env.action_spaces[cls.role]
        with global_streams(settings.seed, f"{cls.role} model"):
            return cls(*spaces, outputs[cls.role], {"_disable_preprocessor_api": True}, cls.role, settings=settings)

    def _implied_settings(self) -> dict[str, Any]:
        return {}

    def _require(self, name: str, found: Any, expected: Any) -> None:
        if found != expected:
            raise UsageError(
                f"The env's {name} is {found}, but the {self.role}'s settings need {expected}. "
                "Give the model's custom_model_config the env's settings."
            )


class SpeakerModel(AgentModel):
    """From a concept to its message's distribution. It also holds the discriminator, which so reaches the workers."""

    role = SPEAKER

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.discriminator = build_network(self.settings, "discriminator")
        self.distribution = distribution_of(self.settings)
        self.split = self.settings.concept_split
        channel, self.hears_questions = self.distribution.channel, self.settings.declared(SPEAKER).hears_questions
        if self.hears_questions and CONCEPT not in getattr(self.space, "spaces", ()):
            raise UsageError("A speaker that hears questions needs the env that rllib_config gives it.")
        space = channel.answer_space() if self.hears_questions else channel.message_space()
        self._require("message space", self.action_space, space)

    def forward(self, input_dict: Mapping, state: list, seq_lens: Any) -> tuple[Tensor, list]:
        """An autoregressive network also reads `actions`. For one that hears questions, a row is one round."""
        seen = input_dict[OBS]
        further = [input_dict[ACTIONS]] if self.settings.declared(SPEAKER).autoregressive else []
        if self.hears_questions:
            seen, further = seen[VIEW], [seen[ROUND].long(), seen[QUESTION].long(), seen[MESSAGE]]
        raw, self._values = speaker_outputs(self.network, seen, self.settings, *further)
        return self.distribution.outputs(raw), state


class ListenerModel(AgentModel):
    """From a view and a message to actions. It also holds any critic, which plays no part in choosing them."""

    role = LISTENER
    mixes_options = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        settings = self.settings
        self.critic, self.recurrent = build_critic(settings), settings.declared(LISTENER).memory
        self.view_key = view_key(self.space)
        self._require("view's shape", self.space[self.view_key].shape, settings.view_space.shape)
        self._require("signal's size", self.space[MESSAGE].shape[0], distribution_of(settings).channel.signal_size)
        self._require("number of actions", int(self.action_space.n), settings.action_count)
        if settings.is_dialogue and OPTION not in self.space.spaces:
            raise UsageError("A dialogue needs the env that rllib_config gives it.")
        if settings.sub_policies and not (OPTION in self.space.spaces or self.mixes_options):
            raise UsageError("On this env a hierarchical listener needs HierarchicalListenerModel.")

    def forward(self, input_dict: Mapping, state: list, seq_lens: Any) -> tuple[Tensor, list]:
        """Logits as [row, action]. `state` holds a recurrent listener's memory."""
        seen, memory = input_dict[OBS], [each.unsqueeze(1) for each in state] if self.recurrent else []
        logits, values, *memory = self._score(
            seen[self.view_key], seen[MESSAGE].unsqueeze(1), seen.get(OPTION), *memory
        )
        self._values = values.squeeze(1)
        return logits.squeeze(1), [each.squeeze(1) for each in memory] or state

    def listen(self, views: Tensor, signals: Tensor, options: Tensor, *memory: Tensor) -> tuple[Tensor, ...]:
        """`forward` for several signals a view, as `Agents.listen` asks."""
        rows, count = signals.shape[:2]
        held = {OPTION: options} if OPTION in self.space.spaces else {}
        if count > 1 and type(self).forward is ListenerModel.forward:
            # The same numbers as below, with each view encoded once.
            return self._score(views, signals, held.get(OPTION), *memory)
        seen = {self.view_key: views} | held
        if count > 1:
            seen = {key: part.repeat_interleave(count, 0) for key, part in seen.items()}
        before = [each.flatten(0, 1) for each in memory]
        logits, state = self.forward({OBS: seen | {MESSAGE: signals.flatten(0, 1)}}, before, None)
        after = [each.view(rows, count, -1) for each in state] if memory else []
        return logits.view(rows, count, -1), self.value_function().view(rows, count), *after

    def _score(self, views: Tensor, signals: Tensor, options: Tensor | None, *memory: Tensor) -> tuple[Tensor, ...]:
        if options is None:
            options = torch.full((views.shape[0],), CHOOSING, device=views.device)
        return self.network(views, signals, options, *memory)

    def _implied_settings(self) -> dict[str, Any]:
        return {"observation": key} if (key := view_key(self.space)) != "view" else {}


class HierarchicalListenerModel(ListenerModel):
    """A master and its sub-policies. An env that does not hold the master's choice gets their weighted mixture."""

    mixes_options = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.settings.sub_policies:
            raise UsageError(f"{type(self).__name__} needs listener = 'hierarchical', not {self.settings.listener!r}.")

    def _score(self, views: Tensor, signals: Tensor, options: Tensor | None, *memory: Tensor) -> tuple[Tensor, ...]:
        return (
            self.network.mixture(views, signals) if options is None else self.network(views, signals, options, *memory)
        )

    def _implied_settings(self) -> dict[str, Any]:
        return super()._implied_settings() | {"listener": "hierarchical"}


class AskerModel(AgentModel):
    """From the listener's first view, and the rounds so far, to its next question."""

    role = ASKER

    def forward(self, input_dict: Mapping, state: list, seq_lens: Any) -> tuple[Tensor, list]:
        """Logits as [row, question]."""
        seen = input_dict[OBS]
        logits, self._values = self.network(seen[VIEW], seen[ROUND].long(), seen[MESSAGE])
        return logits, state


MODELS: dict[str, type[AgentModel]] = {model.role: model for model in (SpeakerModel, ListenerModel, AskerModel)}
BUILT_IN_MODELS = (*MODELS.values(), HierarchicalListenerModel)


def model_class(settings: Settings, role: str) -> type[AgentModel]:
    """The user's own subclass if the settings name one, and otherwise the built-in model that fits them."""
    usual = MODELS[role]
    if not (path := settings.value(f"{role}_model")):
        return HierarchicalListenerModel if role == LISTENER and settings.sub_policies else usual
    kind = plugins.find(path, settings.plugin_folder)
    if not (isinstance(kind, type) and issubclass(kind, usual)):
        raise UsageError(f"{role}_model names a subclass of rllib_models.{usual.__name__}, and {path} is not one.")
    return kind


class ModelAgents(Agents):
    """The networks inside the agents' models, computing through the models' `forward`."""

    def __init__(self, speaker: Any, listener: Any, asker: Any = None) -> None:
        networks = speaker.network, listener.network, speaker.discriminator, listener.critic, asker and asker.network
        super().__init__(listener.settings, *networks)
        self.models = {SPEAKER: speaker, LISTENER: listener} | ({ASKER: asker} if asker else {})
        for role, model in self.models.items():
            if type(model) not in BUILT_IN_MODELS:  # It may have weights of its own, which must be saved too.
                self.add_module(f"{role}_model", model)
        self.find_user_code()

    def parameters_of(self, agent: str) -> list[nn.Parameter]:
        """All of an agent's model, except the discriminator."""
        named = self.models[agent].named_parameters()
        return [weights for name, weights in named if not name.startswith("discriminator.")]

    def answer_outputs(
        self, inputs: np.ndarray, rounds: np.ndarray, questions: np.ndarray, said: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Through the speaker's model."""
        told = self.split.rows(inputs) if self.sees_words else inputs
        return self._through(SPEAKER, {VIEW: told, ROUND: rounds, QUESTION: questions, MESSAGE: said})

    def asker_outputs(self, views: np.ndarray, rounds: np.ndarray, signals: np.ndarray) -> tuple[Tensor, Tensor]:
        """Through the asker's model."""
        return self._through(ASKER, {VIEW: views, ROUND: rounds, MESSAGE: signals})

    def _through(self, role: str, seen: dict[str, np.ndarray]) -> tuple[Tensor, Tensor]:
        model, tensors = self.models[role], {name: self.tensor(each) for name, each in seen.items()}
        return model.forward({OBS: tensors}, [], None)[0], model.value_function()

    def _speak(self, inputs: np.ndarray, messages: np.ndarray | None = None) -> tuple[Tensor, Tensor]:
        model, said = self.models[SPEAKER], dict(zip([ACTIONS], self.fed(len(inputs), messages), strict=False))
        seen = self.tensor(self.split.rows(inputs)) if self.sees_words else {VIEW: self.tensor(inputs)}
        return model.forward({OBS: seen} | said, [], None)[0], model.value_function()

    def _listen(self, *inputs: Tensor) -> Any:
        return self.models[LISTENER].listen(*inputs)


def policy_with(policies: Mapping[str, Any], kind: type[AgentModel]) -> Any:
    """The one policy whose model is of a kind."""
    found = [policies[name] for name in policies.keys() if isinstance(policies[name].model, kind)]  # noqa: SIM118
    if len(found) != 1:
        raise UsageError(f"Exactly one policy must have a {kind.__name__}, and {len(found)} do. See rllib_config.")
    return found[0]


def agents_of(policies: Mapping[str, Any]) -> ModelAgents:
    """The networks inside a process's policies: the same modules, not copies, and always in the same `Agents`."""
    listener = policy_with(policies, ListenerModel).model
    held = vars(listener)  # An attribute would become a submodule.
    if "_agents" not in held:
        own = [policy_with(policies, MODELS[role]) for role in listener.settings.agents]
        held["_agents"] = ModelAgents(*(policy.model for policy in own))
        for policy in own:
            policy.agents = held["_agents"]
    return held["_agents"]
