"""Which settings go together. Each refusal names its remedy."""

from commgscan.channel import channel_of
from commgscan.errors import UsageError
from rllib_models.config.components import TERMS
from rllib_models.config.components.options import options_of
from rllib_models.config.settings import Settings

# Numbers that one batch may hold at its widest point; about 2 GB as floats.
MAX_BATCH_NUMBERS = 500_000_000
_TRAINED_CLAUSES = 3


def check_together(settings: Settings) -> None:
    """Raise UsageError at the first clash among resolved settings."""
    try:
        _check_needs(settings)
        settings.check_frequencies()
    except UsageError as error:
        if settings.on_grid:
            raise
        raise UsageError(f"The method {settings.method} cannot run on {settings.game} like this. {error}") from None
    for check in (check_workers, _check_sampler, _check_agents, _check_dialogue, _check_resets, _check_batch_size):
        check(settings)


def _check_needs(settings: Settings) -> None:
    for part in reversed(settings.parts()):  # A term's need is the more specific.
        for need, is_met in part.declared.needs.items():
            if not is_met(settings):
                raise UsageError(f"The {part.name} {TERMS.get(part.role, part.role)} needs {need}.")


def check_workers(settings: Settings) -> None:
    """The checks on what a run may change when it resumes."""
    if not settings.algorithm_entry.joint_loss and settings.parallelism == "gradients":
        raise UsageError(f"{settings.algorithm} takes several steps on a batch, so its workers cannot share gradients.")
    if settings.workers > settings.batch_episodes:
        raise UsageError(f"{settings.workers} workers cannot share {settings.batch_episodes} batch_episodes.")


def _check_sampler(settings: Settings) -> None:
    if settings.soft_messages and settings.sampler == "stock":
        raise UsageError("The env takes only whole symbols, so speaker_gradient 'gumbel' needs the batched sampler.")
    if settings.variable_length and (settings.sampler == "stock" or settings.speaker_gradient != "score"):
        raise UsageError("variable_length needs the project's batched sampler, and speaker_gradient 'score'.")


def _check_agents(settings: Settings) -> None:
    observation = settings.world.observation if settings.on_grid else "objects"
    if observation != "objects" and (settings.sequences or settings.listener_options.get("attention") == "cosine"):
        raise UsageError(f"Training on {observation} needs single clauses, and attention = 'dot'.")
    if not settings.labels and settings.speaker_space is None:
        raise UsageError(
            "This speaker's observation is the concept itself, so labels = false would hide nothing. Give it a view: "
            "on the grid, speaker_sees = 'features' or 'picture'."
        )
    if settings.frozen_listener and not settings.speaker_learns:
        raise UsageError("With this speaker and frozen_listener, nobody learns. To score a pair, use crossplay.")
    for role, stateful in (("speaker", "autoregressive"), ("listener", "memory")):
        if settings.sampler == "stock" and getattr(settings.declared(role), stateful):
            raise UsageError(f"The {getattr(settings, role)} {role} needs the project's algorithm and batched sampler.")


def _check_dialogue(settings: Settings) -> None:
    speaker = settings.declared("speaker")
    in_turns = settings.question_size or speaker.hears_questions
    if (in_turns or settings.channel_erasure) and settings.speaker_gradient not in ("score", "none"):
        raise UsageError(
            f"The method {settings.method} has speaker_gradient {settings.speaker_gradient!r}, which cannot pass "
            "through questions or blanks. Give 'score'."
        )
    if speaker.hears_questions and (speaker.autoregressive or settings.variable_length or not settings.symbolic):
        raise UsageError(
            f"The speaker {settings.speaker} hears questions, so it needs a discrete channel of one length, and cannot "
            "be autoregressive."
        )
    if settings.question_size and settings.listeners > 1:
        raise UsageError(
            f"The method {settings.method} has {settings.listeners} listeners here, but an asker belongs to one "
            "listener. Give listeners = 1."
        )
    if in_turns and settings.reset in ("listeners", "generations"):
        raise UsageError(
            f"The method {settings.method} has reset = {settings.reset!r} here, which needs one message, from a "
            "speaker that says it all at once."
        )


def _check_resets(settings: Settings) -> None:
    if (settings.discriminators > 1 or settings.reset == "discriminators") and not settings.trains_discriminator:
        raise UsageError("Several discriminators, and their resets, need lambda1 above 0.")
    if settings.reset in ("listeners", "generations") and (settings.frozen_listener or settings.listener_model):
        raise UsageError(f"reset = {settings.reset!r} cannot replace a frozen_listener or a listener_model.")
    if settings.reset == "generations" and (settings.speaker_model or not settings.speaker_learns):
        raise UsageError("Generations need a speaker that learns, and no speaker_model.")
    if settings.reset == "generations" and settings.reset_staggered:
        raise UsageError("A generation replaces all agents at once, so leave reset_staggered out.")


def _check_batch_size(settings: Settings) -> None:
    signal = channel_of(settings).signal_size
    passes = 3 + (settings.value("pseudo_messages") if settings.value("lambda3") else 0)
    view = settings.view_space.low.size
    if settings.on_grid and settings.world.observation == "grid":  # Attention holds each cell for each signal.
        view *= (passes + 1) // 2
    width = 2 * view + passes * (signal + 4 * settings.hidden_size)
    if "replay_batches" in options_of("algorithm", settings.component("algorithm")):
        width += settings.option("algorithm", "replay_batches") * (view // 4 + signal)
    steps = settings.episode_steps // settings.most_clauses * min(settings.most_clauses, _TRAINED_CLAUSES)
    turns = 2 * settings.rounds if settings.is_dialogue else 0
    numbers = settings.batch_episodes * (steps + turns) * width
    if numbers > MAX_BATCH_NUMBERS:
        raise UsageError(
            f"A batch could hold {numbers:,} numbers, and the limit is {MAX_BATCH_NUMBERS:,}. "
            "Lower batch_episodes, max_steps, pseudo_messages, hidden_size, grid_size or the channel's size."
        )
