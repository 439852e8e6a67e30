import math

import pytest
import torch
from helpers import batch_of, trainer_of
from ray.rllib.algorithms.ppo import PPOConfig

from commgscan.errors import UsageError
from rllib_models import resolve, rllib_config
from rllib_models.analysis.evidence import shuffled_success
from rllib_models.learning.sampling import success
from rllib_models.learning.terms.batch import LossBatch
from rllib_models.learning.terms.communication import listening_loss, signalling_loss
from rllib_models.networks.categorical import certain, gumbel_softmax
from rllib_models.runtime.streams import stream, torch_stream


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
    with torch_stream(0, "test"):
        free = torch.nn.functional.gumbel_softmax(logits, 0.7)
    given = gumbel_softmax(logits, drawn := free.argmax(1), 0.7, rng)
    assert torch.equal(given.argmax(1), drawn)
    for choice in range(3):
        assert given[drawn == choice].mean(0) == pytest.approx(free[drawn == choice].mean(0), abs=0.01)


@pytest.mark.parametrize("method", ["gumbel", "literal"])
def test_the_speakers_symbols_are_trained_through_the_listener_alone(method):
    def gradient(listener_weight):
        trainer = trainer_of(method=method, speaker_entropy=0, value_weight=0)
        episodes = batch_of(trainer)
        episodes.listener.advantages *= listener_weight
        trainer.algorithm.loss(episodes, stream(0, "test")).backward()
        return sum(each.grad.abs().sum() for each in trainer.agents.speaker.parameters())

    assert gradient(1) > gradient(0) == 0


@pytest.mark.parametrize("method", ["gumbel", "autoencoder", "literal"])
def test_rllibs_ppo_refuses_a_method_whose_gradient_it_lacks(method):
    with pytest.raises(UsageError, match="learns by reinforce"):
        rllib_config(PPOConfig(), method=method)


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
        ({"method": "literal", "preset": "strict-visual"}, "paper rules"),
    ],
)
def test_a_method_names_what_it_needs(values, cause):
    with pytest.raises(UsageError, match=cause):
        resolve(values)


@pytest.mark.parametrize("method", ["gumbel", "signalling", "influence", "autoencoder"])
def test_each_learns_to_use_a_language(method):
    agents = trainer_of(method=method, episodes=30_000).train().agents
    trained = success(agents, agents.split.train, 2000, stream(0, "test"))
    assert trained >= 0.85
    assert shuffled_success(agents, 2000, stream(0, "test")) < trained - 0.15
