"""Components: the built-in names, and what a component declares. Other code asks that, and never compares names."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from commgscan.errors import UsageError, nearest
from commgscan.games import BUILT_IN_GAMES
from rllib_models.config import plugins

Component = TypeVar("Component")
Needs = dict[str, Callable[[Any], Any]]  # What is needed, in words, and the test of the settings for it.

_NONE: dict[str, Any] = {}

# A name is short for an import path. Those of all but the games lie within this package.
BUILT_IN: dict[str, dict[str, str]] = {
    "game": BUILT_IN_GAMES,
    "speaker": {
        "lstm": "networks.speakers:LstmSpeaker",
        "modular": "networks.speakers:ModularSpeaker",
        "mlp": "networks.standard:MlpSpeaker",
        "gru": "networks.standard:GruSpeaker",
        "relative": "networks.speakers:RelativeSpeaker",
        "seq2seq": "networks.speakers:Seq2seqSpeaker",
        "contrast": "networks.speakers:ContrastSpeaker",
        "answering": "networks.speakers:AnsweringSpeaker",
        "perceiving": "networks.speakers:PerceivingSpeaker",
        "perfect": "networks.speakers:PerfectSpeaker",
        "mute": "networks.speakers:MuteSpeaker",
        "random": "networks.speakers:RandomSpeaker",
    },
    "listener": {
        "single": "networks.listeners:SingleListener",
        "hierarchical": "networks.listeners:HierarchicalListener",
        "modular": "networks.listeners:ModularListener",
        "sequence": "networks.listeners:SequenceListener",
        "recurrent": "networks.standard:RecurrentListener",
        "per-action": "networks.listeners:PerActionListener",
        "mlp": "networks.listeners:MlpListener",
        "candidates": "networks.listeners:CandidatesListener",
        "bilinear": "networks.listeners:BilinearListener",
        "topics": "networks.listeners:TopicsListener",
    },
    "asker": {"mlp": "networks.askers:MlpAsker", "scripted": "networks.askers:ScriptedAsker"},
    "discriminator": {
        "slot": "networks.discriminators:SlotDiscriminator",
        "mlp": "networks.discriminators:MlpDiscriminator",
        "matching": "networks.discriminators:MatchingDiscriminator",
        "young": "networks.discriminators:YoungDiscriminator",
        "memory": "networks.discriminators:MemoryDiscriminator",
        "decoder": "networks.discriminators:DecoderDiscriminator",
    },
    "algorithm": {
        "reinforce": "learning.algorithms.reinforce:Reinforce",
        "ppo": "learning.algorithms.ppo:Ppo",
        "mappo": "learning.algorithms.mappo:Mappo",
        "iql": "learning.algorithms.iql:Iql",
        "vdn": "learning.algorithms.vdn:Vdn",
        "qmix": "learning.algorithms.qmix:Qmix",
        "maddpg": "learning.algorithms.maddpg:Maddpg",
    },
    "optimizer": {"adam": "learning.adam:Adam"},
    "rewards": {
        "influence": "learning.terms.intrinsic:influence",
        "coverage": "learning.terms.intrinsic:coverage",
        "confidence": "learning.terms.imitation:confidence",
        "news": "learning.terms.news:News",
        "length": "learning.terms.intrinsic:length",
    },
    "losses": {
        "sparsity": "learning.terms.sparsity:sparsity",
        "policy_sparsity": "learning.terms.sparsity:policy_sparsity",
        "signalling": "learning.terms.communication:signalling",
        "listening": "learning.terms.communication:listening",
        "reconstruction": "learning.terms.communication:Reconstruction",
        "probe": "learning.terms.structure:Probe",
        "marginal_entropy": "learning.terms.structure:marginal_entropy",
        "attention_entropy": "learning.terms.structure:attention_entropy",
        "division": "learning.terms.division:division",
        "anticipation": "learning.terms.grounding:anticipation",
        "quantisation": "learning.terms.grounding:quantisation",
        "barrier": "learning.terms.exploration:barrier",
        "imitation": "learning.terms.imitation:imitation",
    },
    "metrics": {},
}
# A run has one of each, though an asker only if there are questions,
ROLES = ("game", "speaker", "listener", "asker", "discriminator", "algorithm", "optimizer")
TERMS = {"rewards": "reward", "losses": "loss", "metrics": "metric"}  # and any number of these.
# What trains any component in a role. Its options join that component's own.
TRAINERS = {
    "discriminator": "learning.discriminator_trainer:DiscriminatorTrainer",
    "asker": "learning.asker_training:AskerTraining",
}

ONEHOT: Needs = {"the onehot channel": lambda settings: settings.channel == "onehot"}
NO_BITS: Needs = {"the onehot channel, not bits": lambda settings: settings.channel != "binary"}
BATCHED: Needs = {"the project's batched sampler, not RLlib's": lambda settings: settings.sampler != "stock"}
DISCRETE: Needs = {"a discrete channel": lambda settings: settings.symbolic}
GRID: Needs = {"the grid": lambda settings: settings.on_grid}
OBJECTS: Needs = GRID | {"observation 'objects'": lambda settings: settings.world.observation == "objects"}
LABELS: Needs = {
    "concepts that have attributes": lambda settings: settings.labelled,
    "to be told the concept, which labels = false forbids": lambda settings: settings.labels,
}
WORDS: Needs = {"a game whose speaker sees the concept's words": lambda settings: settings.speaker_space is None}
SINGLE_CLAUSES: Needs = {"single clauses": lambda settings: not settings.sequences}
ONE_LENGTH: Needs = {
    "messages of one length: leave variable_length out": lambda settings: not settings.of_one_clause().variable_length
}
NO_QUESTIONS: Needs = {"one message, with no questions: question_size must be 0": lambda each: not each.question_size}
WHOLE_MESSAGES: Needs = NO_QUESTIONS | {
    "a speaker that says its whole message at once": lambda settings: not settings.declared("speaker").hears_questions
}
SLOT_FOR_EACH_VALUE: Needs = LABELS | {
    "a onehot channel with a slot for each attribute, and a symbol for each value": lambda settings: (
        settings.slots >= len(settings.attributes) and settings.slot_size >= settings.most_values
    )
}


def always(settings: Any) -> bool:
    """The test of a hint or a prior that holds in every run."""
    return True


# Hints tell the agents about the structure of the task. Priors only favour a code with a position for each attribute.
SLOT_TIE: Needs = {"positions or symbols tied to attributes": always}
TYPED_MODULES: Needs = {"a listener with a module for each attribute and for stopping": always}
ADDITIVE_SPEAKER = "a speaker built to be additive"
LINEAR_READER: Needs = {"a linear reader of the attributes": always}
ADDITIVE_ATTENTION: Needs = {"attention that adds up positions": always}
POSITION_PENALTY: Needs = {"a penalty on each position read": always}


class Declaration(NamedTuple):
    """What the rest of a run must know of a component."""

    needs: Needs = _NONE
    # What it reads from the settings, beside its own options. None stands for any built-in option of its role.
    reads: tuple[str, ...] | None = None
    defaults: Mapping[str, Any] = _NONE  # A value may be a function of the settings.
    ranges: Mapping[str, Any] = _NONE  # Worth searching, for settings or its own options, as --range takes them.
    hints: Needs = _NONE  # What it is told of the task's structure, each with the test of whether that holds in a run,
    priors: Needs = _NONE  # and what else in it favours a positional code.
    sparse: bool = False  # A network with `Sparse` layers, which the sparsity loss covers.
    fixed: bool = False  # A speaker or an asker that learns nothing.
    told_words: bool = False  # A speaker that gets the concept's words, even where the game gives it a view.
    random: bool = False  # A speaker whose messages are sampled in evaluation too.
    autoregressive: bool = False  # A speaker that is fed its own symbols.
    hears_questions: bool = False  # A speaker that is called for each round, with its question.
    chunked: bool = True  # A speaker that gives each clause its own chunk of the message.
    sub_policies: bool = False  # A listener whose first decision picks one.
    memory: bool = False  # A listener that carries a state from step to step.
    by_slot: bool = False  # A discriminator with a loss for each slot.
    joint_loss: bool = False  # An algorithm with one loss for both agents, so a gradient can pass through the message.
    q_learning: bool = False  # An algorithm whose agents output action values, and explore ε-greedily.
    critic: Any = None  # The class of a network that an algorithm trains beside the agents.
    central_baseline: bool = False  # That critic's values replace the agents' own.
    uses_discriminator: bool = False  # A term for which the discriminator must be trained.
    uses_solutions: bool = False  # A term for which the game's right actions must be recorded.


UNDECLARED = Declaration()


def declare(**facts: Any) -> Callable[[Component], Component]:
    """Decorate a class or a function with fields of `Declaration`. Tables and `reads` add to the inherited."""

    for name in facts.keys() - set(Declaration._fields):
        raise UsageError(f"A component cannot declare {name!r}. {nearest(name, Declaration._fields, 'declaration')}")

    def decorate(component: Any) -> Any:
        inherited = declaration_of(component)
        joined = {name: getattr(inherited, name) | each for name, each in facts.items() if isinstance(each, Mapping)}
        if (reads := facts.get("reads")) is not None:
            joined["reads"] = (*(inherited.reads or ()), *([reads] if isinstance(reads, str) else reads))
        component._declaration = inherited._replace(**facts | joined)
        if "hints" in facts:
            component._declares_hints = True
        return component

    return decorate


def declaration_of(component: Any) -> Declaration:
    """What a component or its parent class has declared."""
    return getattr(component, "_declaration", UNDECLARED)


def declares_hints(component: Any) -> bool:
    """Whether its `hints` are complete. A user's subclass may add some to its parent's, so it must say so itself."""
    return component.__module__.startswith("rllib_models.") or "_declares_hints" in vars(component)


def checked_name(role: str, name: str) -> str:
    """A built-in name in lower case, or an import path, or else a ValueError."""
    name, known = name.strip(), BUILT_IN.get(role, ("",))
    if name.lower() not in known and not plugins.is_import_path(name):
        raise ValueError("give " + " or ".join(filter(None, (", ".join(known), "an import path, as in module:Name"))))
    return name.lower() if name.lower() in known else name


def find(role: str, name: str, folder: str = "") -> Any:
    """The class or function that a built-in name or an import path stands for."""
    if name not in BUILT_IN[role]:
        return plugins.find(name, folder)
    return plugins.load(BUILT_IN[role][name] if role == "game" else f"rllib_models.{BUILT_IN[role][name]}", "")
