"""The parts of `general`: its speaker, its listener and its three losses."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import assert_same_state, resumed_at_every_update, trainer_of, with_workers

from commgscan.errors import UsageWarning
from rllib_models import resolve
from rllib_models.config.components import POSITION_PENALTY
from rllib_models.config.hints import priors_of
from rllib_models.learning.rollout.sampling import success
from rllib_models.learning.terms.structure import Probe, attention_entropy, balancing_weights, marginal_entropy
from rllib_models.networks.agents import Agents

NUMERAL = {"preset": "strict-numeral", "method": "general"}
SEQUENCES = {"preset": "strict-sequence", "method": "general"}


def built(**values):
    return Agents.build(resolve(NUMERAL | values))


def batch(agents, concepts, logits, episodes=0):
    agents.episodes_trained = episodes
    said = {"message_logits": logits, "messages": logits.argmax(-1)}
    return SimpleNamespace(agents=agents, settings=agents.settings, concepts=concepts, **said)


def sure(messages, symbols=4):
    return 50.0 * torch.nn.functional.one_hot(messages, symbols)


def test_no_position_starts_tied_to_a_word_and_the_speaker_can_learn_a_holistic_lexicon():
    agents = built()
    assert agents.speaker.attention().unique().tolist() == [0.25]
    lexicon = torch.from_numpy(np.random.default_rng(0).integers(4, size=(64, 4)))
    optimizer = torch.optim.Adam(agents.speaker.parameters(), 0.02)
    for _ in range(400):
        logits = agents.speaker(agents.concepts)[0].view(64, 4, 4)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), lexicon.flatten()).backward()
        optimizer.step()
    assert (logits.argmax(-1) == lexicon).float().mean() > 0.95


def test_a_position_reads_only_its_window_and_in_the_same_way_everywhere():
    speaker = built(**SEQUENCES).speaker
    speaker.biases.data.normal_()
    concepts = torch.tensor([1, 2, 3, 0]).repeat(2, 12, 1)
    concepts[1, 5, 1] = 0  # Word 21.
    first, second = speaker(concepts)[0].view(2, 48, 5)
    assert (first != second).any(1).nonzero()[:, 0].tolist() == [21, 22, 23, 24]
    torch.testing.assert_close(first[4:8], first[40:44])


def test_the_probe_starts_at_chance_and_reads_a_late_word_with_an_early_ones_weights():
    agents = built(**SEQUENCES)
    probe, concepts = Probe(agents.settings), torch.full((1, 12, 4), -1)
    concepts[0, :3] = torch.tensor([[0, 1, 2, 0], [1, 3, 0, 1], [2, 0, 1, 0]])
    delayed = batch(agents, concepts, sure(concepts.flatten(1).clamp(min=0).roll(2, 1), 5))
    assert probe(delayed).item() == pytest.approx(12 * math.log(4))
    probe.weight.data[..., probe.weight.shape[-1] // 2 + 2] = 5 * torch.eye(4)
    assert probe(delayed).item() == pytest.approx(0, abs=1e-6)


def test_a_rare_word_weighs_as_much_as_a_common_one():
    assert balancing_weights(torch.tensor([[0], [0], [0], [2]]), 3).tolist() == pytest.approx([1 / 6] * 3 + [1 / 2])
    padded = torch.tensor([[[0], [-1]], [[1], [-1]]])
    assert balancing_weights(padded, 2).tolist() == [0.5, 0.5]


@pytest.mark.parametrize(("episodes", "factor"), [(0, -1), (52_500, -0.45), (105_000, 0.1), (300_000, 0.1)])
def test_the_marginal_entropy_is_a_bonus_and_then_a_penalty(episodes, factor):
    agents = built()
    # The verb and the weight use two symbols evenly, and the colour and the shape four.
    said = batch(agents, agents.concepts, sure(agents.concepts), episodes)
    assert marginal_entropy(said).item() == pytest.approx(factor * 6 * math.log(2), abs=1e-5)


def test_ending_a_message_cannot_lower_its_marginal_entropy():
    agents, logits = built(**SEQUENCES), torch.randn(3, 48, 5, requires_grad=True)
    marginal_entropy(batch(agents, torch.zeros(3, 12, 4, dtype=torch.long), logits, 300_000)).backward()
    assert (logits.grad[..., :4].any(), logits.grad[..., 4].any()) == (True, False)


def test_heads_that_are_each_sure_of_another_word_are_penalised():
    agents = built()
    late = batch(agents, agents.concepts, sure(agents.concepts), 300_000)
    agents.speaker.biases.data = 50 * torch.eye(4)[[0, 0, 3, 3]]
    assert attention_entropy(late).item() == pytest.approx(math.log(2))
    agents.speaker.biases.data = 50 * torch.eye(4)[[3, 3, 3, 3]]
    assert attention_entropy(late).item() == pytest.approx(0, abs=1e-6)


def test_a_speaker_with_no_attention_pays_nothing_for_it_and_is_told_so():
    trainer = trainer_of(**NUMERAL, speaker="mlp", listener="single", batch_episodes=16)
    with pytest.warns(UsageWarning, match="attention_entropy.*no effect.*mlp"):
        assert trainer.step()["attention_entropy_loss"] == 0
    assert not POSITION_PENALTY.keys() & priors_of(trainer.settings)
    assert POSITION_PENALTY.keys() & priors_of(resolve(NUMERAL | {"listener": "single"}))


def test_an_input_with_no_norm_cannot_change_its_action_and_the_norms_ignore_rescaling():
    policy = built().listener.policy
    before = policy.norms()
    policy.first.weight.data /= 8
    policy.last.data *= 8
    torch.testing.assert_close(policy.norms(), before)
    policy.first.weight.data.unflatten(0, (8, -1))[7, :, -4:] = 0
    assert (policy.norms() == 0).nonzero().tolist() == [[7, policy.features + 3]]
    inputs = torch.ones(policy.features + 16, 2)
    inputs[-4:, 1] = 5
    assert policy(inputs).diff().ne(0)[:, 0].tolist() == [True] * 7 + [False]


@pytest.mark.parametrize(
    "values", [NUMERAL, SEQUENCES, NUMERAL | {"slots": 3, "speakers": 2}, NUMERAL | {"slots": 16}], ids=str
)
def test_it_trains_with_workers_and_resumes_exactly(values):
    values = values | {"episodes": 32, "batch_episodes": 16}
    whole = with_workers(**values).train()
    assert whole.agents.weights_sha256() != Agents.build(whole.settings).weights_sha256()
    assert_same_state(whole, resumed_at_every_update(**values))


def test_it_carries_twice_to_a_new_verb():
    agents = trainer_of(**NUMERAL, validation=True, episodes=130_000, anneal_episodes=300_000, seed=3).train().agents
    assert success(agents, agents.split.test, 512, np.random.default_rng(0)) > 0.5  # The single listener has 0.
