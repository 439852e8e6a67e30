"""Borrowed agents under RLlib. A checkpoint has their weights, and its config all else, so their folders may go."""

from typing import Any

from commgscan.errors import UsageError
from rllib_models.networks.agents import Agents
from rllib_models.storage import migrations
from rllib_models.storage.borrowed import BORROWED, SOURCES, defaults_under, resolve
from rllib_models.storage.frozen import freeze_borrowed, load_borrowed_weights
from rllib_models.storage.state import State

# Where a config keeps the defaults that it was made with, so that its checkpoints never get others.
DEFAULTS_OF = "commgscan_defaults"


def pin_sources(config: Any) -> None:
    """Write what a config's settings take from other runs' folders into its `env_config`."""
    values = config.env_config
    if "borrowed" in values or not any(map(values.get, SOURCES)) or migrations.is_earlier(config.get(DEFAULTS_OF)):
        return
    holdout = defaults_under(values).layers.get(BORROWED, {})
    values |= holdout | {"borrowed": resolve(values).borrowed}


def load_borrowed_or_wait(agents: Agents, weights: State | None = None) -> None:
    """RLlib builds an algorithm before it restores one, so a source that cannot be read matters only if none is."""
    try:
        load_borrowed_weights(agents, weights)
    except UsageError as error:
        agents.unreadable_source = str(error)
        freeze_borrowed(agents)
