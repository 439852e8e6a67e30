"""Fresh networks and terms, from a run's settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from commgscan.env import ASKER, LISTENER
from commgscan.errors import UsageError
from rllib_models.config.components.options import arguments_for
from rllib_models.config.components.terms import Term, logged_name
from rllib_models.config.settings import Settings
from rllib_models.networks.discriminators import Ensemble
from rllib_models.networks.population import Population
from rllib_models.networks.wrappers import WRAPPERS
from rllib_models.runtime.streams import global_streams

Terms = dict[str, tuple[Term, Callable]]  # By the name under which each is logged.


def side_of(role: str) -> str:
    """The asker is part of the listener, and is borrowed and frozen with it."""
    return LISTENER if role == ASKER else role


def build_network(settings: Settings, role: str) -> nn.Module:
    """A fresh speaker, listener or discriminator, or the group of them that the settings ask for."""
    first = build_member(settings, role)
    others = [build_member(settings, role, index) for index in range(1, getattr(settings, f"{role}s"))]
    return (Ensemble if role == "discriminator" else Population)([first, *others]) if others else first


def build_member(settings: Settings, role: str, *counters: int) -> nn.Module:
    """One fresh network. Each role and `counters` have their own stream, so none changes another's weights."""
    name, kind, table = getattr(settings, role), settings.component(role), getattr(settings, f"{role}_options")
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise UsageError(f"A plug-in {role} is a subclass of torch.nn.Module, and {name} is not.")
    with global_streams(settings.seed, role, *counters):
        network = _fitted(partial(kind, **arguments_for(role, kind, table)), settings, role)
    if role == "speaker" and settings.tabulates_speaker:
        _keep_withheld_out_of_statistics(network, settings)
    return network.requires_grad_(False) if dict(settings).get(f"frozen_{side_of(role)}") else network


def build_asker(settings: Settings) -> nn.Module | None:
    """A fresh one, if there are questions."""
    return build_member(settings, "asker") if settings.question_size else None


def build_critic(settings: Settings) -> nn.Module | None:
    """The network that the algorithm trains beside the agents, such as MAPPO's critic or QMIX's mixer."""
    with global_streams(settings.seed, "critic"):
        return _fitted(partial(kind), settings, "critic") if (kind := settings.algorithm_entry.critic) else None


def build_terms(settings: Settings, kind: str) -> Terms:
    """The run's "rewards", "losses" or "metrics", each as a function of a batch. A class is built from the settings."""
    terms = {}
    for name, term in settings.terms(kind).items():
        component = settings.component(kind, term.use)
        if not callable(component):
            raise UsageError(f"{kind}.{name} must be a function or a class, and {term.use} is neither.")
        function = partial(component, **arguments_for(kind, component, term.options))
        with global_streams(settings.seed, f"{kind}.{name}"):
            terms[logged_name(kind, name)] = term, function(settings) if isinstance(component, type) else function
    return terms


def _fitted(make: partial, settings: Settings, role: str) -> nn.Module:
    if not settings.sequences or getattr(make.func, "takes_sequences", False):
        return make(settings)
    return WRAPPERS[role](make, settings) if role in WRAPPERS else make(settings.of_one_clause())


def _keep_withheld_out_of_statistics(speaker: nn.Module, settings: Settings) -> None:
    """A speaker runs on all concepts at once, so batch normalisation would learn from the withheld ones."""
    if any(isinstance(module, nn.modules.batchnorm._BatchNorm) for module in speaker.modules()):
        train = settings.concept_split.train
        rows = np.where(train, np.arange(len(train)), np.resize(np.flatnonzero(train), len(train)))
        speaker.register_forward_pre_hook(partial(_on_training_concepts, torch.from_numpy(rows)))


def _on_training_concepts(rows: Tensor, speaker: nn.Module, inputs: tuple[Tensor]) -> Any:
    return inputs[0][rows.to(inputs[0].device)] if speaker.training and len(inputs[0]) == len(rows) else None
