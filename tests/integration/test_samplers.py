"""RLlib's workers, with either sampler, give the training core what it would have played itself."""

import numpy as np
import pytest
import torch
from helpers import assert_same_state, batch_of, train_through, trainer_of
from ray.rllib.policy.sample_batch import SampleBatch

from commgscan.dialogue import NO_QUESTION
from commgscan.env import SPEAKER
from commgscan.world.batch import World
from rllib_models.learning import shaping
from rllib_models.learning.rollout import play, sampling
from rllib_models.learning.rollout.scenes import scenes_on

SHORT = {"episodes": 200, "batch_episodes": 64}


@pytest.mark.parametrize(
    "values",
    [
        {"preset": "visual", "curriculum": True, "curriculum_warmup": 64, "curriculum_period": 2},
        {"preset": "strict-visual", "method": "aligned"},
        {"method": "mappo", "channel": "continuous"},
        {"method": "qmix"},
        {"speaker": "gru", "listener": "recurrent", "rewards.influence.paid_to": "speaker"},
        {"losses.sure": lambda batch: -batch.message_logits.softmax(-1).amax(-1).mean()},
    ],
)
def test_training_through_rllib_ends_where_the_core_alone_does(build, values):
    assert_same_state(train_through(build(**SHORT | values)).trainer, trainer_of(**SHORT | values).train())


@pytest.mark.parametrize("sampler", ["batched", "stock"])
def test_a_last_step_bonus_reaches_the_learner_as_discounted_returns(build, monkeypatch, sampler):
    # An untrained discriminator loses log 16, which leaves a bonus of 1.
    values = {"lambda1": 1, "lambda2": 1 + np.log(16), "lambda3": 0, "coverage_to": "both"}
    values |= {"max_steps": 3, "task_reward": 0, "batch_episodes": 20, "gae_lambda": 1}
    built, batches = build(sampler=sampler, **values), []
    monkeypatch.setattr(built.trainer.algorithm, "update", lambda episodes, *_: batches.append(episodes))
    built.train()
    [episodes] = batches
    speaker, listener = episodes.speaker, episodes.listener
    each = np.split(listener.returns, episodes.first[1:])
    assert (len(each), max(map(len, each))) == (20, 3)
    for returns, speaker_return in zip(each, speaker.returns, strict=True):
        assert returns == pytest.approx([0.81, 0.9, 1][-len(returns) :], abs=1e-5)
        assert speaker_return == pytest.approx(returns[0])
    assert listener.advantages == pytest.approx(listener.returns - listener.values, abs=1e-6)


@pytest.mark.parametrize("preset", ["walk", "visual", "strict-visual"])
def test_both_samplers_give_the_same_rewards_and_returns(build, monkeypatch, preset):
    """The batched sampler replays the scenes and choices of the stock one, with the same pseudo-messages."""
    stock, batched = (build(preset=preset, sampler=kind, stock_envs=1, lambda3=5) for kind in ("stock", "batched"))
    pseudo = shaping.pseudo_signals(batched.agents, np.array([[NO_QUESTION]]), 2, np.random.default_rng(0))
    monkeypatch.setattr(shaping, "pseudo_signals", lambda agents, questions, *_: pseudo.repeat(len(questions), axis=0))
    worlds, generate = [], World.generate

    def keep(*arguments):
        world = generate(*arguments)
        worlds.append(world.copy(np.array([0])))
        return world

    monkeypatch.setattr(World, "generate", keep)
    expected = batch_of(stock.trainer, 40)
    starts = worlds[-41:-1]  # The stock sampler has already reset for its next episode.
    parts = (np.concatenate([getattr(each, part) for each in starts]) for part in ("episodes", "objects", "walls"))
    world = World(batched.settings, *parts)
    turn = np.arange(len(expected.episode)) - expected.first[expected.episode]
    script = iter([expected.listener.actions[turn == each] for each in range(turn.max() + 1)])

    def replay(agents, scenes, dialogue, rng, choose):
        return play.play(agents, scenes, dialogue, rng, lambda logits: next(script))

    monkeypatch.setattr(sampling, "draw_scenes", lambda agents, *_: scenes_on(agents, world, expected.concept_ids))
    monkeypatch.setattr(
        batched.env_runner.input_reader.agents.distribution, "pick", lambda *_: expected.speaker.actions
    )
    monkeypatch.setattr(sampling, "play", replay)
    monkeypatch.setattr(play, "held_option", lambda *_: expected.options[turn == 1])
    found = batch_of(batched.trainer, 40)

    for name in ("views", "signals", "options", "statuses"):
        np.testing.assert_equal(getattr(found, name), getattr(expected, name))
    assert expected.term_rewards["influence_reward"].max() > 1e-4
    for agent in ("speaker", "listener"):
        for name in ("rewards", "returns", "advantages"):
            ours, theirs = (getattr(getattr(each, agent), name) for each in (found, expected))
            assert ours == pytest.approx(theirs, abs=2e-5)


@pytest.mark.parametrize(
    "values", [{"maze": True, "preset": "visual"}, {"observation": "pixels", "method": "mappo"}, {"channel": "binary"}]
)
def test_a_seed_fixes_the_weights_with_the_stock_sampler(build, values):
    values = values | {"sampler": "stock", "episodes": 24, "batch_episodes": 12, "stock_envs": 4}
    first, again, other = (train_through(build(**values, seed=seed)).agents.weights_sha256() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("sampler", ["batched", "stock"])
def test_no_two_seeds_updates_or_shards_share_an_episode_stream(build, sampler):
    openings = []
    for seed in (0, 1):
        algorithm = build(seed=seed, sampler=sampler, stock_envs=4, grid_size=8, max_steps=2)
        for key in ((0, 0), (0, 1), (0, 1, 1), (1, 0)):
            episodes = batch_of(algorithm.trainer, 8, key)
            openings += [view.tobytes() for view in episodes.views[episodes.first]]
    assert len(set(openings)) == len(openings) == 64


@pytest.mark.parametrize("sampler", ["batched", "stock"])
def test_the_curriculum_steers_both_samplers(build, monkeypatch, sampler):
    values = {"preset": "visual", "stock_envs": 1, "batch_episodes": 16, "curriculum": True, "curriculum_floor": 0}
    algorithm, tasks = build(sampler=sampler, **values), []
    algorithm.train()
    algorithm.trainer.curriculum.progress = np.array([0.0, 0.0, 1.0])
    names = algorithm.agents.split.tasks
    monkeypatch.setattr(algorithm.trainer.algorithm, "update", lambda batch, *_: tasks.extend(names[batch.concept_ids]))
    assert algorithm.train()["custom_metrics"]["share/pull"] == pytest.approx(1)
    assert set(tasks[1:]) == {"pull"}  # The stock sampler had begun its first episode already.


def test_the_stock_sampler_leaves_the_lstm_in_the_mode_that_cudnn_can_differentiate(build):
    algorithm, modes = build(sampler="stock", stock_envs=2, batch_episodes=4, method="ippo"), set()
    lstm = algorithm.agents.speaker.lstm
    lstm.register_forward_pre_hook(lambda *_: modes.add((torch.is_grad_enabled(), lstm.training)))
    algorithm.train()
    assert (True, True) in modes
    assert (True, False) not in modes


def test_the_policies_act_through_rllibs_own_interface(build):
    policy = build(method="perfect").get_policy(SPEAKER)
    actions, *_ = policy.compute_actions_from_input_dict(SampleBatch(obs=np.array([[0, 2, 3, 0]])), explore=False)
    assert torch.as_tensor(actions).tolist() == [[2, 3]]
