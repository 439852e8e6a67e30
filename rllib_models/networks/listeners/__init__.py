"""Listeners. Each scores one view against several signals, so pseudo-messages share one encoding of the grid.

Shapes: `view` is [row, ...], `signals` [row, signal, size] and `option` [row].
The results are logits [row, signal, action] and values [row, signal].
"""

from rllib_models.networks.listeners.any_game import BilinearListener, CandidatesListener, MlpListener
from rllib_models.networks.listeners.attention import AttentionListener, HierarchicalListener, SingleListener
from rllib_models.networks.listeners.modular import ModularListener
from rllib_models.networks.listeners.per_action import PerActionListener
from rllib_models.networks.listeners.sequence import SequenceListener
from rllib_models.networks.listeners.topics import TopicsListener

__all__ = [
    "AttentionListener",
    "BilinearListener",
    "CandidatesListener",
    "HierarchicalListener",
    "MlpListener",
    "ModularListener",
    "PerActionListener",
    "SequenceListener",
    "SingleListener",
    "TopicsListener",
]
