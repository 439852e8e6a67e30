import math

import numpy as np
import pytest
import torch
from helpers import batch_of, trainer_of

from commgscan.dialogue import NO_QUESTION
from commgscan.errors import UsageError
from rllib_models import resolve
from rllib_models.learning import rewards
from rllib_models.learning.algorithms.reinforce import Reinforce
from rllib_models.learning.curriculum import Curriculum
from rllib_models.learning.discriminator_trainer import DiscriminatorTrainer
from rllib_models.learning.rollout.sampling import SampleRequest
from rllib_models.learning.shaping import pseudo_signals
from rllib_models.learning.trainer import collect
from rllib_models.networks.agents import Agents


def shaped(agents, episodes=64):
    return collect(agents, SampleRequest(episodes, agents.split.train))


def gradient_size(module):
    return sum(float(weights.grad.abs().sum()) for weights in module.parameters() if weights.grad is not None)


def test_influence_matches_an_exact_sum():
    sent, pseudo = torch.tensor([[0.8, 0.2]]), torch.tensor([[[0.5, 0.5], [0.1, 0.9]]])
    # The pseudo-messages average to (0.3, 0.7).
    exact = 0.8 * math.log(0.8 / 0.3) + 0.2 * math.log(0.2 / 0.7)
    assert rewards.influence(sent.log() + 5, pseudo.log()).item() == pytest.approx(exact)


def test_influence_is_zero_only_for_a_listener_that_ignores_messages():
    agents = Agents.build(resolve({"lambda3": 1}))
    assert shaped(agents).term_rewards["influence_reward"].mean() > 1e-5
    with torch.no_grad():
        agents.listener.attention.query.weight.zero_()
        agents.listener.head[0].weight[:, -agents.channel.signal_size :] = 0
    assert shaped(agents).term_rewards["influence_reward"].max() < 1e-6


def test_pseudo_messages_come_from_all_training_concepts_and_no_others():
    agents = Agents.build(resolve({"speaker": "perfect"}))
    said = (
        pseudo_signals(agents, np.full((200, 1), NO_QUESTION), 2, np.random.default_rng(0)).reshape(-1, 2, 4).argmax(-1)
    )
    assert np.unique(said, axis=0).tolist() == agents.split.varying[agents.split.train].tolist()


def test_advantages_never_look_past_an_end():
    last = np.array([False, True, True])
    found = rewards.advantages(np.float32([0, 1, 0]), np.float32([0.5, 0.25, 9]), last, gamma=0.9, decay=0.5)
    # One-step errors are 0.9·0.25 − 0.5, 1 − 0.25 and 0 − 9; the first takes 0.9·0.5 of the second.
    assert found == pytest.approx([-0.275 + 0.45 * 0.75, 0.75, -9])


@pytest.mark.parametrize("paid", ["both", "speaker"])
def test_coverage_lands_on_the_last_step_or_on_the_speaker_alone(paid):
    agents = Agents.build(resolve({"lambda1": 0.5, "lambda2": 4, "lambda3": 0, "task_reward": 0, "coverage_to": paid}))
    bonus = 0.5 * (4 - math.log(16))  # A blind guess among 16 concepts.
    episodes = shaped(agents)
    lengths = np.bincount(episodes.episode)
    assert episodes.listener.rewards == pytest.approx(episodes.last * bonus * (paid == "both"), abs=1e-6)
    assert episodes.speaker.returns == pytest.approx(bonus * 0.9 ** ((lengths - 1) * (paid == "both")), abs=1e-6)


@pytest.mark.parametrize("kind", ["slot", "mlp"])
def test_the_discriminator_learns_and_gives_the_speaker_no_gradient(kind):
    agents, rng = Agents.build(resolve({"discriminator": kind, "discriminator_buffer": 16})), np.random.default_rng(0)
    agents.discriminator(agents.speaker_table()[0], agents.concepts).sum().backward()
    assert gradient_size(agents.speaker) == 0 < gradient_size(agents.discriminator)

    trainer = DiscriminatorTrainer(agents)
    trainer.remember(np.zeros(16, int), np.ones((16, 2), int))  # Pushed out by the next pairs.
    trainer.remember(np.arange(16), agents.split.varying)
    assert [trainer.update(rng) for _ in range(200)][-1] < 0.1


def test_the_slot_discriminator_pays_for_moving_a_merged_value_to_the_free_symbol():
    agents, rng = Agents.build(resolve({})), np.random.default_rng(0)
    trainer, concepts = DiscriminatorTrainer(agents), agents.split.varying
    trainer.remember(np.arange(16), concepts.clip(0, [3, 2]))  # Shapes 2 and 3 share symbol 2, and 3 is never said.
    for _ in range(200):
        trainer.update(rng)
    signals = torch.from_numpy(agents.channel.signals(np.array([[0, 2], [0, 3], [1, 2]])))
    merged, moved, wrong_colour = agents.discriminator.by_slot(signals, torch.tensor([[0, 3]] * 3)).tolist()
    # A plain table would know nothing of symbol 3, and lose log 4 on it.
    assert (merged[1], moved[1]) == pytest.approx((math.log(2), math.log(2)), abs=0.15)
    assert merged[0] < 0.1 < 3 < wrong_colour[0]
    assert wrong_colour[1] == merged[1]


@pytest.mark.parametrize("values", [{"slots": 3}, {"slots": 1, "slot_size": 16}, {"channel": "binary"}])
def test_a_channel_that_does_not_match_the_attributes_gets_the_whole_message_discriminator(values):
    assert (resolve({"slot_size": 8}).discriminator, resolve(values).discriminator) == ("slot", "mlp")
    if values != {"slots": 3}:
        with pytest.raises(UsageError, match="slot discriminator needs"):
            resolve(values | {"discriminator": "slot"})


def test_a_spare_slot_earns_no_coverage():
    earned = batch_of(trainer_of(slots=3, discriminator="slot", lambda2=0)).term_rewards["coverage_reward"]
    assert (earned.shape[1], earned[:, :2].all(), earned[:, 2].any()) == (3, True, False)


def test_each_slot_is_credited_with_its_own_coverage_alone():
    agents = Agents.build(resolve({"speaker_entropy": 0, "task_reward": 0, "lambda3": 0}))
    torch.nn.init.normal_(agents.discriminator.table[0].data)  # Only the first slot's coverage varies.
    episodes = shaped(agents)
    episodes.speaker.advantages = episodes.speaker.returns
    Reinforce(agents).loss(episodes, None).backward()
    first, second = agents.speaker.message.weight.grad.abs().chunk(2)
    assert second.max() < 1e-4 * first.max()


@pytest.mark.parametrize(("paid", "acts"), [("speaker", False), ("both", True)])
def test_lambda2_acts_only_where_the_listener_is_paid(paid, acts):
    def gradient(lambda2):
        agents = Agents.build(resolve({"lambda2": lambda2, "coverage_to": paid, "value_weight": 0}))
        Reinforce(agents).loss(shaped(agents), None).backward()
        return torch.cat([each.grad.flatten() for each in agents.parameters() if each.grad is not None])

    assert torch.allclose(gradient(0), gradient(6), atol=1e-5) != acts


def test_the_matching_discriminator_accepts_any_clean_code_and_counts_merged_values():
    agents = Agents.build(resolve({"method": "aligned"}))
    color, shape = agents.split.varying.T

    def loss(*slots):
        signals = torch.from_numpy(agents.channel.signals(np.stack(slots, -1)))
        agents.discriminator.fit(signals, agents.concepts)
        return agents.discriminator(signals, agents.concepts).sum()

    assert loss(color, shape) == loss((shape + 1) % 4, 3 - color) == 0
    assert loss(color, shape.clip(0, 2)) == 4
    assert loss(color, (color + shape) % 4) == 12


@pytest.mark.parametrize("channel", ["onehot", "binary", "continuous"])
@pytest.mark.parametrize("gradient", ["straight-through", "score", "both"])
def test_each_speaker_gradient_takes_its_own_path(channel, gradient):
    def reaches_speaker(speaker_advantage, listener_advantage):
        values = {"channel": channel, "speaker_gradient": gradient, "lambda1": 0}
        agents = Agents.build(resolve(values | {"speaker_entropy": 0, "listener_entropy": 0, "value_weight": 0}))
        episodes = shaped(agents)
        episodes.speaker.advantages *= speaker_advantage
        episodes.listener.advantages *= listener_advantage
        Reinforce(agents).loss(episodes, np.random.default_rng(0)).backward()
        return gradient_size(agents.speaker) > 0

    assert reaches_speaker(1, 0) == (gradient != "straight-through")
    assert reaches_speaker(0, 1) == (gradient != "score")


def test_the_listeners_baseline_and_entropy_never_reach_the_speaker():
    values = {"speaker_gradient": "straight-through", "speaker_entropy": 0, "value_weight": 5, "listener_entropy": 5}
    agents = Agents.build(resolve(values))
    episodes = shaped(agents)
    episodes.listener.advantages *= 0
    Reinforce(agents).loss(episodes, np.random.default_rng(0)).backward()
    assert gradient_size(agents.speaker.message) == gradient_size(agents.speaker.lstm) == 0
    assert gradient_size(agents.listener) > 0


def test_the_masters_choice_is_held_and_gets_a_gradient():
    agents = Agents.build(resolve({"preset": "visual", "listener_entropy": 0, "value_weight": 0}))
    episodes = shaped(agents, 200)
    runs_after = {0: set(), 1: set(), 2: set()}
    for rows in (np.flatnonzero(episodes.episode == each) for each in range(200)):
        choosing, *held = episodes.options[rows]
        assert choosing == 0
        assert len(set(held)) == 1
        runs_after[episodes.listener.actions[rows[0]]].add(held[0])
    assert runs_after == {0: {1}, 1: {2}, 2: {1, 2}}  # NULL runs either sub-policy.
    Reinforce(agents).loss(episodes, np.random.default_rng(0)).backward()
    assert all(gradient_size(part) > 0 for part in (agents.listener.master, *agents.listener.heads))


def test_the_mixture_of_sub_policies_weighs_each_by_its_chance_of_running():
    agents = Agents.build(resolve({"preset": "visual"}))
    episodes = shaped(agents, 8)
    views, signals = torch.from_numpy(episodes.views), torch.from_numpy(episodes.row_signals)[:, None]
    master, push, pull = (
        agents.listener(views, signals, torch.full((len(views),), option))[0].softmax(-1) for option in range(3)
    )
    by_chance = master[..., 2:3] / 2
    expected = (master[..., :1] + by_chance) * push + (master[..., 1:2] + by_chance) * pull
    torch.testing.assert_close(agents.listener.mixture(views, signals)[0].exp(), expected)


def test_pickup_and_strict_rules_each_add_a_sub_policy():
    def heads(**values):
        return len(Agents.build(resolve({"listener": "hierarchical", **values})).listener.heads)

    assert (heads(), heads(tasks="push,pickup"), heads(rules="strict")) == (2, 3, 3)


def test_curriculum_shares_match_a_worked_example():
    curriculum = Curriculum(3, floor=0.3)
    assert curriculum.shares() == pytest.approx([1 / 3] * 3)
    curriculum.observe(np.array([0.5, 0.5, 0.0]))  # The running means become 0.1, 0.1, 0.
    curriculum.observe(np.array([0.4, 0.0, 0.0]))  # Progress is 0.3, 0.1, 0.
    assert curriculum.shares() == pytest.approx([0.1 + 0.7 * 0.75, 0.1 + 0.7 * 0.25, 0.1])


def test_task_shares_become_weights_on_training_concepts_only():
    split = Agents.build(resolve({"preset": "visual"})).split
    weights = split.task_weights(np.array([0.5, 0.3, 0.2]))
    assert [weights[split.tasks == task].sum() for task in ("walk", "push", "pull")] == pytest.approx([0.5, 0.3, 0.2])
    assert not weights[split.test].any()
