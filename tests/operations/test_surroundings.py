"""The command line among flags in any order, closed streams, any text and limits on its CPUs."""

import os
import subprocess
import sys

import pytest
from helpers import DATA

from rllib_models.runtime.cpus import cpu_allowance
from tuning.reports import terminal
from tuning.reports.tables import Table

RUN = DATA / "run-format-1"


def test_flags_may_stand_anywhere(command):
    usual = command("play", RUN, "walk to the red square", "--seed", 3)
    assert usual != command("play", RUN, "walk to the red square")
    assert usual == command("play", RUN, "--seed", 3, "walk to the red square")
    assert usual == command("play", RUN, "walk", "to", "--seed=3", "the red square")
    assert usual == command("--seed", 3, "play", RUN, "walk to the red square")


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (f"play {RUN} <&- 2>&-", 0),
        (f"play {RUN} walk to the red square >&3", 141),
        ("train --help >&3", 0),
        ("evaluate nowhere >&- 2>&3", 2),
    ],
)
def test_closed_streams_give_no_traceback(line, status):
    reader, unread = os.pipe()
    os.close(reader)
    shell = ["bash", "-c", f'"$0" -m tuning {line.replace("&3", f"&{unread}")}', sys.executable]
    done = subprocess.run(shell, pass_fds=[unread], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    os.close(unread)
    assert (done.returncode, done.stderr) == (status, b"")


def test_progress_that_nobody_reads_does_not_stop_training():
    (reader, unread), errors = os.pipe(), os.dup(2)
    os.close(reader)
    os.dup2(unread, 2)
    try:
        with terminal.training_progress(2) as (watch, _):
            watch(1, {"train_success": 0.5, "topsim_hamming": None})
    finally:
        os.dup2(errors, 2)
        os.close(errors)
        os.close(unread)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("λ₁ ≥ ε", r"$\lambda$$_1$ $\geq$ $\epsilon$"),
        ("Zoë Zoe\u0308 Łódź", r"Zo\"{e} Zo\"{e} \L{}\'{o}d\'{z}"),
        ("2×3 ± 1\u00a0\u00b5s…", r"2$\times$3 $\pm$ 1 $\mu$s..."),
        ("*中\x1b", "{*}{[}U+4E2D{]}{[}U+001B{]}"),
    ],
)
def test_latex_tables_are_ascii(text, latex):
    assert f"\n{latex} \\\\\n" in Table("T", ["name"], [[text]]).latex()


def version_1(folder, quota):
    return {f"cpu/{folder}/cpu.cfs_quota_us": quota, f"cpu/{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("groups", "files", "variables", "allowed"),
    [
        ("0::/job", {"job/cpu.max": "max 100000"}, {"SLURM_CPUS_ON_NODE": "64", "SLURM_CPUS_PER_TASK": ""}, 8),
        ("0::/job/step", {"job/cpu.max": "350000 100000", "job/step/cpu.max": "600000 100000"}, {}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, {}, 1),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1f", version_1(".", "200000"), {}, 2),
        ("2:cpu:/job", version_1(".", "-1") | version_1("job", "500000"), {}, 5),
        ("", {}, {"SLURM_CPUS_ON_NODE": "6", "SLURM_CPUS_PER_TASK": "4"}, 4),
        ("", {}, {"SLURM_CPUS_ON_NODE": "6"}, 6),
    ],
)
def test_the_cpu_allowance_is_the_tightest_limit(groups, files, variables, allowed, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    monkeypatch.setattr(os, "environ", variables)
    for name, text in ({"../../../proc/self/cgroup": groups} | files).items():
        file = (tmp_path / "sys/fs/cgroup" / name).resolve()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text and text + "\n")
    assert cpu_allowance(tmp_path) == allowed
