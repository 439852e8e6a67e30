"""Output folders: versioned, held by one process at a time, and never overwritten."""

import json
import os
import platform
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from commgscan.config import ENV_VERSION
from commgscan.errors import UsageError

FORMAT = 1
MANIFEST, RAY_LOG, _LOCK = "commgscan.json", "ray.log", ".lock"
MAX_TOML_BYTES = 1_000_000

_PACKAGES = ("commgscan", "torch", "ray", "numpy", "numba", "pettingzoo")


def unused_path(name: str) -> Path:
    """runs/NAME, or runs/NAME-2 and so on if that is taken."""
    paths = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists())


@contextmanager
def claimed(path: Path, kind: str, resume: bool) -> Iterator[None]:
    """Hold a folder for writing. A new one must be empty; `write_manifest` then marks it as a `kind`."""
    if resume:
        read_manifest(path, kind)
    lock = FileLock(path / _LOCK)
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)
        if not (path / MANIFEST).exists():
            _require_empty(path)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise UsageError(f"{path} is in use by another process. Wait for it, or choose another --out.") from None
    try:
        if not resume:
            _require_empty(path)
        yield
    finally:
        lock.release()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure to write under `path` as the user's to mend."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write to {path}: {error.strerror}. Choose a place that can be written to.") from None


def _require_empty(path: Path) -> None:
    if (path / MANIFEST).exists():
        raise UsageError(f"{path} already holds results. Add --resume to continue them, or choose another --out.")
    if {child.name for child in path.iterdir()} - {_LOCK, RAY_LOG}:
        raise UsageError(f"{path} is not empty. Choose another --out.")


def write_manifest(path: Path, kind: str, **contents: Any) -> None:
    """Mark a folder as a `kind`, with the versions that wrote it."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    write_json(
        path / MANIFEST, {"kind": kind, "format": FORMAT, "env_version": ENV_VERSION, "versions": versions, **contents}
    )


def read_manifest(path: Path, *kinds: str) -> dict[str, Any]:
    """A folder's manifest, if it is one of `kinds` and this release can read it."""
    if not (path / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if path.is_dir() else "is not a folder"
        raise UsageError(f"{path} {problem}, so it holds no {' or '.join(kinds)}. Give a folder that --out named.")
    manifest = read_json(path / MANIFEST)
    if not (isinstance(manifest, dict) and isinstance(manifest.get("format"), int)):
        raise UsageError(f"{path / MANIFEST} is damaged: it gives no format. Restore it from a copy.")
    if manifest["format"] > FORMAT:
        raise UsageError(f"{path} has format {manifest['format']}; this commgscan reads up to {FORMAT}. Upgrade it.")
    if manifest.get("kind") not in kinds:
        raise UsageError(f"{path} holds a {manifest.get('kind')}, not a {' or '.join(kinds)}.")
    return manifest


def write_atomically(path: Path, contents: bytes) -> None:
    """Readers, and a process killed meanwhile, see the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.part")
    with draft.open("wb") as file:
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def write_json(path: Path, contents: Any) -> None:
    """Write a JSON file atomically."""
    write_atomically(path, json.dumps(contents, allow_nan=False).encode() + b"\n")


def read_json(path: Path) -> Any:
    """A JSON file's contents, or a UsageError."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}. Restore it from a copy.") from None


def read_toml(path: Path) -> dict[str, Any]:
    """A user's TOML file, or a UsageError."""
    try:
        with path.open("rb") as file:
            contents = file.read(MAX_TOML_BYTES + 1)
        if len(contents) <= MAX_TOML_BYTES:
            return tomllib.loads(contents.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    raise UsageError(f"{path} is over the limit of {MAX_TOML_BYTES:,} bytes for a settings file.")


def read_lines(path: Path) -> list[Any]:
    """A JSON Lines file, without a last line that a killed process left unfinished."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    try:
        return [json.loads(line) for line in lines]
    except ValueError as error:
        raise UsageError(f"{path} is damaged: {error}. Remove the broken line.") from None


def write_lines(path: Path, entries: Iterable[Any]) -> None:
    """Write a JSON Lines file atomically."""
    write_atomically(path, b"".join(map(_line, entries)))


def append_line(path: Path, entry: Any) -> None:
    """Call `write_lines` once before appending to an old file, in case its last line is unfinished."""
    with path.open("ab") as file:
        file.write(_line(entry))


def _line(entry: Any) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"
