"""The registry of algorithms, with what the settings' checks must know of each before torch is imported."""

from typing import NamedTuple


class AlgorithmEntry(NamedTuple):
    """One way for the agents to learn."""

    path: str  # Its class, within `rllib_models.learning.algorithms`.
    critic: str | None = None  # The network from `networks.critics` that it trains beside the agents.
    joint_loss: bool = False  # One loss covers both agents, so a gradient can pass through the message.
    q_learning: bool = False  # The agents' outputs are action values, and they explore ε-greedily.


ALGORITHMS = {
    "reinforce": AlgorithmEntry("reinforce:Reinforce", joint_loss=True),
    "ppo": AlgorithmEntry("ppo:Ppo"),
    "mappo": AlgorithmEntry("mappo:Mappo", critic="central"),
    "iql": AlgorithmEntry("iql:Iql", q_learning=True),
    "vdn": AlgorithmEntry("vdn:Vdn", q_learning=True),
    "qmix": AlgorithmEntry("qmix:Qmix", critic="mixer", q_learning=True),
}
