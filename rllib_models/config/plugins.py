"""Users' own components, named by import path."""

import pkgutil
import re
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from itertools import count
from pathlib import Path
from typing import Any

from commgscan.errors import UsageError

_MAIN = "__main__:"
# Those that no import can reach, such as functions within functions, and those that another process has sent.
_given: dict[str, Any] = {}


def is_import_path(name: str) -> bool:
    """Whether a name has the form module:Name."""
    return re.fullmatch(r"(?!\d)\w+(\.\w+)*[:.]\w+", name) is not None


def path_of(plugin: Any) -> str:
    """The import path of a class or a function. One that has none gets a name that lasts as long as this process."""
    if not hasattr(plugin, "__qualname__"):
        raise UsageError(f"Give a class or a function itself, with its arguments as options; got {plugin!r}.")
    module, name = plugin.__module__, plugin.__qualname__
    if getattr(sys.modules.get(module), name, None) is plugin and is_import_path(f"{module}:{name}"):
        return f"{module}:{name}"
    paths = (f"{_MAIN}{plugin.__name__.strip('<>')}_{number}" for number in count(1))
    return next(path for path in paths if _given.setdefault(path, plugin) is plugin)


def is_local(path: str) -> bool:
    """Whether a plug-in was defined in a notebook, a script or a function, where no other process can import it."""
    return path.startswith(_MAIN)


def find(path: str, folder: str) -> Any:
    """A plug-in. Of a notebook's, the latest definition."""
    if not is_local(path):
        return load(path, folder)
    defined = getattr(sys.modules["__main__"], path.removeprefix(_MAIN), None)
    if (found := defined if getattr(defined, "__module__", "") == "__main__" else _given.get(path, defined)) is None:
        raise UsageError(
            f"The plug-in {path!r} was defined in a notebook or a script, and this process does not have it. "
            "Define it again here. To use it from the command line, keep it in a module."
        )
    return found


def packed(paths: Sequence[str], folder: str) -> tuple[dict[str, Any], list[str]]:
    """What another process needs to find these plug-ins: the local ones themselves, and the others' folders."""
    local = {}
    for path in filter(is_local, paths):
        with suppress(UsageError):  # It is reported where it is used.
            local[path] = find(path, folder)
    return local, [str(Path(top).parent) for path in paths for top in code_to_ship(path, folder)]


def unpack(local: dict[str, Any], folders: list[str]) -> None:
    """The inverse of `packed`."""
    _given.update(local)
    sys.path += [each for each in dict.fromkeys(folders) if each not in sys.path]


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
    for part in () if is_local(path) else re.split("[.:]", path)[:-1]:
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
