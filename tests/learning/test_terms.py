"""Rewards, losses and metrics: the built-in ones and a user's, in the same lists."""

import numpy as np
import pytest
import torch
from helpers import assert_same_state, batch_of, resumed_at_every_update, trainer_of, with_workers

from commgscan.errors import UsageError, UsageWarning
from rllib_models import resolve
from rllib_models.analysis.logbook import Logbook
from rllib_models.config.components import BUILT_IN
from rllib_models.config.components.terms import RESERVED
from rllib_models.runs.start import _rehearse
from tuning import api

SHORT = {"episodes": 96, "batch_episodes": 32}
LAB = "lab_components:"


def weights(**values):
    return trainer_of(**SHORT | values).train().agents.weights_sha256()


@pytest.mark.parametrize("algorithm", [*BUILT_IN["algorithm"], LAB + "AlwaysPush"])
def test_losses_reach_both_agents_and_their_own_weights_under_every_algorithm(lab, algorithm):
    losses = {
        "say": {"use": LAB + "say_zero", "symbol": 2, "weight": 50},
        "turn": {"use": LAB + "turn_left", "weight": 50},
    }
    values = {"method": "simple", "algorithm": algorithm, "batch_episodes": 16, "speaker": "mlp", "speaker_rate": 0.01}
    trainer = trainer_of(**values, losses=losses | {"steps": LAB + "Steps"})
    first, *_, last = (trainer.step() for _ in range(15))
    assert (trainer.agents.greedy_messages(np.arange(16), None) == 2).all()
    assert (batch_of(trainer).listener.outputs.argmax(1) == 0).all()
    assert next(trainer.agents.terms.parameters()) > 0.1
    assert last["say_loss"] < first["say_loss"]


@pytest.mark.parametrize("method", ["intrinsic", "ippo", "iql"])
def test_a_term_with_a_weight_of_zero_is_logged_and_changes_nothing(lab, method):
    terms = {
        "losses.say": LAB + "say_zero",
        "losses.say.weight": 0,
        "rewards.pay": LAB + "each_step",
        "rewards.pay.weight": 0,
    }
    assert (
        weights(method=method, **terms)
        == weights(method=method)
        != weights(method=method, **terms | {"losses.say.weight": 1})
    )
    assert trainer_of(method=method, **terms).step().items() >= {"say_loss": 0, "pay_reward": 0}.items()


@pytest.mark.parametrize("method", ["ippo", "vdn"])
def test_the_modular_speakers_penalty_acts_under_every_algorithm(method):
    assert weights(method=method, speaker="modular") != weights(method=method, speaker="modular", sparsity=0)


@pytest.mark.parametrize("paid_to", ["both", "speaker", "listener"])
@pytest.mark.parametrize("use", ["each_step", "each_episode"])
def test_a_reward_reaches_the_returns_of_whoever_is_paid(lab, use, paid_to):
    rewards = {"pay": {"use": LAB + use, "weight": 2, "paid_to": paid_to}}
    trainer = trainer_of(method="simple", task_reward=0, gamma=0.5, gae_lambda=1, rewards=rewards)
    episodes = batch_of(trainer)
    steps = np.bincount(episodes.episode)
    # 2·(1 + 1/2 + ...) over the steps; or 2 at the end, which the speaker alone would get at once.
    discounted = 4 * (1 - 0.5**steps) if use == "each_step" else 2 * 0.5 ** (steps - 1)
    spoken = 2 if (use, paid_to) == ("each_episode", "speaker") else discounted * (paid_to != "listener")
    assert episodes.speaker.returns == pytest.approx(spoken, abs=1e-5)
    assert episodes.listener.returns[episodes.first] == pytest.approx(discounted * (paid_to != "speaker"), abs=1e-5)
    assert episodes.term_rewards["pay_reward"].sum() == 2 * (steps.sum() if use == "each_step" else len(steps))


def test_a_built_in_term_is_the_same_by_its_setting_its_table_or_under_another_name():
    plain = {"lambda1": 0.3, "lambda3": 0.2, "speaker_entropy": 0.1, "pseudo_messages": 2}
    table = {"coverage": {"weight": 0.3}, "influence": {"weight": 0.2, "pseudo_messages": 2}}
    assert resolve({"rewards": table, "speaker_entropy": 0.1}) == resolve(plain)
    renamed = {"a": {"use": "influence", "weight": 0.2}, "b": {"use": "coverage", "weight": 0.3, "paid_to": "speaker"}}
    assert weights(**plain | {"lambda1": 0, "lambda3": 0, "rewards": renamed}) == weights(**plain)


def test_influence_can_be_paid_to_the_speaker_alone():
    both, alone = (
        batch_of(trainer_of(lambda3=100, **{"rewards.influence.paid_to": who})) for who in ("both", "speaker")
    )
    assert alone.speaker.returns == pytest.approx(both.speaker.returns, abs=1e-5)
    assert alone.listener.rewards.tolist() == alone.task_reward.tolist() != both.listener.rewards.tolist()


@pytest.mark.parametrize("way", ["overlap", "gradients", "lockstep"])
def test_a_terms_weights_are_trained_synced_and_saved(lab, way):
    values = SHORT | {"parallelism": way, "rewards.curious": LAB + "Curiosity", "losses.steps": LAB + "Steps"}
    trainer = with_workers(**values).train()
    assert_same_state(resumed_at_every_update(**values), trainer)
    assert [each > 0.01 for each in trainer.agents.terms.parameters()] == [True, True]
    assert trainer.step()["curious_reward"] > 0.005  # As the workers paid it.


def test_a_term_cannot_change_what_the_learner_gets():
    def meddle(batch):
        for name in ("messages", "views", "actions", "episode", "last"):
            getattr(batch, name)[:] = 0
        return 0.0 * batch.last.sum() if torch.is_tensor(batch.last) else 0 * batch.task_reward

    assert weights(rewards={"r": meddle}, losses={"l": meddle}) == weights()


def test_a_metric_is_in_the_log_and_the_evaluation_and_changes_nothing_else(lab):
    metrics = {"first": LAB + "first_symbol", "seen": LAB + "view_rows", "undefined": lambda batch: float("nan")}
    found = []
    for values in ({}, {"metrics": metrics}):
        trainer = trainer_of(method="perfect", preset="visual", episodes=32, **values)
        found.append((Logbook(trainer).add(trainer.step(), 32) | {"seconds": 0}, api.evaluate(trainer, episodes=512)))
    for plain, own in zip(*found, strict=True):
        assert plain.items() <= own.items()
        # The first symbol is the verb: 0, 1 or 2, as often each.
        assert (own["first"], own["seen"], own["undefined"]) == (pytest.approx(1, abs=0.1), 1, None)


def test_no_figure_of_a_run_can_be_replaced_by_a_metric():
    keys = set()
    for values in ({"preset": "strict-sequence"}, {"method": "iterated", "speakers": 2, "concept_frequencies": "zipf"}):
        trainer = trainer_of(episodes=8, validation=True, **values)
        keys |= {*Logbook(trainer).add(trainer.step(), 8), *api.evaluate(trainer, episodes=4)}
    assert keys - set(RESERVED.split()) == {"coverage_reward", "influence_reward"}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"losses": {"a": {"weight": 1}}}, "a needs use"),
        ({"losses": {"a": {}}}, "a needs use"),
        ({"losses": {"use": LAB + "say_zero", "weight": 1}}, "is a table"),
        ({"losses": [LAB + "say_zero"]}, "is a table"),
        ({"losses": {"a b": LAB + "say_zero"}}, "letters, digits"),
        ({"losses.a": LAB + "say_zero", "losses.a.weight": "heavy"}, "a.weight = 'heavy'"),
        ({"losses.a": LAB + "say_zero", "losses.a.wieght": 1}, "Unknown option losses.a.wieght"),
        ({"losses.a": LAB + "say_zero", "losses.a.paid_to": "both"}, "Unknown option losses.a.paid_to"),
        ({"losses.a": LAB + "nothing"}, "no attribute 'nothing'"),
        ({"losses.a": lambda batch, size: 0.0}, "no default.*losses.a.size"),
        ({"losses.a": lambda batch, how=None: 0.0, "losses.a.how": object()}, "numbers, text or lists"),
        ({"losses.a": lambda batch: batch.logits}, "scalar tensor; got shape"),
        ({"rewards.a": lambda batch: [1, 2]}, "a row.*an episode"),
        ({"rewards.a": LAB + "each_step", "rewards.a.paid_to": "me"}, "'both', 'speaker', 'listener' or 'dialogue'"),
        ({"rewards.a": LAB + "each_step", "rewards.a.paid_to": "speaker", "method": "qmix"}, "paid_to = 'both'"),
        ({"rewards.task": LAB + "each_step"}, "'task_reward'.*Rename 'task'"),
        ({"metrics.topsim": LAB + "first_symbol"}, "Rename 'topsim'"),
        ({"metrics.a": lambda batch: batch.messages}, "must return one number"),
    ],
)
def test_a_term_that_does_not_fit_is_refused_before_ray_starts(lab, values, cause):
    with pytest.raises(UsageError, match=cause):
        _rehearse(resolve(values))


def test_a_loss_with_no_gradient_gets_a_warning():
    with pytest.warns(UsageWarning, match="has no gradient"):
        _rehearse(resolve({"losses.a": lambda batch: batch.messages.float().mean() + 1}))
