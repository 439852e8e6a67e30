"""The one settings model: it is the TOML file, the flags and the saved record of a run."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator
from pydantic_core import to_jsonable_python

from commgscan.config import AnyCase, Config, GameConfig, derived
from rllib_models.config.borrowed import borrowed_now
from rllib_models.config.checks import check_together
from rllib_models.config.components import (
    BUILT_IN,
    ROLES,
    TERMS,
    UNDECLARED,
    Declaration,
    checked_name,
    declaration_of,
    find,
)
from rllib_models.config.layering import with_components
from rllib_models.config.paths import user_path
from rllib_models.config.plugins import is_import_path, packed, unpack
from rllib_models.config.tables import PLUGIN_SETTINGS, flattened, nested
from rllib_models.config.terms import FLAT_TERMS, Term, checked_entry, term_of

MAX_EPISODES = 10**10
SAVED = "saved"  # The context in which a folder's settings are validated.
PATH_SETTINGS = ("init_from", "frozen_speaker", "frozen_listener", "plugin_folder")
_LARGE_BATCH = 1024


class Part(NamedTuple):
    """One component of a run."""

    role: str
    name: str  # A term's own name; otherwise the same as `use`.
    use: str
    declared: Declaration

    @property
    def table(self) -> str:
        """The dotted name of its options."""
        return f"{self.role}.{self.name}" if self.role in TERMS else f"{self.role}_options"


class RunSettings(Config):
    """Run"""

    preset: Annotated[str, AnyCase] = Field("walk", description="a named world")
    method: Annotated[str, AnyCase] = Field("intrinsic", description="a named set of settings")
    seed: int = Field(0, ge=0, lt=2**63, description="the seed of every random stream")
    episodes: int = Field(150_000, ge=1, le=MAX_EPISODES, description="episodes to train on")
    log_every: int = Field(10_240, ge=1, description="episodes between lines of the metrics file")
    grace_episodes: int = Field(80_000, ge=0, description="episodes before a search may stop a run early")
    workers: int = Field(0, ge=0, le=512, description="rollout workers; with 0 the learner's process samples")
    parallelism: Annotated[Literal["overlap", "gradients", "lockstep"], AnyCase] = derived(
        "how workers share the work (gradients for REINFORCE with 1,024 batch_episodes or more; otherwise overlap)"
    )
    worker_resource: str = Field("", description="a custom Ray resource that a worker's node must have")
    worker_patience: float = Field(120, gt=0, description="seconds to wait when no worker is left")
    sampler: Annotated[Literal["batched", "stock"], AnyCase] = Field("batched", description="ours, or RLlib's own")
    stock_envs: int = Field(64, ge=1, le=4096, description="envs that the stock sampler steps together")
    device: Annotated[Literal["cpu", "cuda"], AnyCase] = Field("cpu", description="where the learner runs")
    threads: int = Field(1, ge=1, le=256, description="torch threads in each process")


class AgentSettings(GameConfig):
    """Agents"""

    speaker: str = Field("lstm", description="a plug-in as module:Class, or a built-in one")
    listener: str = Field("single", description="a plug-in as module:Class, or a built-in one")
    speaker_options: dict[str, Any] = Field({}, description="the speaker's own keyword arguments")
    listener_options: dict[str, Any] = Field({}, description="the listener's own keyword arguments")
    plugin_declarations: bool = Field(
        True, description="a plug-in agent gets what its class declares or inherits; off in runs from before 0.3"
    )
    clause_reader: Annotated[Literal["chunk", "attention"], AnyCase] = Field(
        "chunk", description="what the listener hears of a sequence: chunk k after k clauses, or what it learns to read"
    )
    speakers: int = Field(1, ge=1, le=16, description="speakers in the population; one is drawn for each batch")
    listeners: int = Field(1, ge=1, le=16, description="listeners in the population; one is drawn for each batch")
    scored_pairs: int = Field(
        16, ge=16, le=256, description="a population with more pairs is scored on a sample of so many"
    )
    speaker_model: str = Field("", description="your own subclass of SpeakerModel, as module:Class")
    listener_model: str = Field("", description="your own subclass of ListenerModel, as module:Class")
    init_from: str = Field("", description="a run folder whose agents this run starts from")
    frozen_speaker: str = Field("", description="a run folder whose speaker is used and never trained")
    frozen_listener: str = Field("", description="a run folder whose listener is used and never trained")
    borrowed: dict[str, Any] = Field(
        {}, description="filled in: those agents' weights, and the worlds that they trained on"
    )
    plugin_folder: str = derived("a further place to look for plug-ins (the folder where the run starts)")
    speaker_reads: Annotated[Literal["all", "last"], AnyCase] = derived(
        "the LSTM's states that give the message: all, by a layer that learns 100 times as fast, or the last (all)"
    )
    attention: Annotated[Literal["cosine", "dot"], AnyCase] = derived(
        "how the message scores what the listener sees (cosine on a list of objects; otherwise dot)"
    )
    policy_sparsity: float = Field(0.0, ge=0, description="weight of a penalty on each slot that a policy reads")
    sparsity: float = Field(0.015, ge=0, description="weight of the penalty on each input that a module reads")
    init_gain: float = Field(1.6, gt=0, le=100, description="scales the first weights of the listener's policy layers")
    hidden_size: int = Field(64, ge=1, le=1024, description="width of the hidden layers")
    temperature: float = Field(1.0, gt=0, description="softens the straight-through gradient of discrete channels")
    speaker_noise: float = Field(0.3, gt=0, description="standard deviation of continuous messages in training")
    young_rate: float = Field(7.0, gt=0, le=1000, description="the size of the young discriminator's one step")
    memory_priority: float = Field(
        0.0, ge=0, le=8, description="how strongly the memory discriminator favours the commoner of two concepts"
    )

    def component(self, role: str, name: str = "") -> Any:
        """The class or function in a role, or that a term uses."""
        return find(role, name or getattr(self, role), self.plugin_folder)

    def declared(self, role: str, name: str = "") -> Declaration:
        """What that component declares."""
        name = name or getattr(self, role)
        heeded = self.plugin_declarations or role not in ("speaker", "listener") or name in BUILT_IN[role]
        return declaration_of(self.component(role, name)) if heeded else UNDECLARED

    @property
    def sub_policies(self) -> tuple[str, ...]:
        """The paper's names for the master's choices. Nothing ties one to its verb: the master learns their uses."""
        if not self.declared("listener").sub_policies:
            return ()
        return ("push", "pull") + ("pickup",) * ("pickup" in self.tasks) + ("walk",) * self.strict


class RewardSettings(Config):
    """Rewards"""

    task_reward: float = Field(1.0, ge=0, description="weight of the environment's reward")
    lambda1: float = Field(1.0, ge=0, description="weight of the coverage reward; intrinsic has its own")
    lambda2: float = derived("offset in λ1·(λ2 − discriminator loss) (the concepts' entropy)", ge=0)
    lambda3: float = Field(0.01, ge=0, description="weight of the influence reward; intrinsic has its own")
    coverage_to: Annotated[Literal["both", "speaker"], AnyCase] = Field(
        "speaker", description="who is paid for coverage"
    )
    pseudo_messages: int = Field(2, ge=1, le=256, description="k in the influence reward")
    discriminator: str = derived(
        "what guesses the concept (slot, if the channel has a one-hot slot for each attribute; otherwise mlp)"
    )
    discriminator_options: dict[str, Any] = Field({}, description="the discriminator's own keyword arguments")
    discriminators: int = Field(1, ge=1, le=16, description="mlp discriminators, whose losses are averaged")
    discriminator_period: int = Field(1, ge=1, description="updates of the agents for each of the discriminator")
    discriminator_batch: int = Field(512, ge=1, le=65_536, description="pairs in a discriminator update")
    discriminator_buffer: int = Field(2048, ge=1, le=100_000, description="latest ⟨concept, message⟩ pairs kept")
    discriminator_rate: float = Field(0.2, gt=0, le=1, description="the discriminator's learning rate")
    length_cost: float = Field(0.0, ge=0, description="what the speaker pays for each symbol before a message's end")
    reward: str = Field("", description="a further intrinsic reward: a plug-in, as module:function")
    reward_weight: float = Field(1.0, ge=0, description="weight of that reward")
    rewards: dict[str, dict[str, Any]] = Field({}, description="further reward terms, by name")
    losses: dict[str, dict[str, Any]] = Field({}, description="further loss terms, by name")
    metrics: dict[str, dict[str, Any]] = Field({}, description="further metrics, by name")


class LearningSettings(Config):
    """Learning"""

    algorithm: str = Field("reinforce", description="how agents learn")
    algorithm_options: dict[str, Any] = Field({}, description="the algorithm's own keyword arguments")
    speaker_gradient: Annotated[Literal["straight-through", "score", "both"], AnyCase] = derived(
        "how credit reaches the speaker (score)"
    )
    batch_episodes: int = Field(256, ge=1, le=16_384, description="episodes in an update")
    learning_rate: float = Field(0.0125, gt=0, le=1, description="Adam's rate for the listener")
    speaker_rate: float = derived(
        "Adam's rate for the speaker (0.01; if it reads all states 0.001, or 0.0001 in Q-learning)", gt=0, le=1
    )
    adam_beta1: float = Field(0.65, ge=0, lt=1, description="Adam's momentum, for both agents")
    adam_beta2: float = Field(0.99, ge=0, lt=1, description="the decay of Adam's mean square, for both agents")
    scale_advantages: bool = Field(True, description="divide the listener's advantages by their deviation in a batch")
    gamma: float = Field(0.9, gt=0, le=1, description="discount")
    gae_lambda: float = Field(0.8, ge=0, le=1, description="1 takes advantages from whole returns")
    value_weight: float = Field(2.0, ge=0, description="weight of the value baseline's loss")
    listener_entropy: float = Field(0.045, ge=0, description="entropy bonus of the listener, at the start")
    speaker_entropy: float = derived("entropy bonus of the speaker, at the start (0.02 + 0.4·λ1)", ge=0)
    anneal_episodes: int = derived("episodes over which rates and bonuses fall to their final share (all)", ge=1)
    final_share: float = Field(0.1, ge=0, le=1, description="what is left of rates and bonuses after annealing")
    ppo_epochs: int = Field(3, ge=1, le=100, description="PPO's passes over a batch")
    ppo_clip: float = Field(0.2, gt=0, description="PPO's clipping range")
    replay_batches: int = Field(32, ge=1, le=1024, description="latest batches that the Q-learners replay from")
    replay_updates: int = Field(2, ge=1, le=100, description="replayed batches for each new one")
    target_period: int = Field(4, ge=1, description="new batches between copies to the target networks")
    speaker_value: Annotated[Literal["message", "no-op"], AnyCase] = derived(
        "what VDN and QMIX take as the speaker's value while the listener acts (that of its message)"
    )
    exploration_share: float = Field(0.5, gt=0, le=1, description="share of the annealing over which ε falls from 1")
    final_epsilon: float = Field(0.05, ge=0, le=1, description="the Q-learners' chance of a random choice after that")
    curriculum: bool = Field(True, description="draw tasks by learning progress, where there are several")
    curriculum_period: int = Field(20, ge=1, description="updates between measurements of learning progress")
    curriculum_floor: float = Field(0.5, ge=0, le=1, description="share of episodes spread evenly over tasks")
    curriculum_warmup: int = Field(2560, ge=0, le=10**6, description="episodes in each single-task run at the start")


class ResetSettings(Config):
    """Resets and generations"""

    reset: Annotated[Literal["none", "listeners", "discriminators", "generations"], AnyCase] = Field(
        "none", description="who is replaced by a fresh one; a generation replaces all"
    )
    reset_period: int = Field(100, ge=1, description="updates between resets")
    reset_staggered: bool = Field(False, description="each reset replaces only the oldest listener or discriminator")
    reset_share: float = Field(0.7, gt=0, le=1, description="share of the annealing after which there is no reset")
    imitation_steps: int = Field(30, ge=0, le=10_000, description="steps in which a new speaker imitates the last")
    imitation_batch: int = Field(32, ge=1, le=16_384, description="⟨concept, message⟩ pairs in each of those steps")


class Settings(ResetSettings, LearningSettings, RewardSettings, AgentSettings, RunSettings):
    """Everything about a run. `resolve` builds it from a preset, a method and overrides."""

    usual_observation: ClassVar[str] = "objects"

    @field_validator("*", mode="before")
    @classmethod
    def _reject_booleans(cls, value: Any, info: Any) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation is not bool:
            raise ValueError("this setting is not a yes or no")
        return value

    @field_validator(*PLUGIN_SETTINGS)
    @classmethod
    def _built_in_or_plugin(cls, name: str, info: Any) -> str:
        return checked_name(info.field_name, name)

    @field_validator(*TERMS)
    @classmethod
    def _checked_terms(cls, terms: dict[str, dict[str, Any]], info: Any) -> dict[str, dict[str, Any]]:
        return {name: checked_entry(info.field_name, name, entry) for name, entry in sorted(terms.items())}

    @field_validator(*PATH_SETTINGS)
    @classmethod
    def _from_any_folder(cls, path: str) -> str:
        return path and str(user_path(path, saved=True))

    @model_validator(mode="wrap")
    @classmethod
    def _resolved(cls, values: Any, handler: Any, info: Any) -> Self:
        if not isinstance(values, dict):
            return handler(values)
        values = nested(values)
        settings = handler(values)
        if not (is_import_path(settings.speaker) or is_import_path(settings.listener)):
            settings.__dict__["plugin_declarations"] = values["plugin_declarations"] = True
        if info.context == SAVED:  # A folder may come from anyone, so reading its settings imports no component.
            for name in (name for name, value in settings if value is None):
                raise ValueError(f"{name} is missing.")
            return settings
        settings._derive()
        settings = handler(with_components(settings, values))
        settings._derive()
        check_together(settings)
        settings.__dict__["borrowed"] = borrowed_now(settings)
        return settings

    def __hash__(self) -> int:
        return hash(tuple(value for value in self.__dict__.values() if not isinstance(value, dict)))

    def __getstate__(self) -> dict[str, Any]:
        # Trials and workers get their settings by cloudpickle, which can carry a notebook's classes along.
        return super().__getstate__() | {"plugins": packed(self.plugins, self.plugin_folder)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        unpack(*state.get("plugins", ({}, [])))
        from rllib_models.config.released import ADDED_SETTINGS  # RLlib's checkpoints hold older settings.

        super().__setstate__(state | {"__dict__": ADDED_SETTINGS | state["__dict__"]})

    def _derive(self) -> None:
        self._fill(plugin_folder=str(user_path(".", saved=True)) if self.plugins else "")
        self._fill(speaker_gradient="score", speaker_reads="last", attention="dot", speaker_value="no-op")
        self._fill(discriminator="slot" if self.has_slot_for_each_attribute else "mlp", anneal_episodes=self.episodes)
        # Q-regression needs a lower learning rate.
        joint, slower = self.algorithm_entry.joint_loss, 0.0001 if self.algorithm_entry.q_learning else 0.001
        self._fill(speaker_rate=slower if self.speaker_reads == "all" else 0.01)
        # A strong coverage reward fixes the first code that it finds, unless the speaker explores in proportion.
        self._fill(speaker_entropy=round(0.02 + 0.4 * self.lambda1, 6))
        self._fill(lambda2=round(math.log(len(self.concepts)), 2))
        self._fill(parallelism="gradients" if joint and self.batch_episodes >= _LARGE_BATCH else "overlap")

    def terms(self, kind: str) -> dict[str, Term]:
        """The run's "rewards", "losses" or "metrics", by name. Built-in ones come first, unless they are off."""
        on = {"plugin": self.reward, "sparsity": self.sparsity and self.modular}
        entries = {name: self._entry(kind, name) for name in (*FLAT_TERMS[kind], *getattr(self, kind))}
        own = {name for name, entry in getattr(self, kind).items() if "use" in entry}
        return {
            name: term_of(kind, each) for name, each in entries.items() if name in own or on.get(name, each["weight"])
        }

    def _entry(self, kind: str, name: str) -> dict[str, Any]:
        if "use" in (entry := getattr(self, kind).get(name, {})) or name not in FLAT_TERMS[kind]:
            return entry
        flat = {key: getattr(self, setting) for key, setting in FLAT_TERMS[kind][name].items()}
        paid = {"paid_to": "speaker" if name == "length" else "both"} if kind == "rewards" else {}
        return {"use": name} | paid | flat | entry

    def parts(self) -> list[Part]:
        """All of the run's components."""
        named = [(role, getattr(self, role), getattr(self, role)) for role in ROLES]
        named += [(kind, name, term.use) for kind in TERMS for name, term in self.terms(kind).items()]
        return [Part(role, name, use, self.declared(role, use)) for role, name, use in named]

    def flat_name(self, name: str) -> str:
        """The setting that a dotted name stands for, such as lambda1 for rewards.coverage.weight, or else itself."""
        root, *path = name.split(".")
        if not path or name in flattened({root: getattr(self, root)}):
            return name
        return FLAT_TERMS.get(root, {}).get(path[0], {}).get(path[-1]) or (
            path[-1] if path[-1] in self.__dict__ else name
        )

    def value(self, name: str) -> Any:
        """A setting's value by its plain or dotted name. None for an option that the run does not have."""
        root, *path = self.flat_name(name).split(".")
        value = self._entry(root, path.pop(0)) if root in TERMS and path else getattr(self, root)
        return value.get(path[0]) if path else value

    def saved_values(self, names: Iterable[str]) -> dict[str, Any]:
        """Those settings, as JSON holds them."""
        return {name: to_jsonable_python(self.value(name)) for name in names}

    @property
    def has_slot_for_each_attribute(self) -> bool:
        """Whether a message, or a clause's chunk of it, is always one symbol for each attribute."""
        fixed = self.declared("speaker").chunked if self.sequences else not self.variable_length
        return self.channel == "onehot" and fixed and self.slots == len(self.attributes)

    @property
    def algorithm_entry(self) -> Declaration:
        """What the algorithm declares."""
        return self.declared("algorithm")

    @property
    def symbolic(self) -> bool:
        """Whether messages are made of symbols, on which the language metrics are defined."""
        return self.channel != "continuous"

    @property
    def credits_parts(self) -> bool:
        """Whether a part of the message cannot change what the others earn, and so is credited with its own reward."""
        if not self.sequences:
            return True
        whole = getattr(self.component("speaker"), "takes_sequences", False)
        return not whole and (self.plugin_declarations or self.speaker in BUILT_IN["speaker"])

    @property
    def modular(self) -> bool:
        """Whether either agent has modules, and so a penalty on the inputs that they read."""
        return self.declared("speaker").sparse or self.declared("listener").sparse

    @property
    def trains_discriminator(self) -> bool:
        """Whether any component uses it."""
        return any(part.declared.uses_discriminator for part in self.parts())

    @property
    def in_population(self) -> bool:
        """Whether there is more than one pair of a speaker and a listener."""
        return self.speakers * self.listeners > 1

    @property
    def speaker_learns(self) -> bool:
        """Whether the speaker is neither fixed nor frozen."""
        return not (self.declared("speaker").fixed or self.frozen_speaker)

    @property
    def plugins(self) -> list[str]:
        """The import paths of the user's own code that this run needs."""
        uses = [entry.get("use", "") for kind in TERMS for entry in getattr(self, kind).values()]
        return [
            path for path in (*(getattr(self, name) or "" for name in PLUGIN_SETTINGS), *uses) if is_import_path(path)
        ]

    def channel_warning(self) -> str | None:
        """What to tell the user if the channel has fewer messages than there are concepts."""
        if not self.symbolic or not self.speaker_learns:
            return None
        messages = (self.slot_size if self.channel == "onehot" else 2**self.slot_size) ** self.slots
        if self.variable_length and not self.sequences:
            messages += sum(self.slot_size**length for length in range(self.slots))
        concepts = len(self.concepts)
        if messages >= concepts:
            return None
        return f"The channel has {messages} messages for {concepts} concepts, so some concepts must share one."

    def annealed(self, episodes: int) -> float:
        """The share of rates and entropy bonuses in force after so many episodes."""
        return 1 - (1 - self.final_share) * min(1, episodes / self.anneal_episodes)

    def epsilon(self, episodes: int) -> float | None:
        """A Q-learner's chance of a random choice after so many episodes. Other algorithms sample their policy."""
        if not self.algorithm_entry.q_learning:
            return None
        return max(self.final_epsilon, 1 - episodes / (self.exploration_share * self.anneal_episodes))
