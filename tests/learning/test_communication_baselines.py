import math

import pytest
import torch
from helpers import batch_of, shuffled_success, trainer_of
from ray.rllib.algorithms.ppo import PPOConfig

from commgscan.errors import UsageError
from rllib_models import resolve, rllib_config
from rllib_models.learning.algorithms.maddpg import actor_loss
from rllib_models.learning.rollout.sampling import greedy_episodes, success
from rllib_models.learning.terms.batch import LossBatch
from rllib_models.learning.terms.communication import listening_loss, signalling_loss
from rllib_models.networks.categorical import certain, gumbel_softmax
from rllib_models.runtime.streams import global_streams, stream


def test_the_signalling_loss_matches_a_worked_example():
    def loss(messages):
        return signalling_loss(certain(torch.tensor(messages), 2), target=0.5, certainty=3).item()

    # Of 4 messages the target is log 2, which a sure speaker misses by all of it.
    missed = 3 * math.log(2) ** 2
    assert loss([[0, 0], [0, 1], [1, 0], [1, 1]]) == pytest.approx(missed - math.log(4))
    # Each position varies as much as before, but the second only repeats the first.
    assert loss([[0, 0], [0, 0], [1, 1], [1, 1]]) == pytest.approx(missed - math.log(2))
    assert signalling_loss(torch.zeros(4, 2, 2), 1, 3).item() == pytest.approx(-math.log(4))


def test_the_listening_loss_matches_a_worked_example():
    sent = torch.tensor([[0.9, 0.1], [0.4, 0.6]]).log().requires_grad_()
    pseudo = torch.tensor([[[0.2, 0.8], [0.6, 0.4]]] * 2).log().requires_grad_()
    loss = listening_loss(sent, pseudo)
    loss.backward()
    # Both rows' mean is (0.4, 0.6). The first is 0.5 + 0.5 from it, and the second 0.
    assert (loss.item(), pseudo.grad) == (pytest.approx(-0.5), None)
    assert sent.grad[0].tolist() == pytest.approx([-0.09, 0.09])


def test_the_reconstruction_loss_reads_the_symbols_that_were_drawn():
    trainer = trainer_of(method="autoencoder")
    episodes, (_, reconstruction) = batch_of(trainer), trainer.agents.losses["reconstruction_loss"]
    reconstruction.decoder = torch.nn.Identity()  # So each slot's symbol gets a logit of 1, and the other three 0.
    batch = LossBatch(trainer.agents, episodes, stream(0, "test"))
    right = (batch.messages == batch.concepts).float().mean().item()
    assert reconstruction(batch).item() == pytest.approx(math.log(math.e + 3) - right)


def test_the_task_never_changes_an_autoencoders_speaker():
    paid, unpaid = (trainer_of(method="autoencoder", episodes=1024, task_reward=each).train() for each in (1, 0))
    speakers = [each.agents.speaker_table()[0] for each in (paid, unpaid, trainer_of(method="autoencoder"))]
    assert torch.equal(*speakers[:2])
    assert not torch.equal(*speakers[1:])
    assert paid.agents.weights_sha256() != unpaid.agents.weights_sha256()


def test_a_gumbel_softmax_given_its_choice_is_distributed_as_a_free_one():
    logits, rng = torch.tensor([0.6, 0.3, 0.1]).log().expand(40_000, 3), stream(0, "test")
    with global_streams(0, "test"):
        free = torch.nn.functional.gumbel_softmax(logits, 0.7)
    given = gumbel_softmax(logits, drawn := free.argmax(1), 0.7, rng)
    assert torch.equal(given.argmax(1), drawn)
    for choice in range(3):
        assert given[drawn == choice].mean(0) == pytest.approx(free[drawn == choice].mean(0), abs=0.01)


def test_gumbels_listener_trains_on_relaxed_symbols_whose_gradient_is_exact_and_is_scored_on_whole_ones():
    trainer = trainer_of(method="gumbel", temperature=0.5, channel_noise=0.2)
    agents, episodes = trainer.agents, batch_of(trainer)
    soft = torch.from_numpy(episodes.signals).view(-1, 2, 4)
    replaced = soft.argmax(-1).numpy() != episodes.speaker.actions
    assert (0.05 < replaced.mean() < 0.25, (soft[replaced].amax(-1) == 1).all()) == (True, True)
    assert soft[~replaced].amax(-1).mean() < 0.9
    outputs = torch.zeros(1, 8, requires_grad=True)
    again = agents.distribution.reparameterised(outputs, torch.tensor([[0.7, 0.1, 0.1, 0.1, 0, 0, 1, 0]]))
    (again[0, 0] + again[0, 6]).backward()
    # The softmax's own derivative, y·(1 − y) and −y·y', over the temperature. A replaced symbol has none.
    assert outputs.grad[0].tolist() == pytest.approx([0.42, -0.14, -0.14, -0.14, 0, 0, 0, 0], abs=1e-6)
    assert set(greedy_episodes(agents, agents.split.train, 8, stream(0, "test")).signals.ravel()) == {0, 1}


def test_the_actor_loss_of_maddpg_matches_a_worked_example():
    sure = certain(torch.tensor([[0], [2]]), 3)
    values = torch.tensor([[[0.5, 9, 9]], [[9, 9, 0.1]]], requires_grad=True)
    assert actor_loss(sure, values, 1.0, stream(0, "test")).item() == pytest.approx(-0.3)
    # Of two even actions a relaxed sample is uniform on [0, 1], so E[y] = 1/2 and its slope is E[y·(1 − y)] = 1/6.
    even = torch.zeros(2, requires_grad=True)
    loss = actor_loss(even.expand(100_000, 2), torch.tensor([1.0, 0]).expand(100_000, 2), 0.1, stream(0, "test"))
    loss.backward()
    assert loss.item() == pytest.approx(-0.5 - 0.1 * math.log(2), abs=0.003)
    assert even.grad.tolist() == pytest.approx([-1 / 6, 1 / 6], abs=0.002)


@pytest.mark.parametrize(
    "values", [{"method": "gumbel"}, {"method": "literal", "speaker_gradient": "straight-through"}], ids=str
)
def test_the_speakers_symbols_are_trained_through_the_listener_alone(values):
    def gradient(listener_weight):
        trainer = trainer_of(**values, speaker_entropy=0, value_weight=0)
        episodes = batch_of(trainer)
        episodes.listener.advantages *= listener_weight
        trainer.algorithm.loss(episodes, stream(0, "test")).backward()
        return sum(each.grad.abs().sum() for each in trainer.agents.speaker.parameters())

    assert gradient(1) > gradient(0) == 0


@pytest.mark.parametrize("method", ["gumbel", "autoencoder"])
def test_rllibs_ppo_refuses_a_method_whose_gradient_it_lacks(method):
    with pytest.raises(UsageError, match="learns by reinforce"):
        rllib_config(PPOConfig(), method=method)


def test_rllibs_ppo_refuses_the_straight_through_reading_of_the_paper():
    with pytest.raises(UsageError, match="PPO does not use 'speaker_gradient'"):
        rllib_config(PPOConfig(), method="literal", speaker_gradient="straight-through")


def test_influence_pays_the_listener_nothing():
    episodes = batch_of(trainer_of(method="influence", task_reward=0))
    assert not episodes.listener.rewards.any()
    assert (episodes.speaker.returns > 0).mean() > 0.9


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"method": "signalling", "slots": 8}, "at most 4,096 messages"),
        ({"method": "signalling", "speaker": "gru"}, "independently"),
        ({"method": "autoencoder", "channel": "continuous"}, "a discrete channel"),
        ({"method": "gumbel", "sampler": "stock"}, "only whole symbols"),
        ({"method": "vdn", "speaker_value": "no-op", "algorithm_options.td_lambda": 0.5}, "td_lambda above 0"),
        ({"method": "ippo", "td_lambda": 0.5}, "td_lambda left out"),
        ({"algorithm_options.td_lambda": 0.5}, "td_lambda left out"),
    ],
)
def test_a_method_names_what_it_needs(values, cause):
    with pytest.raises(UsageError, match=cause):
        resolve(values)


@pytest.mark.parametrize("method", ["gumbel", "signalling", "influence", "autoencoder", "maddpg"])
def test_each_learns_to_use_a_language(method):
    agents = trainer_of(method=method, episodes=30_000).train().agents
    trained = success(agents, agents.split.train, 2000, stream(0, "test"))
    assert trained >= 0.85
    assert shuffled_success(agents, 2000, stream(0, "test")) < trained - 0.15
