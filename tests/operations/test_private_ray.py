"""A private Ray belongs to its user alone, and leaves the process as it found it."""

import json
import os
import stat

import pytest
from helpers import finished, launched

from tuning.studies.study import Study

pytestmark = pytest.mark.slow

INSPECTION = """
import json, os, subprocess, sys
from pathlib import Path
import ray
from rllib_models import ray_session

JOIN = "import ray, sys; ray._raylet.GcsClient(address=sys.argv[1]).internal_kv_keys(b'', None, 5)"
before, found = dict(os.environ), {}
with ray_session(cpus=1, log=Path(sys.argv[1])):
    address = ray.get_runtime_context().gcs_address
    for name, variables in (("owner", os.environ), ("stranger", before)):
        joined = subprocess.run([sys.executable, "-c", JOIN, address], env=variables, capture_output=True)
        found[name] = joined.returncode == 0
    found["home"] = ray.get(ray.remote(lambda: str(Path.home())).remote())
    session = Path(ray._private.worker.global_worker.node.get_session_dir_path())
    found["folder"] = session.resolve().parents[1].stat().st_mode
changed = ("HOME", "RAY_AUTH_MODE", "RAY_AUTH_TOKEN")
found["restored"] = all(os.environ.get(name) == before.get(name) for name in changed)
print(json.dumps(found))
"""


def test_nobody_else_can_join_it_or_read_its_files_and_its_workers_have_the_users_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    monkeypatch.setenv("HOME", str(tmp_path))
    found = json.loads(finished(log := tmp_path / "ray.log", program=("-c", INSPECTION)))
    assert (stat.S_IMODE(found.pop("folder")), stat.S_IMODE(log.stat().st_mode)) == (0o700, 0o600)
    assert found == {"owner": True, "stranger": False, "home": str(tmp_path), "restored": True}


CLUSTER = """
import sys
from ray.cluster_utils import Cluster
from rllib_models.runs.launcher import loopback_only
from rllib_models.runtime.process import environment

with loopback_only() as variables, environment(variables):
    cluster = Cluster()
    cluster.add_node(num_cpus=1, include_dashboard=False)
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()
"""
JOINING = """
import sys
import ray
from rllib_models import ray_session
from rllib_models.errors import TrainingError

for address in (None, sys.argv[1], None):
    with ray_session(address):
        print(ray.get(ray.remote(lambda: "worked").remote()))
try:
    with ray_session(sys.argv[1]):
        ray.get(ray.remote(runtime_env={"py_modules": ["file:///no/such/code.zip"]})(lambda: None).remote())
except TrainingError as error:
    print(error)
"""


@pytest.mark.long
def test_a_cluster_with_its_own_token_is_joined_between_private_sessions_and_a_failed_setup_is_short(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(16).hex())
    with launched(program=("-c", CLUSTER), stdin=-1) as cluster:
        lines = finished(cluster.stdout.readline().strip(), program=("-c", JOINING)).splitlines()
    assert lines[:3] == ["worked"] * 3
    assert (len(lines), "runtime environment" in lines[3], "code.zip" in lines[3]) == (5, True, True)


@pytest.mark.long
def test_a_run_that_the_memory_monitor_kills_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_memory_usage_threshold", "0.001")
    output = finished("compare", "--methods", "simple", "--seeds", 1, "--out", tmp_path)
    assert (Study(tmp_path).results("simple"), len(Study(tmp_path).lost("simple"))) == ([], 1)
    assert "COMMAND" not in output + (tmp_path / "report.html").read_text() + (tmp_path / "results.jsonl").read_text()
