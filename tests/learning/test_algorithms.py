import math

import numpy as np
import pytest
import torch
from helpers import assert_same_state, batch_of, shuffled_success, trainer_of

from rllib_models import resolve
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.config.components import BUILT_IN
from rllib_models.errors import DivergedError
from rllib_models.learning.algorithms.base import ENTROPY_RANGES, RATE_RANGES
from rllib_models.learning.algorithms.ppo import ppo_loss
from rllib_models.learning.algorithms.reinforce import reinforce_loss
from rllib_models.learning.rollout import columns
from rllib_models.learning.rollout.sampling import success
from rllib_models.runtime.streams import stream

SHORT = {"episodes": 300, "batch_episodes": 64}


def fingerprint(**values):
    return trainer_of(**SHORT | values).train().agents.weights_sha256()


def test_the_gradient_of_reinforce_matches_a_worked_example():
    logits = torch.tensor([[0.0, 0.0], [math.log(3), 0.0]], requires_grad=True)  # (1/2, 1/2) and (3/4, 1/4).
    values = torch.tensor([0.5, 0.0], requires_grad=True)
    log_prob = logits.log_softmax(1)[[0, 1], [0, 1]]
    loss = reinforce_loss(log_prob, torch.tensor([2.0, -1.0]), values, torch.tensor([1.0, -1.0]), torch.zeros(2), 0.5)
    loss.backward()
    # A row's gradient is −A·(one-hot − π) / rows: −2·(1/2, −1/2) / 2, and 1·(−3/4, 3/4) / 2.
    assert logits.grad.flatten().tolist() == pytest.approx([-0.5, 0.5, -0.375, 0.375])
    # A value's is 2·w·(V − G) / rows.
    assert values.grad.tolist() == pytest.approx([-0.25, 0.5])


@pytest.mark.parametrize("scale", [False, True])
def test_a_whole_update_of_reinforce_follows_the_formula(lab, scale):
    """With a table for a speaker and one layer for a listener, the gradient of each can be written out."""
    networks = {"speaker": "lab_plugins:TableSpeaker", "listener": "lab_plugins:BlindListener"}
    weights = {"speaker_entropy": 0, "listener_entropy": 0, "value_weight": 2, "scale_advantages": scale}
    trainer = trainer_of(method="simple", speaker_gradient="score", **weights, **networks)
    episodes, agents = batch_of(trainer), trainer.agents
    trainer.algorithm.loss(episodes, stream(0, "test")).backward()

    def gradients(decisions, choices, scaled=False):
        chances = torch.tensor(decisions.outputs).unflatten(1, (-1, choices)).softmax(-1).numpy()
        score = (np.eye(choices)[decisions.actions].reshape(chances.shape) - chances).reshape(len(chances), -1)
        centred = decisions.advantages - decisions.advantages.mean()
        centred /= centred.std() if scaled else 1
        return np.column_stack([4 * (decisions.values - decisions.returns), -centred[:, None] * score]) / len(score)

    by_concept = np.eye(16)[episodes.concept_ids].T @ gradients(episodes.speaker, 4)
    assert agents.speaker.table.weight.grad.numpy() == pytest.approx(by_concept, abs=1e-6)
    by_signal = gradients(episodes.listener, 7, scale).T @ episodes.row_signals
    assert agents.listener.layer.weight.grad.numpy() == pytest.approx(by_signal, abs=1e-6)


def test_ppo_stops_paying_for_a_ratio_beyond_its_clip():
    log_ratio = torch.tensor([1.5, 1.5, 1.1]).log().requires_grad_()
    loss = ppo_loss(log_ratio, torch.tensor([1.0, -1.0, 1.0]), torch.zeros(3), torch.zeros(3), 0.2, 0.5)
    loss.backward()
    assert loss.item() == pytest.approx((-1.2 + 1.5 - 1.1) / 3)
    assert log_ratio.grad.tolist() == pytest.approx([0, 1.5 / 3, -1.1 / 3])


def test_each_algorithm_has_a_class_and_a_file_of_its_own():
    kinds = [type(trainer_of(method="simple", algorithm=name).algorithm) for name in BUILT_IN["algorithm"]]
    assert [kind.__module__.rpartition(".")[2] for kind in kinds] == list(BUILT_IN["algorithm"])


def test_episodes_come_back_whole_from_their_columns():
    trainer = trainer_of(preset="strict-visual", listener="hierarchical")
    sent, agents = batch_of(trainer, 2000), trainer.agents
    arrived = columns.from_columns(columns.to_columns(sent, agents), agents)
    assert len(set(sent.statuses)) == 4
    for name in ("concept_ids", "signals", "views", "options", "statuses", "term_rewards"):
        np.testing.assert_equal(getattr(arrived, name), getattr(sent, name))
    np.testing.assert_equal([vars(arrived.speaker), vars(arrived.listener)], [vars(sent.speaker), vars(sent.listener)])


def test_with_all_lambdas_at_zero_the_weights_equal_those_of_simple():
    simple = fingerprint(method="simple")
    tuned = resolve({"method": "simple"}).saved_values([*RATE_RANGES, *ENTROPY_RANGES])
    assert fingerprint(lambda1=0, lambda2=0, lambda3=0, **tuned) == simple
    assert fingerprint(lambda1=0, **tuned) != simple


@pytest.mark.parametrize("method", ["intrinsic", "qmix"])
def test_a_seed_fixes_the_weights(method):
    first, again, other = (fingerprint(method=method, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("method", ["intrinsic", "aligned", "perfect", "mappo", "qmix"])
@pytest.mark.parametrize("pause", [2, 5])
def test_the_saved_state_holds_all_that_the_rest_of_a_run_depends_on(method, pause):
    values = {"preset": "visual", "method": method, "episodes": 256, "batch_episodes": 32}
    values |= {"curriculum": True, "curriculum_warmup": 32, "curriculum_period": 2, "replay_batches": 3}
    unbroken, resumed = trainer_of(**values), trainer_of(**values)
    for _ in range(pause):
        unbroken.step()
    resumed.load_state_dict(unbroken.state_dict())
    assert_same_state(unbroken.train(), resumed.train())


def test_the_curriculums_single_task_runs_set_its_progress_and_leave_no_trace():
    trainer = trainer_of(preset="visual", method="perfect", curriculum_warmup=5000)
    untrained = trainer.agents.weights_sha256()
    trainer._start_curriculum()
    assert trainer.curriculum.progress.max() > 0
    assert (trainer.agents.weights_sha256(), trainer.episodes) == (untrained, 0)


@pytest.mark.parametrize("algorithm", ["reinforce", "ppo"])
def test_divergence_is_reported_before_it_spoils_the_weights(algorithm):
    trainer = trainer_of(algorithm=algorithm, lambda1=1e30, lambda2=100)
    with pytest.raises(DivergedError):
        trainer.step()
    assert all(weights.isfinite().all() for weights in trainer.agents.parameters())


@pytest.mark.parametrize("channel", ["onehot", "binary", "continuous"])
def test_agents_learn_to_communicate(channel):
    agents = trainer_of(channel=channel, episodes=80_000).train().agents
    trained = success(agents, agents.split.train, 2000, stream(0, "test"))
    assert trained > 0.95
    assert shuffled_success(agents, 2000, stream(0, "test")) < trained - 0.1


def test_the_headline_intrinsic_generalises_under_strict_rules_with_a_compositional_language():
    found = evaluate_agents(trainer_of(preset="strict-visual").train().agents, 0, episodes=1024)
    assert (found["zero_shot_split"], found["distinct_messages"]) == ("test", 80)
    assert found["zero_shot_success"] > 0.95
    assert found["topsim_hamming"] > 0.95
    assert found["shuffled_success"] < 0.2


def test_aligned_finds_a_language_in_which_each_slot_controls_one_attribute():
    found = evaluate_agents(trainer_of(preset="visual", method="aligned", episodes=50_000).train().agents, 50_000)
    assert found["zero_shot_success"] > 0.95
    assert (found["distinct_messages"], found["topsim_hamming"], found["collisions"]) == (48, 1, [])
    assert found["topsim_chance_95"] < 0.1
    for information, (unrepaired, *repaired) in zip(
        np.transpose(found["slot_information"]), found["slot_swaps"].values(), strict=True
    ):
        assert repaired.pop(information.argmax()) > 0.95
        assert repaired == pytest.approx([unrepaired] * 2, abs=0.05)
    assert found["train_attention"]["successes"]["on_target"] > 2000
