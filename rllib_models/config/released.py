"""What an older folder's settings mean today, whatever the defaults have become."""

from typing import Any

from commgscan.errors import validated
from rllib_models.config.settings import Settings

# Each setting added since 0.1.0, with the value that behaves as that release did.
ADDED_SETTINGS: dict[str, Any] = {"speaker_model": "", "listener_model": ""}


def restored(values: Any) -> Settings:
    """Settings from every resolved value, as any release saved them. No method or preset is applied again."""
    return validated(Settings, ADDED_SETTINGS | values if isinstance(values, dict) else values)
