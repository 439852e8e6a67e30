"""With labels = false nothing that trains can read the concept, and a language can still be found."""

from dataclasses import fields

import numpy as np
import pytest
import torch
from helpers import batch_of, trainer_of
from ray.rllib.algorithms.ppo import PPOConfig

from commgscan.errors import UsageError
from rllib_models import resolve, rllib_config
from rllib_models.config.defaults import METHODS
from rllib_models.learning.terms.batch import LossBatch
from rllib_models.learning.terms.exploration import barrier
from tuning import api

SMALL = {"episodes": 64, "batch_episodes": 32, "log_every": 32}
SPIES = """
import numpy as np
import torch

from rllib_models.learning.algorithms.mappo import Mappo
from rllib_models.networks.discriminators import DecoderDiscriminator

EPISODES, GUESSED = [], []

def reward(batch):
    EPISODES.append(batch.episodes)
    return np.zeros(len(batch.messages))

def loss(batch):
    EPISODES.append(batch.episodes)
    return 0 * batch.logits.sum()

def reads_concepts(batch):
    return batch.concepts[:, 0] * 1.0

def kinds(batch):
    return len(np.unique(batch.concepts, axis=0))

class Discriminator(DecoderDiscriminator):
    def forward(self, signals, subjects):
        GUESSED.append(subjects)
        return super().forward(signals, subjects)

class Algorithm(Mappo):
    def update(self, episodes, number, rng):
        EPISODES.append(episodes)
        super().update(episodes, number, rng)
"""
WATCHED = {"preset": "strict-mixed", "rewards": {"spy": {"use": "lab_spies:reward"}}}


@pytest.fixture
def spies(lab):
    (lab / "lab_spies.py").write_text(SPIES)
    resolve(WATCHED).parts()
    import lab_spies

    lab_spies.EPISODES.clear()
    lab_spies.GUESSED.clear()
    return lab_spies


def tell_the_concept(episodes):
    return len(np.unique(episodes.concept_ids)) > 1 or episodes.start is not None


@pytest.mark.parametrize("labels", [False, True])
def test_no_reward_loss_discriminator_or_algorithm_of_a_users_own_is_given_the_concept(spies, labels):
    own = {"losses": {"spy_loss": {"use": "lab_spies:loss"}}, "algorithm": "lab_spies:Algorithm"}
    own |= {} if labels else {"discriminator": "lab_spies:Discriminator"}
    trainer = trainer_of(**WATCHED, **own, **SMALL, labels=labels).train()
    assert len(spies.EPISODES) >= 6
    assert {tell_the_concept(each) for each in spies.EPISODES} == {labels}
    assert {each.shape[1:] for each in spies.GUESSED} == (set() if labels else {trainer.settings.speaker_space.shape})


def test_a_new_field_of_the_episodes_must_be_checked_for_the_concept():
    names = {each.name for each in fields(batch_of(trainer_of(preset="strict-mixed"), 4))}
    seen_by_an_agent = {"signals", "views", "options", "speaker_views", "asker_views", "memories"}
    outcomes = {"statuses", "task_reward", "solutions", "speaker_surplus", "term_rewards"}
    assert names - seen_by_an_agent - outcomes - {"speaker", "listener", "asker"} == {"concept_ids", "start"}


@pytest.mark.parametrize("route", [{}, {"sampler": "stock"}, {"api_stack": "new"}])
def test_nor_under_rllibs_own_ppo(spies, build, route):
    config = PPOConfig().env_runners(num_env_runners=0).training(train_batch_size=200, minibatch_size=32, num_epochs=1)
    build(rllib_config(config, **WATCHED, **route)).train()
    assert len({int(id_) for each in spies.EPISODES for id_ in each.concept_ids}) == 1 < sum(map(len, spies.EPISODES))


def test_a_critic_gets_the_speakers_view():
    trainer, given = trainer_of(preset="strict-mixed", method="mappo", **SMALL), []
    trainer.agents.critic.register_forward_pre_hook(lambda _, inputs: given.append(inputs[1]))
    trainer.train()
    assert {(each.dtype, each.shape[1:]) for each in given} == {(torch.float32, trainer.settings.speaker_space.shape)}


def test_a_reward_that_asks_for_the_concept_is_told_why_not_and_a_metric_gets_it(spies):
    with pytest.raises(UsageError, match="labels = false"):
        trainer_of(preset="strict-mixed", rewards={"mine": {"use": "lab_spies:reads_concepts"}}, **SMALL).train()
    trainer = trainer_of(preset="strict-mixed", metrics={"kinds": {"use": "lab_spies:kinds"}})
    assert api.evaluate(trainer, episodes=256)["kinds"] > 100


@pytest.mark.parametrize(
    "values",
    [
        {"preset": "strict-visual", "labels": False},
        {"preset": "strict-mixed", "method": "perfect"},
        *({"preset": "strict-mixed", "discriminator": name} for name in ("slot", "mlp", "matching", "young", "memory")),
        {"preset": "strict-mixed", "losses": {"probe": {"use": "probe"}}},
        {"preset": "strict-mixed", "rewards": {"news": {"use": "news"}}},
    ],
)
def test_what_needs_the_concept_is_refused(values):
    with pytest.raises(UsageError, match="labels = false"):
        resolve(values)


@pytest.mark.parametrize("preset", ["strict-mixed", "strict-pictures"])
def test_the_methods_that_need_no_labels_train(preset):
    trained = set()
    for method in METHODS:
        try:
            trainer = trainer_of(preset=preset, method=method, **SMALL)
        except UsageError:
            continue
        before = trainer.agents.weights_sha256()
        assert trainer.train().agents.weights_sha256() != before, method
        trained.add(method)
    assert trained >= {"intrinsic", "simple", "grounded", "autoencoder", "gumbel", "mute", "mappo", "qmix", "maddpg"}


def test_only_anticipation_trains_the_eye():
    def eye_moves(weight):
        trainer = trainer_of(
            preset="strict-pictures", method="grounded", losses={"anticipation": {"weight": weight}}, **SMALL
        )
        before = trainer.agents.speaker.eye.read.weight.clone()
        return not torch.equal(trainer.train().agents.speaker.eye.read.weight, before)

    assert (eye_moves(0), eye_moves(1)) == (False, True)


def test_grounded_carries_a_rotated_language_to_unseen_pairs():
    trainer = trainer_of(preset="strict-mixed", method="grounded", episodes=100_000).train()
    evaluation = api.evaluate(trainer, episodes=512)
    assert evaluation["zero_shot_success"] > 0.4 > 0.1 > evaluation["shuffled_success"]


def test_the_barrier_pulls_on_an_action_however_unlikely_but_not_on_one_that_is_ruled_out():
    trainer = trainer_of()
    batch = LossBatch(trainer.agents, batch_of(trainer, 2), np.random.default_rng(0))
    batch.logits = torch.tensor([[0.0, -50.0, -1e4]], requires_grad=True)
    barrier(batch).backward()
    assert batch.logits.grad[0].tolist() == pytest.approx([0.5, -0.5, 0])
