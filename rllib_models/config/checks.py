"""Which settings go together. Each refusal names its remedy."""

from collections.abc import Iterator

from commgscan.channel import channel_of
from commgscan.world.layout import TILE_PIXELS, layout_of
from rllib_models.config.assembly import Assembly
from rllib_models.config.components import BUILT_IN, TERMS

# Numbers that one batch may hold at its widest point; about 2 GB as floats.
MAX_BATCH_NUMBERS = 500_000_000
_TRAINED_CLAUSES = 3


def check_together(settings: Assembly) -> None:
    """Raise ValueError at the first clash among resolved settings."""
    for need in (*unmet(settings, "needs"), *unmet(settings, "expects", built_in=True)):
        raise ValueError(need)
    for check in (_check_learning, _check_agents, _check_resets, _check_batch_size):
        check(settings)


def unmet(settings: Assembly, field: str, built_in: bool = False) -> Iterator[str]:
    """A sentence for each of the components' "needs" or "expects" that fails; or only for those given by name."""
    for part in reversed(settings.parts()):  # A term's need is the more specific.
        for need, is_met in getattr(part.declared, field).items():
            if not is_met(settings) and (part.use in BUILT_IN[part.role] or not built_in):
                yield f"The {part.name} {TERMS.get(part.role, part.role)} needs {need}."


def _check_learning(settings: Assembly) -> None:
    joint = settings.algorithm_entry.joint_loss
    if not joint and settings.parallelism == "gradients":
        raise ValueError(f"{settings.algorithm} takes several steps on a batch, so its workers cannot share gradients.")
    if not joint and settings.speaker_gradient != "score":
        raise ValueError(f"{settings.algorithm} trains each agent apart, so speaker_gradient must be 'score'.")
    if settings.soft_messages and settings.sampler == "stock":
        raise ValueError("The env takes only whole symbols, so speaker_gradient 'gumbel' needs the batched sampler.")
    if settings.workers > settings.batch_episodes:
        raise ValueError(f"{settings.workers} workers cannot share {settings.batch_episodes} batch_episodes.")
    if settings.variable_length and (settings.sampler == "stock" or settings.speaker_gradient != "score"):
        raise ValueError("variable_length needs the project's batched sampler, and speaker_gradient 'score'.")


def _check_agents(settings: Assembly) -> None:
    if settings.observation != "objects" and (settings.sequences or settings.attention == "cosine"):
        raise ValueError(f"Training on {settings.observation} needs single clauses, and attention = 'dot'.")
    if settings.frozen_listener and not settings.speaker_learns:
        raise ValueError("With this speaker and frozen_listener, nobody learns. To score a pair, use crossplay.")
    for role, stateful in (("speaker", "autoregressive"), ("listener", "memory")):
        if settings.sampler == "stock" and getattr(settings.declared(role), stateful):
            raise ValueError(f"The {getattr(settings, role)} {role} needs the project's algorithm and batched sampler.")


def _check_resets(settings: Assembly) -> None:
    if (settings.discriminators > 1 or settings.reset == "discriminators") and not settings.trains_discriminator:
        raise ValueError("Several discriminators, and their resets, need lambda1 above 0.")
    if settings.reset in ("listeners", "generations") and (settings.frozen_listener or settings.listener_model):
        raise ValueError(f"reset = {settings.reset!r} cannot replace a frozen_listener or a listener_model.")
    if settings.reset == "generations" and (settings.speaker_model or not settings.speaker_learns):
        raise ValueError("Generations need a speaker that learns, and no speaker_model.")
    if settings.reset == "generations" and settings.reset_staggered:
        raise ValueError("A generation replaces all agents at once, so leave reset_staggered out.")


def _check_batch_size(settings: Assembly) -> None:
    signal = channel_of(settings).signal_size
    passes = 3 + (settings.pseudo_messages if settings.lambda3 else 0)
    view = (settings.distractors[1] + 1) * layout_of(settings).object_features
    if settings.observation == "pixels":
        view = 3 * (TILE_PIXELS * settings.grid_size) ** 2
    if settings.observation == "grid":
        view = (passes + 1) // 2 * settings.grid_size**2 * layout_of(settings).grid_channels
    width = 2 * view + passes * (signal + 4 * settings.hidden_size)
    if "replay_batches" in (settings.algorithm_entry.reads or ()) or settings.algorithm_entry.q_learning:
        width += settings.replay_batches * (view // 4 + signal)
    numbers = settings.batch_episodes * settings.max_steps * min(settings.most_clauses, _TRAINED_CLAUSES) * width
    if numbers > MAX_BATCH_NUMBERS:
        raise ValueError(
            f"A batch could hold {numbers:,} numbers, and the limit is {MAX_BATCH_NUMBERS:,}. "
            "Lower batch_episodes, max_steps, pseudo_messages, hidden_size or the channel's size."
        )
