"""Tells a run that its machine lost, which says nothing of its method, from one that failed by itself."""

import re
from collections.abc import Mapping
from typing import Any

from rllib_models.errors import RUNTIME_ENV_FAILED, runtime_env_text

_OUT_OF_MEMORY = "running low on memory"
_KILLED = f"Ray killed this run, since its node was {_OUT_OF_MEMORY}. Free some, or lower --parallel."
# How Ray 2.61 words the loss of a process or a node, and the errors that a run raises for want of room or workers.
_LOST = re.compile(
    rf"{_OUT_OF_MEMORY}|{RUNTIME_ENV_FAILED}|The actor died|The actor .* is unavailable|raylet died|worker died"
    r"|^[\w.]*(NoWorkersError|MemoryError)\b",
    re.MULTILINE,
)


def shareable(error: str | None) -> str | None:
    """An error as a report may show it. Ray's own, for want of memory, lists the command lines of other processes."""
    if error and _OUT_OF_MEMORY in error:
        return _KILLED
    return runtime_env_text(error) if error and RUNTIME_ENV_FAILED in error else error


def is_lost(ended: Mapping[str, Any]) -> bool:
    """Whether a run or a trial is missing through no fault of its own. It then has no score, not even 0."""
    return ended["status"] == "crashed" and bool(_LOST.search(ended.get("error") or ""))
