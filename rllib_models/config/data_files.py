"""A game's data files: its options that are paths. A run notes their digests, and takes them along to a cluster."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from commgscan.errors import UsageError
from commgscan.games.files import sha256


def located(path: Path, digest: str) -> Path:
    """The file with a digest: at its own path, in the present folder, or where a cluster has unpacked it."""
    places = [path, Path.cwd() / path.name]
    if digest.isalnum() and (shipped := find_spec(_package(digest))) and shipped.origin:
        places.append(Path(shipped.origin).with_name(path.name))
    for place in places:
        if sha256(place) == digest:
            return place
    if sha256(path):
        raise UsageError(
            f"The data {path} has changed since these settings were saved, so results would not be alike. "
            "Restore the file, or start anew without the table `data_sha256`."
        )
    raise UsageError(f"The data {path} cannot be read. Put it back, or put a copy in the present folder.")


@contextmanager
def as_packages(digests: Mapping[str, str]) -> Iterator[list[str]]:
    """A package around each file, since that is what Ray sends to a cluster's nodes."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = {}
        for name, digest in digests.items():
            source = located(Path(name), digest)
            folder = folders[digest] = Path(scratch, _package(digest))
            folder.mkdir(exist_ok=True)
            (folder / "__init__.py").touch()
            shutil.copyfile(source, folder / source.name)
        yield list(map(str, folders.values()))


def _package(digest: str) -> str:
    return f"commgscan_data_{digest[:16]}"
