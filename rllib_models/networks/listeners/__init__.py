"""Listeners. Each scores one view against several signals, so pseudo-messages share one encoding of the grid.

Shapes: `view` is [row, object, feature], `signals` [row, signal, size] and `option` [row].
The results are logits [row, signal, action] and values [row, signal].
"""

from rllib_models.networks.listeners.attention import AttentionListener, HierarchicalListener, SingleListener
from rllib_models.networks.listeners.modular import ModularListener
from rllib_models.networks.listeners.per_action import PerActionListener
from rllib_models.networks.listeners.sequence import SequenceListener

__all__ = [
    "AttentionListener",
    "HierarchicalListener",
    "ModularListener",
    "PerActionListener",
    "SequenceListener",
    "SingleListener",
]
