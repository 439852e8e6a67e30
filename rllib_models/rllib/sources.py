"""Borrowed agents and data under RLlib. A checkpoint has those agents, so their folders may go."""

from typing import Any

from commgscan.errors import UsageError
from commgscan.presets import PRESETS
from rllib_models.config.defaults import labels_of
from rllib_models.config.resolve import merged
from rllib_models.networks.agents import Agents
from rllib_models.storage import migrations
from rllib_models.storage.borrowed import BORROWED, SOURCES, defaults_under, resolve
from rllib_models.storage.frozen import freeze_borrowed, load_borrowed_weights
from rllib_models.storage.state import State

# Where a config keeps the defaults that it was made with, so that its checkpoints never get others.
DEFAULTS_OF = "commgscan_defaults"


def pin_sources(config: Any) -> None:
    """Write what a config's settings take from other runs' folders into its `env_config`."""
    _pin_data(config)
    values = config.env_config
    if "borrowed" in values or not any(map(values.get, SOURCES)) or migrations.is_earlier(config.get(DEFAULTS_OF)):
        return
    holdout = defaults_under(values).layers.get(BORROWED, {})
    values |= holdout | {"borrowed": resolve(values).borrowed}


def _pin_data(config: Any) -> None:
    """Write the whole paths and the digests of a game's data files into a config's `env_config`."""
    values = config.env_config
    if "data_sha256" in values or not ("game" in values or "game" in PRESETS[labels_of(values)[0]]):
        return
    settings = resolve(values)
    if digests := settings.data_sha256:
        paths = {f"game_options.{name}": each for name, each in settings.game_options.items() if str(each) in digests}
        pinned = merged(values, paths | {"data_sha256": digests})
        values.clear()
        values.update(pinned)


def load_borrowed_or_wait(agents: Agents, weights: State | None = None) -> None:
    """RLlib builds an algorithm before it restores one, so a source that cannot be read matters only if none is."""
    try:
        load_borrowed_weights(agents, weights)
    except UsageError as error:
        agents.unreadable_source = str(error)
        freeze_borrowed(agents)
