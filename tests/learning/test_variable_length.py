"""Messages of any length, and concepts of uneven frequency."""

from itertools import product

import numpy as np
import pytest
import torch
from helpers import batch_of, trainer_of
from pettingzoo.test import parallel_api_test
from scipy.stats import rankdata

from commgscan import metrics, parallel_env
from commgscan.channel import VariableChannel
from commgscan.errors import UsageError
from commgscan.splits import split_of
from rllib_models import resolve
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.analysis.language import optimal_length
from rllib_models.networks.building import build_network
from rllib_models.networks.distributions import SequenceDistribution


def heard(message, **settings):
    env = parallel_env(variable_length=True, slots=3, slot_size=2, **settings)
    env.reset(seed=0)
    return env.step({"speaker": message})[0]["listener"]["message"].reshape(3, 3).tolist()


def test_nothing_after_the_end_reaches_the_listener():
    assert heard([1, 2, 0]) == heard([1, 2, 1]) == heard([1]) == [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert heard([2, 0, 1]) == heard([]) == [[0, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert heard([0, 1, 0]) == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    for message in ([3], [0, 0, 0, 0], [0.5], [[0]]):
        with pytest.raises(UsageError, match=r"up to 3 .*0 to 1.* 2 ends"):
            heard(message)


def test_the_env_passes_pettingzoos_test():
    parallel_api_test(parallel_env(variable_length=True, slots=5, concept_frequencies="zipf"), num_cycles=50)


def test_noise_changes_symbols_but_never_a_length():
    channel, rng = VariableChannel(4, 3, noise=1), np.random.default_rng(0)
    sent = rng.integers(4, size=(500, 4))
    arrived = channel.received(sent, rng).reshape(500, 4, 4).argmax(-1)
    assert channel.lengths(arrived).tolist() == channel.lengths(sent).tolist()
    assert channel.spoken(arrived) != channel.spoken(sent)


def test_messages_are_drawn_with_the_chances_that_the_loss_gives_them():
    distribution = SequenceDistribution(VariableChannel(3, 2, 0), 1, frozen=False)
    outputs = torch.randn(1, distribution.raw_size, generator=torch.manual_seed(0))
    every = [[*said, 2, 2, 2][:3] for length in range(4) for said in product((0, 1), repeat=length)]
    chances = distribution.log_prob_and_entropy(outputs.expand(15, -1), torch.tensor(every))[0].sum(1).exp()
    assert chances.sum().item() == pytest.approx(1)
    drawn = distribution.pick(outputs.numpy().repeat(40_000, 0), np.random.default_rng(0))
    np.testing.assert_allclose([(drawn == each).all(1).mean() for each in every], chances, atol=0.01)
    # The second symbol depends on the first.
    after = [chances[every.index([first, 2, 2])] / chances[np.array(every)[:, 0] == first].sum() for first in (0, 1)]
    assert abs(after[0] - after[1]) > 0.05


def test_nothing_after_the_end_reaches_a_loss():
    distribution = SequenceDistribution(VariableChannel(3, 2, 0), 1, frozen=False)
    outputs = torch.randn(1, distribution.raw_size, generator=torch.manual_seed(0), requires_grad=True)
    found = [distribution.log_prob_and_entropy(outputs, torch.tensor([each])) for each in ([1, 2, 2], [1, 2, 0])]
    torch.testing.assert_close(*found)
    sum(each.sum() for each in found[1]).backward()
    # The rows are the three positions', then those for after a 0 and after a 1.
    assert outputs.grad.view(5, 3).any(1).tolist() == [True, True, False, False, True]


def test_a_frozen_speaker_says_what_it_said_in_evaluation():
    free, frozen = (SequenceDistribution(VariableChannel(5, 3, 0), 1, each) for each in (False, True))
    raw = torch.randn(50, free.raw_size, generator=torch.manual_seed(0))
    said = frozen.pick(frozen.outputs(raw).numpy(), np.random.default_rng(0))
    assert said.tolist() == free.pick(raw.numpy(), None).tolist()


def test_the_sequence_listener_reads_a_message_alike_in_any_company():
    agents = trainer_of(variable_length=True, slots=6).agents
    signals = torch.from_numpy(agents.channel.signals(np.random.default_rng(0).integers(5, size=(60, 6))))
    together = agents.listener.attention(signals)
    torch.testing.assert_close(together, torch.cat([agents.listener.attention(each[None]) for each in signals]))
    assert len(together.unique(dim=0)) == len(signals.unique(dim=0)) < 60


def test_the_speaker_alone_pays_for_each_symbol_before_the_end():
    free, charged = (batch_of(trainer_of(variable_length=True, slots=5, length_cost=cost)) for cost in (0, 0.5))
    lengths = [[*message, 4].index(4) for message in free.speaker.actions.tolist()]
    np.testing.assert_allclose(free.speaker.returns - charged.speaker.returns, 0.5 * np.array(lengths), atol=1e-5)
    np.testing.assert_array_equal(free.listener.returns, charged.listener.returns)
    assert {0, 5} <= set(lengths)


def test_zipf_draws_training_concepts_by_one_over_their_rank():
    trainer = trainer_of(concept_frequencies="zipf")
    split, wanted = trainer.agents.split, 1 / np.arange(1, 16) / sum(1 / np.arange(1, 16))
    np.testing.assert_allclose(np.sort(split.frequencies)[::-1], [*wanted, 0])
    assert not split.frequencies[split.test].any()
    assert (
        split_of(resolve({"concept_frequencies": "zipf", "ranking_seed": 1})).frequencies != split.frequencies
    ).any()
    for _ in range(8):
        trainer.step()
    drawn = np.bincount(trainer.discriminator_trainer.subjects, minlength=16) / 2048
    np.testing.assert_allclose(drawn, split.frequencies, atol=0.03)
    assert (parallel_env(concept_frequencies="zipf").concept_weights == split.frequencies).all()


def test_the_optimal_code_counts_the_empty_message():
    # With two symbols the lengths are 0, 1, 1, 2: (8·0 + 4·1 + 2·1 + 1·2) / 15.
    assert optimal_length(np.array([1, 8, 2, 4]), 2) == pytest.approx(8 / 15)


@pytest.mark.parametrize("algorithm", ["reinforce", "mappo"])
def test_evaluation_scores_what_is_said_before_the_end(algorithm):
    agents = trainer_of(method="concise", algorithm=algorithm, episodes=1024).train().agents
    found, split = evaluate_agents(agents, 0, episodes=32), agents.split
    said = list(found["lexicon"].values())
    lengths = np.array(list(map(len, said)))
    assert np.ptp(lengths)
    assert max(map(max, filter(None, said))) < 4
    assert found["mean_message_length"] == pytest.approx(lengths @ split.frequencies)
    assert found["optimal_message_length"] == optimal_length(split.frequencies[split.train], 4)
    assert found["topsim"] == metrics.topsim(split.varying, agents.greedy_messages(np.arange(16), None), end=4)
    ranks = [rankdata(each[split.train]) for each in (lengths, split.frequencies)]
    assert found["length_frequency_correlation"] == pytest.approx(np.corrcoef(*ranks)[0, 1])


def test_a_length_cost_gives_the_commoner_concepts_the_shorter_messages():
    # Short episodes save time, since the speaker learns from coverage and the cost, not from the listener.
    agents = trainer_of(method="concise", episodes=60_000, max_steps=1, reset="none").train().agents
    found = evaluate_agents(agents, 0, episodes=32)
    assert found["length_frequency_correlation"] < -0.4
    assert found["distinct_messages"] >= 14
    assert found["mean_message_length"] < found["optimal_message_length"] + 0.5


@pytest.mark.parametrize(("priority", "losses"), [(0, [1 / 4, 2 / 4, 1 / 4, 0]), (1, [1 / 10, 4 / 8, 1 / 10, 0])])
def test_the_memory_discriminator_weighs_the_claims_to_a_message(priority, losses):
    memory = build_network(resolve({"discriminator": "memory", "memory_priority": priority}), "discriminator")
    signals, concepts = torch.eye(8)[[0, 0, 0, 1]], torch.tensor([[0, 1], [0, 1], [1, 0], [2, 2]])
    memory.learn(signals, concepts, None)
    # With the asking pair, claims are 3 against 1, 2 against 2, 3 against 1, and 3 alone on a new message.
    asked = torch.eye(8)[[0, 0, 1, 2]], torch.tensor([[0, 1], [1, 0], [0, 1], [0, 1]])
    assert memory(*asked).tolist() == pytest.approx(losses)


def test_a_common_concepts_slip_hardly_threatens_another_concepts_message():
    memory = build_network(resolve({"discriminator": "memory", "memory_priority": 3}), "discriminator")
    common, rare = [0, 1], [1, 0]
    memory.learn(torch.eye(8)[[0] * 99 + [1] * 10], torch.tensor([common] * 100 + [rare] * 9), None)
    assert memory(torch.eye(8)[[1]], torch.tensor([rare])).item() == pytest.approx(1 / 10_001)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"length_cost": 0.1}, "needs variable_length"),
        ({"variable_length": True, "channel": "binary"}, "onehot"),
        ({"variable_length": True, "method": "aligned"}, "one length"),
        ({"variable_length": True, "sampler": "stock"}, "batched sampler"),
        ({"variable_length": True, "method": "iql"}, "variable_length"),
    ],
)
def test_what_needs_one_length_is_refused(values, cause):
    with pytest.raises(UsageError, match=cause):
        resolve(values)
