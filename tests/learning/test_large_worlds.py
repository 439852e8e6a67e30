"""Evaluation holds a bounded number of views, and the ways in which it saves work change no result."""

import io
import tracemalloc

import numpy as np
import pytest
from helpers import trainer_of
from PIL import Image

from commgscan import metrics
from commgscan.concepts.split import draw
from commgscan.world.batch import World
from rllib_models.analysis import evidence, grid_evidence
from rllib_models.learning.rollout import greedy
from rllib_models.learning.rollout.dialogue import greedy_dialogue
from rllib_models.learning.rollout.play import play, worlds_at
from rllib_models.learning.rollout.sampling import greedy_episodes
from rllib_models.learning.rollout.scenes import scenes_for, scenes_on
from tuning.reports.episodes import gif, record_episode

LARGEST = {"grid_size": 32, "observation": "pixels", "max_steps": 200, "batch_episodes": 4}


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "values", [{"preset": "numeral", "channel_noise": 0.2}, {"preset": "strict-visual"}, {"observation": "pixels"}]
)
def test_chunks_and_recall_play_the_same_episodes(values, monkeypatch):
    agents = trainer_of(episodes=1024, max_steps=30, **values).train().agents
    ids = draw(agents.split.train, 200, rng())
    start = World.generate(agents.settings, agents.split.table[ids], rng())
    said = greedy_dialogue(agents, scenes_on(agents, start, ids), rng())
    plain = play(agents, scenes_on(agents, start, ids), said, rng())
    dependence, attention = (
        evidence.message_dependence(agents, plain, rng()),
        grid_evidence.attention_on_target(agents, plain),
    )
    for name, value in {"AT_ONCE": 0, "CHUNK": 2**17, "LONG_PLAY": 0}.items():
        monkeypatch.setattr(greedy, name, value)
    frugal = greedy.play_greedily(agents, scenes_on(agents, start, ids), said, rng())
    np.testing.assert_array_equal(frugal.statuses, plain.statuses)
    np.testing.assert_allclose(frugal.listener.outputs, plain.listener.outputs, atol=1e-4)
    rows = np.arange(len(plain.views))
    np.testing.assert_array_equal(worlds_at(frugal, rows, bool(agents.settings.sub_policies)).view(rows), plain.views)
    assert evidence.message_dependence(agents, frugal, rng()) == pytest.approx(dependence, abs=1e-5)
    assert grid_evidence.attention_on_target(agents, frugal) == attention


def test_the_largest_pictures_are_neither_kept_nor_read_twice():
    agents, seen = trainer_of(**LARGEST).agents, []
    agents.listener.register_forward_pre_hook(lambda module, inputs: seen.append(len(inputs[0])))
    greedy_episodes(agents, agents.split.train, 1, rng())  # Compiles, and draws the tiles.
    tracemalloc.start()
    played = greedy_episodes(agents, agents.split.train, 256, rng())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # Every view would be 10 GB.
    assert 256 <= sum(seen) < len(played.statuses) / 5


def test_an_animation_of_the_largest_grid_is_shrunk():
    agents = trainer_of(**LARGEST | {"max_steps": 2}).agents
    episode = record_episode(agents, scenes_for(agents, np.array([0]), rng()), rng())
    assert Image.open(io.BytesIO(gif(episode))).width == 512


def test_a_large_grid_makes_only_the_scenes_that_swaps_use(monkeypatch):
    agents, made, generate = trainer_of(grid_size=12).agents, [], World.generate
    monkeypatch.setattr(World, "generate", lambda *given: made.append(len(given[1])) or generate(*given))
    concepts, others = agents.split.table[np.zeros(2000, int)], agents.split.table[np.ones(2000, int)]
    rows, world = grid_evidence._tempting_scenes(agents.settings.world, concepts, others, 50, rng())
    assert (len(rows), sum(made)) == (50, rows[-1] + 1)
    np.testing.assert_array_equal(world.objects, generate(agents.settings, concepts, rng()).objects[rows])


def test_shuffled_topsims_are_the_topsims_of_shuffled_messages():
    concepts, messages, shuffler = rng().integers(3, size=(30, 3)), rng().integers(2, size=(30, 5)), rng()
    one_by_one = [metrics.topsim(concepts, shuffler.permutation(messages)) for _ in range(5)]
    assert metrics.shuffled_topsims(concepts, messages, 5, rng()) == one_by_one
