"""Paths as users give them."""

import os
from pathlib import Path

from commgscan.errors import UsageError

MAX_NAME_BYTES, MAX_PATH_BYTES = 255, 3500  # The second leaves room for the files of a study's runs.


def user_path(given: str | os.PathLike, saved: bool = False) -> Path:
    """With a home folder's ~ expanded as a shell would. One that is to be `saved` in the settings must be text."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (Path's own raises for a user who does not exist.)
    shown = ascii(str(path)[:60]) + ("..." if len(str(path)) > 60 else "")
    if "\0" in str(path):
        raise UsageError(f"The path {shown} has a null character.")
    if len(bytes(path)) > MAX_PATH_BYTES or any(len(os.fsencode(name)) > MAX_NAME_BYTES for name in path.parts):
        raise UsageError(
            f"The path {shown} is too long: a name has up to {MAX_NAME_BYTES} bytes, and a path {MAX_PATH_BYTES:,}."
        )
    if saved and str(path := path.absolute()) != str(path).encode(errors="replace").decode():
        raise UsageError(f"The path {shown} is not UTF-8, so a run cannot save it. Rename that folder.")
    return path
