"""Which settings go together. Each refusal names its remedy."""

from typing import TYPE_CHECKING

from commgscan.channel import channel_of
from commgscan.world.layout import TILE_PIXELS, layout_of
from rllib_models.config.agents import ATTENTION_LISTENERS, BUILT_IN, FIXED_SPEAKERS

if TYPE_CHECKING:
    from rllib_models.config.settings import Settings

# Numbers that one batch may hold at its widest point; about 2 GB as floats.
MAX_BATCH_NUMBERS = 500_000_000
_TRAINED_CLAUSES = 3


def check_together(settings: "Settings") -> None:
    """Raise ValueError at the first clash among resolved settings."""
    for check in (_check_learning, _check_agents, _check_clauses, _check_channel, _check_groups, _check_batch_size):
        check(settings)


def _check_learning(settings: "Settings") -> None:
    joint = settings.algorithm_entry.joint_loss
    if not joint and settings.parallelism == "gradients":
        raise ValueError(f"{settings.algorithm} takes several steps on a batch, so its workers cannot share gradients.")
    if not joint and settings.speaker_gradient != "score":
        raise ValueError(f"{settings.algorithm} trains each agent apart, so speaker_gradient must be 'score'.")
    if not joint and settings.speaker == "modular":
        raise ValueError("The modular speaker's sparsity penalty is part of REINFORCE's loss; use that algorithm.")
    if settings.algorithm_entry.q_learning:
        _check_q_learning(settings)
    if settings.workers > settings.batch_episodes:
        raise ValueError(f"{settings.workers} workers cannot share {settings.batch_episodes} batch_episodes.")


def _check_q_learning(settings: "Settings") -> None:
    if settings.lambda1 or settings.lambda3:
        raise ValueError(
            f"The intrinsic rewards need a stochastic policy: with {settings.algorithm}, λ1 and λ3 must be 0."
        )
    if not settings.symbolic or settings.sampler == "stock":
        raise ValueError(f"{settings.algorithm} needs a discrete channel and the batched sampler.")
    if settings.variable_length or settings.in_population or settings.reset != "none":
        raise ValueError(
            f"{settings.algorithm} replays old batches, so it takes no variable_length, population or reset."
        )


def _check_agents(settings: "Settings") -> None:
    own_listener = settings.listener not in BUILT_IN["listener"]
    if settings.observation != "objects" and (settings.strict or settings.listener == "modular"):
        raise ValueError(f"Training on {settings.observation} needs paper rules, and a listener that is not modular.")
    if settings.observation == "grid" and settings.walled and not own_listener:
        raise ValueError("The bird's-eye listener reads no walls. Use observation 'objects' or 'pixels'.")
    if settings.attention == "cosine" and (settings.observation != "objects" or settings.listener == "modular"):
        raise ValueError("Cosine attention needs observation 'objects', and a listener that is not modular.")
    if settings.policy_sparsity and settings.listener not in ATTENTION_LISTENERS:
        raise ValueError("policy_sparsity is defined for the single and the hierarchical listener only.")
    if settings.frozen_speaker and settings.speaker in FIXED_SPEAKERS:
        raise ValueError(f"The {settings.speaker} speaker has no weights to freeze. Leave frozen_speaker out.")
    if settings.frozen_listener and not settings.speaker_learns:
        raise ValueError("With this speaker and frozen_listener, nobody learns. To score a pair, use crossplay.")


def _check_clauses(settings: "Settings") -> None:
    if not settings.sequences and (settings.speaker == "seq2seq" or settings.clause_reader != "chunk"):
        raise ValueError("The seq2seq speaker and clause_reader are for sequences. Use preset strict-sequence.")
    if settings.sequences and (settings.listener in ("hierarchical", "sequence") or settings.policy_sparsity):
        raise ValueError(
            "Sequences take the single or the modular listener, and no policy_sparsity. "
            "For a general sequence model, give clause_reader = 'attention'."
        )


def _check_channel(settings: "Settings") -> None:
    wanted, symbols = len(settings.attributes), settings.most_values
    if settings.variable_length:
        _check_variable_length(settings)
    elif settings.length_cost:
        raise ValueError("length_cost needs variable_length: otherwise all messages cost the same.")
    if settings.discriminator in ("young", "memory") and not settings.symbolic:
        raise ValueError(f"The {settings.discriminator} discriminator counts symbols, so it needs a discrete channel.")
    if settings.speaker in FIXED_SPEAKERS and settings.channel != "onehot":
        raise ValueError(f"The {settings.speaker} speaker is defined on the onehot channel only.")
    if settings.discriminator == "slot" and not settings.has_slot_for_each_attribute:
        raise ValueError(f"The slot discriminator needs a onehot channel of {wanted} slots. Use discriminator mlp.")
    if settings.listener in ("modular", "sequence") and settings.channel != "onehot":
        raise ValueError(f"The {settings.listener} listener is defined on the onehot channel only.")
    roomy = settings.channel == "onehot" and settings.slots >= wanted and settings.slot_size >= symbols
    if not roomy and (settings.speaker == "perfect" or settings.discriminator == "matching"):
        part = "perfect speaker" if settings.speaker == "perfect" else "matching discriminator"
        raise ValueError(f"The {part} needs a onehot channel of at least {wanted} slots with {symbols} symbols each.")


def _check_variable_length(settings: "Settings") -> None:
    by_slots = settings.speaker in FIXED_SPEAKERS or settings.modular or settings.discriminator in ("slot", "matching")
    if by_slots and not settings.sequences:
        raise ValueError(
            "Fixed speakers, modular agents and the slot and matching discriminators need messages of one length. "
            "Leave variable_length out, or use a method such as concise."
        )
    if settings.sampler == "stock" or settings.speaker_gradient != "score":
        raise ValueError("variable_length needs the project's batched sampler, and speaker_gradient 'score'.")


def _check_groups(settings: "Settings") -> None:
    if settings.speakers > 1 and settings.speaker in FIXED_SPEAKERS:
        raise ValueError(f"All {settings.speaker} speakers are the same, so speakers must be 1.")
    if settings.discriminators > 1 and not (settings.discriminator == "mlp" and settings.lambda1):
        raise ValueError("Several discriminators need discriminator 'mlp', and lambda1 above 0.")
    if settings.reset == "discriminators" and not (settings.discriminator in ("mlp", "slot") and settings.lambda1):
        raise ValueError("Only an mlp or slot discriminator keeps anything to reset, and only with lambda1 above 0.")
    if settings.reset in ("listeners", "generations") and (settings.frozen_listener or settings.listener_model):
        raise ValueError(f"reset = {settings.reset!r} cannot replace a frozen_listener or a listener_model.")
    if settings.reset == "generations" and (settings.speaker_model or not settings.speaker_learns):
        raise ValueError("Generations need a speaker that learns, and no speaker_model.")
    if settings.reset == "generations" and settings.reset_staggered:
        raise ValueError("A generation replaces all agents at once, so leave reset_staggered out.")


def _check_batch_size(settings: "Settings") -> None:
    signal = channel_of(settings).signal_size
    passes = 3 + (settings.pseudo_messages if settings.lambda3 else 0)
    view = (settings.distractors[1] + 1) * layout_of(settings).object_features
    if settings.observation == "pixels":
        view = 3 * (TILE_PIXELS * settings.grid_size) ** 2
    if settings.observation == "grid":
        view = (passes + 1) // 2 * settings.grid_size**2 * layout_of(settings).grid_channels
    width = 2 * view + passes * (signal + 4 * settings.hidden_size)
    if settings.algorithm_entry.q_learning:
        width += settings.replay_batches * (view // 4 + signal)
    numbers = settings.batch_episodes * settings.max_steps * min(settings.most_clauses, _TRAINED_CLAUSES) * width
    if numbers > MAX_BATCH_NUMBERS:
        raise ValueError(
            f"A batch could hold {numbers:,} numbers, and the limit is {MAX_BATCH_NUMBERS:,}. "
            "Lower batch_episodes, max_steps, pseudo_messages, hidden_size or the channel's size."
        )
