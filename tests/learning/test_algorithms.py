import numpy as np
import pytest
import torch
from helpers import train_through
from ray.rllib.policy.sample_batch import SampleBatch

from commgscan.env import LISTENER, SPEAKER
from rllib_models.adapters.workers import fill_order
from rllib_models.analysis.episodes import success
from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.analysis.evidence import shuffled_success
from rllib_models.errors import DivergedError
from rllib_models.learning import columns, shaping
from rllib_models.learning.sampling import Order
from rllib_models.rollout import play
from rllib_models.streams import stream

SHORT = {"episodes": 300, "batch_episodes": 64}


def sample(algorithm, episodes, key=()):
    return fill_order(algorithm.env_runner, algorithm.settings, Order(episodes, algorithm.agents.split.train, key))


def fingerprint(algorithm):
    return train_through(algorithm).agents.weights_sha256()


@pytest.mark.parametrize("sampler", ["batched", "stock"])
@pytest.mark.parametrize("algorithm", ["reinforce", "ppo"])
def test_a_last_step_bonus_reaches_the_learner_as_discounted_returns(build, monkeypatch, sampler, algorithm):
    monkeypatch.setattr(shaping.rewards, "coverage", lambda loss, *_: torch.ones_like(loss))
    built = build(sampler=sampler, algorithm=algorithm, max_steps=3, task_reward=0, lambda3=0, batch_episodes=20)
    batches = []
    monkeypatch.setattr(built, "learn", lambda speaker, listener, rng: batches.extend([speaker, listener]))
    built.train()
    speaker, listener = batches
    ends = np.flatnonzero(columns.episode_ends(listener)) + 1
    episodes = np.split(listener[columns.RETURNS], ends[:-1])
    assert len(episodes) == speaker.count == 20
    assert max(map(len, episodes)) == 3
    for returns, speaker_return in zip(episodes, speaker[columns.RETURNS], strict=True):
        assert returns == pytest.approx([0.81, 0.9, 1][-len(returns) :])
        assert speaker_return == pytest.approx(returns[0])
    assert listener[columns.ADVANTAGES] == pytest.approx(listener[columns.RETURNS] - listener[columns.VALUES], abs=1e-6)


@pytest.mark.parametrize("preset", ["walk", "visual", "strict-visual"])
def test_both_samplers_give_the_same_rewards_and_returns(build, monkeypatch, preset):
    """The batched sampler replays the scenes and choices of the stock one, with the same pseudo-messages."""
    from commgscan.world.batch import World
    from rllib_models.learning import sampling

    stock, batched = (build(preset=preset, sampler=kind, stock_envs=1, lambda3=5) for kind in ("stock", "batched"))
    pseudo = shaping.pseudo_signals(batched.agents, 1, np.random.default_rng(0))
    monkeypatch.setattr(shaping, "pseudo_signals", lambda agents, episodes, rng: pseudo.repeat(episodes, axis=0))
    worlds, generate = [], World.generate

    def keep(*arguments):
        world = generate(*arguments)
        worlds.append(world.copy(np.array([0])))
        return world

    monkeypatch.setattr(World, "generate", keep)
    expected = sample(stock, 40)
    starts = worlds[-41:-1]  # The stock sampler has already reset for its next episode.
    world = World(
        batched.settings,
        *(np.concatenate([getattr(w, part) for w in starts]) for part in ("episodes", "objects", "walls")),
    )
    rows = expected[LISTENER]
    episode = columns.episode_of_rows(columns.episode_ends(rows))
    turn = np.arange(len(episode)) - np.searchsorted(episode, episode)
    script = iter([rows[columns.ACTIONS][turn == each] for each in range(turn.max() + 1)])
    monkeypatch.setattr(World, "generate", lambda *_: world)
    monkeypatch.setattr(sampling, "draw", lambda *_: batched.agents.split.ids(expected[SPEAKER][columns.OBS]))
    monkeypatch.setattr(
        batched.env_runner.input_reader.agents.voice, "pick", lambda *_: expected[SPEAKER][columns.ACTIONS]
    )
    monkeypatch.setattr(sampling, "play", lambda *arguments: play(*arguments[:-1], lambda logits: next(script)))
    monkeypatch.setattr("rllib_models.rollout.held_option", lambda *_: rows[columns.OBS]["option"][turn == 1])
    found = sample(batched, 40)

    np.testing.assert_equal(found[LISTENER][columns.OBS], rows[columns.OBS])
    assert rows[columns.INFLUENCE].max() > 1e-3
    for agent in (SPEAKER, LISTENER):
        for name in (columns.REWARDS, columns.RETURNS, columns.ADVANTAGES):
            assert found[agent][name] == pytest.approx(expected[agent][name], abs=2e-5)


def test_with_all_lambdas_at_zero_the_weights_equal_those_of_simple(build):
    simple = fingerprint(build(method="simple", **SHORT))
    assert fingerprint(build(lambda1=0, lambda2=0, lambda3=0, **SHORT)) == simple
    assert fingerprint(build(lambda1=0, **SHORT)) != simple


@pytest.mark.parametrize("values", [{}, {"method": "qmix"}, {"sampler": "stock", "episodes": 40, "stock_envs": 4}])
def test_a_seed_fixes_the_weights(build, values):
    first, again, other = (fingerprint(build(**SHORT | values, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("sampler", ["batched", "stock"])
def test_no_two_seeds_updates_or_shards_share_an_episode_stream(build, sampler):
    openings = []
    for seed in (0, 1):
        algorithm = build(seed=seed, sampler=sampler, stock_envs=4, grid_size=8, max_steps=2)
        for key in ((0, 0), (0, 1), (0, 1, 1), (1, 0)):
            rows = sample(algorithm, 8, key)[LISTENER]
            first = np.append(True, columns.episode_ends(rows)[:-1])
            openings += [view.tobytes() for view in rows[columns.OBS][columns.VIEW][first]]
    assert len(set(openings)) == len(openings) == 64


@pytest.mark.parametrize("method", ["intrinsic", "aligned", "perfect", "mappo", "qmix"])
@pytest.mark.parametrize("pause", [2, 5])
def test_saved_tensors_hold_all_that_the_rest_of_a_run_depends_on(build, method, pause):
    values = {"preset": "visual", "method": method, "episodes": 256, "batch_episodes": 32}
    values |= {"curriculum_warmup": 32, "curriculum_period": 2, "replay_batches": 3}
    unbroken, resumed = build(**values), build(**values)
    for _ in range(pause):
        unbroken.train()
    resumed.load_tensors(unbroken.tensors())
    ends = [train_through(algorithm).tensors() for algorithm in (unbroken, resumed)]
    torch.testing.assert_close(*({k: v for k, v in end.items() if k != "seconds"} for end in ends), rtol=0, atol=0)


@pytest.mark.parametrize("sampler", ["batched", "stock"])
def test_the_curriculum_steers_both_samplers(build, monkeypatch, sampler):
    algorithm = build(preset="visual", sampler=sampler, stock_envs=1, batch_episodes=16, curriculum_floor=0)
    algorithm.train()
    algorithm.curriculum.progress = np.array([0.0, 0.0, 1.0])
    verbs = []
    monkeypatch.setattr(algorithm, "learn", lambda speaker, *_: verbs.extend(speaker[columns.OBS][:, 0]))
    assert algorithm.train()["figures"]["share/pull"] == pytest.approx(1)
    assert set(verbs[1:]) == {2}  # The stock sampler had begun its first episode already.


def test_the_curriculums_single_task_runs_set_its_progress_and_leave_no_trace(build):
    algorithm = build(preset="visual", method="perfect", curriculum_warmup=5000)
    untrained = algorithm.agents.weights_sha256()
    algorithm._start_curriculum()
    assert algorithm.curriculum.progress.max() > 0
    assert (algorithm.agents.weights_sha256(), algorithm.episodes) == (untrained, 0)


@pytest.mark.parametrize("algorithm", ["reinforce", "ppo"])
def test_divergence_is_reported_before_it_spoils_the_weights(build, algorithm):
    built = build(algorithm=algorithm, lambda1=1e30, lambda2=100)
    with pytest.raises(DivergedError):
        built.train()
    assert all(weights.isfinite().all() for weights in built.agents.parameters())


def test_the_policies_act_through_rllibs_own_interface(build):
    actions, *_ = (
        build(method="perfect")
        .get_policy(SPEAKER)
        .compute_actions_from_input_dict(SampleBatch(obs=np.array([[0, 2, 3, 0]])), explore=False)
    )
    assert actions.tolist() == [[2, 3]]


@pytest.mark.parametrize("channel", ["onehot", "binary", "continuous"])
def test_agents_learn_to_communicate(build, channel):
    agents = train_through(build(channel=channel, episodes=80_000)).agents
    trained = success(agents, agents.split.train, 2000, stream(0, "test"))
    assert trained > 0.95
    assert shuffled_success(agents, 2000, stream(0, "test")) < trained - 0.1


def test_aligned_finds_a_language_in_which_each_slot_controls_one_attribute(build):
    found = evaluate_agents(train_through(build(preset="visual", method="aligned", episodes=50_000)).agents, 50_000)
    assert found["zero_shot_success"] > 0.95
    assert (found["distinct_messages"], found["topsim_hamming"], found["collisions"]) == (48, 1, [])
    assert found["topsim_chance_95"] < 0.1
    for information, (unrepaired, *repaired) in zip(
        np.transpose(found["slot_information"]), found["slot_swaps"].values(), strict=True
    ):
        assert repaired.pop(information.argmax()) > 0.95
        assert repaired == pytest.approx([unrepaired] * 2, abs=0.05)
    assert found["train_attention"]["successes"]["on_target"] > 2000
