"""A saved run's settings for a process that lacks some of its plug-ins, such as those that a script defined."""

from typing import Any

from commgscan.errors import UsageError, warn
from rllib_models.config.components import TERMS
from rllib_models.config.settings import Settings, restored

# Built-in components that stand in for those which only training calls.
_STAND_INS = {"algorithm": "reinforce", "optimizer": "adam", "discriminator": "mlp"}


def without_missing_plugins(settings: Settings) -> Settings:
    """Enough to play and to evaluate: whatever only training calls, and that cannot be found, is left out."""
    changes: dict[str, Any] = {}
    for role, stand_in in _STAND_INS.items():
        if _error(settings, role):
            changes |= {role: stand_in, f"{role}_options": {}}
    for kind in TERMS:
        errors = {
            name: error for name, term in settings.terms(kind).items() if (error := _error(settings, kind, term.use))
        }
        if errors:
            changes[kind] = {name: entry for name, entry in getattr(settings, kind).items() if name not in errors}
        for name, error in errors.items() if kind == "metrics" else ():
            warn(f"The metric {name} is left out. {error}")
    return restored(settings.model_dump() | changes) if changes else settings


def _error(settings: Settings, role: str, use: str = "") -> UsageError | None:
    try:
        settings.component(role, use)
    except UsageError as error:
        return error
    return None
