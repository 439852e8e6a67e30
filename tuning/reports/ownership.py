"""Which files are an earlier report's own, and so may be replaced."""

import hashlib
import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path

from commgscan.errors import UsageError
from rllib_models.storage import migrations

SUFFIXES = (".csv", ".tex", ".svg", ".pdf")
_STEM_BYTES = 100
_LISTING = re.compile(r'<meta name="commgscan-files" content="([^"]*)">')


def stems_of(titles: Iterable[str]) -> list[str]:
    """A file name for each title. Titles hold users' names, which can be long, or alike but for their punctuation."""
    stems: dict[str, None] = {}
    for title in titles:
        stem = re.sub(r"\W+", "-", title.lower()).encode()[:_STEM_BYTES].decode(errors="ignore")
        stems[next(each for each in _numbered(stem) if each not in stems)] = None
    return list(stems)


def listing(folder: Path, files: Mapping[str, bytes]) -> str:
    """What a page records of the files beside it."""
    return json.dumps({"folder": folder.name, "files": {name: _digest(contents) for name, contents in files.items()}})


def earlier_files(page: Path) -> list[Path]:
    """Those that the report at `page` wrote, and that nobody has changed. Any other file at `page` is refused."""
    if not page.exists():
        return []
    text = page.read_text("utf-8", errors="replace")
    if found := _LISTING.search(text):
        try:
            listed = json.loads(html.unescape(found[1]))
            # A page may come from anyone, so only its own folders are looked in.
            own = re.fullmatch(re.escape(page.stem) + r"(-\d+)?", listed["folder"])
            files = _files_in(page.with_name(listed["folder"])) if own else []
            return [file for file in files if listed["files"].get(file.name) == _digest(file.read_bytes())]
        except (ValueError, LookupError, TypeError, AttributeError):
            return []
    if (headings := migrations.headings_of_unlisted_report(text)) is None:
        raise UsageError(f"{page} exists, and is not a report. Remove it, or choose another --out.")
    stems = stems_of(headings)
    return [file for file in _files_in(page.with_suffix("")) if file.stem in stems]


def free_folder(page: Path, names: Iterable[str], replaceable: list[Path]) -> Path:
    """The folder named after `page`, or with a number added if writing there would replace a file of the user's."""
    places = map(page.with_name, _numbered(page.stem))
    return next(
        place
        for place in places
        if not place.is_file() and all(place / name in replaceable or not (place / name).exists() for name in names)
    )


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def _files_in(folder: Path) -> list[Path]:
    found = folder.iterdir() if folder.is_dir() and not folder.is_symlink() else ()
    return [file for file in found if file.suffix in SUFFIXES and file.is_file()]


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]
