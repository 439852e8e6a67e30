"""Checkpoint files. Each is sealed with the settings of its run, and a checksum of those and its tensors."""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from safetensors import SafetensorError

from commgscan.errors import UsageError
from rllib_models.storage import folders, migrations
from rllib_models.storage.state import State

_SEAL = "commgscan"
_WORTH_SHARING = 2**20  # Bytes.
_LENGTH_BYTES = 8  # A safetensors file starts with the length of its JSON header.


class Shared(NamedTuple):
    """The names of tensors that several runs may have alike, and the folder that keeps one copy of them."""

    folder: Path
    names: Collection[str]


def write(path: Path, state: State, settings: dict[str, Any], shared: Shared | None = None) -> None:
    """Replace a checkpoint, atomically. Any large `shared` part goes into a file of its own beside it."""
    seal: dict[str, Any] = {"sha256": _checksum(state, settings), "settings": settings}
    apart = {name: state[name] for name in shared.names if name in state} if shared else {}
    if shared and sum(each.nbytes for each in apart.values()) >= _WORTH_SHARING:
        _link(apart, shared.folder, path.with_name(folders.FROZEN_WEIGHTS))
        state, seal["frozen"] = {name: each for name, each in state.items() if name not in apart}, True
    folders.write_atomically(path, safetensors.torch.save(state, {_SEAL: json.dumps(seal)}))


def _link(state: State, store: Path, path: Path) -> None:
    """By a hard link, so that a run's folder is still whole when it is moved or copied by itself."""
    original = store / f"{_checksum(state, {})[:16]}.safetensors"
    with folders.writing(store):
        store.mkdir(exist_ok=True)
        if not original.exists():
            folders.write_atomically(original, safetensors.torch.save(state))
        path.unlink(missing_ok=True)
        try:
            path.hardlink_to(original)
        except OSError:  # Some file systems have no links.
            folders.write_atomically(path, original.read_bytes())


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
        if seal.get("frozen"):
            if not (beside := path.with_name(folders.FROZEN_WEIGHTS)).exists():
                raise ValueError(f"{beside.name} is missing")
            state |= safetensors.torch.load(beside.read_bytes())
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
