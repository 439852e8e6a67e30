"""What a run's agents are told about the task, gathered from what its components declare."""

from rllib_models.config.components import declares_hints
from rllib_models.config.settings import Part, Settings

CLAUSE_BOUNDARIES = "clause boundaries"
_UNKNOWN_AGENTS = ("speaker_model", "listener_model", "init_from", "frozen_speaker", "frozen_listener")


def hints_of(settings: Settings) -> list[str]:
    """The run's hints in words, and "not declared" for each part of the user's own that does not list its hints."""
    parts = _in_training(settings)
    unknown = [part.use for part in parts if not declares_hints(part.component)]
    unknown += [name for name in _UNKNOWN_AGENTS if getattr(settings, name)]
    hints = _declared(settings, "hints")
    if settings.sequences and any(_told_clauses(settings, part) for part in parts):
        hints.append(CLAUSE_BOUNDARIES)
    return [*hints, *(f"{name}: not declared" for name in unknown)]


def priors_of(settings: Settings) -> list[str]:
    """What else favours a code with a position for each attribute."""
    return _declared(settings, "priors")


def _in_training(settings: Settings) -> list[Part]:
    idle = {"game", "optimizer", "metrics"} | (set() if settings.trains_discriminator else {"discriminator"})
    return [part for part in settings.parts() if part.role not in idle]


def _declared(settings: Settings, field: str) -> list[str]:
    tables = (getattr(part.declared, field) for part in _in_training(settings))
    return list(dict.fromkeys(text for table in tables for text, holds in table.items() if holds(settings)))


def _told_clauses(settings: Settings, part: Part) -> bool:
    """Whether the part is given one clause, or its chunk of the message, at a time."""
    if part.role == "speaker" or (part.role == "listener" and settings.clause_reader == "chunk"):
        return not settings.takes_sequences(part.role)
    return part.role == "discriminator" or part.declared.critic is not None
