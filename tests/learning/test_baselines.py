import copy

import numpy as np
import pytest
import torch
from helpers import train_through

from commgscan.env import LISTENER
from rllib_models.adapters.q_learning import td_loss
from rllib_models.adapters.workers import fill_order
from rllib_models.analysis.episodes import success
from rllib_models.learning import columns
from rllib_models.learning.q_values import Transitions
from rllib_models.learning.sampling import Order
from rllib_models.networks.critics import MonotonicMixer, summed
from rllib_models.streams import stream, torch_stream


@pytest.mark.parametrize(("kind", "known_return"), [("vdn", 7), ("qmix", 8)])
def test_the_two_step_game(kind, known_return):
    """From the QMIX paper: agent 1 first picks a game that always pays 7, or one that pays [[0, 1], [1, 8]]."""
    payoffs = torch.tensor([[[0.0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]])
    states, first, second = torch.cartesian_prod(torch.arange(3), torch.arange(2), torch.arange(2)).T
    one_hot = torch.eye(3)
    with torch_stream(0, "two-step game"):
        table = torch.nn.Parameter(0.1 * torch.randn(3, 2, 2))  # [state, agent, action]
        mixer = MonotonicMixer(3, 16) if kind == "qmix" else summed
    optimizer = torch.optim.Adam([table, *(mixer.parameters() if kind == "qmix" else ())], lr=0.02)
    for _ in range(1000):
        values = mixer(torch.stack([table[states, 0, first], table[states, 1, second]], -1), one_hot[states])
        best_next = mixer(table[1 + first].amax(-1), one_hot[1 + first])
        loss = td_loss(Transitions(values, best_next, payoffs[states, first, second], (states > 0).float()), 0.99)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    game = 1 + table[0, 0].argmax()
    assert payoffs[game, *table[game].argmax(-1)] == known_return
    assert values[states == 0].max().item() == pytest.approx(0.99 * known_return, abs=0.15)


@pytest.mark.parametrize("method", ["mappo", "qmix"])
def test_no_actor_depends_on_the_critic_or_the_mixer(build, method):
    algorithm = train_through(build(method=method, episodes=256))
    order = Order(32, algorithm.agents.split.train, epsilon=algorithm.settings.epsilon(256))
    untrained = build(method=method).agents.critic.state_dict()
    assert any(not torch.equal(untrained[name], now) for name, now in algorithm.agents.critic.state_dict().items())
    before = fill_order(algorithm.env_runner, algorithm.settings, order)
    for weights in algorithm.agents.critic.parameters():
        torch.nn.init.constant_(weights, torch.nan)
    after = fill_order(algorithm.env_runner, algorithm.settings, order)
    for agent, rows in before.policy_batches.items():
        np.testing.assert_equal(after[agent][columns.OUTPUTS], rows[columns.OUTPUTS])


def test_the_critics_concept_changes_values_but_never_the_listeners_logits(build):
    algorithm = build(method="mappo")
    rows = fill_order(algorithm.env_runner, algorithm.settings, Order(32, algorithm.agents.split.train))[LISTENER]
    model = algorithm.get_policy(LISTENER).model
    batch = {columns.OBS: {key: torch.tensor(part) for key, part in rows[columns.OBS].items()}}
    concepts = torch.tensor(rows[columns.CONCEPT])
    (logits, values), (other_logits, other_values) = (
        (model(copy.copy(batch) | {columns.CONCEPT: each})[0], model.value_function())
        for each in (concepts, 3 - concepts)
    )
    assert torch.equal(logits, other_logits)
    assert not torch.allclose(values, other_values)
    assert values.detach().numpy() == pytest.approx(rows[columns.VALUES], abs=1e-6)


@pytest.mark.parametrize("method", ["ippo", "mappo", "iql", "vdn", "qmix"])
def test_no_baseline_is_a_straw_man(build, method):
    agents = train_through(build(method=method, speaker="perfect", episodes=40_000)).agents
    assert success(agents, agents.split.train, 2000, stream(0, "test")) >= 0.9
