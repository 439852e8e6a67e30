"""Every setting with its default and limits, in the groups that --help and the manual show."""

from typing import Annotated, Any, Literal

from pydantic import Field

from commgscan.config import AnyCase, Config, GameConfig, derived
from rllib_models.config.components import BUILT_IN, UNDECLARED, Declaration, declaration_of, find

MAX_EPISODES = 10**10


class RunSettings(Config):
    """Run"""

    preset: Annotated[str, AnyCase] = Field("walk", description="a named world")
    method: Annotated[str, AnyCase] = Field("intrinsic", description="a named set of settings")
    seed: int = Field(0, ge=0, lt=2**63, description="the seed of every random stream")
    episodes: int = Field(
        150_000, ge=1, le=MAX_EPISODES, description="episodes to train on; most presets and methods set their own"
    )
    log_every: int = Field(10_240, ge=1, description="episodes between lines of the metrics file")
    grace_episodes: int = Field(80_000, ge=0, description="episodes before a search may stop a run early")
    workers: int = Field(0, ge=0, le=512, description="rollout workers; with 0 the learner's process samples")
    parallelism: Annotated[Literal["overlap", "gradients", "lockstep"], AnyCase] = derived(
        "how workers share the work (gradients for REINFORCE with 1,024 batch_episodes or more; otherwise overlap)"
    )
    worker_resource: str = Field("", description="a custom Ray resource that a worker's node must have")
    worker_patience: float = Field(120, gt=0, description="seconds to wait when no worker is left")
    sampler: Annotated[Literal["batched", "stock"], AnyCase] = Field(
        "batched", description="the project's batched sampler, or RLlib's own"
    )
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
    clause_reader: Annotated[Literal["chunk", "attention", "pointer"], AnyCase] = Field(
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
    policy_sparsity: float = Field(
        0.0, ge=0, description="weight of a group-lasso penalty on each slot that a policy reads"
    )
    sparsity: float = Field(
        0.015, ge=0, description="weight of the penalty on each input that modular and per-action networks read"
    )
    init_gain: float = Field(1.6, gt=0, le=100, description="scales the first weights of the listener's policy layers")
    hidden_size: int = Field(64, ge=1, le=1024, description="width of the hidden layers")
    temperature: float = Field(
        1.0, gt=0, description="softmax temperature of the straight-through and Gumbel estimators"
    )
    speaker_noise: float = Field(0.3, gt=0, description="standard deviation of continuous messages in training")
    young_rate: float = Field(
        7.0, gt=0, le=1000, description="step size of the young discriminator, a linear probe refitted with one step"
    )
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

    def takes_sequences(self, role: str) -> bool:
        """Whether the network in a role is given whole instructions or messages, and not one clause at a time."""
        return getattr(self.component(role), "takes_sequences", False)

    @property
    def sub_policies(self) -> tuple[str, ...]:
        """The paper's names for the master's choices. Nothing ties one to its verb: the master learns their uses."""
        if not self.declared("listener").sub_policies:
            return ()
        return ("push", "pull") + ("pickup",) * ("pickup" in self.tasks) + ("walk",) * self.strict


class RewardSettings(Config):
    """Rewards"""

    task_reward: float = Field(1.0, ge=0, description="weight of the environment's reward")
    lambda1: float = Field(
        1.0,
        ge=0,
        description="weight of the coverage reward, for messages that reveal the concept; intrinsic has its own",
    )
    lambda2: float = derived("offset in λ1·(λ2 − discriminator loss) (the concepts' entropy)", ge=0)
    lambda3: float = Field(
        0.01,
        ge=0,
        description="weight of the influence reward, for moving the listener's policy; intrinsic has its own",
    )
    coverage_to: Annotated[Literal["both", "speaker"], AnyCase] = Field(
        "speaker", description="who is paid for coverage"
    )
    pseudo_messages: int = Field(
        2, ge=1, le=256, description="counterfactual messages that the influence reward compares with"
    )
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
    speaker_gradient: Annotated[Literal["straight-through", "score", "both", "gumbel", "none"], AnyCase] = derived(
        "the speaker's gradient estimator (score)"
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
    gae_lambda: float = Field(0.8, ge=0, le=1, description="GAE's λ; 1 gives Monte Carlo advantages")
    value_weight: float = Field(2.0, ge=0, description="weight of the value baseline's loss")
    listener_entropy: float = Field(0.045, ge=0, description="entropy bonus of the listener, at the start")
    speaker_entropy: float = derived("entropy bonus of the speaker, at the start (0.02 + 0.4·λ1)", ge=0)
    anneal_episodes: int = derived("episodes over which rates and bonuses fall to their final share (all)", ge=1)
    final_share: float = Field(
        0.1, ge=0, le=1, description="share of the learning rates and entropy bonuses left after annealing"
    )
    ppo_epochs: int = Field(3, ge=1, le=100, description="PPO's passes over a batch")
    ppo_clip: float = Field(0.2, gt=0, description="PPO's clipping range")
    replay_batches: int = Field(32, ge=1, le=1024, description="latest batches that the Q-learners replay from")
    replay_updates: int = Field(2, ge=1, le=100, description="replayed batches for each new one")
    target_period: int = Field(4, ge=1, description="new batches between copies to the target networks")
    speaker_value: Annotated[Literal["message", "no-op"], AnyCase] = derived(
        "what VDN and QMIX take as the speaker's value while the listener acts (that of its message)"
    )
    exploration_share: float = Field(0.5, gt=0, le=1, description="share of anneal_episodes over which ε falls from 1")
    final_epsilon: float = Field(0.05, ge=0, le=1, description="the Q-learners' final chance of a random action")
    curriculum: bool = Field(True, description="draw tasks by learning progress, where there are several")
    curriculum_period: int = Field(20, ge=1, description="updates between measurements of learning progress")
    curriculum_floor: float = Field(0.5, ge=0, le=1, description="share of episodes spread evenly over tasks")
    curriculum_warmup: int = Field(2560, ge=0, le=10**6, description="episodes in each single-task run at the start")


class ResetSettings(Config):
    """Resets and generations"""

    reset: Annotated[Literal["none", "listeners", "discriminators", "generations"], AnyCase] = Field(
        "none", description="which networks are reinitialised from time to time; generations replaces all"
    )
    reset_period: int = Field(100, ge=1, description="updates between resets")
    reset_staggered: bool = Field(False, description="each reset replaces only the oldest listener or discriminator")
    reset_share: float = Field(0.7, gt=0, le=1, description="resets stop after this share of anneal_episodes")
    imitation_steps: int = Field(30, ge=0, le=10_000, description="steps in which a new speaker imitates the last")
    imitation_batch: int = Field(32, ge=1, le=16_384, description="⟨concept, message⟩ pairs in each of those steps")
