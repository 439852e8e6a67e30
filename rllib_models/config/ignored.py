"""The values that a run accepts, but never reads."""

import inspect
from collections.abc import Callable
from typing import Any

from rllib_models.config.components import TERMS
from rllib_models.config.components.options import built_in_options
from rllib_models.config.names import key_of, root_of, table_of
from rllib_models.config.routing import is_bare, is_option, takes
from rllib_models.config.settings import Part, Settings

WHY_IDLE = "Paid to the speaker alone, or with λ1 = 0, λ2 is a constant that the baseline removes."

# Settings, the test of whether a run reads them, and why not.
_CONDITIONS: list[tuple[str, Callable[[Settings], Any], str]] = [
    ("parallelism worker_resource", lambda run: run.workers, "There are no workers."),
    ("stock_envs", lambda run: run.sampler == "stock", "Only the stock sampler reads it."),
    (
        "withheld",
        lambda run: not run.on_grid or run.world.split == "visual",
        "Only the visual split withholds objects.",
    ),
    (
        "withheld_seed validation_share",
        lambda run: run.withheld_share or (run.withheld and not run.on_grid),
        "It goes with a withheld_share.",
    ),
    ("ranking_seed", lambda run: run.concept_frequencies == "zipf", "It ranks concepts under zipf alone."),
    ("asker opens", lambda run: run.question_size, "There are no questions."),
    ("asker_rate asker_entropy", lambda run: run.asker_learns or not run.question_size, "The asker does not learn."),
    ("rotation_seed", lambda run: run.value("speaker_sees") == "features", "It goes with speaker_sees = 'features'."),
    ("clause_reader", lambda run: run.sequences, "It is for sequences."),
    ("speaker_noise", lambda run: not run.symbolic, "Only continuous messages have it."),
    ("temperature", lambda run: run.speaker_gradient not in ("score", "none"), "The score gradient does not use it."),
    ("temperature", lambda run: run.symbolic, "Only discrete channels use it."),
    ("speaker_rate speaker_entropy speaker_gradient", lambda run: run.speaker_learns, "The speaker does not learn."),
    ("listener_entropy", lambda run: not run.frozen_listener, "The listener is frozen."),
    (
        "adam_beta1 adam_beta2",
        lambda run: "betas" in inspect.signature(run.component("optimizer")).parameters,
        "This optimizer has no betas.",
    ),
    ("scored_pairs", lambda run: run.in_population, "There is only one pair."),
    ("sparsity", lambda run: run.modular, "Neither agent is modular, per-action or bilinear."),
    ("lambda2", lambda run: run.value("lambda1") and run.value("coverage_to") == "both", WHY_IDLE),
    (
        "discriminator_rate",
        lambda run: not hasattr(run.component("discriminator"), "fit"),
        "This discriminator is refitted, and takes no steps of an optimiser.",
    ),
    ("curriculum", lambda run: len(run.concept_split.train_tasks) > 1, "There is only one task."),
    (
        "curriculum_period curriculum_floor curriculum_warmup",
        lambda run: run.curriculum and len(run.concept_split.train_tasks) > 1,
        "There is no curriculum: it is off, or there is only one task.",
    ),
    ("reset_period reset_share reset_staggered", lambda run: run.reset != "none", "There is no reset."),
    ("imitation_steps imitation_batch", lambda run: run.reset == "generations", "There are no generations."),
]


def ignored(settings: Settings) -> dict[str, str]:
    """The values that nothing in a run reads, by their full names, each with the reason."""
    parts, in_use = {part.table: part for part in settings.parts(idle=True)}, settings.parts()
    reasons = {}
    for path in settings.flat():
        part = parts.get(table_of(path))
        if part and is_option(path) and not _reads(part, key_of(path)):
            reasons[path] = why_lacking(key_of(path))
        elif part and part not in in_use and key_of(path) not in ("use", "weight"):
            reasons[path] = f"The {part.name} {TERMS[part.role]} is off."
    for names, is_read, reason in _CONDITIONS:
        if not is_read(settings):
            reasons |= {settings.full_name(name): reason for name in names.split()}
    if not settings.trains_discriminator:
        own = [path for path in settings.flat() if root_of(path) in ("discriminator", "discriminator_options")]
        reasons |= dict.fromkeys(own, "With λ1 = 0 no discriminator is used.")
    claimed = {settings.full_name(name) for part in in_use for name in part.declared.reads or ()}
    return {path: reason for path, reason in reasons.items() if path not in claimed}


def why_ignored(settings: Settings, name: str) -> str | None:
    """The reason for a value by any of its names, if it has no effect."""
    path = settings.full_name(name)
    is_askers = root_of(path) == "asker_options" or (is_bare(path) and name in built_in_options()["asker"])
    if is_askers and not settings.question_size:
        return "There are no questions."
    if is_bare(path) and any(name in options for options in built_in_options().values()):
        return why_lacking(name)
    return ignored(settings).get(path)


def why_lacking(name: str) -> str:
    """The reason for a built-in option that none of the run's components has."""
    owners = {role: by_name[name].owners for role, by_name in built_in_options().items() if name in by_name}
    whose = " and ".join(f"the {TERMS.get(role, role)} {' or '.join(each)}" for role, each in owners.items())
    return f"It is read by {whose}, and by no part of this run."


def _reads(part: Part, name: str) -> bool:
    may_read_any = part.declared.reads is None and part.role not in ("game", *TERMS)
    return may_read_any or takes(part, name)
