"""Components: the built-in names, and what a component declares. Other code asks that, and never compares names."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from rllib_models.config import plugins

Component = TypeVar("Component")
Needs = dict[str, Callable[[Any], Any]]  # What is needed, in words, and the test of the settings for it.

_NONE: dict[str, Any] = {}

# A name is short for a path within this package.
BUILT_IN = {
    "speaker": {
        "lstm": "networks.speakers:LstmSpeaker",
        "modular": "networks.speakers:ModularSpeaker",
        "seq2seq": "networks.seq2seq:Seq2seqSpeaker",
        "perfect": "networks.speakers:PerfectSpeaker",
        "mute": "networks.speakers:MuteSpeaker",
        "random": "networks.speakers:RandomSpeaker",
    },
    "listener": {
        "single": "networks.listeners:SingleListener",
        "hierarchical": "networks.listeners:HierarchicalListener",
        "modular": "networks.modular:ModularListener",
        "sequence": "networks.sequence:SequenceListener",
    },
    "discriminator": {
        "slot": "networks.discriminators:SlotDiscriminator",
        "mlp": "networks.discriminators:MlpDiscriminator",
        "matching": "networks.discriminators:MatchingDiscriminator",
        "young": "networks.discriminators:YoungDiscriminator",
        "memory": "networks.discriminators:MemoryDiscriminator",
    },
    "algorithm": {
        "reinforce": "learning.algorithms.reinforce:Reinforce",
        "ppo": "learning.algorithms.ppo:Ppo",
        "mappo": "learning.algorithms.mappo:Mappo",
        "iql": "learning.algorithms.iql:Iql",
        "vdn": "learning.algorithms.vdn:Vdn",
        "qmix": "learning.algorithms.qmix:Qmix",
    },
    "rewards": {
        "influence": "learning.terms.intrinsic:influence",
        "plugin": "learning.plugin_reward:plugin_reward",
        "coverage": "learning.terms.intrinsic:coverage",
        "length": "learning.terms.intrinsic:length",
    },
    "losses": {
        "sparsity": "learning.terms.sparsity:sparsity",
        "policy_sparsity": "learning.terms.sparsity:policy_sparsity",
    },
}
ALGORITHMS = BUILT_IN["algorithm"]

ONEHOT: Needs = {"the onehot channel": lambda settings: settings.channel == "onehot"}
DISCRETE: Needs = {"a discrete channel": lambda settings: settings.symbolic}
ONE_LENGTH: Needs = {
    "messages of one length: leave variable_length out": lambda settings: not settings.of_one_clause().variable_length
}
SLOT_FOR_EACH_VALUE: Needs = {
    "a onehot channel with a slot for each attribute, and a symbol for each value": lambda settings: (
        settings.slots >= len(settings.attributes) and settings.slot_size >= settings.most_values
    )
}


class Declaration(NamedTuple):
    """What the rest of a run must know of a component."""

    needs: Needs = _NONE
    defaults: Mapping[str, Any] = _NONE  # A value may be a function of the settings.
    sparse: bool = False  # A network with `SparseReader`s, which the sparsity loss covers.
    fixed: bool = False  # A speaker that learns nothing.
    random: bool = False  # A speaker whose messages are sampled in evaluation too.
    chunked: bool = True  # A speaker that gives each clause its own chunk of the message.
    sub_policies: bool = False  # A listener whose first decision picks one.
    by_slot: bool = False  # A discriminator with a loss for each slot.
    joint_loss: bool = False  # An algorithm with one loss for both agents, so a gradient can pass through the message.
    q_learning: bool = False  # An algorithm whose agents output action values, and explore ε-greedily.
    critic: Any = None  # The class of a network that an algorithm trains beside the agents.
    central_baseline: bool = False  # That critic's values replace the agents' own.
    uses_discriminator: bool = False  # A term for which the discriminator must be trained.


UNDECLARED = Declaration()


def declare(**facts: Any) -> Callable[[Component], Component]:
    """Decorate a class or a function with fields of `Declaration`. Tables are added to those that it inherits."""

    def decorate(component: Any) -> Any:
        inherited = declaration_of(component)
        tables = {name: getattr(inherited, name) | each for name, each in facts.items() if isinstance(each, Mapping)}
        component._declaration = inherited._replace(**facts | tables)
        return component

    return decorate


def declaration_of(component: Any) -> Declaration:
    """What a component or its parent class has declared."""
    return getattr(component, "_declaration", UNDECLARED)


def find(role: str, name: str, folder: str = "") -> Any:
    """The class or function that a built-in name or an import path stands for."""
    known = BUILT_IN[role]
    return plugins.load(f"rllib_models.{known[name]}", "") if name in known else plugins.load(name, folder)
