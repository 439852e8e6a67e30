"""Checkpoint files. Each is sealed with the settings of its run, and a checksum of those and its tensors."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError

from commgscan.errors import UsageError
from rllib_models.storage import folders, migrations
from rllib_models.storage.state import State

_SEAL = "commgscan"
_LENGTH_BYTES = 8  # A safetensors file starts with the length of its JSON header.


def write(path: Path, state: State, settings: dict[str, Any]) -> None:
    """Replace a checkpoint, atomically."""
    seal = json.dumps({"sha256": _checksum(state, settings), "settings": settings})
    folders.write_atomically(path, safetensors.torch.save(state, {_SEAL: seal}))


def read(path: Path) -> tuple[State, dict[str, Any] | None]:
    """A checkpoint's tensors, and its run's settings. One with no seal has no settings."""
    try:
        contents = path.read_bytes()
        state = safetensors.torch.load(contents)
        # The library gives metadata only from a path, where a running job may have put a newer file by now.
        header = json.loads(
            contents[_LENGTH_BYTES : _LENGTH_BYTES + int.from_bytes(contents[:_LENGTH_BYTES], "little")]
        )
        if _SEAL not in (header.get("__metadata__") or {}):
            return state, None
        seal = json.loads(header["__metadata__"][_SEAL])
        if seal["sha256"] != _checksum(state, seal["settings"]):
            raise ValueError("its checksum does not match")
        return state, migrations.settings(seal["settings"])
    except FileNotFoundError:
        raise UsageError(f"There is no checkpoint at {path}. Has the run started?") from None
    except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"The checkpoint {path} is cut off or damaged ({error}). Restore it from a copy.") from None


def _checksum(state: State, settings: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(settings).encode())
    for name, tensor in sorted(state.items()):
        array = tensor.numpy(force=True)
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
