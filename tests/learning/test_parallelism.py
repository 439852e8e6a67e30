"""The ways to share an update, on a pool that needs no Ray."""

import numpy as np
import pytest
import torch
from helpers import assert_same_state, resumed_at_every_update, trainer_of, with_workers

from commgscan.errors import UsageError
from rllib_models import resolve
from rllib_models.learning.adam import Adam
from rllib_models.learning.rollout.sampling import SampleRequest
from rllib_models.learning.trainer import collect

SHORT = {"episodes": 300, "batch_episodes": 64, "curriculum_warmup": 64, "curriculum_period": 2}
WAYS = ("overlap", "gradients", "lockstep")


def test_overlap_plays_with_weights_that_are_exactly_one_update_old():
    trainer, held = with_workers(**SHORT), []
    while trainer.episodes < 300:
        held.append(trainer.agents.weights())
        trainer.step()
    requests, weights = zip(*trainer.parallelism.pool.orders, strict=True)
    assert [[shard.episodes for shard in each] for each in requests] == [[32, 32]] * 4 + [[22, 22]]
    np.testing.assert_equal([{name: each[name] for name in held[0]} for each in weights], [held[0], *held[:-1]])


def test_shared_gradients_step_down_the_weighted_mean_of_the_shards_losses():
    values = {"batch_episodes": 50, "parallelism": "gradients", "episodes": 10**6}
    shared, alone, seen = with_workers(**values), trainer_of(**values), []
    shared.algorithm._step = lambda: seen.extend(each.grad for each in shared.algorithm._weights)
    shared.step()
    shards = SampleRequest(50, alone.agents.split.train, (0, 0)).shards(3)
    assert [shard.episodes for shard in shards] == [17, 17, 16]
    sum(each.episodes / 50 * alone.algorithm.loss(collect(alone.agents, each), None) for each in shards).backward()
    torch.testing.assert_close(seen, [each.grad for each in alone.algorithm._weights], rtol=1e-4, atol=1e-6)
    assert len(shared.discriminator_trainer.subjects) == 50


@pytest.mark.parametrize("way", WAYS)
def test_a_run_that_loses_its_workers_at_any_update_resumes_to_the_same_state(way):
    values = SHORT | {"preset": "visual", "parallelism": way}
    assert_same_state(resumed_at_every_update(**values), with_workers(**values).train())


@pytest.mark.parametrize("way", ["overlap", "gradients"])
def test_workers_learn_a_language(way):
    trainer = with_workers(workers=1, parallelism=way, episodes=50_000).train()
    assert len(np.unique(trainer.agents.greedy_messages(np.arange(16), None), axis=0)) == 16
    assert trainer.step()["sampled_success"] > 0.9


def test_large_batches_share_gradients_where_the_algorithm_can():
    ways = [
        resolve(values).parallelism
        for values in ({}, {"batch_episodes": 4096}, {"batch_episodes": 4096, "method": "ippo"})
    ]
    assert ways == ["overlap", "gradients", "overlap"]
    with pytest.raises(UsageError, match="cannot share gradients"):
        resolve({"method": "ippo", "parallelism": "gradients"})


def test_adam_takes_the_steps_of_torchs_own():
    ours, theirs = ([torch.nn.Parameter(torch.ones(3)) for _ in range(2)] for _ in range(2))
    adam, reference = Adam(ours, 0.1), torch.optim.Adam(theirs, 0.1, fused=True)
    for used in (1, 2, 1):  # The second weights sit some steps out.
        for weights in (ours, theirs):
            sum((each**3 * torch.arange(3)).sum() for each in weights[:used]).backward()
        adam.step()
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert ours[0][1] < ours[1][1] < 1
