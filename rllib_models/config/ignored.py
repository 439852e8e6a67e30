"""Warnings about settings that are accepted, but do not do what their user probably meant."""

import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from commgscan.errors import UsageError, UsageWarning
from commgscan.splits import split_of
from rllib_models.config.borrowed import seen_share, seen_text
from rllib_models.config.checks import unmet
from rllib_models.config.components import BUILT_IN, ROLES, TERMS
from rllib_models.config.components.terms import FLAT_TERMS
from rllib_models.config.labels import is_resolved
from rllib_models.config.methods import resolve
from rllib_models.config.settings import Settings

WHY_IDLE = "Paid to the speaker alone, or with λ1 = 0, λ2 is a constant that the baseline removes."

_DISCRIMINATORS = "discriminator discriminator_period discriminator_batch discriminator_buffer discriminator_rate"
# Settings, the test of whether a run reads them, and why not.
_CONDITIONS: list[tuple[str, Callable[[Settings], Any], str]] = [
    ("parallelism worker_resource", lambda run: run.workers, "There are no workers."),
    ("stock_envs", lambda run: run.sampler == "stock", "Only the stock sampler reads it."),
    ("withheld", lambda run: run.split == "visual", "Only the visual split withholds objects."),
    ("withheld_seed validation_share", lambda run: run.withheld_share, "It goes with a withheld_share."),
    ("ranking_seed", lambda run: run.concept_frequencies == "zipf", "It ranks concepts under zipf alone."),
    ("clause_reader", lambda run: run.sequences, "It is for sequences."),
    ("speaker_noise", lambda run: not run.symbolic, "Only continuous messages have it."),
    ("temperature", lambda run: run.speaker_gradient not in ("score", "none"), "The score gradient does not use it."),
    ("temperature", lambda run: run.symbolic, "Only discrete channels use it."),
    ("speaker_rate speaker_entropy speaker_gradient", lambda run: run.speaker_learns, "The speaker does not learn."),
    ("listener_entropy", lambda run: not run.frozen_listener, "The listener is frozen."),
    ("scored_pairs", lambda run: run.in_population, "There is only one pair."),
    ("sparsity", lambda run: run.modular, "Neither agent is modular or per-action."),
    ("reward_weight", lambda run: run.reward, "It weighs `reward`, and there is none."),
    ("lambda2", lambda run: run.lambda1 and run.coverage_to == "both", WHY_IDLE),
    (
        f"{_DISCRIMINATORS} young_rate memory_priority coverage_to",
        lambda run: run.trains_discriminator,
        "With λ1 = 0 no discriminator is used.",
    ),
    ("curriculum", lambda run: len(split_of(run).train_tasks) > 1, "There is only one task."),
    (
        "curriculum_period curriculum_floor curriculum_warmup",
        lambda run: run.curriculum and len(split_of(run).train_tasks) > 1,
        "There is no curriculum: it is off, or there is only one task.",
    ),
    ("reset_period reset_share reset_staggered", lambda run: run.reset != "none", "There is no reset."),
    ("imitation_steps imitation_batch", lambda run: run.reset == "generations", "There are no generations."),
]


def readers(settings: Settings) -> dict[str, dict[str, list[str]]]:
    """The built-in components that read each setting, by role."""
    found: dict[str, dict[str, list[str]]] = {}
    for role, names in BUILT_IN.items():
        for name in names:
            for setting in settings.declared(role, name).reads or ():
                found.setdefault(setting, {}).setdefault(role, []).append(name)
    return found


def ignored(settings: Settings) -> dict[str, str]:
    """The settings that nothing in a run reads, each with the reason."""
    parts, read_by, reasons = settings.parts(), readers(settings), {}
    for name, by_role in read_by.items():
        if not any(
            part.role in by_role.keys() & ROLES if part.declared.reads is None else name in part.declared.reads
            for part in parts
        ):
            owners = " and ".join(f"the {TERMS.get(role, role)} {' or '.join(each)}" for role, each in by_role.items())
            reasons[name] = f"It is read by {owners}, and by no part of this run."
    # A user's own part may read any setting, but what it inherits follows the same conditions as its parent's.
    claimed = {name for part in parts for name in part.declared.reads or ()} - read_by.keys()
    for names, is_read, reason in _CONDITIONS:
        reasons |= {name: reason for name in names.split() if name not in claimed and not is_read(settings)}
    for kind, terms in FLAT_TERMS.items():
        for name in (name for name in terms if "use" in getattr(settings, kind).get(name, ())):
            reasons |= dict.fromkeys(terms[name].values(), f"Your own {kind}.{name} replaces the built-in one.")
    return reasons


def warnings_of(settings: Settings, given: Collection[str] | None = None) -> Iterator[str]:
    """All that a user should be told. With no `given` names, those stand for them that differ from their defaults."""
    if warning := settings.channel_warning():
        yield warning
    yield from (f"{need} It runs without." for need in unmet(settings, "expects"))
    if share := seen_share(settings):
        yield f"The run's zero-shot success will be marked. {seen_text(share)}"
    reasons = ignored(settings)
    if given is None or is_resolved(dict.fromkeys(given)):
        given = _changed(settings, reasons)
    for name in given:
        if reason := reasons.get(settings.flat_name(name)):
            yield f"{name} has no effect. {reason}"
    first, last = settings.reset_period * settings.batch_episodes, settings.reset_share * settings.anneal_episodes
    if settings.reset != "none" and first >= (last := min(last, settings.episodes)):
        yield (
            f"reset = {settings.reset!r} never happens: the first would come after {first:,} episodes, and resets end "
            f"at {last:,.0f}. Lower reset_period or batch_episodes, or raise reset_share or episodes."
        )


def warn(text: str) -> None:
    """Issue a warning, which the command line prints as one plain line."""
    warnings.warn(text, UsageWarning, stacklevel=2)


def warn_of(settings: Settings, given: Collection[str] | None = None) -> None:
    """Issue `warnings_of`."""
    for text in warnings_of(settings, given):
        warn(text)


def _changed(settings: Settings, names: Collection[str]) -> list[str]:
    with suppress(UsageError):
        usual = resolve({name: value for name, value in settings.model_dump().items() if name not in names})
        return [name for name in names if getattr(settings, name) != getattr(usual, name)]
    return []
