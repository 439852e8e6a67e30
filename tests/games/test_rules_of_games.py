"""The built-in games' rules and holdouts, and every game as a PettingZoo env."""

import numpy as np
import pytest
from game_cases import CORRIDOR, GAMES, write_data
from mpe2 import simple_speaker_listener_v4
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test

from commgscan import aec_env, metrics, parallel_env
from commgscan.errors import UsageError
from commgscan.games.reconstruction import Reconstruction
from commgscan.games.reference import Reference
from rllib_models import resolve


@pytest.fixture
def lab(lab, monkeypatch):
    write_data(lab)
    monkeypatch.syspath_prepend(lab)
    return lab


def rng():
    return np.random.default_rng(0)


def transcript(env, seed):
    steps = [env.reset(seed=seed)]
    for agent in env.agents:
        env.action_space(agent).seed(seed)
    while env.agents:
        steps.append(env.step({agent: env.action_space(agent).sample() for agent in env.agents}))
        assert all(env.observation_space(agent).contains(seen) for agent, seen in steps[-1][0].items())
        assert env.state_space.contains(env.state())
    return steps


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", GAMES)
def test_every_game_passes_pettingzoos_tests(lab, name):
    parallel_api_test(parallel_env(**GAMES[name]), num_cycles=20)
    parallel_seed_test(lambda: parallel_env(**GAMES[name]))
    api_test(aec_env(**GAMES[name], flat=True), num_cycles=20)
    # PettingZoo's own seed test stops after the message.
    first, second = (parallel_env(**GAMES[name]) for _ in range(2))
    np.testing.assert_equal(transcript(first, 1), transcript(second, 1))
    assert len({repr(transcript(first, seed)) for seed in range(5)}) > 1


def test_an_env_takes_a_class_its_options_and_an_instruction(lab):
    from lab_games import Match

    env = parallel_env(game=Match, game_options={"candidates": 3}, render_mode="ansi")
    seen, _ = env.reset(seed=0, options={"instruction": "  CUP, Blue."})
    assert (seen["speaker"].tolist(), seen["listener"]["view"].shape, env.instruction) == ([1, 0], (3, 7), "blue, cup")
    env.step({"speaker": [0, 0]})
    with pytest.raises(UsageError, match="from 0 to 2; got 3"):
        env.step({"listener": 3})
    right = int((seen["listener"]["view"] @ [0, 1, 0, 0, 0, 1, 0]).argmax())
    _, rewards, ended, _, infos = env.step({"listener": right})
    assert (rewards["speaker"], ended["listener"], infos["listener"]) == (1, True, {"solved": True})
    assert env.render().count("\n") == 2


def test_reconstruction_pays_for_each_attribute_and_is_solved_by_all():
    game, rows = Reconstruction(), np.arange(3)
    game.reset(np.array([[7, 9]] * 3), rng(), "train")
    assert (game.view(rows).tolist(), game.solution(rows).tolist()) == ([[1, 0]] * 3, [7] * 3)
    np.testing.assert_equal(game.step(rows, np.array([7, 7, 9])), ([0.5, 0.5, 0], [0, 0, 0]))
    assert game.view(rows).tolist() == [[0, 1]] * 3
    np.testing.assert_equal(game.step(rows, np.array([9, 7, 9])), ([0.5, 0, 0.5], [1, 2, 2]))


def pairs(mask_name, **values):
    split = resolve(values).concept_split
    return set(map(tuple, split.table[getattr(split, mask_name)].tolist()))


def test_the_published_holdouts():
    settings = resolve({"preset": "reconstruction"})
    assert (settings.slots, settings.slot_size, settings.word_counts) == (3, 100, [100, 100])
    assert len(pairs("test", preset="reconstruction")) == 1000
    trained, test = (pairs(name, preset="reconstruction-rare") for name in ("train", "test"))
    assert {pair for pair in trained if 0 in pair} == {(0, 0), (0, 1), (1, 0)}
    assert (len(test), len(trained), all(pair.count(0) == 1 for pair in test)) == (196, 10_000 - 196, True)


@pytest.mark.parametrize(
    "values",
    [
        {"preset": "reconstruction"},
        {"preset": "reconstruction-rare"},
        {"preset": "reference"},
        {"preset": "reference", "withheld": ["a0 B1", "c=c2 d3"]},
    ],
)
def test_validation_keeps_out_of_the_test_and_leaves_every_word_in_training(values):
    test, (trained, validation) = (
        pairs("test", **values),
        (pairs(x, **values, validation=True) for x in ("train", "test")),
    )
    assert (bool(validation), test & (trained | validation), trained & validation) == (True, set(), set())
    assert [len(set(column)) for column in zip(*trained, strict=True)] == resolve(values).word_counts


def test_the_candidates_differ_and_the_targets_place_tells_nothing():
    game, count = Reference(candidates=4, attribute_count=2, value_count=3), 4000
    game.reset(np.tile([1, 2], (count, 1)), rng(), "train")
    things, places = game.view(np.arange(count)) @ [0, 3, 6, 0, 1, 2], game.solution(np.arange(count))
    assert (np.diff(np.sort(things)).all(), set(things[np.arange(count), places])) == (True, {5})
    assert np.bincount(places) / count == pytest.approx([0.25] * 4, abs=0.03)
    assert np.delete(np.bincount(things.ravel()), 5) / count == pytest.approx([3 / 8] * 8, abs=0.03)


def test_a_files_subsets_share_no_row_even_as_distractors(lab):
    game, seen = Reference(data=lab / "labelled.npz"), []
    for subset in ("train", "validation", "test"):
        game.reset(np.zeros((2000, 1), int), rng(), subset)
        views = game.view(rows := np.arange(2000))
        np.testing.assert_equal(views[rows, game.solution(rows)], game.speaker_view())
        seen.append(set(map(bytes, views.reshape(-1, 9))))
    assert (list(map(len, seen)), len(set.union(*seen))) == ([140, 30, 30], 200)


def test_the_adapter_plays_mpe2_step_for_step():
    referee = resolve({"preset": "speaker-listener"}).referee
    referee.reset(np.zeros((3, 0), int), rng(), "train")
    env, row = simple_speaker_listener_v4.parallel_env(), np.array([2])
    seen, _ = env.reset(seed=int(rng().integers(2**31, size=3)[2]))
    np.testing.assert_equal(referee.speaker_view()[2], seen["speaker_0"])
    for step, action in enumerate(rng().integers(5, size=25)):
        np.testing.assert_equal(referee.view(row)[0], seen["listener_0"][:8])
        seen, rewards, *_ = env.step({"speaker_0": step % 3, "listener_0": action})
        (reward,), (status,) = referee.step(row, np.array([action]))
        assert (reward, status) == (pytest.approx(rewards["listener_0"]), 0 if env.agents else 3)


def test_an_env_with_no_end_can_be_cut_off(lab):
    options = CORRIDOR | {"env_options": {"limit": -1}, "truncate_after": 3}
    env = parallel_env(game="pettingzoo", game_options=options)
    env.reset(seed=0)
    env.step({"speaker": [0, 0]})
    assert [env.step({"listener": action})[3]["listener"] for action in (0, 1, 0)] == [False, False, True]


def test_topsim_of_vectors_goes_by_their_distances():
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert metrics.topsim_of_vectors(0.3 * corners, corners) == pytest.approx(1)
    assert metrics.topsim_of_vectors(corners, corners[[0, 3, 2, 1]]) == pytest.approx(-0.5)
    assert np.isnan(metrics.topsim_of_vectors(corners, ["a"] * 4))
