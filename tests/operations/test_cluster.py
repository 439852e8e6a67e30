"""Two Ray nodes on loopback."""

import json
import os
import signal
import socket
import threading
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import ray
import torch
from helpers import assert_same_state, finished, with_workers
from ray.cluster_utils import Cluster
from ray.util import placement_group, placement_group_table

from rllib_models import resolve
from rllib_models.errors import NoWorkersError, WorkerError
from rllib_models.rllib.config import build_algorithm
from rllib_models.rllib.old_stack.models import agents_of
from rllib_models.runs import room
from rllib_models.runs.launcher import loopback_only, own_token, ray_session
from rllib_models.runs.start import started_ray
from rllib_models.runs.training import train
from rllib_models.runtime.process import environment
from rllib_models.storage.run_folder import RunFolder
from tuning import api
from tuning.trials.ledger import Ledger
from tuning.trials.stages import run_stages

pytestmark = pytest.mark.slow

FAR = {"worker_resource": "far", "batch_episodes": 64}
SIGNED = {"rewards.own": "lab_plugins:signs_the_visitors_book"}


@pytest.fixture(scope="module")
def cluster():
    with loopback_only() as variables, environment(variables), own_token():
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


@pytest.fixture
def autoscaler(add_far_node, monkeypatch):
    """Adds a far node, and lists it, once a command says that it is waiting and has asked Ray for one."""
    added = []

    def hear(text):
        pending = [group["bundles"] for group in placement_group_table().values() if group["state"] == "PENDING"]
        if not added and any("far" in bundle for bundles in pending for bundle in bundles.values()):
            added.append(add_far_node(1))

    monkeypatch.setattr(room, "tell_user", hear)
    monkeypatch.setattr(room, "_QUIET_SECONDS", 0.5)
    return added


def visitors(lab):
    return [tuple(visit.stem.split("-")) for visit in lab.glob("*.visit")]


def test_a_games_module_and_data_are_sent_to_the_cluster(cluster, add_far_node, lab, monkeypatch):
    def once_joined(settings):
        (lab / "prize.txt").unlink()  # These nodes share a disk, so that is how a worker comes to lack it.

    add_far_node(1)
    (lab / "prize.txt").write_text("-3")
    values = FAR | {"game": "lab_games:FromFile", "prize": "prize.txt", "workers": 1, "episodes": 64}
    monkeypatch.setattr(room, "wait_for_workers", once_joined)
    monkeypatch.setattr("rllib_models.storage.folders.update_format", lambda path: None)
    with started_ray(lab, cluster.address, [settings := resolve(values)], new=False):
        asked = ray.remote(resources={"far": 0.1})(lambda settings: settings.game_instance.prize)
        assert ray.get(asked.remote(settings)) == -3


def test_workers_on_the_second_node_all_contribute_and_hold_the_learners_weights(cluster, add_far_node):
    far, values = add_far_node(2), FAR | {"workers": 2, "parallelism": "gradients", "episodes": 3 * 64}
    with ray_session(cluster.address):
        algorithm = build_algorithm(resolve(values))
        for _ in range(3):
            sent = deepcopy(algorithm.agents.state_dict())
            algorithm.train()
        held = algorithm.env_runner_group.foreach_env_runner(
            lambda worker: (ray.get_runtime_context().get_node_id(), agents_of(worker.policy_map).state_dict()),
            local_env_runner=False,
        )
        algorithm.stop()
    assert [node for node, _ in held] == [far.node_id] * 2
    for _, weights in held:
        assert any(name.startswith("discriminator.") for name in weights)
        torch.testing.assert_close(weights, sent, rtol=0, atol=0)
    assert_same_state(algorithm.trainer, with_workers(**values).train())


@pytest.mark.long
def test_a_run_outlives_a_killed_worker_and_a_removed_node(cluster, add_far_node, lab):
    first, _ = add_far_node(1), add_far_node(1)

    def sabotage(episodes, record):
        if episodes == 128:
            os.kill(next(int(pid) for node, pid in visitors(lab) if node == first.node_id), signal.SIGKILL)
        if episodes == 384:
            cluster.remove_node(first, allow_graceful=False)

    values = FAR | {"workers": 2, "episodes": 700}
    broken = train(resolve(values | SIGNED), lab / "broken", address=cluster.address, watch=sabotage)
    unbroken = with_workers(**values).train().agents
    assert (broken["episodes_trained"], broken["weights_sha256"]) == (700, unbroken.weights_sha256())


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
        api.train(workers=1, rewards={"own": "lab_plugins:fails_on_a_worker"}, address=cluster.address)


@pytest.mark.long
def test_a_plugin_speaker_trains_on_a_node_that_comes_late_and_opens_elsewhere(cluster, autoscaler, lab, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", cluster.address)
    values = FAR | SIGNED | {"workers": 1, "episodes": 200, "speaker": "lab_plugins:TableSpeaker"}
    run = RunFolder(api.train(lab / "run", **values))
    [visit], [far] = lab.glob("*.visit"), autoscaler
    assert visit.stem.startswith(far.node_id)
    assert "py_modules_files" in visit.read_text()  # A node without the user's folder would still find the module.
    monkeypatch.chdir(lab.parent)
    assert json.loads(finished("evaluate", run.path, "--json")) == json.loads(run.evaluation_file.read_text())


@pytest.mark.long
def test_a_search_spreads_its_trials_over_both_nodes(cluster, add_far_node, lab):
    far = add_far_node(1)
    options = {"trials": 4, "seeds": 1, "finalists": 1, "finalist_seeds": 1, "test_seeds": 0, "response_seeds": 0}
    reward = "lab_plugins:waits_for_a_second_visitor"
    path = api.search(options=options, address=cluster.address, episodes=300, rewards={"own": reward})
    assert {node for node, _ in visitors(lab)} == {cluster.head_node.node_id, far.node_id}
    assert len((path / "trials.csv").read_text().splitlines()) == 1 + 4


@pytest.mark.long
def test_each_trial_gets_its_own_runs_workers_and_waits_for_their_node(cluster, autoscaler, lab):
    runs = [resolve({"episodes": 64}), resolve(FAR | SIGNED | {"episodes": 64, "workers": 1})]
    ledger = Ledger(lab)
    with ray_session(cluster.address):
        run_stages([ledger.backlog(runs, lambda done, total: None)], None, alike=False)
    assert [ledger.results[run]["status"] for run in runs] == ["finished"] * 2
    assert [node for node, _ in visitors(lab)] == [autoscaler[0].node_id]


def test_on_a_busy_cluster_commands_say_what_they_wait_for_and_give_up(cluster, command, tmp_path, monkeypatch):
    monkeypatch.setattr(room, "_QUIET_SECONDS", 0.2)
    with ray_session(cluster.address):
        assert placement_group([{"CPU": 1}]).wait(120)
        for name, *flags in (["train", "--workers", 1], ["tune"], ["compare", "--methods", "simple"]):
            status, _, errors = command(name, *flags, "--worker-patience", 0.5, "--out", tmp_path / name)
            assert status == 1
            notice, error = errors.split("Error:")
            assert all(text in notice for text in ("0.5 seconds", "1 CPU")), errors
            assert all(text in error for text in ("0.5 seconds", "--worker-patience", f"commgscan {name}")), errors


@pytest.fixture
def refusal(command, tmp_path):
    def errors_of(*flags):
        status, _, errors = command("train", "--out", tmp_path / "run", *flags)
        assert (status, ray.is_initialized()) == (2, False), errors
        return errors

    return errors_of


def test_addresses_that_are_no_clusters_are_refused(cluster, refusal, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent, HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as web:
        threading.Thread(target=web.handle_request, daemon=True).start()
        for scheme in ("ray", "http"):
            assert "ray job submit" in refusal("--address", f"{scheme}://127.0.0.1:{web.server_port}")
        assert "Something listens" in refusal("--address", f"127.0.0.1:{web.server_port}")
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{silent.getsockname()[1]}")
        assert "Something listens" in refusal("--address", "auto")
    # Another of Ray's ports speaks the same protocol.
    assert "6379" in refusal("--address", f"127.0.0.1:{cluster.head_node.node_manager_port}")


def test_a_cluster_cannot_be_given_cpus_or_joined_with_another_version(cluster, refusal, monkeypatch):
    assert "--cpus" in refusal("--address", cluster.address, "--cpus", 1)
    theirs = ray.__version__
    monkeypatch.setattr(ray, "__version__", "2.0.0")
    errors = refusal("--address", cluster.address)
    assert all(text in errors for text in (f"Ray: {theirs}", "Ray: 2.0.0", "Install"))
