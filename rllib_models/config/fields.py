"""The settings of a run as a whole, in the groups that --help and the manual show."""

from typing import Annotated, Any, Literal

from pydantic import Field

from commgscan.config import AnyCase, Config, derived
from commgscan.games.config import GameConfig

MAX_EPISODES = 10**10


class RunSettings(Config):
    """Run"""

    preset: Annotated[str, AnyCase] = Field(
        "walk", description="a named game and channel; with a game alone, that game's own, or else custom"
    )
    method: Annotated[str, AnyCase] = Field(
        "intrinsic", description="a named set of settings; a preset may bring its own"
    )
    seed: int = Field(0, ge=0, lt=2**63, description="the seed of every random stream")
    episodes: int = Field(
        150_000, ge=1, le=MAX_EPISODES, description="episodes to train on; most presets and methods set their own"
    )
    log_every: int = derived(
        "episodes between lines of the metrics file (a twentieth of episodes, but at most 40 batches)", ge=1
    )
    grace_episodes: int = Field(80_000, ge=0, description="episodes before a search may stop a run early")
    workers: int = Field(0, ge=0, le=512, description="rollout workers; with 0 the learner's process samples")
    parallelism: Annotated[Literal["overlap", "gradients", "lockstep"], AnyCase] = derived(
        "how workers share the work (gradients for REINFORCE with 1,024 batch_episodes or more or on a PettingZoo "
        "env, unless a reward or a loss is a class of your own; otherwise overlap)"
    )
    worker_resource: str = Field("", description="a custom Ray resource that a worker's node must have")
    worker_patience: float = Field(120, gt=0, description="seconds to wait when no worker is left")
    sampler: Annotated[Literal["batched", "stock"], AnyCase] = Field(
        "batched", description="the project's batched sampler, or RLlib's own"
    )
    stock_envs: int = Field(64, ge=1, le=4096, description="envs that the stock sampler steps together")
    device: Annotated[Literal["cpu", "cuda"], AnyCase] = Field("cpu", description="where the learner runs")
    threads: int = Field(1, ge=1, le=256, description="torch threads in each process")


class GameSettings(GameConfig):
    """Game"""

    game: str = Field("grid", description="a plug-in as module:Class, or a built-in one")
    game_options: dict[str, Any] = Field({}, description="the game's own keyword arguments")
    data_sha256: dict[str, str] = Field({}, description="filled in: the digest of each of the game's data files")


class AgentSettings(GameSettings):
    """Agents"""

    speaker: str = derived(
        "a plug-in as module:Class, or a built-in one (answering if there are questions; mlp if the game gives it a "
        "view; otherwise lstm)"
    )
    listener: str = derived(
        "a plug-in as module:Class, or a built-in one (on the grid single, or sequence for one clause of "
        "variable_length; candidates if the view has a row for each action; otherwise mlp)"
    )
    asker: str = Field("mlp", description="what chooses the listener's questions: a plug-in, or a built-in one")
    speaker_options: dict[str, Any] = Field({}, description="the speaker's own keyword arguments")
    listener_options: dict[str, Any] = Field({}, description="the listener's own keyword arguments")
    asker_options: dict[str, Any] = Field({}, description="the asker's own keyword arguments")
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
    hidden_size: int = Field(64, ge=1, le=1024, description="width of the hidden layers")
    temperature: float = Field(
        1.0, gt=0, description="softmax temperature of the straight-through and Gumbel estimators"
    )
    speaker_noise: float = Field(0.3, gt=0, description="standard deviation of continuous messages in training")


class RewardSettings(Config):
    """Rewards"""

    task_reward: float = derived(
        "weight of the game's own reward (1; on a PettingZoo env, 3 / the deviation of random play's returns, if that "
        "is less)",
        ge=0,
    )
    labels: bool = Field(True, description="whether what trains may be told the concept; metrics always are")
    discriminator: str = derived(
        "what guesses the concept (slot, if the channel has a one-hot slot for each attribute and no questions; "
        "decoder if there are no attributes or labels; otherwise mlp)"
    )
    discriminator_options: dict[str, Any] = Field({}, description="the discriminator's own keyword arguments")
    discriminators: int = Field(1, ge=1, le=16, description="mlp discriminators, whose losses are averaged")
    rewards: dict[str, dict[str, Any]] = Field({}, description="reward terms, by name")
    losses: dict[str, dict[str, Any]] = Field({}, description="loss terms, by name")
    metrics: dict[str, dict[str, Any]] = Field({}, description="further metrics, by name")


class LearningSettings(Config):
    """Learning"""

    algorithm: str = Field("reinforce", description="how agents learn")
    algorithm_options: dict[str, Any] = Field({}, description="the algorithm's own keyword arguments")
    optimizer: str = Field("adam", description="the agents' optimiser: any of torch's by import path, or the built-in")
    optimizer_options: dict[str, Any] = Field({}, description="the optimiser's own keyword arguments")
    batch_episodes: int = Field(256, ge=1, le=16_384, description="episodes in an update")
    learning_rate: float = Field(0.0125, gt=0, le=1, description="the optimiser's rate for the listener")
    speaker_rate: float = derived(
        "its rate for the speaker (the speaker's own: 0.01; mlp 0.02; relative 0.012; an lstm that reads all states "
        "0.001, or 0.0001 in Q-learning)",
        gt=0,
        le=1,
    )
    adam_beta1: float = Field(0.65, ge=0, lt=1, description="Adam's momentum, for all agents")
    adam_beta2: float = Field(0.99, ge=0, lt=1, description="the decay of Adam's mean square, for all agents")
    gamma: float = Field(0.9, gt=0, le=1, description="discount")
    anneal_episodes: int = derived("episodes over which rates and bonuses fall to their final share (all)", ge=1)
    final_share: float = Field(
        0.1, ge=0, le=1, description="share of the learning rates and entropy bonuses left after annealing"
    )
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
