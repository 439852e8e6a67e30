"""Users' own speakers, listeners and rewards, named by import path."""

import pkgutil
import re
import sys
import sysconfig
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from commgscan.errors import UsageError


def is_import_path(name: str) -> bool:
    """Whether a name has the form module:Name."""
    return re.fullmatch(r"(?!\d)\w+(\.\w+)*[:.]\w+", name) is not None


def path_of(plugin: Any) -> str:
    """The import path of a class or a function."""
    if not is_import_path(path := f"{plugin.__module__}:{plugin.__qualname__}"):
        raise UsageError(f"{path} cannot be imported by name. Define it at the top level of a module.")
    return path


@cache
def load(path: str, folder: str) -> Any:
    """`folder` is where the run was started. It is searched last, and so is the present one."""
    sys.path += [each for each in _folders(folder) if each not in sys.path]
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise UsageError(
            f"Cannot import the plug-in {path!r}: {error}. Write it as module:Name, and install its module, "
            "put it on PYTHONPATH or run the command from its folder."
        ) from None


def sources(path: str, folder: str) -> list[Path]:
    """The top-level file or folder that importing a plug-in reads, then each one below it. Nothing is run."""
    found: list[Path] = []
    places = [*sys.path, *_folders(folder)]
    for part in re.split("[.:]", path)[:-1]:
        if not (spec := PathFinder.find_spec(part, places)):
            break
        places = list(spec.submodule_search_locations or ())
        found.append(Path(places[0] if places else str(spec.origin)).resolve())
    return found


def code_to_ship(path: str, folder: str) -> list[str]:
    """What a cluster's nodes need. An installed package is theirs to install, like any dependency."""
    installed = Path(sysconfig.get_path("purelib")).resolve()
    return [str(top) for top in sources(path, folder)[:1] if not top.is_relative_to(installed)]


def _folders(folder: str) -> list[str]:
    return list(dict.fromkeys(filter(None, (folder, str(Path.cwd())))))
