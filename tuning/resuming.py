"""What users are told about resuming."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from commgscan.errors import UsageError
from rllib_models.errors import TrainingError
from rllib_models.storage import folders


def require_out_to_resume(out: str | Path | None, resume: bool) -> None:
    """Refuse --resume with no folder to resume."""
    if resume and not out:
        raise UsageError("--resume needs --out DIR, the folder to continue.")


@contextmanager
def resumable(command: str, path: Path, address: str | None) -> Iterator[None]:
    """Tell the user how to go on, if the block is interrupted or fails after it has saved something."""
    try:
        yield
    except (KeyboardInterrupt, TrainingError, folders.WriteError) as error:
        if (path / folders.MANIFEST).exists():
            words = ["commgscan", command, "--out", str(path), "--resume", *(["--address", address] if address else [])]
            error.add_note(f"Progress is saved. To resume: {shlex.join(words)}")
        raise
