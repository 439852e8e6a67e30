"""Commands in processes of their own, stopped part of the way through."""

import csv
import json
import os
import signal
from ipaddress import ip_address

import psutil
import pytest
from helpers import ROOT, contents, finished, launched, wait_until

from rllib_models.storage import folders
from rllib_models.storage.run_folder import RunFolder

pytestmark = pytest.mark.slow

RUN = ("--preset", "visual", "--episodes", 12_000, "--log-every", 1000, "--curriculum-warmup", 256)
# The command line, with a checkpoint after every update.
EAGER = (
    "-c",
    "import sys, tuning.cli, rllib_models.runs.training as t; t.CHECKPOINT_SECONDS = 0; sys.exit(tuning.cli.main())",
)


def test_a_run_that_is_killed_then_interrupted_resumes_to_the_same_weights(tmp_path, command):
    broken, unbroken = RunFolder(tmp_path / "broken"), RunFolder(tmp_path / "unbroken")
    with launched("train", *RUN, "--out", broken.path, program=EAGER) as process:
        wait_until(lambda: len(broken.records()) >= 2)
        process.send_signal(signal.SIGSTOP)
        status, _, errors = command("train", "--out", broken.path, "--resume")
        assert (status, "in use by another process" in errors) == (2, True)
        process.kill()
    at_kill = json.loads(command("evaluate", broken.path, "--json")[1])["episodes_trained"]
    assert 1000 < at_kill < 12_000

    with launched("train", "--out", broken.path, "--resume") as process:
        wait_until(lambda: broken.records()[-1]["episodes"] > at_kill + 1500)
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=120)
        assert (process.returncode, process.survivors()) == (130, [])
    assert f"To resume: commgscan train --out {broken.path} --resume" in errors
    assert "Traceback" not in errors
    assert at_kill + 1500 < broken.agents()[1] < 12_000

    assert (
        command("train", "--out", broken.path, "--resume")[0] == command("train", *RUN, "--out", unbroken.path)[0] == 0
    )
    assert folders.read_json(broken.evaluation_file) == folders.read_json(unbroken.evaluation_file)
    assert [line["train_success"] for line in broken.records()] == [
        line["train_success"] for line in unbroken.records()
    ]


def test_a_run_with_a_worker_stays_on_loopback_and_leaves_no_process(tmp_path):
    with launched("train", "--workers", 1, "--episodes", 8000, "--log-every", 256, "--out", tmp_path) as process:
        wait_until(RunFolder(tmp_path).records)
        sockets = []
        for each in process.survivors():
            sockets += each.net_connections("tcp") if each.is_running() else []
        output, _ = process.communicate(timeout=300)
        assert (process.returncode, process.survivors()) == (0, [])
    assert sum(each.status == psutil.CONN_LISTEN for each in sockets) > 2
    hosts = {end.ip.removeprefix("::ffff:") for each in sockets for end in (each.laddr, each.raddr) if end}
    assert all(ip_address(host).is_loopback for host in hosts), hosts
    assert "zero-shot" in output
    assert list((tmp_path / "tensorboard").glob("events.*"))


def test_a_search_whose_driver_is_killed_resumes_to_exactly_its_trials(tmp_path, command):
    seeds = ("--seeds", 1, "--finalist-seeds", 1, "--test-seeds", 3)
    flags = ("--trials", 7, "--episodes", 3000, "--finalists", 1, *seeds)
    log = tmp_path / "trials.jsonl"
    with launched(*flags, "--out", tmp_path, program=[ROOT / "tuning" / "tune_lambdas.py"]) as process:
        wait_until(lambda: len(folders.read_lines(log)) >= 2)
        process.kill()
    before, files = folders.read_lines(log), contents(tmp_path)
    assert len(before) < 7

    status, _, errors = command("tune", "--out", tmp_path, "--resume", "--range", "lambda1=0.5:0.6")
    assert (status, "other ranges" in errors, contents(tmp_path)) == (2, True, files)

    output = finished("tune", "--out", tmp_path, "--resume")
    after = folders.read_lines(log)
    assert after[: len(before)] == before
    assert sorted(trial["number"] for trial in after) == list(range(7))
    assert [row["trial"] for row in csv.DictReader((tmp_path / "trials.csv").open())] == list("0123456")
    assert "95% interval" in output


def test_an_interrupted_search_leaves_no_process(tmp_path):
    with launched("tune", "--episodes", 3000, "--seeds", 1, "--trials", 200, "--out", tmp_path) as process:
        wait_until(lambda: folders.read_lines(tmp_path / "trials.jsonl"))
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=120)
        assert (process.returncode, process.survivors()) == (130, [])
    assert "To resume: commgscan tune" in errors
    assert (tmp_path / "trials.csv").exists()
