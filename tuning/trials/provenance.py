"""What a run's figures depend on apart from its settings: the code, and how the processor rounds."""

import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch

_ROOT = Path(__file__).parents[2]
_SOURCE = ("commgscan", "rllib_models", "tuning")


@cache
def provenance() -> dict[str, str | None]:
    """This process's vector instructions, and its commit: None outside a clone, and with "+" if the source differs."""
    commit = None
    with suppress(OSError, subprocess.CalledProcessError):
        # An installed copy may lie inside a repository of the user's own.
        if (_ROOT / ".git").exists():
            head = _git("rev-parse", "--short", "HEAD")
            commit = f"{head}+" if _git("status", "--porcelain", *_SOURCE) else head
    return {"commit": commit, "vector_instructions": torch.backends.cpu.get_cpu_capability()}


def _git(*arguments: str) -> str:
    return subprocess.run(["git", "-C", _ROOT, *arguments], capture_output=True, text=True, check=True).stdout.strip()
