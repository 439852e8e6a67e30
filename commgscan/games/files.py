"""How a game's data file is known again."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path
from typing import Any


def stamp(path: Any) -> str:
    """A text that changes when a file is written. For anything but a file's path, it is empty."""
    if not (isinstance(path, str | os.PathLike) and os.path.isfile(path)):  # noqa: PTH113 (It never raises.)
        return ""
    status = Path(path).stat()
    return f"{Path(path).absolute()} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def sha256(path: Path) -> str | None:
    """The digest of a file's contents, or None if it cannot be read."""
    try:
        return _sha256(path, stamped) if (stamped := stamp(path)) else None
    except OSError:
        return None


@lru_cache(maxsize=64)
def _sha256(path: Path, stamped: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
