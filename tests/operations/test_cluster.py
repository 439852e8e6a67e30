"""Two Ray nodes on loopback."""

import json
import os
import signal

import numpy as np
import pytest
import ray
import torch
from helpers import finished
from ray.cluster_utils import Cluster

from commgscan.env import SPEAKER
from rllib_models.config.methods import resolve
from rllib_models.errors import NoWorkersError, WorkerError
from rllib_models.learning import columns
from rllib_models.learning.sampling import SampleRequest
from rllib_models.rllib.config import build_algorithm
from rllib_models.rllib.models import agents_of
from rllib_models.rllib.workers import sample_on
from rllib_models.runs.launcher import loopback_only, ray_session
from rllib_models.runs.training import train
from rllib_models.runtime.process import environment
from rllib_models.storage.run_folder import RunFolder
from tuning import api

pytestmark = pytest.mark.slow

FAR = {"worker_resource": "far", "batch_episodes": 64}
SIGNED = {"reward": "lab_plugins:signs_the_visitors_book"}


@pytest.fixture(scope="module")
def cluster():
    with loopback_only() as variables, environment(variables):
        nodes = Cluster()
        try:
            nodes.add_node(num_cpus=1, include_dashboard=False)
            yield nodes
        finally:
            nodes.shutdown()


@pytest.fixture
def add_far_node(cluster):
    yield lambda cpus: cluster.add_node(num_cpus=cpus, resources={"far": 1})
    for node in list(cluster.worker_nodes):
        cluster.remove_node(node)


def visitors(lab):
    return [tuple(visit.stem.split("-")) for visit in lab.glob("*.visit")]


def test_workers_on_the_second_node_all_contribute_and_hold_the_learners_weights(cluster, add_far_node):
    far = add_far_node(2)
    with ray_session(cluster.address):
        algorithm = build_algorithm(resolve(FAR | {"workers": 2}))
        for _ in range(3):
            algorithm.train()
        among = algorithm.agents.split.train
        batch = algorithm.rollout_workers.sample(SampleRequest(21, among, (7,)))
        held = algorithm.env_runner_group.foreach_env_runner(
            lambda worker: (ray.get_runtime_context().get_node_id(), agents_of(worker.policy_map).state_dict()),
            local_env_runner=False,
        )
        shards = [
            sample_on(algorithm.env_runner, algorithm.settings, SampleRequest(size, among, (7, shard)))[SPEAKER]
            for shard, size in enumerate((11, 10))
        ]
        algorithm.stop()
    assert [node for node, _ in held] == [far.node_id] * 2
    for _, weights in held:
        assert any(name.startswith("discriminator.") for name in weights)
        torch.testing.assert_close(weights, algorithm.agents.state_dict(), rtol=0, atol=0)
    np.testing.assert_equal(batch[SPEAKER][columns.RETURNS], np.concatenate([s[columns.RETURNS] for s in shards]))


def test_a_run_outlives_a_killed_worker_and_a_removed_node(cluster, add_far_node, lab):
    first, _ = add_far_node(1), add_far_node(1)

    def sabotage(episodes, record):
        if episodes == 128:
            os.kill(next(int(pid) for node, pid in visitors(lab) if node == first.node_id), signal.SIGKILL)
        if episodes == 384:
            cluster.remove_node(first, allow_graceful=False)

    settings = resolve(FAR | SIGNED | {"workers": 2, "episodes": 700})
    broken = train(settings, lab / "broken", address=cluster.address, watch=sabotage)
    add_far_node(1)
    unbroken = train(settings, lab / "unbroken", address=cluster.address)
    assert (broken["episodes_trained"], broken["weights_sha256"]) == (700, unbroken["weights_sha256"])


def test_with_no_worker_left_a_run_waits_saves_and_fails(cluster, add_far_node, tmp_path):
    far = add_far_node(1)

    def sabotage(episodes, record):
        if episodes == 128:
            cluster.remove_node(far, allow_graceful=False)

    with pytest.raises(NoWorkersError, match="for 8 seconds"):
        train(resolve(FAR | {"workers": 1, "worker_patience": 8}), tmp_path, address=cluster.address, watch=sabotage)
    assert 128 <= RunFolder(tmp_path).agents()[1] < 10_000


def test_a_bug_in_a_worker_surfaces_as_that_bug(cluster, lab):
    with pytest.raises(WorkerError, match="ZeroDivisionError: a bug of the user's"):
        api.train(workers=1, reward="lab_plugins:fails_on_a_worker", address=cluster.address)


def test_a_plugin_speaker_trains_on_a_remote_worker_and_opens_elsewhere(cluster, add_far_node, lab, monkeypatch):
    far = add_far_node(1)
    values = FAR | SIGNED | {"workers": 1, "episodes": 200, "speaker": "lab_plugins:TableSpeaker"}
    run = RunFolder(api.train(lab / "run", address=cluster.address, **values))
    [visit] = lab.glob("*.visit")
    assert visit.stem.startswith(far.node_id)
    assert "py_modules_files" in visit.read_text()  # A node without the user's folder would still find the module.
    monkeypatch.chdir(lab.parent)
    assert json.loads(finished("evaluate", run.path, "--json")) == json.loads(run.evaluation_file.read_text())


def test_a_search_spreads_its_trials_over_both_nodes(cluster, add_far_node, lab):
    far = add_far_node(1)
    options = {"trials": 4, "seeds": 1, "finalists": 1, "finalist_seeds": 1, "test_seeds": 0}
    reward = "lab_plugins:waits_for_a_second_visitor"
    path = api.search(options=options, address=cluster.address, episodes=300, reward=reward)
    assert {node for node, _ in visitors(lab)} == {cluster.head_node.node_id, far.node_id}
    assert len((path / "trials.csv").read_text().splitlines()) == 1 + 4
