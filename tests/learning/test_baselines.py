from copy import deepcopy

import numpy as np
import pytest
import torch
from helpers import batch_of, shuffled_success, trainer_of

from commgscan.world.state import RUNNING, SOLVED, TIMED_OUT
from rllib_models.learning.algorithms.q_learning import Transitions, td_loss
from rllib_models.learning.rollout.episodes import Decisions, Episodes
from rllib_models.learning.rollout.sampling import success
from rllib_models.networks.categorical import NEVER, epsilon_greedy
from rllib_models.networks.critics import MonotonicMixer
from rllib_models.runtime.streams import global_streams, stream


def two_episodes(method, **values):
    """A Q-learner whose values are set by hand, on a win in two steps and a timeout in one."""
    values |= {"speaker": "lab_plugins:TableSpeaker", "listener": "lab_plugins:BlindListener"}
    algorithm = trainer_of(method=method, **values).algorithm
    with torch.no_grad():
        for agents, scale in ((algorithm.agents, 1), (algorithm.target, -10)):
            # Concept c waits for 100·c, and symbol s of either slot is worth c + s.
            concept = torch.arange(16.0)[:, None]
            agents.speaker.table.weight[:] = scale * torch.cat([100 * concept, concept + torch.arange(8) % 4], 1)
            # The listener waits for 0.5. Action a is worth a, and twice that if the first symbol is 1.
            agents.listener.layer.weight[:] = 0
            agents.listener.layer.weight[1:, 1] = scale * torch.arange(7.0)
            agents.listener.layer.bias[:] = scale * torch.tensor([0.5, *range(7)])
    messages = np.array([[0, 2], [1, 3]])
    speaker = Decisions(messages, returns=np.float32([0.9, 0]))
    listener = Decisions(np.array([2, 3, 4]), rewards=np.float32([0, 1, 0]))
    rows = np.zeros((3, 3, 32), np.int8), np.zeros(3, int), np.array([RUNNING, SOLVED, TIMED_OUT])
    episodes = Episodes(
        np.array([2, 3]), algorithm.agents.channel.signals(messages), *rows, listener.rewards, speaker, listener
    )
    return {name: column.tolist() for name, column in algorithm.transitions(episodes)._asdict().items()}


def test_the_transitions_of_iql_match_a_worked_example(lab):
    steps = two_episodes("iql")
    # The messages are worth 2 + (0 + 2)/2 and 3 + (1 + 3)/2; the actions 2, 3 and 2·4.
    assert steps["values"] == [3, 5, 2, 3, 8]
    assert steps["rewards"] == pytest.approx([0.9, 0, 0, 1, 0])
    assert steps["ended"] == [1, 1, 0, 1, 1]
    # The trained network prefers action 6. The target network, which prefers 0, values it.
    assert steps["next_values"][2] == -60


def test_the_transitions_of_vdn_match_a_worked_example(lab):
    steps = two_episodes("vdn")
    assert steps["values"] == [3 + 2, 3 + 3, 5 + 8]
    assert (steps["rewards"], steps["ended"], steps["next_values"][0]) == ([0, 1, 0], [0, 1, 1], -30 - 60)


def test_the_transitions_of_vdn_with_no_ops_match_a_worked_example(lab):
    steps = two_episodes("vdn", speaker_value="no-op")
    assert steps["values"] == [3 + 0.5, 5 + 0.5, 200 + 2, 200 + 3, 300 + 8]
    assert steps["rewards"] == [0, 0, 0, 1, 0]
    assert steps["ended"] == [0, 0, 0, 1, 1]
    assert steps["next_values"][:3] == [-2000 - 60, -3000 - 120, -2000 - 60]


def test_optimism_forgives_a_share_of_the_loss_only_where_a_value_is_too_high():
    steps = Transitions(*torch.tensor([[0.5, 1.5], [0, 0], [1, 1], [1, 1]]))
    assert td_loss(steps, gamma=0.5, optimism=0.75).item() == pytest.approx((0.125 + 0.25 * 0.125) / 2)


@pytest.mark.parametrize("scale", [0.001, 50])
def test_a_temperature_draws_from_the_standardised_values_and_never_what_is_ruled_out(scale):
    values = np.tile(np.float32([3 * scale, scale, NEVER]), (20_000, 1))
    shares = np.bincount(epsilon_greedy(values, 0.1, stream(0, "test"), temperature=2), minlength=3) / len(values)
    second = 0.9 / (1 + np.e) + 0.05  # Two values lie two deviations apart.
    assert shares[:2] == pytest.approx([1 - second, second], abs=0.01) and shares[2] == 0


def test_the_lstms_readout_and_the_mixer_learn_at_their_ratios():
    rates = {"speaker_rate": 0.001, "learning_rate": 0.002, "readout_ratio": 5, "mixer_ratio": 0.1}
    trainer = trainer_of(method="qmix", replay_updates=1, **rates)
    before = deepcopy(trainer.agents.state_dict())
    trainer.step()
    # Adam's first step is as long as its rate.
    steps = {name: (each - before[name]).abs().max().item() for name, each in trainer.agents.state_dict().items()}
    assert steps["speaker.lstm.bias_ih_l0"] == pytest.approx(0.001, rel=0.01)
    assert trainer.agents.speaker.gain * steps["speaker.message.bias"] == pytest.approx(0.005, rel=0.01)
    assert steps["listener.head.2.bias"] == pytest.approx(0.002, rel=0.01)
    assert steps["critic.mixer.hyper.bias"] == pytest.approx(0.0002, rel=0.01)


@pytest.mark.parametrize("hears", [False, True])
def test_the_agents_own_best_choices_are_the_teams_unless_the_mixer_hears_the_message(hears):
    agents = trainer_of(method="qmix", mixer_hears_message=hears).agents
    episodes = batch_of(trainer_of(method="qmix"), 16)
    with global_streams(0, "mixer"), torch.no_grad():
        for weights in agents.critic.mixer.parameters():
            weights.normal_()
        messages = np.stack(np.unravel_index(np.arange(16), (4, 4)), 1)
        own = torch.stack([0.01 * torch.arange(16.0), torch.zeros(16)], 1)  # The speaker likes the last one best.
        signals, bests = agents.tensor(agents.channel.signals(messages)), set()
        for view, concept in zip(agents.tensor(episodes.views[episodes.first]), agents.concepts, strict=True):
            team = agents.critic(own, view.expand(16, -1, -1), concept.expand(16, -1), signals)
            bests.add(team.argmax().item())
    assert (bests == {15}) != hears


def test_the_temporal_difference_loss_matches_a_worked_example():
    steps = Transitions(*torch.tensor([[1.0, 4.0], [1.0, 9.0], [0.0, 1.0], [0.0, 1.0]]))
    # The errors are 1 − 0.5·1, which is squared and halved, and 4 − 1, which is past Huber's bend.
    assert td_loss(steps, gamma=0.5).item() == pytest.approx((0.125 + 2.5) / 2)


def test_multi_step_targets_match_a_worked_example():
    # An episode of three steps that ends in a reward, and one of one step that does not.
    steps = Transitions(*torch.tensor([[0.0, 0, 0, 0], [0.4, 0.8, 9, 9], [0, 0, 1, 0], [0, 0, 1, 1]]))
    second = 0.5 * (0.75 * 0.8 + 0.25 * 1)
    first = 0.5 * (0.75 * 0.4 + 0.25 * second)
    assert td_loss(steps, gamma=0.5, td_lambda=0.25).item() == pytest.approx((first**2 + second**2 + 1) / 2 / 4)


@pytest.mark.parametrize(("kind", "known_return"), [("vdn", 7), ("qmix", 8)])
def test_the_two_step_game(kind, known_return):
    """From the QMIX paper: agent 1 first picks a game that always pays 7, or one that pays [[0, 1], [1, 8]]."""
    payoffs = torch.tensor([[[0.0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]])
    states, first, second = torch.cartesian_prod(torch.arange(3), torch.arange(2), torch.arange(2)).T
    one_hot = torch.eye(3)
    with global_streams(0, "two-step game"):
        table = torch.nn.Parameter(0.1 * torch.randn(3, 2, 2))  # [state, agent, action]
        mixer = MonotonicMixer(3, 16) if kind == "qmix" else lambda values, states: values.sum(-1)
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
def test_no_actor_depends_on_the_critic_or_the_mixer(method):
    trainer = trainer_of(method=method, episodes=256).train()
    critic, untrained = trainer.agents.critic, trainer_of(method=method).agents.critic.state_dict()
    assert any(not torch.equal(untrained[name], now) for name, now in critic.state_dict().items())
    before = batch_of(trainer, epsilon=trainer.settings.epsilon(256))
    for weights in critic.parameters():
        torch.nn.init.constant_(weights, torch.nan)
    after = batch_of(trainer, epsilon=trainer.settings.epsilon(256))
    np.testing.assert_equal(after.speaker.outputs, before.speaker.outputs)
    np.testing.assert_equal(after.listener.outputs, before.listener.outputs)


def test_the_critics_concept_changes_values_but_never_the_listeners_logits():
    trainer = trainer_of(method="mappo")
    episodes = batch_of(trainer)
    logits, values = trainer.algorithm.listen(episodes)
    episodes.concept_ids = 15 - episodes.concept_ids
    other_logits, other_values = trainer.algorithm.listen(episodes)
    assert torch.equal(logits, other_logits)
    assert not torch.allclose(values, other_values)
    assert values.detach().numpy() == pytest.approx(episodes.listener.values, abs=1e-6)


@pytest.mark.parametrize("method", ["ippo", "mappo", "iql", "vdn", "qmix"])
def test_each_baseline_learns_with_a_speaker_that_it_trains(method):
    agents = trainer_of(method=method, episodes=60_000).train().agents
    trained = success(agents, agents.split.train, 2000, stream(0, "test"))
    assert trained >= 0.85
    assert shuffled_success(agents, 2000, stream(0, "test")) < trained - 0.15
