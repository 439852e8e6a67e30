"""Commands in processes of their own, stopped part of the way through."""

import csv
import json
import os
import re
import signal
from contextlib import suppress
from ipaddress import ip_address

import psutil
import pytest
from helpers import ROOT, contents, launched, wait_until

from rllib_models.storage import folders
from rllib_models.storage.run_folder import RunFolder
from tuning.studies.study import Study

pytestmark = pytest.mark.slow

RUN = ("--preset", "visual", "--episodes", 12_000, "--log-every", 1000, "--curriculum-warmup", 256)
# The command line, with a checkpoint after every update.
EAGER = (
    "-c",
    "import sys, tuning.cli, rllib_models.runs.training as t; t.CHECKPOINT_SECONDS = 0; sys.exit(tuning.cli.main())",
)


def assert_stops(process, command, folder):
    _, errors = process.communicate(timeout=120)
    assert (process.returncode, process.survivors()) == (130, []), errors
    assert f"commgscan {command} --out {folder} --resume" in errors
    assert "Traceback" not in errors


@pytest.mark.long
def test_a_run_that_is_killed_then_interrupted_resumes_to_the_same_weights(tmp_path, command):
    broken, unbroken = RunFolder(tmp_path / "broken"), RunFolder(tmp_path / "unbroken")
    with launched("train", *RUN, "--out", broken.path, program=EAGER) as process:
        wait_until(lambda: any(line["episodes"] > 2000 for line in broken.records()))
        process.send_signal(signal.SIGSTOP)
        status, _, errors = command("train", "--out", broken.path, "--resume")
        assert (status, "in use" in errors) == (2, True)
        process.kill()
    at_kill = json.loads(command("evaluate", broken.path, "--json")[1])["episodes_trained"]
    assert 1000 < at_kill < 12_000

    with launched("train", "--out", broken.path, "--resume") as process:
        wait_until(lambda: broken.records()[-1]["episodes"] > at_kill + 1500)
        os.killpg(process.pid, signal.SIGINT)
        assert_stops(process, "train", broken.path)
    assert at_kill + 1500 < broken.agents()[1] < 12_000

    assert (
        command("train", "--out", broken.path, "--resume")[0] == command("train", *RUN, "--out", unbroken.path)[0] == 0
    )
    assert folders.read_json(broken.evaluation_file) == folders.read_json(unbroken.evaluation_file)
    assert [line["train_success"] for line in broken.records()] == [
        line["train_success"] for line in unbroken.records()
    ]


def test_a_run_with_a_worker_under_uv_and_a_long_tmpdir_stays_on_loopback_and_can_be_preempted(tmp_path, monkeypatch):
    run, temp = RunFolder(tmp_path / "out"), tmp_path / ("long" * 30)
    temp.mkdir()
    monkeypatch.setenv("TMPDIR", str(temp))
    monkeypatch.delenv("RAY_TMPDIR", raising=False)
    # Ray looks for an ancestor whose command line begins `uv run`. Here that is bash, with a script named run.
    (tmp_path / "run").write_text('trap : TERM; "$@"; exit $?')
    uv = {"under": ("uv", "run"), "executable": "bash", "cwd": tmp_path}
    flags = ("--workers", 1, "--episodes", 10**7, "--log-every", 256, "--out", run.path)
    with launched("train", *flags, **uv) as process:
        wait_until(lambda: run.records() or process.poll() is not None)
        assert run.records(), process.communicate()
        assert list(temp.glob("ray-*/ray/session_2*/logs/raylet.out"))
        sockets = []
        for each in process.survivors():
            sockets += each.net_connections("tcp") if each.is_running() else []
        for each in process.survivors():  # As SLURM does.
            with suppress(psutil.NoSuchProcess):
                each.terminate()
        assert_stops(process, "train", run.path)
    assert run.agents()[1] >= run.records()[-1]["episodes"]
    assert sum(each.status == psutil.CONN_LISTEN for each in sockets) > 2
    hosts = {end.ip.removeprefix("::ffff:") for each in sockets for end in (each.laddr, each.raddr) if end}
    assert all(ip_address(host).is_loopback for host in hosts), hosts
    assert list((run.path / "tensorboard").glob("events.*"))


@pytest.mark.long
def test_a_search_whose_driver_is_killed_resumes_to_exactly_its_trials(tmp_path, command):
    seeds = ("--seeds", 1, "--finalist-seeds", 1, "--test-seeds", 3, "--response-seeds", 0)
    flags = ("--trials", 7, "--episodes", 3000, "--finalists", 1, *seeds)
    log = tmp_path / "trials.jsonl"
    with launched(*flags, "--out", tmp_path, program=[ROOT / "tuning" / "tune_lambdas.py"]) as process:
        wait_until(lambda: len(folders.read_lines(log)) >= 2)
        process.kill()
    before, files = folders.read_lines(log), contents(tmp_path)
    assert len(before) < 7

    status, _, errors = command("tune", "--out", tmp_path, "--resume", "--range", "lambda1=0.5:0.6")
    assert (status, "other ranges" in errors, contents(tmp_path)) == (2, True, files)

    with launched("tune", "--out", tmp_path, "--resume") as process:
        output, errors = process.communicate(timeout=600)
        assert (process.returncode, process.survivors()) == (0, []), errors
    after = folders.read_lines(log)
    assert after[: len(before)] == before
    assert sorted(trial["number"] for trial in after) == list(range(7))
    assert [row["trial"] for row in csv.DictReader((tmp_path / "trials.csv").open())] == list("0123456")
    assert "95% interval" in output


@pytest.mark.long
def test_sigterm_stops_a_search_and_keeps_its_trials(tmp_path):
    with launched("tune", "--episodes", 3000, "--seeds", 1, "--trials", 200, "--out", tmp_path) as process:
        wait_until(lambda: folders.read_lines(tmp_path / "trials.jsonl"))
        process.terminate()
        assert_stops(process, "tune", tmp_path)
    rows, logged = list(csv.DictReader((tmp_path / "trials.csv").open())), folders.read_lines(tmp_path / "trials.jsonl")
    assert [int(row["trial"]) for row in rows] == sorted(trial["number"] for trial in logged) != []
    assert {row["status"] for row in rows} <= {"finished", "stopped"}


@pytest.mark.long
def test_sigterm_to_all_its_processes_stops_a_comparison_and_keeps_its_runs(tmp_path):
    flags = ("--methods", "simple", "--seeds", 200, "--episodes", 256, "--parallel", 1, "--out", tmp_path)
    with launched("compare", *flags) as process:
        wait_until(lambda: folders.read_lines(tmp_path / "results.jsonl"))
        os.killpg(process.pid, signal.SIGTERM)
        assert_stops(process, "compare", tmp_path)
    study = Study(tmp_path)
    assert {result["status"] for result in study.results("simple")} == {"finished"}
    assert study.ledger.run_folder(study.arms["simple"].settings).agents()[1] == 256


def test_ray_gets_only_the_allowed_cpus_and_can_be_stopped_while_it_starts(tmp_path, monkeypatch):
    def cpus_of_raylets():
        with suppress(psutil.Error):
            lines = " ".join(word for each in psutil.Process(process.pid).children() for word in each.cmdline())
            return re.findall(r"--static_resource_list=\S*\bCPU,(\d+)", lines)

    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    with launched("reproduce", "--quick", "--out", tmp_path) as process:
        wait_until(cpus_of_raylets)
        cpus = cpus_of_raylets()
        process.terminate()
        assert_stops(process, "reproduce", tmp_path)
    assert cpus == ["1"]
    assert Study(tmp_path).arms
