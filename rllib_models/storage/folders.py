"""Output folders: versioned, held by one process at a time, and never overwritten."""

import errno
import json
import os
import platform
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from commgscan.config import ENV_VERSION
from commgscan.errors import UsageError
from rllib_models.storage import migrations, schemas
from rllib_models.storage.migrations import FORMAT

MANIFEST, RAY_LOG, _LOCK = "commgscan.json", "ray.log", ".lock"
FROZEN_WEIGHTS = "frozen.safetensors"  # Beside a checkpoint that leaves them out.
MAX_TOML_BYTES = 1_000_000
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_DRAFT = ".{}.part"
_PACKAGES = ("commgscan", "torch", "ray", "numpy", "numba", "pettingzoo")


class WriteError(UsageError):
    """A file could not be written. Those written before it are intact."""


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
        remedy = "Free some space there" if error.errno in NO_ROOM else "Choose a place that can be written to"
        raise WriteError(f"Cannot write to {path}: {error.strerror}. {remedy}.") from None


def _require_empty(path: Path) -> None:
    if (path / MANIFEST).exists():
        raise UsageError(f"{path} already holds results. Add --resume to continue them, or choose another --out.")
    if {child.name for child in path.iterdir() if not child.match(_DRAFT.format("*"))} - {_LOCK, RAY_LOG}:
        raise UsageError(f"{path} is not empty. Choose another --out.")


def write_manifest(path: Path, kind: str, **contents: Any) -> None:
    """Mark a folder as a `kind`, with the versions that wrote it."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    manifest = {"kind": kind, "format": FORMAT, "env_version": ENV_VERSION, "versions": versions, **contents}
    write_json(path / MANIFEST, manifest, schemas.KINDS.get(kind))


def update_format(path: Path) -> None:
    """Bring a folder's manifest to today's format, before anything is added to the folder."""
    if (stored := read_json(path / MANIFEST))["format"] < FORMAT:
        write_json(path / MANIFEST, read_manifest(path, stored["kind"]))


def read_manifest(path: Path, *kinds: str) -> dict[str, Any]:
    """A folder's manifest in today's format, if it is one of `kinds` and can be read."""
    if not (path / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if path.is_dir() else "is not a folder"
        raise UsageError(f"{path} {problem}, so it holds no {' or '.join(kinds)}. Give a folder that --out named.")
    manifest = read_json(path / MANIFEST)
    _require(schemas.Manifest, manifest, path / MANIFEST)
    if manifest["format"] > FORMAT:
        raise UsageError(f"{path} has format {manifest['format']}; this commgscan reads up to {FORMAT}. Upgrade it.")
    if manifest.get("env_version", 0) > ENV_VERSION:
        raise UsageError(
            f"{path} comes from version {manifest['env_version']} of the env, and this commgscan has version "
            f"{ENV_VERSION}. Their scenes, rules or views differ, so its scores would be wrong here. Upgrade commgscan."
        )
    if manifest.get("kind") not in kinds:
        raise UsageError(f"{path} holds a {manifest.get('kind')}, not a {' or '.join(kinds)}.")
    manifest = _migrated(migrations.manifest, manifest)
    _require(schemas.KINDS.get(manifest["kind"]), manifest, path / MANIFEST)
    return manifest


def _migrated(migrate: Callable[[Any], Any], stored: Any) -> Any:
    try:
        return migrate(stored)
    except (LookupError, TypeError, AttributeError, ValueError):  # It is damaged, and its schema will say how.
        return stored


def _require(schema: type[schemas.Schema] | None, contents: Any, path: Path) -> None:
    if fault := schema and schema.fault(contents):
        raise UsageError(
            f"{path} is damaged ({fault}). Restore it from a copy, or upgrade commgscan if a later one wrote it."
        )


def write_atomically(path: Path, contents: bytes) -> None:
    """Readers, and a process killed meanwhile, see the old file or the new one, never a part."""
    draft = path.with_name(_DRAFT.format(path.name))
    try:
        with writing(path):
            with draft.open("wb") as file:
                file.write(contents)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def write_json(path: Path, contents: Any, schema: type[schemas.Schema] | None = None) -> None:
    """Write a JSON file atomically. It must fit `schema`, or else the one that its name calls for."""
    write_atomically(path, text := json.dumps(contents, allow_nan=False).encode() + b"\n")
    _check_written(schema or schemas.FILES.get(path.name), text)


def _check_written(schema: type[schemas.Schema] | None, text: bytes) -> None:
    """A writer's mistake shows at once, not at the next reading. This follows the write, so nothing is lost."""
    if schema:
        schema.model_validate(json.loads(text))


def read_json(path: Path) -> Any:
    """A JSON file's contents, in the schema that its name calls for, or a UsageError."""
    try:
        contents = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read {path}: {error}. Restore it from a copy.") from None
    contents = _migrated(partial(migrations.contents, path.name), contents)
    _require(schemas.FILES.get(path.name), contents, path)
    return contents


def read_toml(path: Path) -> dict[str, Any]:
    """A user's TOML file, or a UsageError."""
    return parse_toml(read_text(path), path)


def read_text(path: Path) -> str:
    """The text of a settings file, or a UsageError."""
    try:
        with path.open("rb") as file:
            contents = file.read(MAX_TOML_BYTES + 1)
        if len(contents) <= MAX_TOML_BYTES:
            return contents.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    raise UsageError(f"{path} is over the limit of {MAX_TOML_BYTES:,} bytes for a settings file.")


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    """The values in the text of `path`, or a UsageError."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def read_lines(path: Path) -> list[Any]:
    """A JSON Lines file's entries, each checked, without a last line that a killed process left unfinished."""
    try:
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Restore it from a copy.") from None
    return [_entry(line, number, path) for number, line in enumerate(lines, start=1) if line.strip()]


def _entry(line: bytes, number: int, path: Path) -> Any:
    try:
        entry = _migrated(partial(migrations.contents, path.name), json.loads(line))
        fault = schemas.FILES[path.name].fault(entry) if path.name in schemas.FILES else None
    except (ValueError, RecursionError):
        fault = "not JSON"
    if fault:
        raise UsageError(f"Line {number} of {path} is damaged or foreign ({fault}). Remove that line.")
    return entry


def write_lines(path: Path, entries: Iterable[Any]) -> None:
    """Write a JSON Lines file atomically."""
    write_atomically(path, b"".join(map(_line, entries)))


def append_line(path: Path, entry: Any) -> None:
    """Call `write_lines` once before appending to an old file, in case its last line is unfinished."""
    with writing(path), path.open("ab") as file:
        file.write(text := _line(entry))
    _check_written(schemas.FILES.get(path.name), text)


def _line(entry: Any) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"
