"""How many CPUs this process may use, which can be far fewer than its machine has."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_SLURM_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")
# For cgroups of version 2, then 1: where they are mounted, and the files that hold a quota and its period.
_QUOTA_FILES = {
    "": ("sys/fs/cgroup", ["cpu.max"]),
    "cpu": ("sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]),
}


def cpu_allowance(root: Path = Path("/")) -> int:
    """The least of the process's affinity, its cgroups' quotas and SLURM's grant, in whole CPUs and at least one."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    granted = [int(text) for name in _SLURM_VARIABLES if (text := os.environ.get(name, "")).isdecimal()]
    return max(1, min([affinity, *granted, *_quotas(root)]))


def _quotas(root: Path) -> Iterator[int]:
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for mount, files in (_QUOTA_FILES[name] for name in controllers.split(",") if name in _QUOTA_FILES):
            # A parent's limit binds too, and a container sees its own group as the topmost.
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # No such file, or "max".
                    quota, period = " ".join((root / mount / folder / file).read_text() for file in files).split()
                    if int(quota) > 0:
                        yield int(quota) // int(period)
